//! Checks that bad keys and inputs are refused, with an error that names the cause.

use lattisign_core::{
    Algorithm, Backend, Error, Input, PreHash, PrivateKey, PublicKey, Randomness,
};

use super::{algorithms, family};
use crate::{random_key, seeded};

#[test]
fn only_a_plain_message_is_taken() {
    let hash: PreHash = "SHA2-512".parse().unwrap();
    let inputs = [
        Input::Message { message: b"", context: b"context" },
        Input::Mu(&[0; 64]),
        Input::Digest { hash, digest: &[0; 64], context: b"" },
    ];
    for algorithm in algorithms() {
        let key = random_key(&mut seeded(1), algorithm).precompute(Backend::detect());
        for input in inputs {
            assert!(matches!(key.sign(input, Randomness::Hedged), Err(Error::Unsupported { .. })));
            assert!(matches!(key.public().verify(input, &[]), Err(Error::Unsupported { .. })));
        }
    }
}

#[test]
fn a_public_value_must_be_below_the_modulus() {
    for algorithm in algorithms() {
        let (q, bits): (u64, _) = match algorithm.name() {
            "GCKSign-II" => ((1 << 54) - 10751, 54),
            "GCKSign-III" => ((1 << 60) - 2559, 60),
            "GCKSign-V" => ((1 << 47) - 7167, 47),
            "BLISS-0" | "BLISS-B-0" => (7681, 13),
            _ => (12289, 14),
        };
        let ending_in = |value: u64| {
            let mut key = vec![0; algorithm.public_key_len() - 8];
            key.extend((value << (64 - bits)).to_le_bytes());
            PublicKey::from_bytes(algorithm, &key)
        };
        assert!(ending_in(q - 1).is_ok());
        assert!(ending_in(q).unwrap_err().to_string().contains("modulus"), "{algorithm}");
    }
}

#[test]
fn a_gcksign_secret_must_be_ternary() {
    for algorithm in family("GCKSign") {
        let len = algorithm.private_key_len();
        for (at, shift) in [(32, 0), (33, 2), (100, 4), (len - 1, 6)] {
            let mut key = private_key(1, algorithm);
            key[at] |= 3 << shift;
            assert!(refusal(algorithm, &key).unwrap().contains("not -1, 0 or 1"));
        }
    }
}

#[test]
fn a_bliss_secret_must_have_its_weights() {
    for algorithm in family("BLISS") {
        let key = private_key(1, algorithm);
        // The lowest bit of a value, in f and in g, decides whether it is odd.
        for at in [0, key.len() / 2] {
            let mut key = key.clone();
            key[at] ^= 1;
            assert!(refusal(algorithm, &key).unwrap().contains("numbers of zeros"), "{algorithm}");
        }
    }
}

#[test]
fn a_bliss_secret_must_be_invertible() {
    let algorithm = "BLISS-B-I".parse().unwrap();
    // With f and g exchanged the weights are still right, and about one g in 25 has no inverse.
    let refusals = (0..100).filter_map(|seed| {
        let mut key = private_key(seed, algorithm);
        key.rotate_left(algorithm.private_key_len() / 2);
        refusal(algorithm, &key)
    });
    let refusals: Vec<_> = refusals.collect();
    assert!((1..15).contains(&refusals.len()));
    assert!(refusals.iter().all(|refusal| refusal.contains("no inverse")));
}

#[test]
fn bliss_b_takes_every_key_of_bliss_but_not_the_reverse() {
    for set in ["0", "I", "II", "III", "IV"] {
        let [bliss, bliss_b] = ["", "B-"].map(|b| format!("BLISS-{b}{set}").parse().unwrap());
        let mut refused = 0;
        for seed in 0..20 {
            let (key, key_b) = (private_key(seed, bliss), private_key(seed, bliss_b));
            assert_eq!(refusal(bliss_b, &key), None);
            // From one seed, the two differ exactly if BLISS discarded the candidate.
            let refusal = refusal(bliss, &key_b);
            assert_eq!(refusal.is_some_and(|message| message.contains("N_kappa")), key != key_b);
            refused += usize::from(key != key_b);
        }
        assert!(refused > 0, "{bliss}");
    }
}

fn private_key(seed: u64, algorithm: Algorithm) -> Vec<u8> {
    random_key(&mut seeded(seed), algorithm).to_bytes(Backend::detect()).to_vec()
}

fn refusal(algorithm: Algorithm, key: &[u8]) -> Option<String> {
    let imported = PrivateKey::from_bytes(algorithm, key, Backend::detect());
    imported.err().map(|error| error.to_string())
}
