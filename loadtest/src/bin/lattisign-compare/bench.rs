//! What the measurements share: their settings, and checked runs of load.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use lattisign_loadtest::{Load, Mix, Protocol, Report, Shape, Target, Workload};

/// The settings of every measurement. The things that it compares get load in alternating turns.
pub(crate) struct Bench {
    pub(crate) lattisign: PathBuf,
    pub(crate) turn: Duration,
    pub(crate) turns: u32,
}

impl Bench {
    /// Returns the load of one turn in a closed loop.
    pub(crate) fn closed_loop(&self, concurrency: usize) -> Load {
        Load { concurrency, duration: self.turn, sample: 100, ..Load::default() }
    }
}

/// Returns calls that sign 32-byte messages with the server's first key.
pub(crate) fn signing(protocol: Protocol) -> Shape {
    Shape {
        key: "default".into(),
        protocol,
        batch: None,
        message_bytes: None,
        mix: Mix::Private,
        calls: None,
    }
}

pub(crate) async fn prepare(target: &Target, shape: Shape) -> Result<Arc<Workload>> {
    Workload::prepare(target, &shape).await.map(Arc::new)
}

/// Runs a load under which refusals are expected. A wrong reply is still an error.
pub(crate) async fn measure_with_refusals(
    target: &Target,
    workload: &Arc<Workload>,
    load: &Load,
) -> Result<Report> {
    let report = lattisign_loadtest::run(target, workload, load, |_, _| {}).await?;
    let all_correct = report.wrong.is_empty() && report.unanswered == 0 && report.good.count > 0;
    ensure!(all_correct, "{} good; {}", report.good.count, report.remarks().join("; "));
    Ok(report)
}

/// Runs a load under which every call must succeed.
pub(crate) async fn measure(
    target: &Target,
    workload: &Arc<Workload>,
    load: &Load,
) -> Result<Report> {
    let report = measure_with_refusals(target, workload, load).await?;
    ensure!(report.failed.count == 0, "{}: {}", report.workload, report.remarks().join("; "));
    Ok(report)
}

pub(crate) fn median(figures: impl IntoIterator<Item = f64>) -> f64 {
    let mut figures: Vec<_> = figures.into_iter().collect();
    figures.sort_by(f64::total_cmp);
    (figures[(figures.len() - 1) / 2] + figures[figures.len() / 2]) / 2.0
}

/// Each turn is compared with its neighbour, because the host's speed drifts during a run.
pub(crate) fn median_ratio([first, second]: &[Vec<f64>; 2]) -> f64 {
    median(first.iter().zip(second).map(|(first, second)| second / first))
}

pub(crate) fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(future)
}
