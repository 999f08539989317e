//! Prints the speed of ML-KEM beside the peers', as Markdown.
//!
//! Every library draws its own randomness, and has to recover the secrets that we encapsulated.
//! Arguments are the algorithms to run; the default is ML-KEM-768.

mod turns;

use std::time::Duration;

use aws_lc_rs::kem as aws;
use lattisign_core::{Algorithm, Backend, Encapsulated, Error, PrivateKey, PublicKey};
use pqcrypto_traits::kem::{Ciphertext as _, PublicKey as _, SecretKey as _, SharedSecret as _};

use turns::{Call, call};

/// pqcrypto-mlkem must come first, because operations on a precomputed key are compared with it
/// alone.
const PEERS: [&str; 3] = ["pqcrypto-mlkem", "aws-lc-rs", "libcrux-ml-kem"];
const OPERATIONS: [&str; 5] =
    ["cold keygen", "cold encapsulate", "cold decapsulate", "held encapsulate", "held decapsulate"];
const COLD: usize = 3;
const CIPHERTEXTS: usize = 64;

struct Workload {
    algorithm: Algorithm,
    private_key: Vec<u8>,
    public_key: Vec<u8>,
    sent: Vec<Encapsulated>,
}

impl Workload {
    fn new(algorithm: Algorithm) -> Result<Self, Error> {
        let (key, backend) = (PrivateKey::generate(algorithm)?, Backend::detect());
        let public = key.public_key(backend);
        Ok(Self {
            algorithm,
            private_key: key.to_bytes(backend).to_vec(),
            public_key: public.as_bytes().to_vec(),
            sent: (0..CIPHERTEXTS)
                .map(|_| public.encapsulate(backend))
                .collect::<Result<_, _>>()?,
        })
    }

    /// Returns a call that passes `decapsulate` a ciphertext and the expected secret.
    fn decapsulation<'a>(&'a self, decapsulate: impl Fn(&[u8], &[u8]) -> bool + 'a) -> Call<'a> {
        call(move |number| {
            let sent = &self.sent[number % CIPHERTEXTS];
            assert!(decapsulate(&sent.ciphertext, &sent.shared_secret));
        })
    }

    fn ours(&self, backend: Backend) -> [Call<'_>; 5] {
        let algorithm = self.algorithm;
        let key = PrivateKey::from_bytes(algorithm, &self.private_key, backend).unwrap();
        let (held, held_public) =
            (key.precompute(backend), key.public_key(backend).precompute(backend));
        [
            call(move |_| PrivateKey::generate(algorithm).unwrap().to_bytes(backend)),
            call(move |_| {
                let public = PublicKey::from_bytes(algorithm, &self.public_key).unwrap();
                public.encapsulate(backend).unwrap()
            }),
            self.decapsulation(move |c, secret| *key.decapsulate(c, backend).unwrap() == *secret),
            call(move |_| held_public.encapsulate().unwrap()),
            self.decapsulation(move |c, secret| *held.decapsulate(c).unwrap() == *secret),
        ]
    }

    fn aws_lc(&self, algorithm: &'static aws::Algorithm) -> [Call<'_>; COLD] {
        let public = aws::EncapsulationKey::new(algorithm, &self.public_key).unwrap();
        let key = aws::DecapsulationKey::new(algorithm, &self.private_key).unwrap();
        [
            call(move |_| aws::DecapsulationKey::generate(algorithm).unwrap()),
            call(move |_| public.encapsulate().unwrap()),
            self.decapsulation(move |c, secret| {
                key.decapsulate(c.into()).unwrap().as_ref() == secret
            }),
        ]
    }
}

/// The cold operations of each of [`PEERS`].
macro_rules! peers {
    ($workload:ident, $set:ident, $aws:ident) => {{
        use libcrux_ml_kem::$set as crux;
        use pqcrypto_mlkem::$set as pq;
        let public = pq::PublicKey::from_bytes(&$workload.public_key).unwrap();
        let key = pq::SecretKey::from_bytes(&$workload.private_key).unwrap();
        let pqcrypto = [
            call(|_| pq::keypair()),
            call(move |_| pq::encapsulate(&public)),
            $workload.decapsulation(move |c, secret| {
                pq::decapsulate(&pq::Ciphertext::from_bytes(c).unwrap(), &key).as_bytes() == secret
            }),
        ];
        let public = $workload.public_key[..].try_into().unwrap();
        let key = $workload.private_key[..].try_into().unwrap();
        let libcrux = [
            call(|_| crux::generate_key_pair(random())),
            call(move |_| crux::encapsulate(&public, random())),
            $workload.decapsulation(move |c, secret| {
                crux::decapsulate(&key, &c.try_into().unwrap()) == secret
            }),
        ];
        [pqcrypto, $workload.aws_lc(&aws::$aws), libcrux]
    }};
}

fn random<const LEN: usize>() -> [u8; LEN] {
    let mut bytes = [0; LEN];
    getrandom::fill(&mut bytes).unwrap();
    bytes
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut names: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    if names.is_empty() {
        names.push("ML-KEM-768".into());
    }
    for name in names {
        let workload = Workload::new(name.parse()?)?;
        let peers = match workload.algorithm.name() {
            "ML-KEM-512" => peers!(workload, mlkem512, ML_KEM_512),
            "ML-KEM-768" => peers!(workload, mlkem768, ML_KEM_768),
            "ML-KEM-1024" => peers!(workload, mlkem1024, ML_KEM_1024),
            other => return Err(format!("the peers do not have {other}").into()),
        };
        let ours = Backend::available().into_iter().flat_map(|backend| workload.ours(backend));
        let calls: Vec<_> = peers.into_iter().flatten().chain(ours).collect();
        print_table(
            workload.algorithm,
            &turns::microseconds(&calls, 151, Duration::from_millis(1)),
        );
    }
    Ok(())
}

fn print_table(algorithm: Algorithm, times: &[f64]) {
    let (peers, ours) = times.split_at(PEERS.len() * COLD);
    let backends: Vec<_> = Backend::available().into_iter().map(Backend::name).collect();
    println!("\n| {algorithm}, µs | {} | {} |", PEERS.join(" | "), backends.join(" | "));
    println!("|---|{}", "---|".repeat(PEERS.len() + backends.len()));
    for (row, operation) in OPERATIONS.iter().enumerate() {
        let (cold_row, baselines) = if row < COLD { (row, PEERS.len()) } else { (row - 2, 1) };
        let baselines: Vec<_> =
            peers.chunks(COLD).take(baselines).map(|peer| peer[cold_row]).collect();
        let fastest = baselines.iter().copied().fold(f64::MAX, f64::min);
        print!("| {operation} |");
        baselines.iter().for_each(|time| print!(" {time:.1} |"));
        print!("{}", " |".repeat(PEERS.len() - baselines.len()));
        for times in ours.chunks(OPERATIONS.len()) {
            print!(" {:.1} ({:.2}×) |", times[row], fastest / times[row]);
        }
        println!();
    }
}
