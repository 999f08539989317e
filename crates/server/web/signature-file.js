// Takes a raw signature out of the wrappings that `lattisign verify` reads.

import { asText, fromBase64, read, toHex, utf8 } from "./bytes.js";

const MAX_BYTES = 1 << 20;
const MAX_LAYERS = 4;
/** Base64 that is this long is never made of hex digits alone, and random bytes are never text. */
const MIN_UNAMBIGUOUS_BYTES = 64;

const USE_THE_COMMAND = "This page cannot read that; `lattisign verify` can.";

/** @type {[RegExp, string][]} */
const FOREIGN_TEXT = [
  [/-----BEGIN SSH SIGNATURE/, `is an SSH signature. ${USE_THE_COMMAND}`],
  [/-----BEGIN (CMS|PKCS7)/, `is a CMS signature. ${USE_THE_COMMAND}`],
  [/^\{.*"payloadType"/s, `is a DSSE envelope. ${USE_THE_COMMAND}`],
  [/-----BEGIN PGP /, "is an OpenPGP message, which lattisign does not read."],
  [/^untrusted comment:/, "is from minisign or signify, which lattisign does not read."],
  [/^eyJ[^.]*\.[^.]*\.[^.]*$/, "is a JWT. Choose “A JWT” and paste it."],
  [/\ufffd/, "is binary data that was damaged by being saved as text."],
];

/** @type {[RegExp, string][]} These match the first 16 bytes in hex. */
const FOREIGN_BINARY = [
  [/^30(..){1,4}06092a864886f70d010702/, `is a CMS signature. ${USE_THE_COMMAND}`],
  [/^535348534947/, `is an SSH signature. ${USE_THE_COMMAND}`],
  [/^1f8b080[08].{8}0[024](00|03|ff)/, "is compressed with gzip."],
  [/^(fffe(..00){7}|feff(00..){7})/, "is text in UTF-16. Save it as UTF-8."],
];

/**
 * @param {File} file
 * @returns {Promise<{bytes: Uint8Array, version?: number}>} The version is only a claim.
 */
export async function readSignature(file) {
  /** @param {string} why */
  const refusal = (why) => new Error(`The signature file ${file.name} ${why}`);
  /** @type {(formats: [RegExp, string][], text: string) => void} */
  const refuseForeign = (formats, text) => {
    for (const [mark, why] of formats) if (mark.test(text)) throw refusal(why);
  };
  if (file.size > MAX_BYTES) throw refusal("is larger than 1 MiB. Are the two files swapped?");
  /** @type {{bytes: Uint8Array, version?: number}} */
  let found = { bytes: await read(file) };
  for (let layer = 0; layer < MAX_LAYERS; layer++) {
    const text = asText(found.bytes);
    if (text === null || (layer > 0 && found.bytes.length < MIN_UNAMBIGUOUS_BYTES)) break;
    refuseForeign(FOREIGN_TEXT, text);
    try {
      found = { ...found, ...decode(text) };
    } catch {
      throw refusal("is text, but holds no signature in base64, hex, PEM or JSON.");
    }
  }
  const { bytes } = found;
  if (bytes.length === 0) throw refusal("is empty.");
  refuseForeign(FOREIGN_BINARY, toHex(bytes.subarray(0, 16)));
  if (bytes[1] !== 0x82 || 256 * bytes[2] + bytes[3] !== bytes.length - 4) return found;
  // It is one long DER value: a SEQUENCE, or else an OCTET STRING or BIT STRING around the bytes.
  if (bytes[0] === 0x30) throw refusal("is a DER structure, such as a certificate or a key.");
  return { ...found, bytes: bytes.subarray({ 4: 4, 3: 5 }[bytes[0]] ?? 0) };
}

/**
 * Removes one layer of text.
 * @param {string} text
 * @returns {{bytes: Uint8Array, version?: number}}
 */
function decode(text) {
  if (/^[{["]/.test(text)) return decodeJson(JSON.parse(text));
  const digits = text.slice(text.lastIndexOf(")= ") + 1).replace(/^= |^(0x|\\x)|[\s:]/gi, "");
  if (
    digits.length >= MIN_UNAMBIGUOUS_BYTES &&
    digits.length % 2 === 0 &&
    !/[^\da-f]/i.test(digits)
  ) {
    return {
      bytes: Uint8Array.from(digits.match(/../g) ?? [], (pair) => Number.parseInt(pair, 16)),
    };
  }
  const vault = text.match(/^vault:v(\d+):(.*)/s) ?? text.match(/vault:v(\d+):(.*)/);
  if (vault) return { bytes: fromBase64(vault[2]), version: Number(vault[1]) };
  const pem = text.match(/-----BEGIN [\w -]{0,40}SIGNATURE[\w ]{0,20}-----([^-]*)-----END /i);
  return { bytes: fromBase64(pem?.[1] ?? text.replace(/^data:[^,]*;base64,/, "")) };
}

/** @param {any} json A reply of ours, of Vault or of a cloud's KMS, or a lone value. */
function decodeJson(json) {
  const reply = json.data ?? json;
  const member = Object.keys(reply).find((name) => name.toLowerCase() === "signature");
  const value = member ? reply[member] : reply;
  const isList = Array.isArray(value) && value.every((byte) => byte === (byte & 255));
  if (typeof value !== "string" && !isList) throw new Error("There is no signature.");
  const bytes = typeof value === "string" ? utf8(value) : Uint8Array.from(value);
  return Number.isInteger(reply.version) ? { bytes, version: reply.version } : { bytes };
}
