//! Merkle trees, for both the hypertree and FORS.

use super::address::Addresses;
use super::hasher::Hasher;
use super::lanes::{LANES, Node, Nodes};

/// A whole tree, level by level from the leaves to the root. All its nodes are public.
pub(super) struct Tree(Vec<Node>);

impl Tree {
    /// `first_leaf` is the index in the first leaf's address, because FORS numbers its trees' leaves
    /// as one row.
    pub(super) fn new(
        hasher: &mut Hasher,
        mut address: Addresses,
        first_leaf: u32,
        mut nodes: Vec<Node>,
    ) -> Self {
        let (mut start, mut height) = (0, 0);
        nodes.reserve_exact(nodes.len());
        while nodes.len() - start > 1 {
            let end = nodes.len();
            height += 1;
            for at in (start..end).step_by(2 * LANES) {
                let children = &nodes[at..end.min(at + 2 * LANES)];
                let sides =
                    [0, 1].map(|side| Nodes::gather(children[side..].iter().step_by(2).copied()));
                let (lanes, first) =
                    (children.len() / 2, (first_leaf >> height) + (at - start) as u32 / 2);
                let parents =
                    hasher.join(lanes, address.at(|lane| (height, first + lane as u32)), &sides);
                nodes.extend((0..lanes).map(|lane| parents.get(lane)));
            }
            start = end;
        }
        Self(nodes)
    }

    pub(super) fn root(&self) -> Node {
        self.0[self.0.len() - 1]
    }

    /// Writes the siblings on the way from a leaf to the root, in `n` bytes each.
    pub(super) fn write_path(&self, leaf: u32, n: usize, out: &mut [u8]) {
        let (mut start, mut width, mut index) = (0, self.0.len().div_ceil(2), leaf as usize);
        for level in 0..width.ilog2() as usize {
            self.0[start + (index ^ 1)].write(&mut out[level * n..][..n]);
            (start, width, index) = (start + width, width / 2, index / 2);
        }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.0.capacity() * size_of::<Node>()
    }
}

/// Climbs from each lane's leaf to its root. Each lane has its leaf's index and its path.
pub(super) fn climb(
    hasher: &mut Hasher,
    mut address: Addresses,
    mut nodes: Nodes,
    paths: &[(u32, &[u8])],
    height: u32,
) -> Nodes {
    let n = hasher.params.n;
    for level in 0..height {
        let mut sides = [nodes; 2];
        for (lane, (leaf, path)) in paths.iter().enumerate() {
            let sibling = Node::from_bytes(&path[level as usize * n..][..n]);
            sides[usize::from((leaf >> level) % 2 == 0)].set(lane, sibling);
        }
        let parent =
            |lane: usize| (level + 1, paths.get(lane).map_or(0, |(leaf, _)| leaf >> (level + 1)));
        nodes = hasher.join(paths.len(), address.at(parent), &sides);
    }
    nodes
}
