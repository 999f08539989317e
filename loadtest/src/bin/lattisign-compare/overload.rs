//! Latency below the peak rate, refusals above it, and single calls among heavy ones.

use std::{pin::pin, thread};

use anyhow::{Context, Result, anyhow};
use lattisign_loadtest::{Latency, Load, Outcomes, Protocol, Shape, duration_text};

use crate::scorecard::{Scorecard, mib, per_second};
use crate::{Bench, block_on, measure, median, prepare, process, push, signing};

/// With the default queue of 2,048 a worker, the generator never waits for the server.
const CALLS_IN_FLIGHT_PER_CPU: usize = 4096;
const CALLS_PER_CONNECTION: usize = 512;
const SINGLE_CALLS_PER_SECOND: f64 = 1000.0;
const HEAVY_CALLS_IN_FLIGHT: usize = 4;

pub(crate) async fn compare(bench: &Bench) -> Result<Scorecard> {
    let mut card = Scorecard::new("Latency and overload");
    around_the_peak(bench, &mut card).await?;
    among_heavy_calls(bench, &mut card).await?;
    Ok(card)
}

async fn around_the_peak(bench: &Bench, card: &mut Scorecard) -> Result<()> {
    let data_dir = tempfile::tempdir()?;
    let concurrency = thread::available_parallelism()?.get() * CALLS_IN_FLIGHT_PER_CPU;
    let ((server, target), _apart) =
        process::apart(|| process::lattisign(&bench.lattisign, data_dir.path(), &[]))?;
    let workload = prepare(&target, signing(Protocol::Grpc)).await?;
    let method = "Unary gRPC signing. The server has half of the CPUs and the generator the other \
                  half, so that it can offer twice the peak. Latency counts from the intended send time.";
    card.table(method, &["", "Measured", "Target"]);

    let mut peak = 0f64;
    for concurrency in [64, 256, 1024] {
        let mut rates = Vec::new();
        for _ in 0..bench.turns {
            rates.push(
                measure(&target, &workload, &bench.closed_loop(concurrency)).await?.good.per_second,
            );
        }
        peak = peak.max(median(rates));
    }
    card.note(&["Peak, the best of three closed loops", &per_second(peak), ""]);

    let long = Load {
        duration: bench.turn * bench.turns * 2,
        warmup: bench.turn,
        ..bench.closed_loop(256)
    };
    let half =
        measure(&target, &workload, &Load { rate: Some(peak / 2.0), ..long.clone() }).await?;
    let Latency { p50, p99, .. } = latency(&half.good)?;
    card.note(&["Half the peak: median, p99", &spread(&half.good)?, ""]);
    card.judge(
        &["Half the peak: p99 over median", &format!("{:.1}", p99 / p50), "≤ 5"],
        p99 <= 5.0 * p50,
    );

    let connections = concurrency / CALLS_PER_CONNECTION;
    let load = Load { rate: Some(peak * 2.0), concurrency, connections, ..long };
    let mut running = pin!(push(&target, &workload, &load));
    let (mut resident, mut ticks) = (Vec::new(), tokio::time::interval(load.duration / 40));
    let twice = loop {
        tokio::select! {
            biased;
            _ = ticks.tick() => resident.push(server.resident_bytes()?),
            report = &mut running => break report?,
        }
    };
    let of_peak =
        |rate: f64| format!("{}, {:.0}% of the peak", per_second(rate), 100.0 * rate / peak);
    let (offered, good) = (twice.sent_per_second, twice.good.per_second);
    card.judge(
        &["Twice the peak: really offered", &of_peak(offered), "≥ 195%"],
        offered >= 1.95 * peak,
    );
    card.judge(&["Twice the peak: good replies", &of_peak(good), "> 80%"], good > 0.8 * peak);
    card.note(&["Twice the peak: their median, p99", &spread(&twice.good)?, ""]);
    let refusals = twice.failures.iter().filter(|failure| failure.code == "UNAVAILABLE");
    let (refused, rest) =
        (refusals.map(|failure| failure.count).sum::<u64>(), twice.sent - twice.good.count);
    let share = format!("{refused} of {rest}");
    card.judge(
        &["Twice the peak: the rest, refused as `UNAVAILABLE`", &share, "all"],
        refused == rest,
    );
    if let Some(refusal) = twice.failed.latency_us {
        // "At once" is without a wait in the queue, which is most of a good reply's time.
        let most = latency(&twice.good)?.p50 / 10.0;
        let target = format!("median ≤ {}, a tenth of a good reply's", duration_text(most));
        card.judge(
            &["Twice the peak: refusals' median, p99", &spread(&twice.failed)?, &target],
            refusal.p50 <= most,
        );
    }
    let (early, late) = resident.split_at(resident.len() / 2);
    let [early, late] = [early, late].map(|half| half.iter().copied().max().unwrap_or(0));
    let memory = format!("{}, {}", mib(early), mib(late));
    let name = "Twice the peak: most memory in the first half, the second";
    card.judge(&[name, &memory, "flat, within 10%"], late <= early + early / 10);
    Ok(())
}

async fn among_heavy_calls(bench: &Bench, card: &mut Scorecard) -> Result<()> {
    let data_dir = tempfile::tempdir()?;
    let (_server, target) = process::lattisign(&bench.lattisign, data_dir.path(), &[])?;
    let method = format!(
        "{SINGLE_CALLS_PER_SECOND} single calls a second, while {HEAVY_CALLS_IN_FLIGHT} heavy ones \
         are always in flight, with all CPUs shared. A single call is not starved if it is quicker \
         than one heavy call on an idle server."
    );
    card.table(&method, &["Heavy calls", "Single calls: median, p99", "Target for p99"]);
    let singles = prepare(&target, signing(Protocol::Grpc)).await?;
    let steady = Load {
        duration: bench.turn * bench.turns,
        warmup: bench.turn / 4,
        ..bench.closed_loop(256)
    };
    let trickle = Load { rate: Some(SINGLE_CALLS_PER_SECOND), ..steady.clone() };
    card.note(&["None", &spread(&measure(&target, &singles, &trickle).await?.good)?, ""]);
    for (name, shape) in [
        ("Batches of 512", Shape { batch: Some(512), ..signing(Protocol::Grpc) }),
        ("4 MiB messages", Shape { message_bytes: 4 << 20, ..signing(Protocol::Grpc) }),
    ] {
        let heavy = prepare(&target, shape).await?;
        let alone = latency(&measure(&target, &heavy, &bench.closed_loop(1)).await?.good)?.p50;
        let pressure = Load { concurrency: HEAVY_CALLS_IN_FLIGHT, sample: 10, ..steady.clone() };
        // On a thread of its own, or moving its megabytes would hold up the generator's own calls.
        let heavy_target = target.clone();
        let pressing = thread::spawn(move || block_on(measure(&heavy_target, &heavy, &pressure)));
        let light = measure(&target, &singles, &trickle).await?.good;
        pressing.join().map_err(|_| anyhow!("the heavy load panicked"))??;
        let target = format!("< {}", duration_text(alone));
        card.judge(&[name, &spread(&light)?, &target], latency(&light)?.p99 < alone);
    }
    Ok(())
}

fn latency(outcomes: &Outcomes) -> Result<Latency> {
    outcomes.latency_us.context("no call had this outcome")
}

fn spread(outcomes: &Outcomes) -> Result<String> {
    let Latency { p50, p99, .. } = latency(outcomes)?;
    Ok(format!("{}, {}", duration_text(p50), duration_text(p99)))
}
