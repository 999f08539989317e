//! FORS, the few-time signature of the message's digest (FIPS 205, section 8).

use super::address::{Addresses, Kind};
use super::hasher::Hasher;
use super::lanes::{LANES, Node, Nodes};
use super::message::Selection;
use super::tree::{Tree, climb};

/// Writes each tree's chosen secret and its path, and returns the public key.
pub(super) fn sign(
    hasher: &mut Hasher,
    secret: &Nodes,
    chosen: &Selection,
    mut out: &mut [u8],
) -> Node {
    let (n, a) = (hasher.params.n, hasher.params.a);
    let (mut prf, mut hash) = (address(chosen, Kind::ForsPrf), address(chosen, Kind::ForsTree));
    let mut roots = Vec::with_capacity(chosen.fors_leaves.len());
    for &leaf in &chosen.fors_leaves {
        let part;
        (part, out) = out.split_at_mut((1 + a as usize) * n);
        let (first_leaf, mut leaves) = (leaf >> a << a, Vec::with_capacity(2 << a));
        for first in (first_leaf..first_leaf + (1 << a)).step_by(LANES) {
            let (index, mut values) = (|lane| (0, first + lane as u32), *secret);
            hasher.step(LANES, prf.at(index), &mut values);
            if (first..first + LANES as u32).contains(&leaf) {
                values.get((leaf - first) as usize).write(&mut part[..n]);
            }
            hasher.step(LANES, hash.at(index), &mut values);
            leaves.extend((0..LANES).map(|lane| values.get(lane)));
        }
        let tree = Tree::new(hasher, hash, first_leaf, leaves);
        tree.write_path(leaf - first_leaf, n, &mut part[n..]);
        roots.push(tree.root());
    }
    hasher.join_one(&address(chosen, Kind::ForsRoots), &roots)
}

/// Returns the public key under which `signature` is valid. Each lane has one tree.
pub(super) fn recover(hasher: &mut Hasher, chosen: &Selection, signature: &[u8]) -> Node {
    let (n, a) = (hasher.params.n, hasher.params.a);
    let (mut hash, mut roots) = (address(chosen, Kind::ForsTree), Vec::new());
    let part = |tree: usize| signature[tree * (1 + a as usize) * n..].split_at(n);
    for leaves in chosen.fors_leaves.chunks(LANES) {
        let trees = roots.len()..roots.len() + leaves.len();
        let mut values = Nodes::gather(trees.clone().map(|tree| Node::from_bytes(part(tree).0)));
        hasher.step(
            leaves.len(),
            hash.at(|lane| (0, *leaves.get(lane).unwrap_or(&0))),
            &mut values,
        );
        let paths: Vec<_> =
            leaves.iter().zip(trees).map(|(leaf, tree)| (*leaf, part(tree).1)).collect();
        let tops = climb(hasher, hash, values, &paths, a);
        roots.extend((0..leaves.len()).map(|lane| tops.get(lane)));
    }
    hasher.join_one(&address(chosen, Kind::ForsRoots), &roots)
}

fn address(chosen: &Selection, kind: Kind) -> Addresses {
    Addresses::new(chosen.tree, kind, |_| chosen.key_pair)
}
