//! Checking audit files. Each is read once, and what it holds of each chain is joined up at the
//! end, so the files may come in any order.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use super::line::{self, ChainKey, Link, OPENING, Reading};
use super::record::STOP;
use super::report::{AuditChain, AuditReport, Finding, Place};

pub(super) const LONGEST_LINE: usize = 64 << 10;

/// Fails only if a file cannot be read, with an error that names it.
pub(crate) fn verify(key: &ChainKey, paths: &[impl AsRef<Path>]) -> io::Result<AuditReport> {
    let mut verifier = Verifier::new(key);
    for path in paths.iter().map(AsRef::as_ref) {
        File::open(path).and_then(|file| verifier.read(path, BufReader::new(file))).map_err(
            |error| {
                io::Error::new(error.kind(), format!("cannot read {}: {error}", path.display()))
            },
        )?;
    }
    Ok(verifier.finish())
}

pub(super) struct Verifier<'a> {
    key: &'a ChainKey,
    report: AuditReport,
    /// For each of the report's chains, its runs. Only a genuine line adds a chain.
    runs: Vec<Vec<Run>>,
    by_id: HashMap<String, usize>,
    files_read: usize,
}

/// What one file holds of one chain.
struct Run {
    file: usize,
    start: Place,
    first: u64,
    prev: String,
    end: End,
}

struct End {
    seq: u64,
    /// `None` after an altered line, which has been reported already.
    mac: Option<String>,
    closed: bool,
}

impl End {
    fn of(link: &Link) -> Self {
        Self { seq: link.seq, mac: Some(link.mac.into()), closed: link.action == STOP }
    }

    /// What is wrong with going on from here to that line.
    fn objection(&self, seq: u64, prev: &str) -> Option<Finding> {
        if seq <= self.seq {
            Some(Finding::OutOfOrder { seq, after: self.seq })
        } else if seq - 1 > self.seq {
            Some(Finding::Missing(self.seq + 1, seq - 1))
        } else {
            self.mac.as_ref().is_some_and(|mac| mac != prev).then_some(Finding::Unlinked)
        }
    }
}

impl<'a> Verifier<'a> {
    pub(super) fn new(key: &'a ChainKey) -> Self {
        let (report, runs, by_id) = Default::default();
        Self { key, report, runs, by_id, files_read: 0 }
    }

    pub(super) fn read(&mut self, name: &Path, mut reader: impl BufRead) -> io::Result<()> {
        let mut place = Place { file: name.into(), line: 0 };
        let mut line = Vec::new();
        while reader.by_ref().take(LONGEST_LINE as u64).read_until(b'\n', &mut line)? > 0 {
            place.line += 1;
            if line.len() == LONGEST_LINE && !line.ends_with(b"\n") {
                self.report.problems.add(&place, Finding::TooLong);
                reader.skip_until(b'\n')?;
            } else {
                let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
                pieces(text.trim_ascii()).for_each(|piece| self.judge(&place, piece));
            }
            line.clear();
        }
        self.files_read += 1;
        Ok(())
    }

    fn judge(&mut self, place: &Place, text: &[u8]) {
        let problem = match line::read(self.key, text) {
            Reading::Genuine(link) => return self.follow(place, &link),
            Reading::Torn => return self.report.torn.add(place, Finding::Torn),
            Reading::Altered(link) => {
                if let Some(run) =
                    self.run(link.chain).filter(|run| run.end.seq.checked_add(1) == Some(link.seq))
                {
                    run.end = End { seq: link.seq, mac: None, closed: false };
                }
                Finding::Altered
            }
            Reading::Version(version) => Finding::Version(version),
            Reading::Foreign => Finding::Foreign,
        };
        self.report.problems.add(place, problem);
    }

    /// The chain's run in the file that is being read.
    fn run(&mut self, chain: &str) -> Option<&mut Run> {
        self.runs[*self.by_id.get(chain)?].last_mut().filter(|run| run.file == self.files_read)
    }

    fn follow(&mut self, place: &Place, link: &Link) {
        self.report.genuine += 1;
        let Some(run) = self.run(link.chain) else { return self.begin_run(place, link) };
        let objection = run.end.objection(link.seq, link.prev);
        if link.seq > run.end.seq {
            run.end = End::of(link);
        }
        if let Some(problem) = objection {
            self.report.problems.add(place, problem);
        }
    }

    fn begin_run(&mut self, place: &Place, link: &Link) {
        let index = *self.by_id.entry(link.chain.into()).or_insert_with(|| {
            let chain = AuditChain { id: link.chain.into(), first: 0, last: 0, closed: false };
            self.report.chains.push(chain);
            self.runs.push(Vec::new());
            self.runs.len() - 1
        });
        self.runs[index].push(Run {
            file: self.files_read,
            start: place.clone(),
            first: link.seq,
            prev: link.prev.into(),
            end: End::of(link),
        });
    }

    pub(super) fn finish(mut self) -> AuditReport {
        for (chain, runs) in self.report.chains.iter_mut().zip(&mut self.runs) {
            runs.sort_by_key(|run| run.first);
            let mut end = &runs[0].end;
            for run in &runs[1..] {
                if let Some(problem) = end.objection(run.first, &run.prev) {
                    self.report.problems.add(&run.start, problem);
                }
                if run.end.seq > end.seq {
                    end = &run.end;
                }
            }
            (chain.first, chain.last, chain.closed) = (runs[0].first, end.seq, end.closed);
        }
        self.report
    }
}

/// Splits where a record begins: one may follow on the same line as a torn one.
fn pieces(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let next = rest.get(1..)?.windows(OPENING.len()).position(|window| window == OPENING);
        rest.split_off(..next.map_or(rest.len(), |position| position + 1))
    })
}
