//! The addresses that make every hash unlike every other (FIPS 205, section 4.2).

use lattisign_core_simd::keccak::Row;

use super::lanes::LANES;

/// A tree of the hypertree.
#[derive(Clone, Copy)]
pub(super) struct TreeId {
    pub(super) layer: u32,
    pub(super) index: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    WotsHash = 0,
    WotsPk = 1,
    Tree = 2,
    ForsTree = 3,
    ForsRoots = 4,
    WotsPrf = 5,
    ForsPrf = 6,
}

/// The 32 bytes of an address in each lane, as the words in which they are hashed.
#[derive(Clone, Copy)]
pub(super) struct Addresses(pub(super) [Row; 4]);

impl Addresses {
    /// The last two fields are zero.
    pub(super) fn new(tree: TreeId, kind: Kind, key_pair: impl Fn(usize) -> u32) -> Self {
        Self([
            Row([word(tree.layer, 0); LANES]),
            Row([tree.index.swap_bytes(); LANES]),
            Row(std::array::from_fn(|lane| word(kind as u32, key_pair(lane)))),
            Row::default(),
        ])
    }

    /// Sets the last two fields of each lane: a chain and a position in it, or a node's height and index.
    #[inline]
    pub(super) fn at(&mut self, fields: impl Fn(usize) -> (u32, u32)) -> &Self {
        self.0[3] = Row(std::array::from_fn(|lane| word(fields(lane).0, fields(lane).1)));
        self
    }
}

/// Two big-endian fields.
#[inline]
fn word(first: u32, second: u32) -> u64 {
    (u64::from(first) << 32 | u64::from(second)).swap_bytes()
}
