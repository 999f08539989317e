//! The result of a run, for programs and for people. Counts are of items, latencies of calls.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::Serialize;

/// The result of a run.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// What was sent.
    pub workload: String,
    /// The rate that an open loop was asked for.
    pub rate: Option<f64>,
    /// The most calls in flight.
    pub concurrency: usize,
    /// From the end of the warm-up to the last reply.
    pub seconds: f64,
    /// Items sent.
    pub sent: u64,
    /// The rate that was actually offered.
    pub sent_per_second: f64,
    /// Items that an open loop was too far behind to send.
    pub unsent: u64,
    /// Items without a reply at the end.
    pub unanswered: u64,
    /// How late an open loop sent its calls. Latencies include it.
    pub send_delay_us: Option<Latency>,
    /// Items that got a correct reply.
    pub good: Outcomes,
    /// The good items that signed.
    pub sign: Outcomes,
    /// The good items that verified.
    pub verify: Outcomes,
    /// The good items that encapsulated.
    pub encapsulate: Outcomes,
    /// The good items that decapsulated.
    pub decapsulate: Outcomes,
    /// Items that were refused, or whose connection failed.
    pub failed: Outcomes,
    /// The failed items, by error code.
    pub failures: Vec<FailureCount>,
    /// The size of the sample that was verified.
    pub signatures_checked: usize,
    /// The size of the sample that the server decapsulated again.
    pub encapsulations_checked: usize,
    /// Why the server did not decapsulate the whole sample.
    pub check_cut_short: Option<String>,
    /// Wrong replies, by what was wrong.
    pub wrong: BTreeMap<String, u64>,
}

/// Items with one kind of outcome.
#[derive(Debug, Default, Serialize)]
pub struct Outcomes {
    /// How many.
    pub count: u64,
    /// How many a second.
    pub per_second: f64,
    /// The latency of their calls, if there were any.
    pub latency_us: Option<Latency>,
}

/// Percentiles, in microseconds.
#[derive(Clone, Copy, Debug, Serialize)]
#[allow(missing_docs, reason = "the names say it all")]
pub struct Latency {
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub p99_9: f64,
    pub max: f64,
}

/// Items that failed with one code.
#[derive(Debug, Serialize)]
pub struct FailureCount {
    /// Such as `UNAVAILABLE`.
    pub code: String,
    /// How many.
    pub count: u64,
    /// The first one's message.
    pub message: String,
}

impl From<(String, (u64, String))> for FailureCount {
    fn from((code, (count, message)): (String, (u64, String))) -> Self {
        Self { code, count, message }
    }
}

/// Formats microseconds for people to read.
pub fn duration_text(microseconds: f64) -> String {
    match microseconds {
        ..999.5 => format!("{microseconds:.0} µs"),
        ..99_950.0 => format!("{:.1} ms", microseconds / 1e3),
        ..999_500.0 => format!("{:.0} ms", microseconds / 1e3),
        _ => format!("{:.1} s", microseconds / 1e6),
    }
}

/// Formats the runs of one workload as a table, followed by their failures and checks.
pub fn table(reports: &[Report]) -> String {
    let Some(first) = reports.first() else { return String::new() };
    let kind = if first.rate.is_some() { "open loop, at most" } else { "closed loop," };
    let mut text = format!("{}; {kind} {} calls in flight\n\n", first.workload, first.concurrency);
    let mut row = |offered: &str, outcome: &str, cells: &[String]| {
        let cells: String = cells.iter().map(|cell| format!("{cell:>10}")).collect();
        let _ = writeln!(text, "{offered:>9}  {outcome:<11}{cells}");
    };
    let headings = ["count", "a second", "p50", "p90", "p99", "p99.9", "max"];
    row("offered/s", "", &headings.map(String::from));
    for report in reports {
        let mut offered = format!("{:.0}", report.sent_per_second);
        let outcomes = [
            ("sign", &report.sign),
            ("verify", &report.verify),
            ("encapsulate", &report.encapsulate),
            ("decapsulate", &report.decapsulate),
            ("failed", &report.failed),
        ];
        let counted = outcomes.map(|(name, outcomes)| {
            (
                name,
                [outcomes.count.to_string(), format!("{:.0}", outcomes.per_second)],
                outcomes.latency_us,
            )
        });
        let delay = ("send delay", Default::default(), report.send_delay_us);
        for (name, counts, latency) in counted.into_iter().chain([delay]) {
            let Some(Latency { p50, p90, p99, p99_9, max }) = latency else { continue };
            let times = [p50, p90, p99, p99_9, max].map(duration_text);
            row(&std::mem::take(&mut offered), name, &[&counts[..], &times].concat());
        }
    }
    text.push('\n');
    for report in reports {
        let rate = report.rate.filter(|_| reports.len() > 1);
        let at = rate.map(|rate| format!("At {rate}/s: ")).unwrap_or_default();
        report.remarks().iter().for_each(|remark| _ = writeln!(text, "{at}{remark}"));
    }
    let total = |count: fn(&Report) -> u64| reports.iter().map(count).sum::<u64>();
    let checked = match total(|report| report.encapsulate.count + report.decapsulate.count) {
        0 => format!(
            "{} signatures and {} verdicts",
            total(|report| report.signatures_checked as u64),
            total(|report| report.verify.count)
        ),
        _ => format!(
            "{} encapsulations and {} decapsulations",
            total(|report| report.encapsulations_checked as u64),
            total(|report| report.decapsulate.count)
        ),
    };
    let _ =
        writeln!(text, "Checked {checked}: {} wrong.", total(|report| report.wrong.values().sum()));
    text
}

impl Report {
    /// The requested rate, or the rate that a closed loop reached.
    pub(crate) fn load(&self) -> f64 {
        self.rate.unwrap_or(self.sent_per_second)
    }

    pub(crate) fn fell_behind(&self) -> bool {
        self.unsent > 0 || self.sent_per_second < 0.95 * self.load()
    }

    /// Returns a line for each kind of problem in the run.
    pub fn remarks(&self) -> Vec<String> {
        // The server's text is escaped, so that it cannot send control sequences to the terminal.
        let failures = self.failures.iter().map(|FailureCount { code, count, message }| {
            format!("{count} failed with {}, such as {message:?}", code.escape_debug())
        });
        let wrong = self
            .wrong
            .iter()
            .map(|(fault, count)| format!("{count} WRONG: {}", fault.escape_debug()));
        let mut remarks: Vec<_> = failures.chain(wrong).collect();
        remarks.extend(self.check_cut_short.iter().map(|cause| {
            format!("The sample was not checked to its end: {}", cause.escape_debug())
        }));
        if self.unanswered > 0 {
            remarks.push(format!("{} got no reply in time", self.unanswered));
        }
        if self.fell_behind() {
            let unsent = match self.unsent {
                0 => String::new(),
                count => format!(", and {count} were never sent"),
            };
            remarks.push(format!(
                "the rate was not kept{unsent}: every caller was waiting (--concurrency), or the \
                 generator was out of CPU (--threads)"
            ));
        }
        remarks
    }
}
