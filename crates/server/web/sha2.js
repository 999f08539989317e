// SHA-256, SHA-384 and SHA-512 (FIPS 180-4). A 64-bit word is two 32-bit ones, the high one first.

/** @type {number[]} */
const PRIMES = [];
for (let n = 2; PRIMES.length < 80; n++) if (PRIMES.every((prime) => n % prime)) PRIMES.push(n);

/**
 * The standard's constants are the first 64 bits after the point in the roots of primes.
 * @param {number[]} primes
 * @param {bigint} degree
 */
function fractions(primes, degree) {
  const words = primes.flatMap((prime) => {
    let root = 0n;
    for (let bit = 1n << 68n; bit > 0n; bit >>= 1n) {
      if ((root + bit) ** degree <= BigInt(prime) << (64n * degree)) root += bit;
    }
    return [root >> 32n, root].map((word) => Number(BigInt.asIntN(32, word)));
  });
  return Int32Array.from(words);
}

const K = fractions(PRIMES, 3n);
const INITIAL = fractions(PRIMES.slice(0, 16), 2n);
const w = new Int32Array(160);

/**
 * The 32 bits that are left of `high` and `low` together after a shift by 1 to 31 bits.
 * @param {number} high
 * @param {number} low
 * @param {number} bits
 */
const shift = (high, low, bits) => (low >>> bits) | (high << (32 - bits));

/** @param {number} sum A sum of low words. */
const carry = (sum) => (sum / 2 ** 32) | 0;

class Sha2 {
  /**
   * @param {Int32Array} state
   * @param {number} outputBytes
   */
  constructor(state, outputBytes) {
    this.state = state;
    this.outputBytes = outputBytes;
    this.blockBytes = 8 * state.length;
  }

  /** @param {number} length */
  padding(length) {
    const [block, least] = [this.blockBytes, 1 + this.blockBytes / 8];
    const padding = new Uint8Array(Math.ceil((length + least) / block) * block - length);
    padding[0] = 0x80;
    new DataView(padding.buffer).setBigUint64(padding.length - 8, 8n * BigInt(length));
    return padding;
  }

  output() {
    const length = this.outputBytes;
    return Uint8Array.from({ length }, (_, i) => this.state[i >> 2] >>> (24 - 8 * (i & 3)));
  }
}

export class Sha256 extends Sha2 {
  constructor() {
    super(
      Int32Array.from({ length: 8 }, (_, i) => INITIAL[2 * i]),
      32,
    );
  }

  /**
   * @param {DataView} data
   * @param {number} offset
   */
  absorb(data, offset) {
    for (let t = 0; t < 16; t++) w[t] = data.getInt32(offset + 4 * t);
    for (let t = 16; t < 64; t++) {
      const x = w[t - 15];
      const y = w[t - 2];
      const sigma0 = shift(x, x, 7) ^ shift(x, x, 18) ^ (x >>> 3);
      const sigma1 = shift(y, y, 17) ^ shift(y, y, 19) ^ (y >>> 10);
      w[t] = w[t - 16] + sigma0 + w[t - 7] + sigma1;
    }
    // The variables a to h of a round are the last four of each of these lists.
    for (let i = 0; i < 4; i++) {
      a[3 - i] = this.state[i];
      e[3 - i] = this.state[4 + i];
    }
    for (let t = 0; t < 64; t++) {
      const x = a[t + 3];
      const y = e[t + 3];
      const sum0 = shift(x, x, 2) ^ shift(x, x, 13) ^ shift(x, x, 22);
      const sum1 = shift(y, y, 6) ^ shift(y, y, 11) ^ shift(y, y, 25);
      const first = (e[t] + sum1 + choice(y, e[t + 2], e[t + 1]) + K[2 * t] + w[t]) | 0;
      e[t + 4] = a[t] + first;
      a[t + 4] = first + sum0 + majority(x, a[t + 2], a[t + 1]);
    }
    for (let i = 0; i < 4; i++) {
      this.state[i] += a[67 - i];
      this.state[4 + i] += e[67 - i];
    }
  }
}

/** Every value that the variables a and e take in a block. */
const [a, e] = [new Int32Array(168), new Int32Array(168)];

/** @type {(x: number, y: number, z: number) => number} */
const choice = (x, y, z) => (x & y) ^ (~x & z);
/** @type {(x: number, y: number, z: number) => number} */
const majority = (x, y, z) => (x & y) ^ (x & z) ^ (y & z);

// Each of these gives the word of its result that is in the place of `x`. `y` is the other word.
/** @typedef {(x: number, y: number) => number} Half */
/** @type {Half} */
const bigSigma0 = (x, y) => shift(y, x, 28) ^ shift(x, y, 2) ^ shift(x, y, 7);
/** @type {Half} */
const bigSigma1 = (x, y) => shift(y, x, 14) ^ shift(y, x, 18) ^ shift(x, y, 9);
/** @type {Half} */
const rotations0 = (x, y) => shift(y, x, 1) ^ shift(y, x, 8);
/** @type {Half} */
const rotations1 = (x, y) => shift(y, x, 19) ^ shift(x, y, 29);

/**
 * Stores a 64-bit sum, from the sums of its high words and of its unsigned low words.
 * @type {(words: Int32Array, at: number, high: number, low: number) => void}
 */
function put(words, at, high, low) {
  words[at] = high + carry(low);
  words[at + 1] = low;
}

export class Sha512 extends Sha2 {
  /** @param {48 | 64} outputBytes */
  constructor(outputBytes) {
    super(outputBytes === 64 ? INITIAL.slice(0, 16) : INITIAL.slice(16), outputBytes);
  }

  /**
   * @param {DataView} data
   * @param {number} offset
   */
  absorb(data, offset) {
    const state = this.state;
    for (let t = 0; t < 32; t++) w[t] = data.getInt32(offset + 4 * t);
    for (let t = 32; t < 160; t += 2) {
      const high0 = rotations0(w[t - 30], w[t - 29]) ^ (w[t - 30] >>> 7);
      const low0 = rotations0(w[t - 29], w[t - 30]) ^ shift(w[t - 30], w[t - 29], 7);
      const high1 = rotations1(w[t - 4], w[t - 3]) ^ (w[t - 4] >>> 6);
      const low1 = rotations1(w[t - 3], w[t - 4]) ^ shift(w[t - 4], w[t - 3], 6);
      const low = (w[t - 31] >>> 0) + (low0 >>> 0) + (w[t - 13] >>> 0) + (low1 >>> 0);
      put(w, t, w[t - 32] + high0 + w[t - 14] + high1, low);
    }
    for (let i = 0; i < 8; i++) {
      a[i ^ 6] = state[i];
      e[i ^ 6] = state[8 + i];
    }
    for (let t = 0; t < 160; t += 2) {
      const high =
        e[t] + bigSigma1(e[t + 6], e[t + 7]) + choice(e[t + 6], e[t + 4], e[t + 2]) + K[t] + w[t];
      const low =
        (e[t + 1] >>> 0) +
        (bigSigma1(e[t + 7], e[t + 6]) >>> 0) +
        (choice(e[t + 7], e[t + 5], e[t + 3]) >>> 0) +
        (K[t + 1] >>> 0) +
        (w[t + 1] >>> 0);
      put(e, t + 8, high + a[t], low + (a[t + 1] >>> 0));
      const moreHigh = bigSigma0(a[t + 6], a[t + 7]) + majority(a[t + 6], a[t + 4], a[t + 2]);
      const moreLow =
        (bigSigma0(a[t + 7], a[t + 6]) >>> 0) + (majority(a[t + 7], a[t + 5], a[t + 3]) >>> 0);
      put(a, t + 8, high + moreHigh, low + moreLow);
    }
    for (let i = 0; i < 16; i += 2) {
      const last = i < 8 ? a : e;
      const at = 166 - (i & 7);
      put(state, i, state[i] + last[at], (state[i + 1] >>> 0) + (last[at + 1] >>> 0));
    }
  }
}
