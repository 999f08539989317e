// Judges a file's signature or a JWT. Whatever keeps it from a verdict is thrown.

import { defaultHash, signatureBytes } from "./algorithms.js";
import { call, keyPath } from "./api.js";
import { formatSize, fromBase64, read, toBase64, utf8 } from "./bytes.js";
import { shellCommand } from "./dom.js";
import { Hash } from "./hash.js";
import { fingerprint, parsePem, toPem } from "./public-key.js";
import { readSignature } from "./signature-file.js";

/**
 * @typedef {object} Verdict
 * @property {"valid" | "invalid" | "upload"} kind With "upload", the user must first agree to that.
 * @property {string} text
 * @property {Record<string, string | undefined>} [facts]
 * @property {string} [command] It repeats the check without the server.
 * @property {{name: string, bytes: Uint8Array}} [keyFile] The file that the command needs.
 *
 * @typedef {object} Check
 * @property {File} file
 * @property {File} signature
 * @property {string} name The name of a published key, or empty.
 * @property {string} pem
 * @property {{context: string, hash: string, padding: string, encoding: string}} options
 * @property {number} uploadLimit
 * @property {boolean} mayUpload
 * @property {AbortSignal} signal
 * @property {(share: number) => void} onProgress
 *
 * @typedef {{family: string, raw: Uint8Array, der?: Uint8Array}} Material
 * @typedef {{family: string, version?: number, load: () => Promise<Material>}} Candidate
 */

/** Each version of an ML-DSA key needs its own pass over the file. */
const MAX_CANDIDATES = 16;

/** @type {Record<string, string>} */
const JWT_REASONS = {
  malformed: "It is not a well-formed JWT.",
  algorithm: "Its algorithm is not that of the key.",
  critical_header: "It has a critical header that the server does not know.",
  unknown_key: "It names a key that is no enabled version of this one.",
  signature: "Its signature does not match.",
  no_expiry: "It has no expiry.",
  expired: "It has expired.",
  not_yet_valid: "It is not valid yet.",
};

/**
 * @param {Check} check
 * @returns {Promise<Verdict>}
 */
export async function verifyFile(check) {
  const { file, name, signal } = check;
  const signature = await readSignature(check.signature);
  const { candidates, withdrawn } = await findCandidates(check, signature.version);
  const length = signature.bytes.length;
  const fitting = candidates.filter(({ family }) => (signatureBytes(family) ?? length) === length);
  // A file is uploaded only if no key that takes a digest has signed it.
  const needsUpload = (/** @type {Candidate} */ { family }) => !hashFor(family, check);
  const ordered = [...fitting.filter((it) => !needsUpload(it)), ...fitting.filter(needsUpload)];
  const inputOf = inputMaker(check);
  /** @type {Material[]} */
  const judged = [];
  let refusal;
  for (const candidate of ordered.slice(0, MAX_CANDIDATES)) {
    if (needsUpload(candidate)) {
      const why = `${candidate.family || "This key's algorithm"} takes a file whole`;
      const limit = `the server takes at most ${formatSize(check.uploadLimit)}`;
      if (file.size > check.uploadLimit)
        throw new Error(`${why}, and ${limit}. Use \`lattisign verify\`.`);
      if (!check.mayUpload)
        return { kind: "upload", text: `${why}, so the file must be uploaded; ${limit}.` };
    }
    const key = await candidate.load();
    const { version } = candidate;
    const signer = key.der && !name ? { public_key_pem: toPem(key.der) } : { version };
    const body = { ...signer, ...(await inputOf(key)), signature: toBase64(signature.bytes) };
    try {
      const reply = await call(name ? `${keyPath(name)}/verify` : "v1/verify", { body, signal });
      judged.push(key);
      if (!reply.valid) continue;
      const facts = describe(name, version, reply.algorithm, key);
      return {
        kind: "valid",
        text: `This key signed ${file.name}.`,
        facts,
        ...offline(check, [key]),
      };
    } catch (error) {
      // Another version may take the options that this one refuses.
      if (!(error instanceof Error && error.cause === 400)) throw error;
      refusal ??= error;
    }
  }
  if (refusal && judged.length === 0) throw refusal;
  if (ordered.length > MAX_CANDIDATES) {
    throw new Error(`Only the newest ${MAX_CANDIDATES} keys were tried. Use \`lattisign verify\`.`);
  }
  const cause =
    fitting.length > 0
      ? "The file has changed, another key signed it, or the signer used other options."
      : `It has ${length} bytes, and one of ${candidates[0].family} has ${signatureBytes(candidates[0].family)}.`;
  const more = withdrawn
    ? " The key also has versions whose signatures are no longer accepted."
    : "";
  const text = `This is not the key's signature of ${file.name}. ${cause}${more}`;
  return {
    kind: "invalid",
    text,
    ...offline(check, judged.length > 0 ? judged : [await candidates[0].load()]),
  };
}

/**
 * @param {string} name
 * @param {string} token
 * @param {AbortSignal} signal
 * @returns {Promise<Verdict>}
 */
export async function verifyJwt(name, token, signal) {
  const key = await publishedKey(name, signal);
  const body = { token: token.replace(/^\s*Bearer\s|\s/gi, "") };
  const reply = await call(`${keyPath(name)}/jwt/verify`, { body, signal });
  if (!reply.valid) return { kind: "invalid", text: JWT_REASONS[reply.reason] ?? reply.reason };
  const algorithm = key.versions.find((it) => it.version === reply.version)?.algorithm ?? "";
  const signer = await fetchVersion(name, reply.version, algorithm, signal);
  // The payload is shown as it was signed, because JSON.parse would round large numbers.
  const claims = new TextDecoder().decode(fromBase64(body.token.split(".")[1]));
  const facts = { ...describe(name, reply.version, algorithm, signer), Claims: claims };
  const text =
    "This key signed the token, and it has not expired. Check its issuer and audience below.";
  return { kind: "valid", text, facts };
}

/**
 * @param {string} name
 * @param {AbortSignal} signal
 * @returns {Promise<import("./api.js").Key>}
 */
function publishedKey(name, signal) {
  return call(keyPath(name), { signal }).catch((error) => {
    throw error.cause === 401 ? new Error(`This server publishes no key named ${name}.`) : error;
  });
}

/** @type {(name: string, version: number, family: string, signal: AbortSignal) => Promise<Material>} */
async function fetchVersion(name, version, family, signal) {
  const reply = await call(`${keyPath(name)}/public-key?version=${version}`, { signal });
  const der = reply.pem ? parsePem(reply.pem)[0].der : undefined;
  return { family, raw: fromBase64(reply.public_key), der };
}

/**
 * @param {Check} check
 * @param {number | undefined} claimed The version that the signature's file names.
 * @returns {Promise<{candidates: Candidate[], withdrawn?: boolean}>}
 */
async function findCandidates({ name, pem, signal }, claimed) {
  if (!name) {
    return {
      candidates: parsePem(pem).map((key) => ({ family: key.family, load: async () => key })),
    };
  }
  const key = await publishedKey(name, signal);
  const enabled = key.versions.filter(({ state }) => state === "enabled").reverse();
  if (key.state !== "enabled" || enabled.length === 0)
    throw new Error(`The key ${name} is not enabled.`);
  enabled.sort((a, b) => Number(b.version === claimed) - Number(a.version === claimed));
  const candidates = enabled.map(({ version, algorithm }) => ({
    family: algorithm,
    version,
    load: () => fetchVersion(name, version, algorithm, signal),
  }));
  return { candidates, withdrawn: enabled.length < key.versions.length };
}

/** @type {(family: string, check: Check) => string | undefined} */
const hashFor = (family, { options }) => options.hash || defaultHash(family);

/**
 * Returns a function that gives the fields which stand for the file under a key.
 * @param {Check} check
 */
function inputMaker(check) {
  const { padding, encoding } = check.options;
  const context = utf8(check.options.context);
  if (context.length > 255) throw new Error("A context has at most 255 bytes.");
  const options = { context: toBase64(context), padding, encoding };
  /** @type {Record<string, string>} */
  const digests = {};
  return async (/** @type {Material} */ key) => {
    const hash = hashFor(key.family, check);
    if (!hash) return { ...options, message: toBase64(await read(check.file)) };
    if (hash === "SHAKE256") {
      // FIPS 204: μ is the hash of the key's hash, a zero, the context with its length, and the file.
      const prefix = [...new Hash(hash).update(key.raw).finish(), 0, context.length, ...context];
      return { padding, encoding, mu: await hashFile(check, hash, prefix) };
    }
    digests[hash] ??= await hashFile(check, hash, []);
    return { ...options, hash, digest: digests[hash] };
  };
}

/** @type {(check: Check, name: string, prefix: number[]) => Promise<string>} */
function hashFile({ file, signal, onProgress }, name, prefix) {
  signal.throwIfAborted();
  const worker = new Worker(new URL("hash-worker.js", import.meta.url), { type: "module" });
  const digest = new Promise((resolve, reject) => {
    signal.addEventListener("abort", reject);
    worker.onerror = () => reject(new Error("The script that hashes the file did not load."));
    worker.onmessage = ({ data }) => {
      if (data.digest) resolve(toBase64(data.digest));
      else if (data.error) reject(new Error(data.error));
      else onProgress(data.share);
    };
    worker.postMessage({ name, prefix: Uint8Array.from(prefix), file });
  });
  return digest.finally(() => worker.terminate());
}

/** @type {(name: string, version: number | undefined, algorithm: string, key: Material) => Verdict["facts"]} */
function describe(name, version, algorithm, { der, raw }) {
  return {
    Key: name || "The public key that you gave",
    Version: version?.toString(),
    Algorithm: algorithm,
    Fingerprint: fingerprint(der ?? raw),
  };
}

/** @type {(check: Check, keys: Material[]) => Pick<Verdict, "command" | "keyFile">} */
function offline({ file, signature, name, options }, keys) {
  const { der, raw, family } = keys[0];
  const bundle = keys.map((key) => (key.der ? toPem(key.der) : "")).join("");
  const keyFile = der
    ? { name: `${name || "public-key"}.pem`, bytes: utf8(bundle) }
    : { name: `${name}.raw`, bytes: raw };
  const path = (/** @type {File} */ it) => it.name.replace(/^-/, "./-");
  const flags = Object.entries({ ...options, algorithm: der ? "" : family })
    .filter(([, value]) => value)
    .map(([flag, value]) => `--${flag}=${value}`);
  const files = [path(file), "--signature", path(signature), "--public-key", keyFile.name];
  return { command: shellCommand(["lattisign", "verify", ...files, ...flags]), keyFile };
}
