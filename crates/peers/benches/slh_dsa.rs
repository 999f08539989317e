//! Prints the time of an SLH-DSA signature beside the `slh-dsa` crate's and OpenSSL's, as Markdown.
//! It needs OpenSSL 3.5 or later on the `PATH`.

use std::error::Error;
use std::hint::black_box;
use std::process::Command;
use std::time::{Duration, Instant};

use lattisign_core::{Algorithm, Backend, Input, PrivateKey, Randomness};
use slh_dsa::signature::Signer;
use slh_dsa::*;

const MESSAGE: &[u8] = &[7; 32];
/// The libraries alternate for this many turns, and each one's best turn counts.
const TURNS: usize = 2;
const TURN: Duration = Duration::from_millis(100);

type Outcome<T> = Result<T, Box<dyn Error>>;

fn main() -> Outcome<()> {
    let backends = Backend::available();
    let names: Vec<_> = backends.iter().map(|backend| backend.name()).collect();
    println!("| Signing, ms | slh-dsa | OpenSSL | {} |", names.join(" | "));
    println!("|---|---|---|{}", "---|".repeat(backends.len()));
    let rows = [
        row::<Sha2_128s>,
        row::<Sha2_128f>,
        row::<Sha2_192s>,
        row::<Sha2_192f>,
        row::<Sha2_256s>,
        row::<Sha2_256f>,
        row::<Shake128s>,
        row::<Shake128f>,
        row::<Shake192s>,
        row::<Shake192f>,
        row::<Shake256s>,
        row::<Shake256f>,
    ];
    rows.iter().try_for_each(|row| row(&backends))
}

fn row<P: ParameterSet>(backends: &[Backend]) -> Outcome<()> {
    let algorithm: Algorithm = P::NAME.parse()?;
    let key = PrivateKey::generate(algorithm)?;
    let theirs = SigningKey::<P>::try_from(&key.to_bytes(Backend::detect())[..])
        .map_err(|error| error.to_string())?;
    let held: Vec<_> = backends.iter().map(|&backend| key.precompute(backend)).collect();
    let (mut peer, mut ours) = (f64::MAX, vec![f64::MAX; held.len()]);
    for _ in 0..TURNS {
        peer = peer.min(milliseconds(|| theirs.sign(MESSAGE)));
        for (key, best) in held.iter().zip(&mut ours) {
            *best =
                best.min(milliseconds(|| key.sign(Input::message(MESSAGE), Randomness::Hedged)));
        }
    }
    let openssl = openssl_milliseconds(algorithm)?;
    print!("| {algorithm} | {peer:.1} | {openssl:.1} |");
    ours.iter().for_each(|time| print!(" {time:.1} ({:.2}×) |", peer.min(openssl) / time));
    println!();
    Ok(())
}

fn milliseconds<T>(sign: impl Fn() -> T) -> f64 {
    let (start, mut calls) = (Instant::now(), 0);
    while start.elapsed() < TURN {
        black_box(sign());
        calls += 1;
    }
    start.elapsed().as_secs_f64() * 1e3 / f64::from(calls)
}

/// The last line of `openssl speed` has the name, and the seconds of a key and of a signature.
fn openssl_milliseconds(algorithm: Algorithm) -> Outcome<f64> {
    let output =
        Command::new("openssl").args(["speed", "-seconds", "1", algorithm.name()]).output()?;
    let text = String::from_utf8(output.stdout)?;
    let seconds = text.lines().last().and_then(|line| line.split_whitespace().nth(2));
    let seconds = seconds.ok_or("`openssl speed` gave no time: it needs OpenSSL 3.5 or later")?;
    Ok(seconds.trim_end_matches('s').parse::<f64>()? * 1e3)
}
