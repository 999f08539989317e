//! Checks a log by its signed checkpoints, with no secret. The lines may come in any order.

use std::collections::{BTreeMap, HashMap};

use aws_lc_rs::digest::{Context, SHA256, digest};
use lattisign_core::PublicKey;

use super::line::{Link, is_proven};
use super::report::{AuditReport, Finding, LinePosition, Unsigned};

/// A checkpoint comes each second, so only a log without checkpoints has more lines that wait.
const MAX_WAITING_LINES: usize = 1 << 20;

pub(super) struct Checkpoints<'a> {
    key: &'a PublicKey,
    chains: HashMap<String, Chain>,
    waiting_lines: usize,
}

#[derive(Default)]
struct Chain {
    /// The lines that no checkpoint has covered yet, by their sequence numbers.
    waiting: BTreeMap<u64, Line>,
    /// The checkpoints some of whose lines are in a file that has not been read yet.
    incomplete: Vec<Checkpoint>,
    /// The lines for which there was no room, and the range that they lie in.
    dropped: Option<(u64, u64, u64)>,
}

struct Line {
    hash: [u8; 32],
    is_checkpoint: bool,
}

struct Checkpoint {
    position: LinePosition,
    covers: u64,
    seq: u64,
    digest: String,
}

impl<'a> Checkpoints<'a> {
    pub(super) fn new(key: &'a PublicKey) -> Self {
        Self { key, chains: HashMap::new(), waiting_lines: 0 }
    }

    pub(super) fn add(
        &mut self,
        (position, text): (&LinePosition, &[u8]),
        link: &Link<'_>,
        report: &mut AuditReport,
    ) {
        let chain = self.chains.entry(link.chain.into()).or_default();
        let (seq, mut is_checkpoint) = (link.seq, false);
        self.waiting_lines -= chain.waiting.len();
        if let Some((covers, digest)) = link.covers.zip(link.digest) {
            is_checkpoint = is_proven(self.key, text, link);
            let checkpoint =
                Checkpoint { position: position.clone(), covers, seq, digest: digest.into() };
            if !is_checkpoint {
                report.problems.add(position, Finding::BadProof);
            } else if !chain.settle(&checkpoint, report) {
                chain.incomplete.push(checkpoint);
            }
        }
        report.verified += u64::from(is_checkpoint);
        if is_checkpoint || self.waiting_lines + chain.waiting.len() < MAX_WAITING_LINES {
            let hash = digest(&SHA256, text).as_ref().try_into().expect("SHA-256 has 32 bytes");
            chain.waiting.insert(seq, Line { hash, is_checkpoint });
        } else {
            let (count, first, last) = chain.dropped.unwrap_or((0, seq, seq));
            chain.dropped = Some((count + 1, first.min(seq), last.max(seq)));
        }
        self.waiting_lines += chain.waiting.len();
    }

    /// Reports the lines that nothing vouches for.
    pub(super) fn finish(self, report: &mut AuditReport) {
        for (id, mut chain) in BTreeMap::from_iter(self.chains) {
            for checkpoint in std::mem::take(&mut chain.incomplete) {
                chain.settle(&checkpoint, report);
            }
            let left = chain.waiting.iter().filter(|(_, line)| !line.is_checkpoint);
            let all = left.map(|(seq, _)| (1, *seq, *seq)).chain(chain.dropped);
            let joined = all.reduce(|a, b| (a.0 + b.0, a.1.min(b.1), a.2.max(b.2)));
            let unsigned = joined.map(|(count, first, last)| Unsigned { id, count, first, last });
            report.unsigned.extend(unsigned);
        }
    }
}

impl Chain {
    /// Checks the lines that a checkpoint covers. It returns `false` if some of them are missing.
    fn settle(&mut self, checkpoint: &Checkpoint, report: &mut AuditReport) -> bool {
        let range = checkpoint.covers.min(checkpoint.seq)..checkpoint.seq;
        if self.waiting.range(range.clone()).count() as u64 != range.end - range.start {
            return false;
        }
        let (mut hash, mut records) = (Context::new(&SHA256), 0);
        for line in range.clone().filter_map(|seq| self.waiting.remove(&seq)) {
            hash.update(&line.hash);
            records += u64::from(!line.is_checkpoint);
        }
        if hex::encode(hash.finish()) == checkpoint.digest {
            report.verified += records;
        } else {
            let finding = Finding::AlteredBefore(range.start, range.end.saturating_sub(1));
            report.problems.add(&checkpoint.position, finding);
        }
        true
    }
}
