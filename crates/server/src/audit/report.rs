//! The findings of a check of audit files, and their text.

use std::{fmt, path::Path, sync::Arc};

use serde::Serialize;

/// Further findings of a list are only counted.
pub(super) const MAX_LISTED: usize = 100;

/// The result of checking audit files. Its `Display` is the text for an operator.
#[derive(Debug, Default)]
pub struct AuditReport {
    pub(super) verified: u64,
    pub(super) chains: Vec<AuditChain>,
    pub(super) problems: Findings,
    /// Unfinished lines are no problem, because a line that is cut on purpose leaves a gap.
    pub(super) torn: Findings,
    /// Whether a chain may begin after its first record.
    pub(super) partial: bool,
    /// Only a check by the public key finds these.
    pub(super) unsigned: Vec<Unsigned>,
    pub(super) allows_unsigned: bool,
}

/// The records of one chain that no checkpoint covers.
#[derive(Debug)]
pub(super) struct Unsigned {
    pub(super) id: String,
    pub(super) count: u64,
    pub(super) first: u64,
    pub(super) last: u64,
}

impl AuditReport {
    /// Whether there were records, and no line was found edited, removed, repeated or moved.
    pub fn is_intact(&self) -> bool {
        self.problem_count() == 0 && self.verified > 0
    }

    /// The chains, in the order in which the files first show them.
    pub fn chains(&self) -> &[AuditChain] {
        &self.chains
    }

    /// The report for files that are known to leave out older ones.
    #[must_use]
    pub fn partial(self) -> Self {
        Self { partial: true, ..self }
    }

    /// The report for files that may have records which no checkpoint covers, such as those of a
    /// server that runs or was killed. Anyone could have written those records.
    #[must_use]
    pub fn allow_unsigned(self) -> Self {
        Self { allows_unsigned: true, ..self }
    }

    fn chains_missing_start(&self) -> impl Iterator<Item = &AuditChain> {
        self.chains.iter().filter(|chain| chain.first > 1 && !self.partial)
    }

    fn problem_count(&self) -> u64 {
        let unsigned = if self.allows_unsigned { 0 } else { self.unsigned.len() };
        self.problems.count + (self.chains_missing_start().count() + unsigned) as u64
    }
}

/// What the files hold of the records that one process wrote.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AuditChain {
    /// The `chain` of its lines.
    pub id: String,
    /// The lowest sequence number found. A whole chain begins at 1.
    pub first: u64,
    /// The highest sequence number found.
    pub last: u64,
    /// Whether it ends with the record of a clean stop. If not, its last records may be missing.
    pub closed: bool,
}

#[derive(Clone, Debug)]
pub(super) struct LinePosition {
    pub(super) file: Arc<Path>,
    pub(super) line: u64,
}

#[derive(Debug, Default)]
pub(super) struct Findings {
    pub(super) listed: Vec<(LinePosition, Finding)>,
    pub(super) count: u64,
}

impl Findings {
    pub(super) fn add(&mut self, position: &LinePosition, finding: Finding) {
        self.count += 1;
        if self.listed.len() < MAX_LISTED {
            self.listed.push((position.clone(), finding));
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Finding {
    #[error("the line was edited, or written for another store")]
    Altered,
    #[error("{} removed or moved from before this line", records(*.0, *.1))]
    Missing(u64, u64),
    #[error("record {seq} comes after record {after}: it was repeated or moved")]
    OutOfOrder { seq: u64, after: u64 },
    #[error("the line does not follow from the one before it in its chain")]
    Unlinked,
    #[error("the checkpoint was edited, or signed for another store")]
    BadProof,
    #[error("one of the records {0} to {1}, which this checkpoint covers, was edited")]
    AlteredBefore(u64, u64),
    #[error("not an audit record")]
    NotARecord,
    #[error("the line is longer than any audit record")]
    TooLong,
    #[error("the line is of format {0}: it was edited, or needs a newer lattisign")]
    OtherVersion(u32),
    #[error("skipped an unfinished line, as a crash or a full disk leaves it")]
    Torn,
}

fn records(first: u64, last: u64) -> String {
    if first == last {
        format!("record {first} was")
    } else {
        format!("records {first} to {last} were")
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (LinePosition { file, line }, finding) in &self.listed {
            writeln!(out, "{}:{line}: {finding}", file.display())?;
        }
        match self.count - self.listed.len() as u64 {
            0 => Ok(()),
            more => writeln!(out, "and {more} more"),
        }
    }
}

impl fmt::Display for AuditReport {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", self.problems, self.torn)?;
        for AuditChain { id, first, last, closed } in &self.chains {
            let start = if *first == 1 { "" } else { "starts in mid-chain, " };
            let end = if *closed { "closed cleanly" } else { "not closed" };
            writeln!(out, "chain {id}: sequence numbers {first} to {last}, {start}{end}")?;
        }
        for AuditChain { id, first, .. } in self.chains_missing_start() {
            let missing = records(1, first - 1);
            writeln!(
                out,
                "chain {id}: {missing} removed; if an older file has them, pass --partial"
            )?;
        }
        for Unsigned { id, count, first, last } in &self.unsigned {
            let advice = if self.allows_unsigned { "" } else { "; --allow-unsigned accepts that" };
            writeln!(
                out,
                "chain {id}: no checkpoint covers {count} of records {first} to {last}{advice}"
            )?;
        }
        match (self.verified, self.problem_count()) {
            (0, 0) => return write!(out, "FAILED: there are no audit records"),
            (0, _) => {
                return write!(
                    out,
                    "FAILED: no line verifies; is the log reformatted, or from another store?"
                );
            }
            (verified, 0) => writeln!(out, "OK: records verified: {verified}")?,
            (verified, count) => {
                writeln!(out, "FAILED: problems: {count}, records verified: {verified}")?
            }
        }
        write!(
            out,
            "A cut tail cannot be seen: it looks like a chain that is not closed because its \
             server runs or was killed. Nor can a chain that was removed whole."
        )
    }
}
