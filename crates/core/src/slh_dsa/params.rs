//! The parameter sets (FIPS 205, table 2).

/// The largest n.
pub(super) const MAX_N: usize = 32;
/// The last position in a chain of WOTS+, which is w − 1.
pub(super) const CHAIN_END: u32 = 15;

pub(crate) struct Params {
    pub(super) is_sha2: bool,
    /// The length of a hash in bytes.
    pub(super) n: usize,
    /// The number of layers of the hypertree.
    pub(super) d: u32,
    /// The height of each of its trees, h′.
    pub(super) height: u32,
    /// The height of a FORS tree.
    pub(super) a: u32,
    /// The number of FORS trees.
    pub(super) k: usize,
}

/// The six sets with SHA-2, and then the six with SHAKE: 128s, 128f, 192s, 192f, 256s and 256f.
pub(crate) static SETS: [[Params; 6]; 2] = [sets(true), sets(false)];

const fn sets(is_sha2: bool) -> [Params; 6] {
    [
        Params { is_sha2, n: 16, d: 7, height: 9, a: 12, k: 14 },
        Params { is_sha2, n: 16, d: 22, height: 3, a: 6, k: 33 },
        Params { is_sha2, n: 24, d: 7, height: 9, a: 14, k: 17 },
        Params { is_sha2, n: 24, d: 22, height: 3, a: 8, k: 33 },
        Params { is_sha2, n: 32, d: 8, height: 8, a: 14, k: 22 },
        Params { is_sha2, n: 32, d: 17, height: 4, a: 9, k: 35 },
    ]
}

impl Params {
    /// The number of chains in a WOTS+ key: two for each byte, and three for the checksum.
    pub(super) fn chains(&self) -> usize {
        2 * self.n + 3
    }

    pub(super) fn fors_bytes(&self) -> usize {
        self.k * (1 + self.a as usize) * self.n
    }

    /// The length of one layer's signature and authentication path.
    pub(super) fn layer_bytes(&self) -> usize {
        (self.chains() + self.height as usize) * self.n
    }

    pub(super) fn signature_bytes(&self) -> usize {
        self.n + self.fors_bytes() + self.d as usize * self.layer_bytes()
    }
}
