//! Checks audit files. The verifier reads each file once, and joins the segments of each chain at
//! the end, so the files may come in any order.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use lattisign_core::PublicKey;

use super::checkpoints::Checkpoints;
use super::line::{self, ChainKey, LINE_PREFIX, Link, ParsedLine};
use super::record::STOP;
use super::report::{AuditChain, AuditReport, Finding, LinePosition};

pub(super) const MAX_LINE_BYTES: usize = 64 << 10;

/// Fails only if a file cannot be read, with an error that names it.
pub(crate) fn verify(
    mut verifier: Verifier,
    paths: &[impl AsRef<Path>],
) -> io::Result<AuditReport> {
    for path in paths.iter().map(AsRef::as_ref) {
        File::open(path).and_then(|file| verifier.read(path, BufReader::new(file))).map_err(
            |error| {
                io::Error::new(error.kind(), format!("cannot read {}: {error}", path.display()))
            },
        )?;
    }
    Ok(verifier.finish())
}

/// It has the secret key, or else checks the checkpoints.
pub(crate) struct Verifier<'a> {
    key: Option<&'a ChainKey>,
    checkpoints: Option<Checkpoints<'a>>,
    report: AuditReport,
    /// The segments of each of the report's chains. Only a verified line adds a chain.
    segments: Vec<Vec<Segment>>,
    by_id: HashMap<String, usize>,
    files_read: usize,
}

/// The lines of one chain that are in one file.
struct Segment {
    file: usize,
    start: LinePosition,
    first: u64,
    prev: String,
    end: SegmentEnd,
}

struct SegmentEnd {
    seq: u64,
    /// This is `None` after an altered line, which has been reported already.
    mac: Option<String>,
    closed: bool,
}

impl SegmentEnd {
    fn of(link: &Link) -> Self {
        Self { seq: link.seq, mac: Some(link.mac.into()), closed: link.action == STOP }
    }

    /// Returns the problem, if the line with this `seq` and `prev` cannot come next.
    fn check_next(&self, seq: u64, prev: &str) -> Option<Finding> {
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
    pub(crate) fn new(key: &'a ChainKey) -> Self {
        Self::with(Some(key), None)
    }

    pub(crate) fn public(key: &'a PublicKey) -> Self {
        Self::with(None, Some(Checkpoints::new(key)))
    }

    fn with(key: Option<&'a ChainKey>, checkpoints: Option<Checkpoints<'a>>) -> Self {
        let (report, segments, by_id) = Default::default();
        Self { key, checkpoints, report, segments, by_id, files_read: 0 }
    }

    pub(super) fn read(&mut self, name: &Path, mut reader: impl BufRead) -> io::Result<()> {
        let mut position = LinePosition { file: name.into(), line: 0 };
        let mut line = Vec::new();
        while reader.by_ref().take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line)? > 0 {
            position.line += 1;
            if line.len() == MAX_LINE_BYTES && !line.ends_with(b"\n") {
                self.report.problems.add(&position, Finding::TooLong);
                reader.skip_until(b'\n')?;
            } else {
                let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
                split_records(text.trim_ascii())
                    .for_each(|record| self.check_record(&position, record));
            }
            line.clear();
        }
        self.files_read += 1;
        Ok(())
    }

    fn check_record(&mut self, position: &LinePosition, text: &[u8]) {
        let problem = match line::parse(self.key, text) {
            ParsedLine::Verified(link) => {
                match &mut self.checkpoints {
                    Some(checkpoints) => checkpoints.add((position, text), &link, &mut self.report),
                    None => self.report.verified += 1,
                }
                return self.add_verified(position, &link);
            }
            ParsedLine::Torn => return self.report.torn.add(position, Finding::Torn),
            ParsedLine::Altered(link) => {
                if let Some(segment) = self
                    .segment(link.chain)
                    .filter(|segment| segment.end.seq.checked_add(1) == Some(link.seq))
                {
                    segment.end = SegmentEnd { seq: link.seq, mac: None, closed: false };
                }
                Finding::Altered
            }
            ParsedLine::OtherVersion(version) => Finding::OtherVersion(version),
            ParsedLine::NotARecord => Finding::NotARecord,
        };
        self.report.problems.add(position, problem);
    }

    /// Returns the chain's segment in the file that is being read.
    fn segment(&mut self, chain: &str) -> Option<&mut Segment> {
        self.segments[*self.by_id.get(chain)?]
            .last_mut()
            .filter(|segment| segment.file == self.files_read)
    }

    fn add_verified(&mut self, position: &LinePosition, link: &Link) {
        let Some(segment) = self.segment(link.chain) else {
            return self.begin_segment(position, link);
        };
        let problem = segment.end.check_next(link.seq, link.prev);
        if link.seq > segment.end.seq {
            segment.end = SegmentEnd::of(link);
        }
        if let Some(problem) = problem {
            self.report.problems.add(position, problem);
        }
    }

    fn begin_segment(&mut self, position: &LinePosition, link: &Link) {
        let index = *self.by_id.entry(link.chain.into()).or_insert_with(|| {
            let chain = AuditChain { id: link.chain.into(), first: 0, last: 0, closed: false };
            self.report.chains.push(chain);
            self.segments.push(Vec::new());
            self.segments.len() - 1
        });
        self.segments[index].push(Segment {
            file: self.files_read,
            start: position.clone(),
            first: link.seq,
            prev: link.prev.into(),
            end: SegmentEnd::of(link),
        });
    }

    pub(super) fn finish(mut self) -> AuditReport {
        for (chain, segments) in self.report.chains.iter_mut().zip(&mut self.segments) {
            segments.sort_by_key(|segment| segment.first);
            let mut end = &segments[0].end;
            for segment in &segments[1..] {
                if let Some(problem) = end.check_next(segment.first, &segment.prev) {
                    self.report.problems.add(&segment.start, problem);
                }
                if segment.end.seq > end.seq {
                    end = &segment.end;
                }
            }
            (chain.first, chain.last, chain.closed) = (segments[0].first, end.seq, end.closed);
        }
        if let Some(checkpoints) = self.checkpoints {
            checkpoints.finish(&mut self.report);
        }
        self.report
    }
}

/// Splits a line into records, because a record may follow a torn one without a newline.
fn split_records(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let next =
            rest.get(1..)?.windows(LINE_PREFIX.len()).position(|window| window == LINE_PREFIX);
        rest.split_off(..next.map_or(rest.len(), |offset| offset + 1))
    })
}
