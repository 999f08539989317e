//! The functions PRF, F, H and T of one key (FIPS 205, section 11). Each hashes the public seed, an
//! address and some values, so they are one function here.

use lattisign_core_simd::Kernels;
use lattisign_core_simd::keccak::{BLOCK_WORDS, Row};

use super::address::Addresses;
use super::lanes::{LANES, Node, Nodes};
use super::params::Params;
use super::sha2_lanes::Sha2Lanes;
use crate::secret::{Secret, Zeroable};

impl Zeroable for Row {
    const ZEROED: Self = Self([0; LANES]);
}

pub(super) struct Hasher {
    pub(super) params: &'static Params,
    family: Family,
}

enum Family {
    Shake(ShakeLanes),
    Sha2(Sha2Lanes),
}

impl Hasher {
    pub(super) fn new(params: &'static Params, kernels: &'static dyn Kernels, seed: &[u8]) -> Self {
        let family = if params.is_sha2 {
            Family::Sha2(Sha2Lanes::new(params, seed))
        } else {
            Family::Shake(ShakeLanes::new(params, kernels, seed))
        };
        Self { params, family }
    }

    /// Replaces the values in the first `lanes` lanes by their hashes. This is F, and PRF.
    #[inline]
    pub(super) fn step(&mut self, lanes: usize, addresses: &Addresses, values: &mut Nodes) {
        match &mut self.family {
            Family::Shake(shake) => {
                shake.fill(addresses, std::slice::from_ref(values));
                shake.finish(lanes, values);
            }
            Family::Sha2(sha2) => sha2.step(lanes, addresses, values),
        }
    }

    /// Hashes two or more values in each of the first `lanes` lanes. This is H, and T.
    pub(super) fn join(&mut self, lanes: usize, addresses: &Addresses, values: &[Nodes]) -> Nodes {
        let mut out = Nodes::default();
        match &mut self.family {
            Family::Shake(shake) => {
                shake.fill(addresses, values);
                shake.finish(lanes, &mut out);
            }
            Family::Sha2(sha2) => sha2.join(lanes, addresses, values, &mut out),
        }
        out
    }

    /// Does the same in one lane.
    pub(super) fn join_one(&mut self, addresses: &Addresses, values: &[Node]) -> Node {
        let values: Vec<_> = values.iter().copied().map(Nodes::splat).collect();
        self.join(1, addresses, &values).get(0)
    }
}

struct ShakeLanes {
    kernels: &'static dyn Kernels,
    /// The words in a value.
    words: usize,
    /// The last input, with its padding. It begins with the seed, and the next has mostly the same
    /// length, so little of it has to be written again.
    rows: Secret<Row>,
    input_words: usize,
}

impl ShakeLanes {
    fn new(params: &Params, kernels: &'static dyn Kernels, seed: &[u8]) -> Self {
        let words = params.n / 8;
        let mut rows = Secret::zeroed(padded(words + 4 + words * params.chains().max(params.k)));
        rows[..4].copy_from_slice(&Nodes::splat(Node::from_bytes(seed)).0);
        Self { kernels, words, rows, input_words: 0 }
    }

    #[inline]
    fn fill(&mut self, addresses: &Addresses, values: &[Nodes]) {
        let input_words = self.words + 4 + self.words * values.len();
        if input_words != self.input_words {
            let padding = &mut self.rows[input_words..padded(input_words)];
            padding.fill(Row::default());
            padding[0] = Row([0x1f; LANES]);
            padding[padding.len() - 1].0.iter_mut().for_each(|word| *word |= 1 << 63);
            self.input_words = input_words;
        }
        // With a constant length, the copies need no call.
        match self.words {
            2 => copy::<2>(&mut self.rows, addresses, values),
            3 => copy::<3>(&mut self.rows, addresses, values),
            _ => copy::<4>(&mut self.rows, addresses, values),
        }
    }

    #[inline]
    fn finish(&self, lanes: usize, out: &mut Nodes) {
        let blocks = self.rows[..padded(self.input_words)].as_chunks().0;
        self.kernels.hash_rows(lanes, blocks, &mut out.0);
    }
}

#[inline]
fn copy<const WORDS: usize>(rows: &mut [Row], addresses: &Addresses, values: &[Nodes]) {
    rows[WORDS..][..4].copy_from_slice(&addresses.0);
    for (rows, value) in rows[WORDS + 4..].as_chunks_mut::<WORDS>().0.iter_mut().zip(values) {
        rows.copy_from_slice(&value.0[..WORDS]);
    }
}

fn padded(words: usize) -> usize {
    (words + 1).next_multiple_of(BLOCK_WORDS)
}
