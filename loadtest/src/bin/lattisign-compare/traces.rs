//! The cost of exporting spans for 1% of the calls.

use anyhow::Result;
use lattisign_loadtest::Protocol;

use crate::bench::{Bench, median, median_ratio, prepare, signing};
use crate::overhead::server_time;
use crate::process;
use crate::scorecard::Scorecard;

const IN_FLIGHT: usize = 64;
const MAX_COST: f64 = 1.03;

pub(crate) async fn compare(bench: &Bench, collector: &str) -> Result<Scorecard> {
    let directories = [tempfile::tempdir()?, tempfile::tempdir()?];
    let sampled = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", collector),
        ("OTEL_TRACES_SAMPLER", "parentbased_traceidratio"),
        ("OTEL_TRACES_SAMPLER_ARG", "0.01"),
        // Each turn then pays for its own spans.
        ("OTEL_BSP_SCHEDULE_DELAY", "200"),
    ];
    let servers = [
        process::lattisign(&bench.lattisign, directories[0].path(), &[])?,
        process::lattisign_with_env(&bench.lattisign, directories[1].path(), &[], &sampled)?,
    ];
    let mut turns = [Vec::new(), Vec::new()];
    for _ in 0..bench.turns {
        for (server, times) in servers.iter().zip(&mut turns) {
            let workload = prepare(&server.1, signing(Protocol::Grpc)).await?;
            times.push(server_time(server, &workload, &bench.closed_loop(IN_FLIGHT)).await?.0);
        }
    }
    let mut card = Scorecard::new("Traces");
    let method = format!(
        "The server's CPU time for a signature, in microseconds, with {IN_FLIGHT} calls in flight; \
         the median of {} alternating turns.",
        bench.turns
    );
    card.table(&method, &["", "No traces", "1% sampled", "Ratio", "Target"]);
    let ratio = median_ratio(&turns);
    let [plain, traced] = turns.map(|times| format!("{:.1}", median(times)));
    let row = ["Unary gRPC", &plain, &traced, &format!("{ratio:.3}"), &format!("< {MAX_COST}")];
    card.check_row(&row, ratio < MAX_COST);
    Ok(card)
}
