//! Tests the KEMs with altered ciphertexts and damaged keys, and against aws-lc-rs.

use std::collections::HashSet;

use aws_lc_rs::kem as aws;
use lattisign_core::{Algorithm, Backend, Error, PrivateKey, PublicKey};
use sha2::{Digest, Sha256};
use sha3::Sha3_256;

use crate::{backends, random_bytes, random_key, seeded};

fn kems() -> impl Iterator<Item = Algorithm> {
    Algorithm::all().filter(|algorithm| algorithm.is_kem())
}

/// Changes entry `index` of a vector of twelve-bit fields.
fn change_entry(bytes: &mut [u8], index: usize, change: impl Fn(u16) -> u16) {
    let (pair, shift) = (&mut bytes[index * 3 / 2..][..2], index % 2 * 4);
    let word = u16::from_le_bytes([pair[0], pair[1]]);
    let field = change(word >> shift & 0xfff);
    pair.copy_from_slice(&(word & !(0xfff << shift) | field << shift).to_le_bytes());
}

#[test]
fn keys_and_secrets_cross_with_aws_lc() {
    let rng = &mut seeded(1);
    for (name, peer) in [
        ("ML-KEM-512", &aws::ML_KEM_512),
        ("ML-KEM-768", &aws::ML_KEM_768),
        ("ML-KEM-1024", &aws::ML_KEM_1024),
    ] {
        let algorithm = name.parse().unwrap();
        // With this many keys, some matrix entries need a fourth SHAKE128 block.
        for backend in backends().repeat(40) {
            let ours = random_key(rng, algorithm);
            let theirs = aws::DecapsulationKey::new(peer, &ours.to_bytes(backend)).unwrap();
            let public = ours.public_key(backend);
            let encapsulated = public.encapsulate(backend).unwrap();
            let recovered = theirs.decapsulate(encapsulated.ciphertext[..].into()).unwrap();
            assert_eq!(recovered.as_ref(), &*encapsulated.shared_secret);
            let noise = random_bytes(rng, encapsulated.ciphertext.len());
            let rejected = theirs.decapsulate(noise[..].into()).unwrap();
            assert_eq!(rejected.as_ref(), &*ours.decapsulate(&noise, backend).unwrap());

            let theirs = aws::DecapsulationKey::generate(peer).unwrap();
            let (ciphertext, secret) = theirs.encapsulation_key().unwrap().encapsulate().unwrap();
            let bytes = theirs.key_bytes().unwrap();
            let ours = PrivateKey::from_bytes(algorithm, bytes.as_ref(), backend).unwrap();
            assert_eq!(&*ours.decapsulate(ciphertext.as_ref(), backend).unwrap(), secret.as_ref());
        }
    }
}

#[test]
fn a_change_to_any_byte_of_a_ciphertext_gives_an_unrelated_secret() {
    for algorithm in kems() {
        let key = random_key(&mut seeded(2), algorithm).precompute(Backend::detect());
        let encapsulated = key.public().encapsulate_with(&[7; 32]).unwrap();
        let mut seen = HashSet::from([encapsulated.shared_secret.to_vec()]);
        for i in 0..encapsulated.ciphertext.len() {
            let mut changed = encapsulated.ciphertext.clone();
            changed[i] ^= 1 << (i % 8);
            assert!(seen.insert(key.decapsulate(&changed).unwrap().to_vec()), "{algorithm}, {i}");
        }
    }
}

#[test]
fn a_ciphertext_of_another_length_is_an_error() {
    for algorithm in kems() {
        let (key, len) =
            (random_key(&mut seeded(3), algorithm), algorithm.ciphertext_len().unwrap());
        for actual in [0, len - 1, len + 1] {
            let error = key.decapsulate(&vec![0; actual], Backend::detect()).unwrap_err();
            assert_eq!(
                error.to_string(),
                format!("the ciphertext must be {len} bytes, not {actual}")
            );
        }
    }
}

#[test]
fn a_public_key_is_refused_for_any_entry_of_q_or_more() {
    for algorithm in kems() {
        let key = random_key(&mut seeded(4), algorithm).public_key(Backend::detect());
        for index in 0..(key.as_bytes().len() - 32) / 3 * 2 {
            for value in [3328, 3329, 4095] {
                let mut bytes = key.as_bytes().to_vec();
                change_entry(&mut bytes, index, |_| value);
                assert_eq!(PublicKey::from_bytes(algorithm, &bytes).is_ok(), value == 3328);
            }
        }
    }
}

#[test]
fn a_private_key_is_refused_for_a_change_to_any_byte_but_those_of_z() {
    let backend = Backend::detect();
    for algorithm in kems() {
        let key = random_key(&mut seeded(5), algorithm).to_bytes(backend);
        for i in (0..key.len()).filter(|i| i % 5 == 0 || *i >= key.len() - 96) {
            let mut changed = key.to_vec();
            changed[i] ^= 1 << (i % 8);
            let error = PrivateKey::from_bytes(algorithm, &changed, backend).err();
            assert_eq!(error, (i < key.len() - 32).then_some(Error::InconsistentKey), "byte {i}");
        }
    }
}

/// These keys pass the standard's hash check, and some would pass a trial decapsulation.
#[test]
fn a_private_key_is_refused_for_unreduced_entries_or_large_noise() {
    for (algorithm, backend) in kems().flat_map(|a| backends().into_iter().map(move |b| (a, b))) {
        let key = random_key(&mut seeded(6), algorithm).to_bytes(backend);
        let vector = algorithm.public_key_len() - 32;
        let accepts = |change: &dyn Fn(&mut [u8])| {
            let mut key = key.to_vec();
            change(&mut key);
            let (public, rest) = key[vector..].split_at_mut(vector + 32);
            rest[..32].copy_from_slice(&if algorithm.name().ends_with("90s") {
                Sha256::digest(public)
            } else {
                Sha3_256::digest(public)
            });
            PrivateKey::from_bytes(algorithm, &key, backend).is_ok()
        };
        for start in [0, vector - 384, vector, 2 * vector - 384] {
            let unreduced = |x| if x + 3329 < 4096 { x + 3329 } else { x };
            assert!(!accepts(&|key| (0..256).for_each(|i| change_entry(
                &mut key[start..],
                i,
                unreduced
            ))));
        }
        // Adding to every even entry of t̂ adds to the constant term of e.
        let eta = if vector == 768 { 3 } else { 2 };
        let accepted = (3329 - 10..3329 + 10).filter(|step| {
            let t = 2 * vector - 384;
            accepts(&|key| {
                (0..128).for_each(|i| change_entry(&mut key[t..], 2 * i, |x| (x + step) % 3329))
            })
        });
        assert_eq!(accepted.count(), 2 * eta + 1, "{algorithm} on {backend}");
    }
}
