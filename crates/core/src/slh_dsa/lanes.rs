//! Hash values, alone and eight side by side.

use lattisign_core_simd::keccak::{ROW_LANES, Row, RowDigest};

use super::params::MAX_N;

pub(super) const LANES: usize = ROW_LANES;

/// One value as little-endian words. Only its first n bytes count.
#[derive(Clone, Copy, Default)]
pub(super) struct Node(pub(super) [u64; MAX_N / 8]);

/// One value in each lane.
#[derive(Clone, Copy, Default)]
pub(super) struct Nodes(pub(super) RowDigest);

impl Node {
    pub(super) fn from_bytes(bytes: &[u8]) -> Self {
        let mut node = Self::default();
        for (word, bytes) in node.0.iter_mut().zip(bytes.as_chunks().0) {
            *word = u64::from_le_bytes(*bytes);
        }
        node
    }

    pub(super) fn write(&self, out: &mut [u8]) {
        for (bytes, word) in out.as_chunks_mut().0.iter_mut().zip(self.0) {
            *bytes = word.to_le_bytes();
        }
    }
}

impl Nodes {
    pub(super) fn splat(node: Node) -> Self {
        Self(node.0.map(|word| Row([word; LANES])))
    }

    /// Fills the first lanes.
    pub(super) fn gather(nodes: impl IntoIterator<Item = Node>) -> Self {
        let mut gathered = Self::default();
        (0..LANES).zip(nodes).for_each(|(lane, node)| gathered.set(lane, node));
        gathered
    }

    pub(super) fn get(&self, lane: usize) -> Node {
        Node(std::array::from_fn(|word| self.0[word].0[lane]))
    }

    pub(super) fn set(&mut self, lane: usize, node: Node) {
        self.0.iter_mut().zip(node.0).for_each(|(row, word)| row.0[lane] = word);
    }
}
