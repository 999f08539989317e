// What the page must know of an algorithm. The server's own list needs a token.

/** @type {[RegExp, number][]} These are the algorithms whose signatures have one length. */
const SIGNATURE_BYTES = [
  [/^Ed25519/, 64],
  [/^(ML-DSA-44|Dilithium2)/, 2420],
  [/^ML-DSA-65/, 3309],
  [/^ML-DSA-87/, 4627],
  [/^Dilithium3/, 3293],
  [/^Dilithium5/, 4595],
  [/^Dilithium-R2-II\b/, 2044],
  [/^Dilithium-R2-III/, 2701],
  [/^Dilithium-R2-IV/, 3366],
  [/^SLH-DSA.*128s/, 7856],
  [/^SLH-DSA.*128f/, 17088],
  [/^SLH-DSA.*192s/, 16224],
  [/^SLH-DSA.*192f/, 35664],
  [/^SLH-DSA.*256s/, 29792],
  [/^SLH-DSA.*256f/, 49856],
];

/** @type {[RegExp, string][]} */
const HASHES = [
  [/^ML-DSA/, "SHAKE256"],
  [/^(MLDSA|ECDSA-P521)/, "SHA2-512"],
  [/^ECDSA-P384/, "SHA2-384"],
  [/^(ECDSA-P256|RSA)/, "SHA2-256"],
];

/** @param {string} family */
export const signatureBytes = (family) => SIGNATURE_BYTES.find(([name]) => name.test(family))?.[1];

/**
 * The hash whose digest can stand for the file, if there is one.
 * @param {string} family
 */
export const defaultHash = (family) => HASHES.find(([name]) => name.test(family))?.[1];
