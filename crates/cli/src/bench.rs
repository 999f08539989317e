//! `lattisign bench`: the core's speed on one thread.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use lattisign_core::Randomness::Hedged;
use lattisign_core::{
    Algorithm, Backend, Input, PrivateKey, PublicKey, SignRequest, VerifyRequest, sign_batch,
    verify_batch,
};
use serde::Serialize;

use crate::output::{Output, table};

/// The number of different inputs that an operation gets, and the size of a batch.
const INPUTS: usize = 64;
/// SLH-DSA gets fewer, because its signatures are slow and their time does not vary.
const INPUTS_OF_SLH_DSA: usize = 2;
const TIME_PER_ROW: Duration = Duration::from_millis(200);
/// Rows are shorter when every algorithm is timed, so that the table takes about 15 seconds.
const TIME_PER_ROW_OF_ALL: Duration = Duration::from_millis(40);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The algorithm to time [default: each one, but of SLH-DSA only the 128f sets]
    #[arg(long)]
    algorithm: Option<Algorithm>,
    /// auto, portable, avx2, avx512, neon or neon-sha3
    #[arg(long, default_value = "auto")]
    backend: Backend,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Row {
    algorithm: &'static str,
    backend: &'static str,
    operation: &'static str,
    mode: &'static str,
    microseconds: f64,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let (algorithms, time) = match args.algorithm {
        Some(only) => (vec![only], TIME_PER_ROW),
        None => (Algorithm::all_quick().collect(), TIME_PER_ROW_OF_ALL),
    };
    let mut rows = Vec::new();
    for algorithm in algorithms {
        let inputs = if algorithm.is_slh_dsa() { INPUTS_OF_SLH_DSA } else { INPUTS };
        rows.extend(Bench { algorithm, backend: args.backend, time, inputs }.rows()?);
    }
    let cells = rows.iter().map(|row| {
        let time = format!("{:12.1}", row.microseconds);
        [row.algorithm, row.backend, row.operation, row.mode, &time].map(String::from)
    });
    let headings = ["ALGORITHM", "BACKEND", "OPERATION", "MODE", "MICROSECONDS"];
    args.output.print(&rows, &table(headings, cells))
}

struct Bench {
    algorithm: Algorithm,
    backend: Backend,
    time: Duration,
    inputs: usize,
}

impl Bench {
    fn rows(&self) -> Result<Vec<Row>> {
        let Self { algorithm, backend, .. } = *self;
        let mut rows = vec![self.row("keygen", "cold", |number| {
            let key = match algorithm.seed_len() {
                Some(len) => PrivateKey::from_seed(algorithm, &vec![number as u8; len]),
                None => PrivateKey::generate(algorithm),
            };
            succeeded(key.map(|key| key.public_key(backend)))
        })?];
        let encoded = PrivateKey::generate(algorithm)?.to_bytes(backend);
        let key = PrivateKey::from_bytes(algorithm, &encoded, backend)?;
        let public = key.public_key(backend);
        rows.extend(if algorithm.is_kem() {
            self.kem_rows(&key, &public)?
        } else {
            self.signature_rows(&key, &public)?
        });
        Ok(rows)
    }

    fn signature_rows(&self, cold: &PrivateKey, public: &PublicKey) -> Result<Vec<Row>> {
        let (backend, held) = (self.backend, cold.precompute(self.backend));
        // Hedged signing takes fresh attempts every time, although the messages repeat.
        let messages: Vec<_> = (0..self.inputs).map(|number| [number as u8; 32]).collect();
        let signs: Vec<_> = (messages.iter())
            .map(|message| SignRequest {
                key: &held,
                input: Input::message(message),
                randomness: Hedged,
            })
            .collect();
        let signatures = sign_batch(&signs).into_iter().collect::<Result<Vec<_>, _>>()?;
        let verifies: Vec<_> = (signs.iter().zip(&signatures))
            .map(|(sign, signed)| VerifyRequest {
                key: held.public(),
                input: sign.input,
                signature: &signed.signature,
            })
            .collect();
        Ok(vec![
            self.row("sign", "cold", |n| succeeded(cold.sign(signs[n].input, Hedged, backend)))?,
            self.row("sign", "held", |n| succeeded(held.sign(signs[n].input, Hedged)))?,
            self.batch_row("sign", || sign_batch(&signs).into_iter().all(succeeded))?,
            self.row("verify", "cold", |n| {
                public.verify(verifies[n].input, verifies[n].signature, backend).is_ok()
            })?,
            self.row("verify", "held", |n| {
                held.public().verify(verifies[n].input, verifies[n].signature).is_ok()
            })?,
            self.batch_row("verify", || verify_batch(&verifies).iter().all(Result::is_ok))?,
        ])
    }

    /// The core has no batch calls for a KEM, so these rows have no batch mode.
    fn kem_rows(&self, cold: &PrivateKey, public: &PublicKey) -> Result<Vec<Row>> {
        let (backend, held) = (self.backend, cold.precompute(self.backend));
        let sent =
            (0..self.inputs).map(|_| held.public().encapsulate()).collect::<Result<Vec<_>, _>>()?;
        Ok(vec![
            self.row("encapsulate", "cold", |_| succeeded(public.encapsulate(backend)))?,
            self.row("encapsulate", "held", |_| succeeded(held.public().encapsulate()))?,
            self.row("decapsulate", "cold", |n| {
                let secret = cold.decapsulate(&sent[n].ciphertext, backend);
                secret.is_ok_and(|secret| *secret == *sent[n].shared_secret)
            })?,
            self.row("decapsulate", "held", |n| {
                let secret = held.decapsulate(&sent[n].ciphertext);
                secret.is_ok_and(|secret| *secret == *sent[n].shared_secret)
            })?,
        ])
    }

    fn batch_row(&self, operation: &'static str, batch: impl Fn() -> bool) -> Result<Row> {
        let row = self.row(operation, "batch", |_| batch())?;
        Ok(Row { microseconds: (row.microseconds * 1e3 / self.inputs as f64).round() / 1e3, ..row })
    }

    /// Times `call`, which takes the number of an input and says whether it succeeded.
    fn row(
        &self,
        operation: &'static str,
        mode: &'static str,
        call: impl Fn(usize) -> bool,
    ) -> Result<Row> {
        let (started, mut calls) = (Instant::now(), 0);
        while calls == 0 || started.elapsed() < self.time {
            // The number of calls between clock reads grows, so that fast calls rarely read it and
            // slow ones overrun little.
            for _ in 0..=calls / 16 {
                ensure!(
                    call(calls % self.inputs),
                    "{} {operation} ({mode}) failed",
                    self.algorithm
                );
                calls += 1;
            }
        }
        let nanoseconds = started.elapsed().as_nanos() / calls as u128;
        let (algorithm, backend) = (self.algorithm.name(), self.backend.name());
        Ok(Row { algorithm, backend, operation, mode, microseconds: nanoseconds as f64 / 1e3 })
    }
}

fn succeeded<T, E>(outcome: Result<T, E>) -> bool {
    black_box(outcome).is_ok()
}
