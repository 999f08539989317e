// Reads just enough of a public key to choose how to hash a file. The server checks the rest.

import { fromBase64, toBase64, toHex } from "./bytes.js";
import { Hash } from "./hash.js";

/**
 * @typedef {object} ParsedKey
 * @property {string} family The algorithm's name or its beginning, if the algorithm takes a digest.
 * @property {Uint8Array} der The SubjectPublicKeyInfo.
 * @property {Uint8Array} raw
 */

/** @type {[string, string][]} These are the beginnings of algorithm identifiers, in hex. */
const FAMILIES = [
  ["0609608648016503040311", "ML-DSA-44"],
  ["0609608648016503040312", "ML-DSA-65"],
  ["0609608648016503040313", "ML-DSA-87"],
  ["06082b060105050706", "MLDSA"],
  ["06072a8648ce3d020106082a8648ce3d030107", "ECDSA-P256"],
  ["06072a8648ce3d020106052b81040022", "ECDSA-P384"],
  ["06072a8648ce3d020106052b81040023", "ECDSA-P521"],
  ["06092a864886f70d0101", "RSA"],
];

/** @param {Uint8Array} der */
export const toPem = (der, label = "PUBLIC KEY") =>
  `-----BEGIN ${label}-----\n${toBase64(der).replace(/.{1,64}/g, "$&\n")}-----END ${label}-----\n`;

/** @param {Uint8Array} key It is DER, or raw if the algorithm has no DER form. */
export const fingerprint = (key) => `sha256:${toHex(new Hash("SHA2-256").update(key).finish())}`;

/**
 * Reads each public key in PEM text.
 * @param {string} text
 */
export function parsePem(text) {
  if (text.includes("PRIVATE KEY")) {
    throw new Error("That is a private key. It was not sent anywhere. Give its public key.");
  }
  const blocks = [...text.matchAll(/-----BEGIN (PUBLIC KEY|CERTIFICATE)-----([^-]*)-----END /g)];
  if (blocks.length === 0) throw new Error("Give a PUBLIC KEY or a CERTIFICATE in PEM.");
  if (blocks.length > 1 && blocks.some((block) => block[1] === "CERTIFICATE")) {
    throw new Error("Give the signer's certificate alone, without those of its issuers.");
  }
  try {
    return blocks.map((block) => parseDer(fromBase64(block[2])));
  } catch {
    throw new Error("The public key is damaged.");
  }
}

/**
 * @param {Uint8Array} der A SubjectPublicKeyInfo or a certificate.
 * @returns {ParsedKey}
 */
export function parseDer(der) {
  const [first, second, third] = values(values(der)[0].content);
  if (third?.tag === 0x03) {
    const fields = values(first.content).filter((field) => field.tag !== 0xa0);
    return parseDer(fields[5].whole);
  }
  if (first.tag !== 0x30 || second.tag !== 0x03) throw new Error("It is not a public key.");
  const identifier = toHex(first.content);
  const family = FAMILIES.find(([start]) => identifier.startsWith(start))?.[1] ?? "";
  return { family, der, raw: second.content.subarray(1) };
}

/** @param {Uint8Array} bytes DER values, one after another. */
function values(bytes) {
  const found = [];
  for (let at = 0; at < bytes.length; ) {
    const isLong = bytes[at + 1] > 0x7f;
    const start = at + 2 + (isLong ? bytes[at + 1] & 0x7f : 0);
    const digits = bytes.subarray(isLong ? at + 2 : at + 1, start);
    const end = start + digits.reduce((length, digit) => 256 * length + digit, 0);
    if (end > bytes.length) throw new Error("The DER is cut short.");
    found.push({
      tag: bytes[at],
      content: bytes.subarray(start, end),
      whole: bytes.subarray(at, end),
    });
    at = end;
  }
  return found;
}
