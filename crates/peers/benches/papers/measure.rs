//! Measures the sizes, attempts and times of one algorithm.

use std::time::Duration;

use lattisign_core::Randomness::Hedged;
use lattisign_core::{Algorithm, Backend, Input, PrecomputedPrivateKey, PrivateKey};

use crate::turns::{self, Call, call};

pub(crate) const SIGNATURES: usize = 20_000;
const INPUTS: usize = 16;

/// Times in microseconds. Each pair is signing and verification, or encapsulation and
/// decapsulation.
pub(crate) struct Times {
    pub(crate) keygen: f64,
    pub(crate) cold: [f64; 2],
    pub(crate) held: [f64; 2],
}

/// The measured sizes of an algorithm's keys and outputs.
pub(crate) struct Outputs {
    /// The public key, the private key, and the longest signature or the ciphertext.
    pub(crate) bytes: [usize; 3],
    pub(crate) mean_bytes: f64,
    pub(crate) attempts: Option<f64>,
}

/// Times all of `algorithms`, interleaved with each other.
pub(crate) fn times(algorithms: impl Iterator<Item = Algorithm>, backend: Backend) -> Vec<Times> {
    let workloads: Vec<_> = algorithms.map(|algorithm| Workload::new(algorithm, backend)).collect();
    let calls: Vec<_> = workloads.iter().flat_map(|workload| workload.calls(backend)).collect();
    let times = turns::microseconds(&calls, 25, Duration::from_millis(3));
    let named = |&[keygen, a, b, c, d]: &[f64; 5]| Times { keygen, cold: [a, b], held: [c, d] };
    times.as_chunks().0.iter().map(named).collect()
}

struct Workload {
    key: PrivateKey,
    held: PrecomputedPrivateKey,
    /// Ciphertexts, or the signatures of the first messages.
    outputs: [Vec<u8>; INPUTS],
}

impl Workload {
    fn new(algorithm: Algorithm, backend: Backend) -> Self {
        let encoded = PrivateKey::generate(algorithm).unwrap().to_bytes(backend);
        let key = PrivateKey::from_bytes(algorithm, &encoded, backend).unwrap();
        let held = key.precompute(backend);
        let outputs = std::array::from_fn(|number| {
            if algorithm.is_kem() {
                held.public().encapsulate().unwrap().ciphertext
            } else {
                held.sign(Input::message(&message(number)), Hedged).unwrap().signature
            }
        });
        Self { key, held, outputs }
    }

    /// Returns the operations, in the order of the fields of [`Times`].
    fn calls(&self, backend: Backend) -> [Call<'_>; 5] {
        let Self { key, held, outputs } = self;
        let (algorithm, public) = (key.algorithm(), held.public().public_key());
        let keygen = call(move |_| PrivateKey::generate(algorithm).unwrap().public_key(backend));
        if algorithm.is_kem() {
            return [
                keygen,
                call(move |_| public.encapsulate(backend).unwrap()),
                call(move |n| key.decapsulate(&outputs[n % INPUTS], backend).unwrap()),
                call(move |_| held.public().encapsulate().unwrap()),
                call(move |n| held.decapsulate(&outputs[n % INPUTS]).unwrap()),
            ];
        }
        let signed = |n: usize| (message(n % INPUTS), &outputs[n % INPUTS]);
        [
            keygen,
            call(move |n| key.sign(Input::message(&message(n)), Hedged, backend).unwrap()),
            call(move |n| {
                let (message, signature) = signed(n);
                assert_eq!(public.verify(Input::message(&message), signature, backend), Ok(()));
            }),
            call(move |n| held.sign(Input::message(&message(n)), Hedged).unwrap()),
            call(move |n| {
                let (message, signature) = signed(n);
                assert_eq!(held.public().verify(Input::message(&message), signature), Ok(()));
            }),
        ]
    }
}

pub(crate) fn outputs(algorithm: Algorithm, backend: Backend) -> Outputs {
    let key = PrivateKey::generate(algorithm).unwrap();
    let held = key.precompute(backend);
    let (public, private) = (key.public_key(backend).as_bytes().len(), key.to_bytes(backend).len());
    if algorithm.is_kem() {
        let len = held.public().encapsulate().unwrap().ciphertext.len();
        return Outputs { bytes: [public, private, len], mean_bytes: len as f64, attempts: None };
    }
    let (mut longest, mut bytes, mut attempts) = (0, 0, 0);
    for number in 0..SIGNATURES {
        let signed = held.sign(Input::message(&message(number)), Hedged).unwrap();
        longest = longest.max(signed.signature.len());
        bytes += signed.signature.len();
        attempts += signed.attempts.total() as usize;
    }
    let mean = |total: usize| total as f64 / SIGNATURES as f64;
    Outputs {
        bytes: [public, private, longest],
        mean_bytes: mean(bytes),
        attempts: Some(mean(attempts)),
    }
}

fn message(number: usize) -> [u8; 32] {
    let mut message = [0; 32];
    message[..8].copy_from_slice(&(number as u64).to_le_bytes());
    message
}
