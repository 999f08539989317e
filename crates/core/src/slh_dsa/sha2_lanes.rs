//! The hashes of the SHA-2 sets. The lanes are compressed one after the other, by the `sha2` crate.

use sha2::block_api::{compress256, compress512};

use super::address::Addresses;
use super::lanes::{LANES, Nodes};
use super::params::Params;
use crate::secret::Secret;

/// SHA-256's initial value is the upper half of each word.
const SHA512_INITIAL: [u64; 8] = [
    0x6a09_e667_f3bc_c908,
    0xbb67_ae85_84ca_a73b,
    0x3c6e_f372_fe94_f82b,
    0xa54f_f53a_5f1d_36f1,
    0x510e_527f_ade6_82d1,
    0x9b05_688c_2b3e_6c1f,
    0x1f83_d9ab_fb41_bd6b,
    0x5be0_cd19_137e_2179,
];
/// These sets hash a shorter form of the address.
const ADDRESS_BYTES: usize = 22;

pub(super) struct Sha2Lanes {
    n: usize,
    /// The states after the block that holds the public seed.
    seeded256: [u32; 8],
    seeded512: [u64; 8],
    /// One padded block for each lane of [`Self::step`].
    short: Secret<u8>,
    long: Vec<u8>,
}

impl Sha2Lanes {
    pub(super) fn new(params: &Params, seed: &[u8]) -> Self {
        let (n, mut block) = (params.n, [0; 128]);
        block[..n].copy_from_slice(seed);
        let (mut seeded256, mut seeded512) =
            (SHA512_INITIAL.map(|word| (word >> 32) as u32), SHA512_INITIAL);
        compress256(&mut seeded256, &block.as_chunks().0[..1]);
        compress512(&mut seeded512, &[block]);
        let mut short = Secret::zeroed(64 * LANES);
        short.chunks_mut(64).for_each(|block| pad::<64>(block, ADDRESS_BYTES + n));
        Self { n, seeded256, seeded512, short, long: Vec::new() }
    }

    /// Every block is written before any is compressed, so that the compressions overlap.
    pub(super) fn step(&mut self, lanes: usize, addresses: &Addresses, values: &mut Nodes) {
        let blocks = &mut self.short.as_chunks_mut::<64>().0[..lanes];
        for (lane, block) in blocks.iter_mut().enumerate() {
            write_address(addresses, lane, block);
            values.get(lane).write(&mut block[ADDRESS_BYTES..][..self.n]);
        }
        let mut states = [self.seeded256; LANES];
        for (state, block) in states.iter_mut().zip(&*blocks) {
            compress256(state, std::slice::from_ref(block));
        }
        for (lane, state) in states[..lanes].iter().enumerate() {
            store256(state, lane, values);
        }
    }

    /// Only public values are joined.
    pub(super) fn join(
        &mut self,
        lanes: usize,
        addresses: &Addresses,
        values: &[Nodes],
        out: &mut Nodes,
    ) {
        let (n, length) = (self.n, ADDRESS_BYTES + self.n * values.len());
        // Above the lowest security category, these hashes are SHA-512.
        let (block_bytes, pad): (usize, fn(&mut [u8], usize)) =
            if n == 16 { (64, pad::<64>) } else { (128, pad::<128>) };
        self.long.resize((length + 1 + block_bytes / 8).next_multiple_of(block_bytes), 0);
        pad(&mut self.long, length);
        for lane in 0..lanes {
            write_address(addresses, lane, &mut self.long);
            for (index, value) in values.iter().enumerate() {
                value.get(lane).write(&mut self.long[ADDRESS_BYTES + index * n..][..n]);
            }
            if n == 16 {
                let mut state = self.seeded256;
                compress256(&mut state, self.long.as_chunks().0);
                store256(&state, lane, out);
            } else {
                let mut state = self.seeded512;
                compress512(&mut state, self.long.as_chunks().0);
                out.0.iter_mut().zip(state).for_each(|(row, word)| row.0[lane] = word.swap_bytes());
            }
        }
    }
}

/// Pads an input of `length` bytes that follows the seed's block.
fn pad<const BLOCK_BYTES: usize>(blocks: &mut [u8], length: usize) {
    blocks[length..].fill(0);
    blocks[length] = 0x80;
    let bits = blocks.last_chunk_mut().expect("there is a block");
    *bits = (8 * (BLOCK_BYTES + length) as u64).to_be_bytes();
}

/// The layer and the type shrink to a byte each, and the tree to eight.
#[inline]
fn write_address(addresses: &Addresses, lane: usize, out: &mut [u8]) {
    let bytes = |word: usize| addresses.0[word].0[lane].to_le_bytes();
    out[0] = bytes(0)[3];
    // The tree then overwrites the first three bytes of the type.
    out[6..14].copy_from_slice(&bytes(2));
    out[1..9].copy_from_slice(&bytes(1));
    out[14..ADDRESS_BYTES].copy_from_slice(&bytes(3));
}

#[inline]
fn store256(state: &[u32; 8], lane: usize, out: &mut Nodes) {
    for (row, [first, second]) in out.0.iter_mut().zip(state.as_chunks().0) {
        row.0[lane] = (u64::from(*first) << 32 | u64::from(*second)).swap_bytes();
    }
}
