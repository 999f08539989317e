//! Compares sizes and mean attempts with those in the papers.

use lattisign_core::{Algorithm, Backend, Input, Randomness};

use crate::{random_key, seeded};

/// Each row has the name, four lengths in bytes (public key, private key, longest signature and
/// mean signature), and the paper's mean attempts.
const FIGURES: &[(&str, [usize; 4], f64)] = &[
    ("GCKSign-II", [1760, 288, 1952, 1952], 3.08),
    ("GCKSign-III", [1952, 288, 2080, 2080], 2.97),
    ("GCKSign-V", [3040, 416, 3104, 3104], 2.43),
    ("BLISS-0", [416, 192, 448, 409], 7.39),
    ("BLISS-I", [896, 256, 768, 700], 1.65),
    ("BLISS-II", [896, 256, 672, 615], 7.39),
    ("BLISS-III", [896, 384, 800, 754], 2.77),
    ("BLISS-IV", [896, 384, 864, 819], 5.22),
    ("BLISS-B-0", [416, 192, 448, 409], 2.44),
    ("BLISS-B-I", [896, 256, 768, 700], 1.21),
    ("BLISS-B-II", [896, 256, 672, 615], 2.18),
    ("BLISS-B-III", [896, 384, 800, 754], 1.40),
    ("BLISS-B-IV", [896, 384, 864, 819], 1.61),
];

#[test]
fn sizes_and_expected_attempts_are_as_published() {
    assert_eq!(FIGURES.len(), super::algorithms().count());
    for &(name, [public, private, longest, _], attempts) in FIGURES {
        let algorithm: Algorithm = name.parse().unwrap();
        assert_eq!(algorithm.public_key_len(), public, "{name}");
        assert_eq!(algorithm.private_key_len(), private, "{name}");
        assert_eq!(algorithm.max_signature_len(), Some(longest), "{name}");
        assert!((algorithm.expected_attempts().unwrap() - attempts).abs() < 0.015, "{name}");
    }
}

#[test]
#[ignore = "slow: makes 20,000 signatures with each algorithm"]
fn mean_attempts_and_lengths_are_as_published() {
    std::thread::scope(|scope| {
        for &(name, [.., length], attempts) in FIGURES {
            scope.spawn(move || {
                let (mean_attempts, mean_length) = means(name.parse().unwrap());
                println!("{name}: {mean_attempts:.3} attempts, {mean_length:.1} bytes");
                assert!((mean_attempts / attempts - 1.0).abs() < 0.05, "{name}");
                assert!((mean_length - length as f64).abs() < 1.0, "{name}");
            });
        }
    });
}

/// The mean attempts and the mean length of a signature.
fn means(algorithm: Algorithm) -> (f64, f64) {
    const SIGNATURES: u32 = 20_000;
    let key = random_key(&mut seeded(1), algorithm).precompute(Backend::detect());
    let (mut attempts, mut bytes) = (0, 0);
    for i in 0..SIGNATURES {
        let signed = key.sign(Input::message(&i.to_le_bytes()), Randomness::Deterministic).unwrap();
        let reasons = algorithm.rejection_reasons().iter();
        let rejected: u32 = reasons.map(|&reason| signed.attempts.rejected(reason)).sum();
        assert_eq!(signed.attempts.total(), rejected + 1, "{algorithm} has an unlisted reason");
        attempts += signed.attempts.total();
        bytes += signed.signature.len() as u32;
    }
    (f64::from(attempts) / f64::from(SIGNATURES), f64::from(bytes) / f64::from(SIGNATURES))
}
