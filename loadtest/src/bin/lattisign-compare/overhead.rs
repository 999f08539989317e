//! What the service adds to a signature's CPU time.

use std::time::{Duration, Instant};
use std::{hint::black_box, sync::Arc};

use anyhow::Result;
use lattisign_core::{Algorithm, Backend, Input, PrivateKey, Randomness, SignRequest, sign_batch};
use lattisign_loadtest::{Load, Protocol, Shape, Target, Workload, random_messages};

use crate::bare;
use crate::bench::{Bench, measure, median, prepare, signing};
use crate::process::{self, Process};
use crate::scorecard::Scorecard;

const BATCH: usize = 64;
const BARE_SERVERS_ALLOWED: f64 = 1.3;
const BARE_SERVERS_ALLOWED_ALONE: f64 = 1.15;

pub(crate) async fn compare(bench: &Bench) -> Result<Scorecard> {
    let data_dir = tempfile::tempdir()?;
    let ours = process::lattisign(&bench.lattisign, data_dir.path(), &[])?;
    let (bare, bare_target) = bare::start()?;
    // The bare server ignores the token, but has to read a header of the same length.
    let token = lattisign_loadtest::read_token(&data_dir.path().join("admin.token"))?;
    let bare = (bare, bare_target.with_token(&"x".repeat(token.trim().len()))?);

    let mut card = Scorecard::new("CPU time for a signature");
    let method = format!(
        "ML-DSA-65 over gRPC, 32-byte messages, a closed loop; microseconds of user and system \
         time, the median of {} alternating turns. The target is the core's time (batch for \
         batches, otherwise held) plus {BARE_SERVERS_ALLOWED} times the bare tonic server's, or {BARE_SERVERS_ALLOWED_ALONE} times for a \
         lone call.",
        bench.turns
    );
    card.table(
        &method,
        &[
            "",
            "In flight",
            "Core, held",
            "Core, batch",
            "Bare tonic",
            "lattisign",
            "Target",
            "Median latency",
        ],
    );
    for (name, protocol, batch, concurrency) in [
        ("Unary", Protocol::Grpc, None, 1),
        ("Unary", Protocol::Grpc, None, 64),
        ("Streams", Protocol::GrpcStream, None, 256),
        (&format!("Batches of {BATCH}"), Protocol::Grpc, Some(BATCH), 8),
    ] {
        let workload = prepare(&ours.1, Shape { batch, ..signing(protocol) }).await?;
        let load = bench.closed_loop(concurrency);
        let unchecked = Load { sample: 0, ..load.clone() };
        let mut turns = Vec::new();
        for _ in 0..bench.turns {
            let (ours, latency) = server_time(&ours, &workload, &load).await?;
            turns.push([
                core_time(1, bench.turn / 4)?,
                core_time(BATCH, bench.turn / 4)?,
                server_time(&bare, &workload, &unchecked).await?.0,
                ours,
                latency,
            ]);
        }
        let times = [0, 1, 2, 3, 4].map(|column| median(turns.iter().map(|turn| turn[column])));
        let [held, batched, bare, ours, _] = times;
        let allowed =
            if concurrency == 1 { BARE_SERVERS_ALLOWED_ALONE } else { BARE_SERVERS_ALLOWED };
        let limit = if batch.is_some() { batched } else { held } + allowed * bare;
        let [a, b, c, d, latency] = times.map(|time| format!("{time:.1}"));
        card.check_row(
            &[name, &concurrency.to_string(), &a, &b, &c, &d, &format!("≤ {limit:.1}"), &latency],
            ours <= limit,
        );
    }
    Ok(card)
}

/// Returns the server's CPU time for a signature, and the median latency, both in microseconds.
pub(crate) async fn server_time(
    (process, target): &(Process, Target),
    workload: &Arc<Workload>,
    load: &Load,
) -> Result<(f64, f64)> {
    let before = process.cpu_time()?;
    let good = measure(target, workload, load).await?.good;
    let cpu_time = (process.cpu_time()? - before).as_secs_f64() * 1e6 / good.count as f64;
    Ok((cpu_time, good.latency_us.map_or(0.0, |latency| latency.p50)))
}

/// Returns the microseconds for one hedged signature with a precomputed key, in batches of `width`.
fn core_time(width: usize, duration: Duration) -> Result<f64> {
    let key = PrivateKey::generate(Algorithm::default())?.precompute(Backend::detect());
    let messages = random_messages(32)?;
    let requests: Vec<_> = (messages.iter().map(|message| Input::message(message)))
        .map(|input| SignRequest { key: &key, input, randomness: Randomness::Hedged })
        .collect();
    let (started, mut signatures) = (Instant::now(), 0);
    while signatures == 0 || started.elapsed() < duration {
        for chunk in requests.chunks(width) {
            match chunk {
                [one] => _ = black_box(key.sign(one.input, one.randomness)?),
                _ => sign_batch(chunk)
                    .into_iter()
                    .try_for_each(|signed| black_box(signed).map(drop))?,
            }
        }
        signatures += requests.len();
    }
    Ok(started.elapsed().as_secs_f64() * 1e6 / signatures as f64)
}
