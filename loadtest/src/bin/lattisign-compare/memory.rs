//! Resident memory and start-up time, as the keys grow in number.

use std::{ops::Range, path::Path, time::Instant};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures_util::future::try_join_all;
use lattisign_loadtest::{Client, Protocol, Target, duration_text};
use lattisign_proto::v1;

use crate::bench::{Bench, median};
use crate::process;
use crate::scorecard::{Scorecard, mib};

const IDLE_BYTES: u64 = 32 << 20;
const BYTES_PER_KEY: u64 = 1 << 10;
const CLIENTS: usize = 8;
const BATCH: usize = 64;

struct Figures {
    start_microseconds: f64,
    /// Resident bytes after a start.
    loaded: u64,
    /// Resident bytes after every key has signed, and the bytes that the cache then holds.
    used: u64,
    precomputed: u64,
}

pub(crate) async fn compare(bench: &Bench, keys: usize, budget_mib: u64) -> Result<Scorecard> {
    // The store is in memory if possible, because syncing each new key to disk is not what is
    // measured.
    let shm = Path::new("/dev/shm");
    let data_dir = if shm.is_dir() { tempfile::tempdir_in(shm)? } else { tempfile::tempdir()? };
    let budget = format!("--precompute-budget={budget_mib}MiB");
    let start = || process::lattisign(&bench.lattisign, data_dir.path(), &[&budget]);

    let mut card = Scorecard::new("Memory and start-up");
    let method = format!(
        "Generated ML-DSA-65 keys in SQLite, and a precompute budget of {budget_mib} MiB. A start \
         lasts until the first reply, and its time is the median of {}.",
        bench.turns
    );
    card.table(&method, &["", "Measured", "Target"]);
    let (mut server, mut target) = start()?;
    precomputed_bytes(&target).await?;
    let idle = server.resident_bytes()?;
    card.check_row(
        &["Resident when idle", &mib(idle), &format!("≤ {}", mib(IDLE_BYTES))],
        idle <= IDLE_BYTES,
    );

    let mut stages = Vec::new();
    for new in [0..keys / 10, keys / 10..keys] {
        let count = new.end;
        create(&target, new).await?;
        let mut starts = Vec::new();
        for _ in 0..bench.turns {
            drop(server);
            let began = Instant::now();
            (server, target) = start()?;
            Client::connect(&target, Protocol::Http).await?.send("/readyz", Bytes::new()).await?;
            starts.push(began.elapsed().as_secs_f64() * 1e6);
        }
        let loaded = server.resident_bytes()?;
        sign_with_each(&target, count).await?;
        let (used, precomputed) = (server.resident_bytes()?, precomputed_bytes(&target).await?);
        let figures = Figures { start_microseconds: median(starts), loaded, used, precomputed };
        figures.record(&mut card, count, (count == keys).then_some(budget_mib << 20));
        stages.push(figures);
    }
    let (few, many) = (&stages[0], &stages[1]);
    let limit = keys as f64 / (keys / 10) as f64;
    for (name, growth) in [
        ("Growth of start-up time", many.start_microseconds / few.start_microseconds),
        ("Growth of memory after a start", many.loaded as f64 / few.loaded as f64),
    ] {
        card.check_row(
            &[name, &format!("{growth:.1} times"), &format!("≤ {limit:.0}")],
            growth <= limit,
        );
    }
    Ok(card)
}

impl Figures {
    /// Only the full number of keys has a target, which allows for the `budget`.
    fn record(&self, card: &mut Scorecard, keys: usize, budget: Option<u64>) {
        card.row(&[&format!("{keys} keys: start-up"), &duration_text(self.start_microseconds), ""]);
        card.row(&[&format!("{keys} keys: resident after a start"), &mib(self.loaded), ""]);
        let name = format!("{keys} keys: resident after each has signed");
        let measured = format!("{}, with {} precomputed", mib(self.used), mib(self.precomputed));
        let Some(budget) = budget else { return card.row(&[&name, &measured, ""]) };
        let limit = IDLE_BYTES + budget + keys as u64 * BYTES_PER_KEY;
        card.check_row(&[&name, &measured, &format!("≤ {}", mib(limit))], self.used <= limit);
    }
}

fn name(number: usize) -> String {
    format!("key-{number}")
}

pub(crate) async fn create(target: &Target, numbers: Range<usize>) -> Result<()> {
    let share = async |first| {
        let mut client = Client::connect(target, Protocol::Grpc).await?;
        for number in numbers.clone().skip(first).step_by(CLIENTS) {
            let request = v1::CreateKeyRequest { name: name(number), ..Default::default() };
            client.call::<v1::Key>("/lattisign.v1.KeyService/CreateKey", &request).await?;
        }
        Ok(())
    };
    try_join_all((0..CLIENTS).map(share)).await.map(drop)
}

async fn sign_with_each(target: &Target, keys: usize) -> Result<()> {
    let sign = |number| v1::SignRequest {
        key: name(number),
        message: Some(Bytes::new()),
        ..Default::default()
    };
    let share = async |client_number| {
        let mut client = Client::connect(target, Protocol::Grpc).await?;
        for first in (client_number * BATCH..keys).step_by(CLIENTS * BATCH) {
            let batch =
                v1::SignBatchRequest { requests: (first..keys).take(BATCH).map(sign).collect() };
            let reply: v1::SignBatchResponse =
                client.call("/lattisign.v1.SigningService/SignBatch", &batch).await?;
            let signed = reply.results.iter().filter(|result| result.error.is_none()).count();
            ensure!(signed == batch.requests.len(), "a key could not sign after the restart");
        }
        Ok(())
    };
    try_join_all((0..CLIENTS).map(share)).await.map(drop)
}

async fn precomputed_bytes(target: &Target) -> Result<u64> {
    let metrics =
        Client::connect(target, Protocol::Http).await?.send("/metrics", Bytes::new()).await?;
    let mut lines = str::from_utf8(&metrics)?.lines();
    let value = lines.find_map(|line| line.strip_prefix("lattisign_precompute_bytes "));
    Ok(value.context("the server has no lattisign_precompute_bytes")?.parse()?)
}
