//! The Keccak-f\[1600\] permutation, generic over scalar and vector words.

use core::ops::BitXor;

/// One state, as the bytes that a sponge reads and writes. Kernels interleave states as they load
/// them, so any states can share a call.
///
/// The alignment is no more than `malloc` gives, because a larger one slows key generation by 2%.
#[derive(Clone)]
#[repr(align(16))]
pub struct State(pub [u8; 200]);

impl State {
    /// The state that a sponge starts from.
    pub const ZERO: Self = Self([0; 200]);
}

/// The rate of SHAKE256: the number of words that it absorbs or squeezes between permutations.
pub const BLOCK_WORDS: usize = 17;

/// One block of SHAKE256, as bytes.
pub type Block = [u8; 8 * BLOCK_WORDS];

/// Enough output for one polynomial of a signing mask.
pub type Blocks = [Block; 5];

/// The number of inputs in a [`Row`].
pub const ROW_LANES: usize = 8;

/// The same word of several inputs or outputs. A vector loads it as it is, with no transposing.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Row(pub [u64; ROW_LANES]);

/// One block of SHAKE256 for each lane.
pub type RowBlock = [Row; BLOCK_WORDS];

/// The first 32 bytes of each lane's output.
pub type RowDigest = [Row; 4];

/// The same 64-bit word of one or more states.
pub trait Word: Copy + BitXor<Output = Self> {
    /// Rotates each lane left by less than 64 bits.
    fn rotate(self, bits: u32) -> Self;

    /// Computes `!self & other`.
    fn and_not(self, other: Self) -> Self;

    /// Adds the same constant to each lane.
    fn xor_constant(self, constant: u64) -> Self;

    /// Computes `(self ^ other).rotate(bits)`, which is one instruction on some processors.
    #[inline(always)]
    fn xor_then_rotate(self, other: Self, bits: u32) -> Self {
        (self ^ other).rotate(bits)
    }

    /// Computes `self ^ other.rotate(1)`, which is one too.
    #[inline(always)]
    fn xor_rotated(self, other: Self) -> Self {
        self ^ other.rotate(1)
    }
}

impl Word for u64 {
    #[inline(always)]
    fn rotate(self, bits: u32) -> Self {
        self.rotate_left(bits)
    }

    #[inline(always)]
    fn and_not(self, other: Self) -> Self {
        !self & other
    }

    #[inline(always)]
    fn xor_constant(self, constant: u64) -> Self {
        self ^ constant
    }
}

/// Permutes one state in general-purpose registers.
#[cfg_attr(not(unoptimized), inline(always))]
pub fn permute_one(state: &mut State) {
    let (chunks, _) = state.0.as_chunks_mut::<8>();
    let mut words = [0; 25];
    for i in 0..25 {
        words[i] = u64::from_le_bytes(chunks[i]);
    }
    permute(&mut words);
    for i in 0..25 {
        chunks[i] = words[i].to_le_bytes();
    }
}

/// Absorbs one or more padded blocks, and returns the start of the output. `load` takes the lanes
/// of a row that one word holds.
#[cfg_attr(not(unoptimized), inline(always))]
pub fn hash_rows<W: Word>(blocks: &[RowBlock], load: impl Fn(&Row) -> W) -> [W; 4] {
    let mut words = [load(&Row::default()); 25];
    for i in 0..BLOCK_WORDS {
        words[i] = load(&blocks[0][i]);
    }
    let mut rest = blocks[1..].iter();
    loop {
        permute(&mut words);
        let Some(block) = rest.next() else { return [words[0], words[1], words[2], words[3]] };
        for i in 0..BLOCK_WORDS {
            words[i] = words[i] ^ load(&block[i]);
        }
    }
}

/// Applies the 24 rounds. Word x + 5y is lane (x, y) of FIPS 202.
#[cfg_attr(not(unoptimized), inline(always))]
pub fn permute<W: Word>(words: &mut [W; 25]) {
    let mut other = *words;
    for &[first, second] in ROUND_CONSTANTS.as_chunks().0 {
        round(words, &mut other, first);
        round(&other, words, second);
    }
}

#[cfg_attr(not(unoptimized), inline(always))]
fn round<W: Word>(from: &[W; 25], to: &mut [W; 25], constant: u64) {
    let mut parity = [from[0]; 5];
    for x in 0..5 {
        parity[x] = from[x] ^ from[x + 5] ^ from[x + 10] ^ from[x + 15] ^ from[x + 20];
    }
    let mut theta = parity;
    for x in 0..5 {
        theta[x] = parity[(x + 4) % 5].xor_rotated(parity[(x + 1) % 5]);
    }
    // Computing one output plane at a time keeps few values live in registers.
    plane::<W, 0>(from, &theta, to);
    plane::<W, 1>(from, &theta, to);
    plane::<W, 2>(from, &theta, to);
    plane::<W, 3>(from, &theta, to);
    plane::<W, 4>(from, &theta, to);
    to[0] = to[0].xor_constant(constant);
}

/// Applies θ, ρ, π and χ for the output words (0..5, Y).
#[cfg_attr(not(unoptimized), inline(always))]
fn plane<W: Word, const Y: usize>(from: &[W; 25], theta: &[W; 5], to: &mut [W; 25]) {
    // A loop might not be unrolled, and then the rotations would not be constants.
    let moved = [
        moved::<W, 0, Y>(from, theta),
        moved::<W, 1, Y>(from, theta),
        moved::<W, 2, Y>(from, theta),
        moved::<W, 3, Y>(from, theta),
        moved::<W, 4, Y>(from, theta),
    ];
    for x in 0..5 {
        to[x + 5 * Y] = moved[x] ^ moved[(x + 1) % 5].and_not(moved[(x + 2) % 5]);
    }
}

/// Applies θ and ρ to the word that π moves to (X, Y).
#[cfg_attr(not(unoptimized), inline(always))]
fn moved<W: Word, const X: usize, const Y: usize>(from: &[W; 25], theta: &[W; 5]) -> W {
    let column = (X + 3 * Y) % 5;
    from[column + 5 * X].xor_then_rotate(theta[column], ROTATIONS[column + 5 * X])
}

/// The offsets of ρ (FIPS 202, algorithm 2).
const ROTATIONS: [u32; 25] = {
    let mut rotations = [0; 25];
    let (mut x, mut y, mut t) = (1, 0, 0);
    while t < 24 {
        rotations[x + 5 * y] = (t + 1) * (t + 2) / 2 % 64;
        (x, y, t) = (y, (2 * x + 3 * y) % 5, t + 1);
    }
    rotations
};

/// The constants of ι (FIPS 202, algorithms 5 and 6).
const ROUND_CONSTANTS: [u64; 24] = {
    let mut constants = [0; 24];
    let (mut register, mut t) = (1u8, 0);
    while t < 7 * 24 {
        constants[t / 7] |= (register as u64 & 1) << ((1 << (t % 7)) - 1);
        register = (register << 1) ^ ((register >> 7) * 0x71);
        t += 1;
    }
    constants
};
