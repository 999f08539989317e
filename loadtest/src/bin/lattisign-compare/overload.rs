//! Latency below the peak rate, refusals above it, and single calls among heavy ones.

use std::{pin::pin, sync::Arc, thread};

use anyhow::{Context, Result, anyhow};
use lattisign_loadtest::{
    Latency, Load, Outcomes, Protocol, Shape, Target, Workload, duration_text,
};

use crate::bare;
use crate::bench::{Bench, block_on, measure, measure_with_refusals, median, prepare, signing};
use crate::process::{self, Process};
use crate::scorecard::{Scorecard, mib, per_second};

/// Twice the default queue, so that the generator need not wait for the server.
const ITEMS_IN_FLIGHT_PER_CPU: usize = 4096;
const CALLS_PER_CONNECTION: usize = 512;
const BATCH: usize = 64;
const SINGLE_CALLS_PER_SECOND: f64 = 1000.0;
const HEAVY_CALLS_IN_FLIGHT: usize = 4;
const HEADINGS: [&str; 3] = ["", "Measured", "Target"];

pub(crate) async fn compare(bench: &Bench) -> Result<Scorecard> {
    let mut scorecard = Scorecard::new("Latency and overload");
    let card = &mut scorecard;
    let data_dir = tempfile::tempdir()?;
    let start = || process::lattisign(&bench.lattisign, data_dir.path(), &[]);
    let in_flight = thread::available_parallelism()?.get() * ITEMS_IN_FLIGHT_PER_CPU;

    let (server, target) = start()?;
    let singles = prepare(&target, signing(Protocol::Grpc)).await?;
    half_the_peak(bench, card, &target, &singles).await?;

    let method = format!("Batches of {BATCH} at twice their peak rate, on shared CPUs.");
    card.table(&method, &HEADINGS);
    let batches = prepare(&target, Shape { batch: Some(BATCH), ..signing(Protocol::Grpc) }).await?;
    twice_the_peak(bench, card, (&server, &target), &batches, 2 * in_flight / BATCH).await?;

    among_heavy_calls(bench, card, &target, &singles).await?;

    drop(server);
    let ((server, target), _affinity) = process::on_separate_cpus(start)?;
    let method = "Unary calls at twice their peak rate. To offer that many, the generator has half of \
                  the CPUs and the server the other half.";
    card.table(method, &HEADINGS);
    twice_the_peak(bench, card, (&server, &target), &singles, in_flight).await?;

    card.table("The same on streams.", &HEADINGS);
    let streams = prepare(&target, signing(Protocol::GrpcStream)).await?;
    twice_the_peak(bench, card, (&server, &target), &streams, in_flight).await?;
    Ok(scorecard)
}

async fn peak_rate(
    bench: &Bench,
    card: &mut Scorecard,
    target: &Target,
    workload: &Arc<Workload>,
) -> Result<f64> {
    let mut peak = 0f64;
    let in_flight = if workload.calls.private[0].items.len() == 1 { [64, 192] } else { [8, 24] };
    for load in in_flight.map(|concurrency| bench.closed_loop(concurrency)) {
        let mut rates = Vec::new();
        for _ in 0..bench.turns {
            rates.push(measure(target, workload, &load).await?.good.per_second);
        }
        peak = peak.max(median(rates));
    }
    let name = format!("Peak, with {} or {} calls in flight", in_flight[0], in_flight[1]);
    card.row(&[&name, &per_second(peak), ""]);
    Ok(peak)
}

fn open_loop(bench: &Bench, rate: f64, concurrency: usize) -> Load {
    let (warmup, duration) = (bench.turn / 2, bench.turn * (bench.turns + 1));
    Load { rate: Some(rate), warmup, duration, ..bench.closed_loop(concurrency) }
}

async fn half_the_peak(
    bench: &Bench,
    card: &mut Scorecard,
    target: &Target,
    singles: &Arc<Workload>,
) -> Result<()> {
    let method = format!(
        "Unary gRPC signing at half the peak rate, on CPUs shared with the generator; the median \
         of {} turns. Latency counts from the intended send time. A tonic server that does no work \
         takes turns at the same rate, to show how much of the tail is the machine's.",
        bench.turns
    );
    card.table(&method, &HEADINGS);
    let peak = peak_rate(bench, card, target, singles).await?;
    let (_bare, bare) = bare::start()?;
    let load =
        Load { duration: bench.turn, warmup: bench.turn / 4, ..open_loop(bench, peak / 2.0, 256) };
    let unchecked = Load { sample: 0, ..load.clone() };
    let (mut ours, mut floor) = (Vec::new(), Vec::new());
    for _ in 0..bench.turns {
        ours.push(latency(&measure(target, singles, &load).await?.good)?);
        floor.push(latency(&measure(&bare, singles, &unchecked).await?.good)?);
    }
    let [ours, floor] = [ours, floor].map(|turns| {
        let p50 = median(turns.iter().map(|turn| turn.p50));
        let p99 = median(turns.iter().map(|turn| turn.p99));
        (p99 / p50, format!("{} / {} = {:.1}", duration_text(p99), duration_text(p50), p99 / p50))
    });
    card.check_row(&["p99 over median", &ours.1, "≤ 5"], ours.0 <= 5.0);
    card.row(&["The same for the bare server", &floor.1, ""]);
    Ok(())
}

async fn twice_the_peak(
    bench: &Bench,
    card: &mut Scorecard,
    (server, target): (&Process, &Target),
    workload: &Arc<Workload>,
    concurrency: usize,
) -> Result<()> {
    let peak = peak_rate(bench, card, target, workload).await?;
    let mut load = open_loop(bench, 2.0 * peak, concurrency);
    load.connections = load.connections.max(concurrency / CALLS_PER_CONNECTION);
    let mut running = pin!(measure_with_refusals(target, workload, &load));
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
    card.check_row(&["Really offered", &of_peak(offered), "≥ 195%"], offered >= 1.95 * peak);
    card.check_row(&["Good replies", &of_peak(good), "> 80%"], good > 0.8 * peak);
    card.row(&["Their median, p99", &spread(&twice.good)?, ""]);
    let refusals = twice.failures.iter().filter(|failure| failure.code == "UNAVAILABLE");
    let (refused, rest) =
        (refusals.map(|failure| failure.count).sum::<u64>(), twice.sent - twice.good.count);
    let share = format!("{refused} of {rest}");
    card.check_row(&["The rest, refused as `UNAVAILABLE`", &share, "all"], refused == rest);
    if let Some(refusal) = twice.failed.latency_us {
        // A prompt refusal skips the queue, where a good reply spends most of its time.
        let limit = latency(&twice.good)?.p50 / 10.0;
        let target = format!("median ≤ {}, a tenth of a good reply's", duration_text(limit));
        card.check_row(
            &["Refusals' median, p99", &spread(&twice.failed)?, &target],
            refusal.p50 <= limit,
        );
    }
    let (early, late) = resident.split_at(resident.len() / 2);
    let [early, late] = [early, late].map(|half| half.iter().copied().max().unwrap_or(0));
    let memory = format!("{}, {}", mib(early), mib(late));
    let name = "Most memory in the first half, the second";
    card.check_row(&[name, &memory, "flat, within 10%"], late <= early + early / 10);
    Ok(())
}

async fn among_heavy_calls(
    bench: &Bench,
    card: &mut Scorecard,
    target: &Target,
    singles: &Arc<Workload>,
) -> Result<()> {
    let method = format!(
        "{SINGLE_CALLS_PER_SECOND} single calls a second, while {HEAVY_CALLS_IN_FLIGHT} heavy ones \
         are always in flight, with all CPUs shared. A single call is not starved if it is quicker \
         than one heavy call on an idle server."
    );
    card.table(&method, &["Heavy calls", "Single calls: median, p99", "Target for p99"]);
    let steady = Load {
        duration: bench.turn * bench.turns,
        warmup: bench.turn / 4,
        ..bench.closed_loop(256)
    };
    let trickle = Load { rate: Some(SINGLE_CALLS_PER_SECOND), ..steady.clone() };
    card.row(&["None", &spread(&measure(target, singles, &trickle).await?.good)?, ""]);
    for (name, shape) in [
        ("Batches of 512", Shape { batch: Some(512), ..signing(Protocol::Grpc) }),
        ("4 MiB messages", Shape { message_bytes: Some(4 << 20), ..signing(Protocol::Grpc) }),
    ] {
        let heavy = prepare(target, shape).await?;
        let alone = latency(&measure(target, &heavy, &bench.closed_loop(1)).await?.good)?.p50;
        let pressure = Load { concurrency: HEAVY_CALLS_IN_FLIGHT, sample: 10, ..steady.clone() };
        // The heavy load has its own thread. Otherwise copying its megabytes would delay the single
        // calls.
        let heavy_target = target.clone();
        let pressing = thread::spawn(move || block_on(measure(&heavy_target, &heavy, &pressure)));
        let light = measure(target, singles, &trickle).await?.good;
        pressing.join().map_err(|_| anyhow!("the heavy load panicked"))??;
        let target = format!("< {}", duration_text(alone));
        card.check_row(&[name, &spread(&light)?, &target], latency(&light)?.p99 < alone);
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
