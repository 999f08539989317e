//! Key generation, signing and verifying (FIPS 205, section 9). A message is M′, in pieces.

use lattisign_core_simd::Kernels;

use super::address::{Addresses, Kind, TreeId};
use super::hasher::Hasher;
use super::lanes::{Node, Nodes};
use super::message::{Selection, randomizer};
use super::params::Params;
use super::tree::{Tree, climb};
use super::wots::Signing;
use super::{fors, wots};
use crate::declassify;
use crate::secret::Secret;

/// A private key with its top tree, which is the same in every signature.
pub(super) struct SigningKey {
    pub(super) params: &'static Params,
    /// SK.seed, SK.prf, PK.seed and PK.root.
    pub(super) encoded: Secret<u8>,
    pub(super) top: Tree,
}

impl SigningKey {
    /// `seeds` is the encoded key without its root.
    pub(super) fn new(
        params: &'static Params,
        kernels: &'static dyn Kernels,
        seeds: &[u8],
    ) -> Self {
        let (n, mut encoded) = (params.n, Secret::zeroed(4 * params.n));
        encoded[..3 * n].copy_from_slice(seeds);
        let hasher = &mut Hasher::new(params, kernels, &seeds[2 * n..]);
        let secret = &Nodes::splat(Node::from_bytes(&seeds[..n]));
        let top = build_tree(hasher, secret, TreeId { layer: params.d - 1, index: 0 }, None);
        top.root().write(&mut encoded[3 * n..]);
        // The second half is the public key.
        declassify::public_bytes(&mut encoded[2 * n..]);
        Self { params, encoded, top }
    }

    pub(super) fn public_key(&self) -> &[u8] {
        &self.encoded[2 * self.params.n..]
    }

    /// Without `random` the signature is deterministic.
    pub(super) fn sign(
        &self,
        kernels: &'static dyn Kernels,
        message: &[&[u8]],
        random: Option<&[u8; 32]>,
    ) -> Vec<u8> {
        let (params, n) = (self.params, self.params.n);
        let [secret_seed, prf_key, public_seed] =
            [0, 1, 2].map(|part| &self.encoded[part * n..][..n]);
        let mut signature = vec![0; params.signature_bytes()];
        let (r, rest) = signature.split_at_mut(n);
        randomizer(
            params,
            kernels,
            [prf_key, random.map_or(public_seed, |bytes| &bytes[..n])],
            message,
            r,
        );
        let chosen = Selection::of(params, kernels, r, self.public_key(), message);

        let hasher = &mut Hasher::new(params, kernels, public_seed);
        let secret = &Nodes::splat(Node::from_bytes(secret_seed));
        let (fors_part, layers) = rest.split_at_mut(params.fors_bytes());
        let mut message = fors::sign(hasher, secret, &chosen, fors_part);
        for (tree, key_pair) in path(params, &chosen) {
            let layer = &mut layers[tree.layer as usize * params.layer_bytes()..];
            let (out, siblings) = layer.split_at_mut(params.chains() * n);
            let signing = Signing { key_pair, message, out };
            let nodes = if tree.layer == params.d - 1 {
                wots::sign(hasher, secret, tree, signing);
                &self.top
            } else {
                &build_tree(hasher, secret, tree, Some(signing))
            };
            nodes.write_path(key_pair, n, siblings);
            message = nodes.root();
        }
        declassify::public_bytes(&mut signature);
        signature
    }
}

pub(super) fn verify(
    params: &'static Params,
    kernels: &'static dyn Kernels,
    public_key: &[u8],
    message: &[&[u8]],
    signature: &[u8],
) -> bool {
    if signature.len() != params.signature_bytes() {
        return false;
    }
    let ((seed, root), (r, rest)) = (public_key.split_at(params.n), signature.split_at(params.n));
    let (fors_part, layers) = rest.split_at(params.fors_bytes());
    let (hasher, chosen) = (
        &mut Hasher::new(params, kernels, seed),
        Selection::of(params, kernels, r, public_key, message),
    );
    let mut node = fors::recover(hasher, &chosen, fors_part);
    for (tree, key_pair) in path(params, &chosen) {
        let layer = &layers[tree.layer as usize * params.layer_bytes()..];
        let (chains, siblings) = layer.split_at(params.chains() * params.n);
        let leaf = Nodes::splat(wots::recover(hasher, tree, key_pair, node, chains));
        node =
            climb(hasher, tree_address(tree), leaf, &[(key_pair, siblings)], params.height).get(0);
    }
    node.0[..params.n / 8] == Node::from_bytes(root).0[..params.n / 8]
}

/// The tree and the key pair that sign in each layer, from the lowest.
fn path(params: &Params, chosen: &Selection) -> impl Iterator<Item = (TreeId, u32)> {
    let parent = |(TreeId { layer, index }, _): &(TreeId, u32)| {
        let tree = TreeId { layer: layer + 1, index: index >> params.height };
        (tree.layer < params.d).then_some((tree, (index & ((1 << params.height) - 1)) as u32))
    };
    std::iter::successors(Some((chosen.tree, chosen.key_pair)), parent)
}

fn build_tree(
    hasher: &mut Hasher,
    secret: &Nodes,
    tree: TreeId,
    signing: Option<Signing<'_>>,
) -> Tree {
    let leaves = wots::public_keys(hasher, secret, tree, 1 << hasher.params.height, signing);
    Tree::new(hasher, tree_address(tree), 0, leaves)
}

fn tree_address(tree: TreeId) -> Addresses {
    Addresses::new(tree, Kind::Tree, |_| 0)
}
