//! Two Keccak states side by side.
//!
//! Arm's Neoverse cores run the SHA-3 instructions on one of their four vector pipes. So only `xar`
//! and `rax1` are used, which each replace three instructions, and the other pipes do the rest. They
//! are written as assembly, because with the target feature the compiler would use `eor3` and `bcax`
//! too. Apple's cores have no such limit, and their target has the feature.

use core::arch::{aarch64::*, asm};
use core::ops::BitXor;

use lattisign_core_simd::keccak::{
    BLOCK_WORDS, Block, Blocks, Row, RowBlock, RowDigest, State, Word, hash_rows, permute,
};

use crate::Neon;
use crate::memory::{load, store};

impl<const SHA3: bool> Neon<SHA3> {
    pub(crate) fn permute_states(self, states: &mut [&mut State]) {
        let mut words = self.load::<25>([&states[0].0, &states[states.len() - 1].0]);
        permute(&mut words);
        match states {
            [first, second] => store_pair(&words, [&mut first.0, &mut second.0]),
            _ => store_first(&words, &mut states[0].0),
        }
    }

    pub(crate) fn absorb_into_states(self, states: &mut [&mut State], inputs: &[&[Block]]) {
        let [first, second] = states else { unreachable!("there are two lanes") };
        let mut words = self.load::<25>([&first.0, &second.0]);
        for (a, b) in inputs[0].iter().zip(inputs[1]) {
            permute(&mut words);
            let block = self.load::<BLOCK_WORDS>([a, b]);
            for i in 0..BLOCK_WORDS {
                words[i] = words[i] ^ block[i];
            }
        }
        store_pair(&words, [&mut first.0, &mut second.0]);
    }

    pub(crate) fn squeeze_states(self, states: &mut [&mut State], outputs: &mut [&mut Blocks]) {
        let [first, second] = outputs else { unreachable!("there are two lanes") };
        let mut words = self.load::<25>([&states[0].0, &states[1].0]);
        for (a, b) in first.iter_mut().zip(second.iter_mut()) {
            permute(&mut words);
            store_pair(&words[..BLOCK_WORDS], [a, b]);
        }
    }

    pub(crate) fn hash_in_rows(self, lanes: usize, blocks: &[RowBlock], out: &mut RowDigest) {
        for first in (0..lanes).step_by(2) {
            let words = hash_rows(blocks, |row: &Row| U64x2::<SHA3>(load(&row.0[first..])));
            out.iter_mut().zip(words).for_each(|(row, word)| store(word.0, &mut row.0[first..]));
        }
    }

    /// Reads an odd number of words from each lane.
    #[inline(always)]
    fn load<const WORDS: usize>(self, [a, b]: [&[u8]; 2]) -> [U64x2<SHA3>; WORDS] {
        let last: [u64; 2] = [load(&a[8 * (WORDS - 1)..]), load(&b[8 * (WORDS - 1)..])];
        let mut words = [U64x2(load(&last)); WORDS];
        for pair in 0..WORDS / 2 {
            let (a, b) = (load(&a[16 * pair..]), load(&b[16 * pair..]));
            (words[2 * pair].0, words[2 * pair + 1].0) =
                neon!((vzip1q_u64(a, b), vzip2q_u64(a, b)));
        }
        words
    }
}

/// Writes an odd number of words to each lane.
#[inline(always)]
fn store_pair<const SHA3: bool>(words: &[U64x2<SHA3>], [a, b]: [&mut [u8]; 2]) {
    store_first(words, a);
    for (pair, [first, second]) in words.as_chunks().0.iter().enumerate() {
        store(neon!(vzip2q_u64(first.0, second.0)), &mut b[16 * pair..]);
    }
    store(neon!(vgetq_lane_u64::<1>(words[words.len() - 1].0)), &mut b[8 * (words.len() - 1)..]);
}

#[inline(always)]
fn store_first<const SHA3: bool>(words: &[U64x2<SHA3>], out: &mut [u8]) {
    for (pair, [first, second]) in words.as_chunks().0.iter().enumerate() {
        store(neon!(vzip1q_u64(first.0, second.0)), &mut out[16 * pair..]);
    }
    store(neon!(vgetq_lane_u64::<0>(words[words.len() - 1].0)), &mut out[8 * (words.len() - 1)..]);
}

/// The same word of two states. Only code that holds a [`Neon`] token creates one.
#[derive(Clone, Copy)]
struct U64x2<const SHA3: bool>(uint64x2_t);

/// The instructions take their rotation as a constant, so this names `$bits` as the constant `$name`.
/// It has the offsets of ρ.
macro_rules! with_rotation {
    ($bits:ident, $unrotated:expr, |$name:ident| $rotated:expr) => {
        with_rotation!($bits, $unrotated, $name, $rotated;
            1 2 3 6 8 10 14 15 18 20 21 25 27 28 36 39 41 43 44 45 55 56 61 62)
    };
    ($bits:ident, $unrotated:expr, $name:ident, $rotated:expr; $($offset:literal)+) => {
        match $bits {
            $($offset => {
                const $name: i32 = $offset;
                $rotated
            })+
            _ => $unrotated,
        }
    };
}

impl<const SHA3: bool> BitXor for U64x2<SHA3> {
    type Output = Self;

    #[inline(always)]
    fn bitxor(self, other: Self) -> Self {
        Self(neon!(veorq_u64(self.0, other.0)))
    }
}

impl<const SHA3: bool> Word for U64x2<SHA3> {
    #[inline(always)]
    fn rotate(self, bits: u32) -> Self {
        let Self(word) = self;
        // An addition can run on any pipe, and a shift on half of them.
        if bits == 1 {
            return Self(neon!(vsriq_n_u64::<63>(vaddq_u64(word, word), word)));
        }
        with_rotation!(bits, self, |LEFT| {
            Self(neon!(vsriq_n_u64::<{ 64 - LEFT }>(vshlq_n_u64::<LEFT>(word), word)))
        })
    }

    #[inline(always)]
    fn and_not(self, other: Self) -> Self {
        Self(neon!(vbicq_u64(other.0, self.0)))
    }

    #[inline(always)]
    fn xor_constant(self, constant: u64) -> Self {
        self ^ Self(neon!(vdupq_n_u64(constant)))
    }

    #[inline(always)]
    fn xor_then_rotate(self, other: Self, bits: u32) -> Self {
        if !SHA3 {
            return (self ^ other).rotate(bits);
        }
        with_rotation!(bits, self ^ other, |LEFT| {
            let result;
            // SAFETY: the word proves the instruction, which touches only its operands.
            unsafe {
                asm!(
                    ".arch_extension sha3",
                    "xar {0:v}.2d, {1:v}.2d, {2:v}.2d, #{3}",
                    lateout(vreg) result, in(vreg) self.0, in(vreg) other.0, const 64 - LEFT,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            Self(result)
        })
    }

    #[inline(always)]
    fn xor_rotated(self, other: Self) -> Self {
        if !SHA3 {
            return self ^ other.rotate(1);
        }
        let result;
        // SAFETY: the word proves the instruction, which touches only its operands.
        unsafe {
            asm!(
                ".arch_extension sha3",
                "rax1 {0:v}.2d, {1:v}.2d, {2:v}.2d",
                lateout(vreg) result, in(vreg) self.0, in(vreg) other.0,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        Self(result)
    }
}
