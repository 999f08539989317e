//! Repeats one operation of ML-DSA-65, for a profiler or a count of instructions.
//!
//! Usage: `repeat cold|held|aws-lc keygen|sign|verify CALLS`

use std::error::Error;
use std::hint::black_box;

use aws_lc_rs::signature as aws;
use lattisign_core::Randomness::Hedged;
use lattisign_core::{Algorithm, Backend, Input, PrivateKey};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [mode, operation, calls] = &arguments[..] else {
        return Err("give a mode, an operation and a number of calls".into());
    };
    let (algorithm, backend, message) = (Algorithm::ML_DSA_65, Backend::detect(), [7; 32]);
    let input = Input::message(&message);
    let expanded = PrivateKey::from_seed(algorithm, &[1; 32])?.to_bytes(backend);
    let cold = PrivateKey::from_bytes(algorithm, &expanded, backend)?;
    let (public, held) = (cold.public_key(backend), cold.precompute(backend));
    // A deterministic signature makes the set-up take the same work in every run.
    let signature = held.sign(input, lattisign_core::Randomness::Deterministic)?.signature;
    let theirs = aws::PqdsaKeyPair::from_seed(&aws::ML_DSA_65_SIGNING, &[1; 32])?;
    let their_public = aws::ParsedPublicKey::new(&aws::ML_DSA_65, public.as_bytes())?;
    let mut out = signature.clone();
    // AWS-LC seeds its generator at the first use, which must not count as a signature's work.
    aws_lc_rs::rand::fill(&mut [0; 32])?;

    for call in 0..calls.parse::<u32>()? {
        let seed = [call as u8; 32];
        match (mode.as_str(), operation.as_str()) {
            ("cold", "keygen") => {
                black_box(PrivateKey::from_seed(algorithm, &seed)?.public_key(backend));
            }
            ("cold", "sign") => drop(black_box(cold.sign(input, Hedged, backend)?)),
            ("cold", "verify") => public.verify(input, &signature, backend)?,
            ("held", "sign") => drop(black_box(held.sign(input, Hedged)?)),
            ("held", "verify") => held.public().verify(input, &signature)?,
            ("aws-lc", "keygen") => {
                black_box(aws::PqdsaKeyPair::from_seed(&aws::ML_DSA_65_SIGNING, &seed)?);
            }
            ("aws-lc", "sign") => _ = theirs.sign(&message, &mut out)?,
            ("aws-lc", "verify") => their_public.verify_sig(&message, &signature)?,
            _ => return Err(format!("there is no {mode} {operation}").into()),
        }
    }
    Ok(())
}
