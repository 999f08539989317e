//! Hashing the message: PRF_msg and H_msg, and the keys that the digest selects.

use hmac::digest::block_api::EagerHash;
use hmac::{Hmac, KeyInit, Mac};
use lattisign_core_simd::Kernels;
use sha2::{Digest, Sha256, Sha512};

use super::address::TreeId;
use super::params::Params;
use crate::declassify;
use crate::shake::Shake256;

/// The longest digest has 49 bytes.
type Output = [u8; 64];

/// The keys that sign one message.
pub(super) struct Selection {
    /// The tree of the lowest layer, and its key pair.
    pub(super) tree: TreeId,
    pub(super) key_pair: u32,
    /// One leaf of each FORS tree, numbered across all the trees.
    pub(super) fors_leaves: Vec<u32>,
}

/// Writes the signature's first part, R. `message` is M′, in pieces.
pub(super) fn randomizer(
    params: &Params,
    kernels: &dyn Kernels,
    [key, random]: [&[u8]; 2],
    message: &[&[u8]],
    out: &mut [u8],
) {
    let output = match (params.is_sha2, params.n) {
        (false, _) => shake(kernels, &[key, random], message),
        (true, 16) => mac::<Sha256>(key, random, message),
        (true, _) => mac::<Sha512>(key, random, message),
    };
    out.copy_from_slice(&output[..params.n]);
    // R is part of the signature.
    declassify::public_bytes(out);
}

impl Selection {
    pub(super) fn of(
        params: &Params,
        kernels: &dyn Kernels,
        randomizer: &[u8],
        public_key: &[u8],
        message: &[&[u8]],
    ) -> Self {
        let digest = match (params.is_sha2, params.n) {
            (false, _) => shake(kernels, &[randomizer, public_key], message),
            (true, 16) => masked::<Sha256>(randomizer, public_key, message),
            (true, _) => masked::<Sha512>(randomizer, public_key, message),
        };
        // The fields are big-endian. The last two each end on a byte's boundary.
        let bits = |start: u32, count: u32| {
            (start..start + count).fold(0, |value, bit| {
                value << 1 | u64::from(digest[bit as usize / 8] >> (7 - bit % 8) & 1)
            })
        };
        let (a, k, tree_bits) = (params.a, params.k as u32, params.height * (params.d - 1));
        let tree_end = (a * k).next_multiple_of(8) + tree_bits.next_multiple_of(8);
        let leaf_end = tree_end + params.height.next_multiple_of(8);
        Self {
            tree: TreeId { layer: 0, index: bits(tree_end - tree_bits, tree_bits) },
            key_pair: bits(leaf_end - params.height, params.height) as u32,
            fors_leaves: (0..k).map(|tree| tree << a | bits(tree * a, a) as u32).collect(),
        }
    }
}

fn shake(kernels: &dyn Kernels, prefix: &[&[u8]], message: &[&[u8]]) -> Output {
    let mut sponge = Shake256::EMPTY;
    prefix.iter().chain(message).for_each(|part| sponge.absorb(kernels, part));
    sponge.finish(kernels);
    *sponge.output()
}

fn mac<D: EagerHash>(key: &[u8], random: &[u8], message: &[&[u8]]) -> Output {
    let mut mac = Hmac::<D>::new_from_slice(key).expect("HMAC takes a key of any length");
    [random].iter().chain(message).for_each(|part| mac.update(part));
    let (tag, mut output) = (mac.finalize().into_bytes(), [0; 64]);
    output[..tag.len()].copy_from_slice(&tag);
    output
}

/// Stretches the message's hash with MGF1.
fn masked<D: Digest>(randomizer: &[u8], public_key: &[u8], message: &[&[u8]]) -> Output {
    let start = || D::new().chain_update(randomizer);
    let hash = message.iter().fold(start().chain_update(public_key), D::chain_update).finalize();
    let (seed, mut output) = (&public_key[..randomizer.len()], [0; 64]);
    for (counter, block) in (0_u32..).zip(output.chunks_mut(hash.len())) {
        let mask =
            start().chain_update(seed).chain_update(&hash).chain_update(counter.to_be_bytes());
        block.copy_from_slice(&mask.finalize());
    }
    output
}
