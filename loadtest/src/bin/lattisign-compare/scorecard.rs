//! Measured figures beside their targets, as Markdown.

use std::{fs, thread};

use lattisign_core::Backend;

pub(crate) struct Scorecard {
    pub(crate) text: String,
    pub(crate) missed: bool,
}

impl Scorecard {
    pub(crate) fn new(title: &str) -> Self {
        let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let model = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
        let model = model.map_or("An unnamed CPU", |(_, model)| model);
        let cpus = thread::available_parallelism().map_or(1, usize::from);
        let text =
            format!("### {title}\n\n{model}, {cpus} CPUs, {} back end.\n", Backend::detect());
        Self { text, missed: false }
    }

    /// Starts a table, after a sentence on how it was measured.
    pub(crate) fn table(&mut self, method: &str, headings: &[&str]) {
        let rule = "---|".repeat(headings.len() + 1);
        self.text += &format!("\n{method}\n\n| {} | Met |\n|{rule}\n", headings.join(" | "));
    }

    /// Adds a row that has a target, and records whether the target is met.
    pub(crate) fn check_row(&mut self, cells: &[&str], met: bool) {
        self.missed |= !met;
        self.text +=
            &format!("| {} | {} |\n", cells.join(" | "), if met { "yes" } else { "**no**" });
    }

    /// Adds a row that has no target.
    pub(crate) fn row(&mut self, cells: &[&str]) {
        self.text += &format!("| {} | |\n", cells.join(" | "));
    }
}

pub(crate) fn mib(bytes: u64) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}

pub(crate) fn per_second(rate: f64) -> String {
    format!("{rate:.0}/s")
}
