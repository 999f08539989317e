//! A statistical timing test, for the back end that Valgrind cannot run: `timing [SAMPLES]`.
//!
//! Each operation is timed on a fixed secret and on random ones, in random order, and Welch's t
//! compares the two (Reparaz, Balasch and Verbauwhede, "Dude, is my code constant time?"). The exit
//! status is 1 if they differ, or if the planted leak goes unnoticed.

mod kernels;
mod report;
mod welch;

use std::process::ExitCode;

use lattisign_core::{Algorithm, Backend, Input, PrivateKey, Randomness};
use lattisign_core_simd::Kernels;
use rand_chacha::ChaCha8Rng;
use rand_core::{Rng, SeedableRng};

use report::Report;

fn main() -> ExitCode {
    let samples = std::env::args().nth(1).map_or(Ok(1_000_000), |text| text.parse());
    let (Ok(samples @ 10_000..), Some(kernels)) = (samples, avx512()) else {
        eprintln!("usage, on a processor with AVX-512: timing [SAMPLES, 10000 or more]");
        return ExitCode::from(2);
    };
    let mut report = Report { rng: ChaCha8Rng::seed_from_u64(1), samples, passed: true };
    kernels::test(&mut report, kernels);
    sign(&mut report);
    decapsulate(&mut report);
    ExitCode::from(u8::from(!report.passed))
}

fn avx512() -> Option<&'static dyn Kernels> {
    #[cfg(target_arch = "x86_64")]
    return Some(lattisign_core_avx512::Avx512::detect()?);
    #[cfg(not(target_arch = "x86_64"))]
    None
}

/// Times only signatures that are accepted at the first attempt, because the number of attempts is
/// public.
fn sign(report: &mut Report) {
    let make = |rng: &mut ChaCha8Rng, random| {
        let (mut seed, mut rnd) = ([0; 32], [0; 32]);
        rng.fill_bytes(&mut seed);
        rng.fill_bytes(&mut rnd);
        let key =
            PrivateKey::from_seed(Algorithm::ML_DSA_65, if random { &seed } else { &[0; 32] });
        (key.expect("the seed fits").precompute(Backend::detect()), rnd)
    };
    report.test("ML-DSA-65 sign, one key or many", 20, make, |(key, rnd)| {
        let signed = key.sign(Input::message(b""), Randomness::Provided(*rnd));
        signed.is_ok_and(|signed| signed.attempts.total() == 1)
    });
}

fn decapsulate(report: &mut Report) {
    let key = PrivateKey::generate(Algorithm::ML_KEM_768);
    let key = key.expect("the generator works").precompute(Backend::detect());
    let make = |rng: &mut ChaCha8Rng, altered| {
        let mut ciphertext = key.public().encapsulate().expect("it is a KEM").ciphertext;
        let at = rng.next_u32() as usize % ciphertext.len();
        ciphertext[at] ^= u8::from(altered);
        ciphertext
    };
    report.test("ML-KEM-768 decapsulate, honest or altered", 5, make, |ciphertext| {
        key.decapsulate(ciphertext).is_ok()
    });
}
