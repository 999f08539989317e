//! Tests code paths that the public API cannot select, or that random seeds almost never reach.

use lattisign_core_simd::{N, Poly};

use super::challenge::sample_in_ball;
use super::keygen::KeyPair;
use super::keys::with_signing_key;
use super::params::Params;
use super::sets::{ML_DSA_44, ML_DSA_87, ROUND_2, ROUND_2_AES, ROUND_3, ROUND_3_AES};
use super::sign::{SignTask, hash_inputs, sign, sign_hashed};
use crate::scheme_error::SchemeError;
use crate::shake::Shake256;
use crate::{Algorithm, Backend, Input, Signed};

/// Signs `count` messages with a key whose last polynomial of t₀ is at its extremes.
fn sign_with_large_t0(params: &'static Params, count: u8) -> Vec<Result<Signed, SchemeError>> {
    let kernels = Backend::detect().kernels();
    let mut key = KeyPair::from_seed(kernels, params, &[1; 32]).encode_private(kernels);
    let extreme = Poly(std::array::from_fn(|i| if i.count_ones() % 2 == 0 { 4096 } else { -4095 }));
    let last = key.len() - params.t0().bytes();
    kernels.pack(params.t0(), &extreme, &mut key[last..]);
    with_signing_key(kernels, params, &key, |key| {
        let messages: Vec<_> = (0..count).map(|i| [i]).collect();
        let task = |message| SignTask { key, input: Input::message(message), rnd: None };
        let mut results = Vec::new();
        let tasks: Vec<_> = messages.iter().map(|message| task(message)).collect();
        sign(kernels, &tasks, |_, result| results.push(result));
        results
    })
}

#[test]
fn each_check_rejects_some_attempt() {
    let signed: Vec<_> =
        sign_with_large_t0(&ML_DSA_44, 200).into_iter().map(Result::unwrap).collect();
    for &reason in Algorithm::ML_DSA_44.rejection_reasons() {
        assert!(signed.iter().any(|signed| signed.attempts.rejected(reason) > 0), "{reason:?}");
    }
}

#[test]
fn signing_gives_up_when_no_attempt_can_pass() {
    static NO_HINTS: Params = Params { omega: 0, ..ML_DSA_44 };
    assert!(matches!(sign_with_large_t0(&NO_HINTS, 1)[..], [Err(SchemeError::TooManyAttempts)]));
}

#[test]
fn sample_in_ball_reads_past_its_first_block() {
    let (kernels, params) = (Backend::detect().kernels(), &ML_DSA_87);
    let mut sponge = Shake256::EMPTY;
    sponge.start(&[&[0x5a; 20], &[0xff; 115]]);

    let mut stream = sponge.clone();
    let mut bytes = stream.block().to_vec();
    stream.permute(kernels);
    bytes.extend(stream.block());
    let signs = u64::from_le_bytes(*bytes.first_chunk().unwrap());
    let mut candidates = bytes[8..].iter().map(|&byte| usize::from(byte));
    let mut expected = [0; N];
    for (n, i) in (N - params.tau..N).enumerate() {
        let j = candidates.find(|&j| j <= i).unwrap();
        expected[i] = expected[j];
        expected[j] = if signs >> n & 1 == 0 { 1 } else { -1 };
    }

    let mut c = Poly::ZERO;
    sample_in_ball(kernels, params, &mut sponge).expand(1, &mut c);
    assert_eq!(c.0, expected);
}

#[test]
#[ignore = "needs the Dilithium vectors in LATTISIGN_VECTORS"]
fn a_given_mask_seed_gives_the_randomized_signatures_of_the_earlier_rounds() {
    let folder = std::env::var("LATTISIGN_VECTORS").expect("LATTISIGN_VECTORS must be set");
    let families = [
        ("r2", "1234", "", &ROUND_2[..]),
        ("r2", "1234", "-aes", &ROUND_2_AES),
        ("r3", "235", "", &ROUND_3),
        ("r3", "235", "-aes", &ROUND_3_AES),
    ];
    let mut checked = 0;
    for (round, numbers, variant, sets) in families {
        for (number, params) in numbers.chars().zip(sets) {
            let path = format!("{folder}/dilithium-{round}/dilithium{number}{variant}.json");
            let file: serde_json::Value =
                serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
            for case in file["cases"].as_array().unwrap() {
                let [key, message, seed, expected] =
                    ["sk", "message", "maskSeed", "signatureRandomized"]
                        .map(|name| hex::decode(case[name].as_str().unwrap()).unwrap());
                for kernels in Backend::available().into_iter().map(Backend::kernels) {
                    with_signing_key(kernels, params, &key, |key| {
                        let task = [SignTask { key, input: Input::message(&message), rnd: None }];
                        let (mut mu, mut mask_seed) = ([Shake256::EMPTY], [Shake256::EMPTY]);
                        hash_inputs(kernels, &task, &mut mu, &mut mask_seed);
                        mask_seed[0].start(&[&seed]);
                        sign_hashed(kernels, &task, &mu, &mask_seed, |_, signed| {
                            assert!(signed.unwrap().signature == expected, "{}", file["scheme"]);
                            checked += 1;
                        });
                    });
                }
            }
        }
    }
    assert_eq!(checked, 140 * Backend::available().len());
}
