// SHAKE256 (FIPS 202). Lane i of the state is two 32-bit words, the low one at 2i.

/** For each lane, where π moves it and how far ρ rotates it. */
const [TARGETS, OFFSETS] = [new Uint8Array(25), new Uint8Array(25)];
for (let t = 0, x = 1, y = 0; t < 24; t++) {
  const lane = x + 5 * y;
  [x, y] = [y, (2 * x + 3 * y) % 5];
  TARGETS[lane] = x + 5 * y;
  OFFSETS[lane] = (((t + 1) * (t + 2)) / 2) % 64;
}

const ROUND_CONSTANTS = new Int32Array(48);
for (let step = 0, register = 1; step < 24 * 7; step++) {
  const bit = 2 ** (step % 7) - 1;
  ROUND_CONSTANTS[2 * Math.floor(step / 7) + (bit >> 5)] |= (register & 1) << (bit & 31);
  register = (register << 1) ^ ((register >> 7) * 0x171);
}

const [parity, moved] = [new Int32Array(10), new Int32Array(50)];

/** @param {Int32Array} a */
function permute(a) {
  for (let round = 0; round < 48; round += 2) {
    for (let i = 0; i < 10; i++) parity[i] = a[i] ^ a[i + 10] ^ a[i + 20] ^ a[i + 30] ^ a[i + 40];
    for (let x = 0; x < 5; x++) {
      const left = x === 0 ? 8 : 2 * x - 2;
      const right = x === 4 ? 0 : 2 * x + 2;
      const thetaLow = parity[left] ^ ((parity[right] << 1) | (parity[right + 1] >>> 31));
      const thetaHigh = parity[left + 1] ^ ((parity[right + 1] << 1) | (parity[right] >>> 31));
      for (let lane = x; lane < 25; lane += 5) {
        const low = a[2 * lane] ^ thetaLow;
        const high = a[2 * lane + 1] ^ thetaHigh;
        // A shift counts modulo 32, so a rotation by 32 or more also swaps the words.
        const bits = OFFSETS[lane];
        const target = 2 * TARGETS[lane] + (bits >> 5);
        moved[target] = (low << bits) | ((high >>> 1) >>> ~bits);
        moved[target ^ 1] = (high << bits) | ((low >>> 1) >>> ~bits);
      }
    }
    for (let row = 0; row < 50; row += 10) {
      for (let i = row; i < row + 2; i++) {
        a[i] = moved[i] ^ (~moved[i + 2] & moved[i + 4]);
        a[i + 2] = moved[i + 2] ^ (~moved[i + 4] & moved[i + 6]);
        a[i + 4] = moved[i + 4] ^ (~moved[i + 6] & moved[i + 8]);
        a[i + 6] = moved[i + 6] ^ (~moved[i + 8] & moved[i]);
        a[i + 8] = moved[i + 8] ^ (~moved[i] & moved[i + 2]);
      }
    }
    a[0] ^= ROUND_CONSTANTS[round];
    a[1] ^= ROUND_CONSTANTS[round + 1];
  }
}

export class Shake256 {
  blockBytes = 136;
  #state = new Int32Array(50);

  /**
   * @param {DataView} data
   * @param {number} offset
   */
  absorb(data, offset) {
    for (let i = 0; i < 34; i++) this.#state[i] ^= data.getInt32(offset + 4 * i, true);
    permute(this.#state);
  }

  /** @param {number} length */
  padding(length) {
    const padding = new Uint8Array(this.blockBytes - (length % this.blockBytes));
    padding[0] = 0x1f;
    padding[padding.length - 1] |= 0x80;
    return padding;
  }

  output() {
    return Uint8Array.from({ length: 64 }, (_, i) => this.#state[i >> 2] >>> (8 * i));
  }
}
