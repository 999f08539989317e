//! WOTS+, the one-time signatures at the leaves of the hypertree (FIPS 205, section 5).

use std::ops::Range;

use super::address::{Addresses, Kind, TreeId};
use super::hasher::Hasher;
use super::lanes::{LANES, Node, Nodes};
use super::params::{CHAIN_END, MAX_N, Params};
use crate::declassify;

/// A signature that is taken from the chains while its key's leaf is computed.
pub(super) struct Signing<'a> {
    pub(super) key_pair: u32,
    pub(super) message: Node,
    pub(super) out: &'a mut [u8],
}

/// Returns the public keys of the first `count` key pairs of a tree. Each lane has one key pair.
pub(super) fn public_keys(
    hasher: &mut Hasher,
    secret: &Nodes,
    tree: TreeId,
    count: u32,
    mut signing: Option<Signing<'_>>,
) -> Vec<Node> {
    let (params, mut keys) = (hasher.params, Vec::with_capacity(count as usize));
    let digits =
        signing.as_ref().map(|signing| digits(params, signing.message)).unwrap_or_default();
    let mut ends = vec![Nodes::default(); params.chains()];
    for first in (0..count).step_by(LANES) {
        let address = |kind| Addresses::new(tree, kind, |lane| first + lane as u32);
        let (mut prf, mut hash) = (address(Kind::WotsPrf), address(Kind::WotsHash));
        let mut signing =
            signing.as_mut().filter(|its| (first..first + LANES as u32).contains(&its.key_pair));
        for (chain, end) in ends.iter_mut().enumerate() {
            let mut values = *secret;
            hasher.step(LANES, prf.at(|_| (chain as u32, 0)), &mut values);
            for position in 0..=CHAIN_END {
                if let Some(signing) = signing.as_mut().filter(|_| digits[chain] == position) {
                    let out = &mut signing.out[chain * params.n..][..params.n];
                    values.get((signing.key_pair - first) as usize).write(out);
                }
                if position < CHAIN_END {
                    hasher.step(LANES, hash.at(|_| (chain as u32, position)), &mut values);
                }
            }
            *end = values;
        }
        let joined = hasher.join(LANES, &address(Kind::WotsPk), &ends);
        keys.extend((0..LANES).map(|lane| joined.get(lane)));
    }
    keys
}

/// Signs without computing the key's leaf.
pub(super) fn sign(hasher: &mut Hasher, secret: &Nodes, tree: TreeId, signing: Signing<'_>) {
    let (n, digits) = (hasher.params.n, digits(hasher.params, signing.message));
    let mut prf = Addresses::new(tree, Kind::WotsPrf, |_| signing.key_pair);
    for chains in by_digit(&digits).chunks(LANES) {
        let mut values = *secret;
        hasher.step(
            chains.len(),
            prf.at(|lane| (*chains.get(lane).unwrap_or(&0) as u32, 0)),
            &mut values,
        );
        advance(hasher, tree, signing.key_pair, chains, |chain| 0..digits[chain], &mut values);
        for (lane, chain) in chains.iter().enumerate() {
            values.get(lane).write(&mut signing.out[chain * n..][..n]);
        }
    }
}

/// Returns the public key under which `signature` is valid.
pub(super) fn recover(
    hasher: &mut Hasher,
    tree: TreeId,
    key_pair: u32,
    message: Node,
    signature: &[u8],
) -> Node {
    let (n, digits) = (hasher.params.n, digits(hasher.params, message));
    let mut ends = vec![Node::default(); digits.len()];
    for chains in by_digit(&digits).chunks(LANES) {
        let mut values = Nodes::gather(
            chains.iter().map(|chain| Node::from_bytes(&signature[chain * n..][..n])),
        );
        advance(hasher, tree, key_pair, chains, |chain| digits[chain]..CHAIN_END, &mut values);
        chains.iter().enumerate().for_each(|(lane, chain)| ends[*chain] = values.get(lane));
    }
    hasher.join_one(&Addresses::new(tree, Kind::WotsPk, |_| key_pair), &ends)
}

/// Takes each lane's value through its own `positions` of its chain.
fn advance(
    hasher: &mut Hasher,
    tree: TreeId,
    key_pair: u32,
    chains: &[usize],
    positions: impl Fn(usize) -> Range<u32>,
    values: &mut Nodes,
) {
    let mut address = Addresses::new(tree, Kind::WotsHash, |_| key_pair);
    for position in 0..CHAIN_END {
        let is_moving = |lane: &usize| positions(chains[*lane]).contains(&position);
        let Some(last) = (0..chains.len()).rfind(is_moving) else { continue };
        let mut next = *values;
        hasher.step(
            last + 1,
            address.at(|lane| (chains[lane.min(last)] as u32, position)),
            &mut next,
        );
        (0..=last).filter(is_moving).for_each(|lane| values.set(lane, next.get(lane)));
    }
}

/// Chains with similar digits share their steps, so few lanes are idle.
fn by_digit(digits: &[u32]) -> Vec<usize> {
    let mut chains: Vec<_> = (0..digits.len()).collect();
    chains.sort_unstable_by_key(|chain| digits[*chain]);
    chains
}

/// The position that a signature reveals in each chain: the message's digits, and their checksum's.
fn digits(params: &Params, message: Node) -> Vec<u32> {
    let bytes = &mut [0; MAX_N][..params.n];
    message.write(bytes);
    // The message is the public key of the layer below, which every verifier computes.
    declassify::public_bytes(bytes);
    let mut digits: Vec<_> =
        bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(u32::from).collect();
    let checksum: u32 = digits.iter().map(|digit| CHAIN_END - digit).sum();
    digits.extend([checksum >> 8, checksum >> 4 & 15, checksum & 15]);
    digits
}
