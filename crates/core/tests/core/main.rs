//! The library's integration tests, with one module for each kind of check.

mod aws_lc;
mod batches;
#[cfg(feature = "classical")]
mod classical;
#[cfg(feature = "hybrid")]
mod composites;
mod dilithium_rounds;
mod encodings;
mod every_scheme;
mod kem;
mod kem_vectors;
mod key_formats;
mod key_variants;
mod nist_drbg;
mod nist_vectors;
mod peer_digests;
mod research;
mod signing;
#[cfg(target_os = "linux")]
mod wiping;

use std::io::Write;

use lattisign_core::{Algorithm, Backend, Error, PrivateKey};
use rand_chacha::ChaCha8Rng;
use rand_core::{Rng, SeedableRng};

fn seeded(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

fn random_bytes(rng: &mut ChaCha8Rng, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    rng.fill_bytes(&mut bytes);
    bytes
}

fn random_key(rng: &mut ChaCha8Rng, algorithm: Algorithm) -> PrivateKey {
    match algorithm.seed_len() {
        Some(len) => PrivateKey::from_seed(algorithm, &random_bytes(rng, len)).unwrap(),
        None => PrivateKey::generate(algorithm).unwrap(),
    }
}

/// Returns the result that verification gives for a signature that is `valid` or not.
fn verdict(valid: bool) -> Result<(), Error> {
    valid.then_some(()).ok_or(Error::InvalidSignature)
}

/// Returns whether verification succeeded. Panics on any error but an invalid signature.
fn is_valid(outcome: Result<(), Error>) -> bool {
    assert_eq!(outcome, verdict(outcome.is_ok()));
    outcome.is_ok()
}

fn ml_dsa() -> impl Iterator<Item = Algorithm> {
    Algorithm::all().filter(|algorithm| algorithm.is_ml_dsa())
}

/// Every set of ML-DSA on every back end.
fn combinations() -> impl Iterator<Item = (Algorithm, Backend)> {
    ml_dsa().flat_map(|algorithm| backends().into_iter().map(move |b| (algorithm, b)))
}

/// Returns every back end that this processor can run. The first call names the others on stderr,
/// bypassing the test harness's output capture.
fn backends() -> Vec<Backend> {
    static NOTICE: std::sync::Once = std::sync::Once::new();
    NOTICE.call_once(|| {
        let names =
            if cfg!(target_arch = "aarch64") { ["neon", "neon-sha3"] } else { ["avx2", "avx512"] };
        for error in names.iter().filter_map(|name| name.parse::<Backend>().err()) {
            std::io::stderr().write_all(format!("NOT TESTED: {error}\n").as_bytes()).unwrap();
        }
    });
    Backend::available()
}
