//! Runs every operation that touches a secret, for `leaks/check` to watch under memcheck.
//!
//! `secret-paths BACKEND [ALGORITHM]...` runs the algorithms, by default all. In place of
//! a back end, `plant-branch`, `plant-index` and `plant-division` each leak on purpose.

use std::hint::black_box;

use lattisign_core::Randomness::{Deterministic, Hedged};
use lattisign_core::{Algorithm, Backend, Error, Input, PrivateKey, SignRequest, sign_batch};
use lattisign_core_simd::declassify;

fn main() -> Result<(), Error> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (first, names) = arguments.split_first().expect("name a back end");
    if let Some(leak) = first.strip_prefix("plant-") {
        return plant(leak);
    }
    let backend = first.parse()?;
    let mut algorithms = names.iter().map(|name| name.parse()).collect::<Result<Vec<_>, _>>()?;
    if algorithms.is_empty() {
        // The classical algorithms are AWS-LC's, and are not ours to check.
        algorithms.extend(Algorithm::all_quick().filter(|algorithm| algorithm.family().is_none()));
    }
    for &algorithm in &algorithms {
        // The core marks all that it draws from the generator as secret.
        let key = PrivateKey::generate(algorithm)?;
        let imported = reimport(&key, backend)?;
        if algorithm.is_kem() {
            decapsulate([&key, &imported], backend)?
        } else {
            sign([&key, &imported], backend)?
        }
    }
    println!("{} algorithms on {backend}", algorithms.len());
    Ok(())
}

fn reimport(key: &PrivateKey, backend: Backend) -> Result<PrivateKey, Error> {
    let imported = PrivateKey::from_bytes(key.algorithm(), &key.to_bytes(backend), backend)?;
    assert_eq!(imported.public_key(backend), key.public_key(backend));
    for der in [key, &imported].into_iter().filter_map(PrivateKey::to_der) {
        PrivateKey::from_der(&der, backend)?;
    }
    black_box(key.to_pem());
    Ok(imported)
}

fn sign([key, imported]: [&PrivateKey; 2], backend: Backend) -> Result<(), Error> {
    let (held, input) = (key.precompute(backend), Input::message(b"message"));
    // Nine requests fill the lanes and start them again. SLH-DSA fills them with one.
    let count = if key.algorithm().is_slh_dsa() { 1 } else { 9 };
    let mut results =
        sign_batch(&vec![SignRequest { key: &held, input, randomness: Hedged }; count]);
    results.extend([held.sign(input, Hedged), imported.sign(input, Hedged, backend)]);
    if key.algorithm().check_randomness(Deterministic).is_ok() {
        results.push(held.sign(input, Deterministic));
    }
    // Verification branches on the signature, so memcheck reports any part of it that was not
    // declassified.
    for signed in results {
        held.public().verify(input, &signed?.signature)?;
    }
    Ok(())
}

fn decapsulate([key, imported]: [&PrivateKey; 2], backend: Backend) -> Result<(), Error> {
    let held = key.precompute(backend);
    for encapsulated in
        [held.public().encapsulate()?, held.public().public_key().encapsulate(backend)?]
    {
        let mut altered = encapsulated.ciphertext.clone();
        altered[0] ^= 1;
        for (ciphertext, honest) in [(&encapsulated.ciphertext, true), (&altered, false)] {
            for secret in [
                held.decapsulate(ciphertext)?,
                key.decapsulate(ciphertext, backend)?,
                imported.decapsulate(ciphertext, backend)?,
            ] {
                assert_eq!(revealed(&secret) == revealed(&encapsulated.shared_secret), honest);
            }
        }
    }
    Ok(())
}

fn revealed(secret: &[u8]) -> Vec<u8> {
    let mut bytes = secret.to_vec();
    declassify::public_bytes(&mut bytes);
    bytes
}

/// Leaks a byte of t₀, which has passed through SHAKE, the sampler and the transform. A report
/// therefore also shows that memcheck tracks secrets through those steps.
fn plant(leak: &str) -> Result<(), Error> {
    let key = PrivateKey::generate(Algorithm::ML_DSA_44)?.to_bytes(Backend::detect());
    let secret = key[key.len() - 1];
    match leak {
        "branch" if secret > 100 => println!("large"),
        "index" => println!("{}", black_box([0u8; 256])[usize::from(secret)]),
        "division" => drop(black_box(planted_division(secret.into(), black_box(3329)))),
        _ => {}
    }
    Ok(())
}

#[inline(never)]
fn planted_division(secret: u32, modulus: u32) -> u32 {
    secret / modulus
}
