// SHAKE256 and SHA-2, a piece at a time. A browser's own digests need the whole file in memory, and
// include no SHAKE.

import { Shake256 } from "./keccak.js";
import { Sha256, Sha512 } from "./sha2.js";

/**
 * @typedef {object} Core
 * @property {number} blockBytes
 * @property {(data: DataView, offset: number) => void} absorb
 * @property {(length: number) => Uint8Array} padding
 * @property {() => Uint8Array} output
 */

/** @type {Record<string, () => Core>} */
const CORES = {
  SHAKE256: () => new Shake256(),
  "SHA2-256": () => new Sha256(),
  "SHA2-384": () => new Sha512(48),
  "SHA2-512": () => new Sha512(64),
};

export class Hash {
  #core;
  #rest = new Uint8Array();
  #length = 0;

  /** @param {string} name SHAKE256 gives 64 bytes. */
  constructor(name) {
    this.#core = CORES[name]();
  }

  /** @param {Uint8Array} piece */
  update(piece) {
    const bytes = new Uint8Array(this.#rest.length + piece.length);
    bytes.set(this.#rest);
    bytes.set(piece, this.#rest.length);
    const [view, step] = [new DataView(bytes.buffer), this.#core.blockBytes];
    let offset = 0;
    for (; offset + step <= bytes.length; offset += step) this.#core.absorb(view, offset);
    this.#rest = bytes.slice(offset);
    this.#length += piece.length;
    return this;
  }

  finish() {
    this.update(this.#core.padding(this.#length));
    return this.#core.output();
  }
}
