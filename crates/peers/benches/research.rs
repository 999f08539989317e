//! Prints, as Markdown, BLISS-B's speed as a multiple of BLISS's, and GCKSign's times beside those
//! of portable ML-DSA-44. Arguments are the back ends to run; the default is all.
//!
//! Both the attempts of a signature and the candidates of a BLISS key vary widely, so every time is
//! a mean over the same seeds and messages. The contenders take turns in short rounds, so that a
//! drift in the machine's speed affects all equally.

use std::hint::black_box;
use std::time::Instant;

use lattisign_core::{
    Algorithm, Backend, Error, Input, PrecomputedPrivateKey, PrivateKey, Randomness,
};

const TURNS: u32 = 200;
const SIGNATURES_IN_A_TURN: u32 = 5;

/// Each set, with the speed-up of signing in the BLISS-B paper.
const BLISS_SETS: [(&str, f64); 5] =
    [("0", 2.4), ("I", 1.2), ("II", 2.8), ("III", 1.6), ("IV", 2.5)];

/// Mean times in microseconds, and mean attempts. Signing and verification use a precomputed key.
#[derive(Clone, Copy, Default)]
struct Means {
    keygen: f64,
    sign: f64,
    verify: f64,
    attempts: f64,
}

fn main() -> Result<(), Error> {
    let names = std::env::args().skip(1).filter(|argument| !argument.starts_with("--"));
    let mut backends = names.map(|name| name.parse()).collect::<Result<Vec<Backend>, _>>()?;
    if backends.is_empty() {
        backends = Backend::available();
    }
    for backend in backends {
        print_bliss(backend)?;
        print_gcksign(backend)?;
    }
    Ok(())
}

fn print_bliss(backend: Backend) -> Result<(), Error> {
    println!("\n| BLISS / BLISS-B on {backend}, µs | keygen | sign | paper | attempts | verify |");
    println!("|---|---|---|---|---|---|");
    for (set, paper) in BLISS_SETS {
        let (bliss, bliss_b) = (format!("BLISS-{set}"), format!("BLISS-B-{set}"));
        let [a, b] = measure([(bliss.parse()?, backend), (bliss_b.parse()?, backend)])?;
        let both = |a: f64, b: f64| format!("{a:.0} / {b:.0} ({:.2}×)", a / b);
        let (keygen, sign) = (both(a.keygen, b.keygen), both(a.sign, b.sign));
        let attempts = format!("{:.2} / {:.2}", a.attempts, b.attempts);
        println!("| {set} | {keygen} | {sign} | {paper}× | {attempts} | {:.0} |", b.verify);
    }
    Ok(())
}

fn print_gcksign(backend: Backend) -> Result<(), Error> {
    let contenders = [
        (Algorithm::ML_DSA_44, Backend::portable()),
        ("GCKSign-II".parse()?, backend),
        ("GCKSign-III".parse()?, backend),
        ("GCKSign-V".parse()?, backend),
    ];
    let means = measure(contenders)?;
    println!("\n| µs | keygen | sign | verify |\n|---|---|---|---|");
    for ((algorithm, backend), Means { keygen, sign, verify, .. }) in contenders.iter().zip(means) {
        let sign = format!("{sign:.0} ({:.2}×)", means[0].sign / sign);
        println!("| {algorithm} on {backend} | {keygen:.0} | {sign} | {verify:.0} |");
    }
    Ok(())
}

fn measure<const N: usize>(contenders: [(Algorithm, Backend); N]) -> Result<[Means; N], Error> {
    let mut means = [Means::default(); N];
    for turn in 0..TURNS {
        let mut seed = [0; 32];
        seed[..4].copy_from_slice(&turn.to_le_bytes());
        for (&(algorithm, backend), means) in contenders.iter().zip(&mut means) {
            let key = PrivateKey::from_seed(algorithm, &seed)?;
            timed(&mut means.keygen, TURNS, || key.public_key(backend));
            sign_and_verify(&key.precompute(backend), means)?;
        }
    }
    Ok(means)
}

fn sign_and_verify(key: &PrecomputedPrivateKey, means: &mut Means) -> Result<(), Error> {
    let count = TURNS * SIGNATURES_IN_A_TURN;
    for message in 0..SIGNATURES_IN_A_TURN {
        let message = [message as u8; 32];
        let input = Input::message(&message);
        let signed = timed(&mut means.sign, count, || key.sign(input, Randomness::Deterministic))?;
        timed(&mut means.verify, count, || key.public().verify(input, &signed.signature))?;
        means.attempts += f64::from(signed.attempts.total()) / f64::from(count);
    }
    Ok(())
}

/// Adds the time of `work` to a mean over `count` calls.
fn timed<T>(mean: &mut f64, count: u32, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = black_box(work());
    *mean += start.elapsed().as_secs_f64() * 1e6 / f64::from(count);
    result
}
