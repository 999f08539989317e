//! The log's two threads: one chains and writes, the other syncs.

use std::sync::{Arc, Weak};
use std::{fs::File, io, mem, thread, time::Instant};

use parking_lot::Mutex;

use super::line::{ChainKey, Tip};
use super::queue::{Batch, Queue};
use super::record::{self, Encoded, RESUME, Record, STOP};
use super::sink::Sink;

/// A full disk still takes what fits into a file's last block. Only more than that proves room.
const DISK_BLOCK: usize = 4096;
const LARGEST_KEPT_BUFFER: usize = 1 << 20;

/// Files written to since their last sync: more than one only just after a move.
type Unsynced = Mutex<Vec<Arc<File>>>;

pub(super) fn spawn(sink: impl Sink, key: ChainKey, queue: &Arc<Queue>) -> io::Result<()> {
    let mut chain = [0; 16];
    getrandom::fill(&mut chain).map_err(|error| io::Error::other(error.to_string()))?;
    let writer = Writer {
        sink,
        key,
        tip: Tip::new(chain),
        queue: queue.clone(),
        unsynced: Arc::default(),
        lines: Vec::new(),
    };
    let (queue, unsynced) = (queue.clone(), Arc::downgrade(&writer.unsynced));
    thread::Builder::new()
        .name("audit-sync".into())
        .spawn(move || keep_synced(&queue, &unsynced))?;
    thread::Builder::new().name("audit-write".into()).spawn(move || writer.run())?;
    Ok(())
}

/// Ends when the writer has.
fn keep_synced(queue: &Queue, unsynced: &Weak<Unsynced>) {
    while let Some(files) = unsynced.upgrade().map(|files| mem::take(&mut *files.lock())) {
        let began = Instant::now();
        for file in files {
            if let Err(error) = queue.while_syncing(|| file.sync_data()) {
                queue.fail(format!("cannot sync: {error}"));
            }
        }
        thread::sleep(queue.timing.tick.saturating_sub(began.elapsed()));
    }
}

struct Writer<S> {
    sink: S,
    key: ChainKey,
    /// The last line that was written whole.
    tip: Tip,
    queue: Arc<Queue>,
    unsynced: Arc<Unsynced>,
    lines: Vec<u8>,
}

impl<S: Sink> Writer<S> {
    fn run(mut self) {
        let timing = self.queue.timing;
        let (mut last_tick, mut last_denials) = (Instant::now(), Instant::now());
        loop {
            let Batch { records, receipts, closing } = self.queue.take();
            // With no records this still follows a file that has moved.
            let written = if self.queue.is_failing() { 0 } else { self.write(&records) };
            if written < records.lengths.len() {
                self.queue.lose(records.lengths.len() - written);
            }
            for (_, receipt) in receipts.into_iter().take_while(|(due, _)| *due <= written) {
                let _ = receipt.send(());
            }
            if closing.is_some() || last_tick.elapsed() >= timing.tick {
                last_tick = Instant::now();
                self.resume();
            }
            if closing.is_some() || last_denials.elapsed() >= timing.denials {
                last_denials = Instant::now();
                self.write_denials();
            }
            if let Some(receipt) = closing {
                if self.write(&record::encode([Record::own(STOP)])) == 1 && self.sync() {
                    let _ = receipt.send(());
                }
                return;
            }
        }
    }

    /// Ends an outage with a line about it, which is also the test of whether it has ended.
    fn resume(&mut self) {
        let Some((cause, lost)) = self.queue.outage() else { return };
        let failing = self.queue.is_failing();
        let mut line =
            record::encode([Record { count: Some(lost), detail: &cause, ..Record::own(RESUME) }]);
        if failing {
            line.bytes.resize(line.bytes.len() + DISK_BLOCK, b' ');
            line.lengths[0] = line.bytes.len();
        }
        if self.write(&line) == 1 && (!failing || self.sync()) {
            self.queue.recover(lost);
            tracing::warn!(%cause, lost, "the audit log is written again after an outage");
        }
    }

    fn write_denials(&mut self) {
        if self.queue.is_failing() {
            return;
        }
        let denials = self.queue.take_denials();
        let written =
            self.write(&record::encode(denials.iter().map(|(&(action, outcome), &n)| Record {
                who: "unknown",
                action,
                outcome,
                count: Some(n),
                ..Record::default()
            })));
        for ((action, outcome), count) in denials.into_iter().skip(written) {
            self.queue.count_denials(action, outcome, count);
        }
    }

    /// Returns how many of the records were written. The chain goes on from the last of those.
    fn write(&mut self, records: &Encoded) -> usize {
        if let Err(error) = self.sink.prepare() {
            self.queue.fail(error.to_string());
            return 0;
        }
        self.lines.clear();
        self.lines.shrink_to(LARGEST_KEPT_BUFFER);
        let mut tip = self.tip;
        records.records().for_each(|record| tip.extend(&self.key, record, &mut self.lines));
        let (sent, outcome) = send(&mut self.sink, &self.lines);
        if let Some(file) = self.sink.file().filter(|_| sent > 0) {
            let mut unsynced = self.unsynced.lock();
            if !unsynced.last().is_some_and(|last| Arc::ptr_eq(last, file)) {
                unsynced.push(file.clone());
            }
        }
        match outcome {
            Ok(()) => {
                self.tip = tip;
                records.lengths.len()
            }
            Err(error) => {
                self.queue.fail(error.to_string());
                self.salvage(records, sent)
            }
        }
    }

    /// Keeps the whole lines among the first `sent` bytes, and returns their number.
    fn salvage(&mut self, records: &Encoded, sent: usize) -> usize {
        // A line that lacks only its newline will verify, so it has to count, and to stay.
        let unended = self.lines[sent] == b'\n';
        let kept = &self.lines[..sent + usize::from(unended)];
        let whole = kept.iter().filter(|&&byte| byte == b'\n').count();
        let torn = kept.iter().rev().take_while(|&&byte| byte != b'\n').count();
        self.sink.abandon(torn);
        self.lines.clear();
        for record in records.records().take(whole) {
            self.tip.extend(&self.key, record, &mut self.lines);
        }
        whole
    }

    fn sync(&mut self) -> bool {
        let files = mem::take(&mut *self.unsynced.lock());
        let outcome = files.iter().chain(self.sink.file()).try_for_each(|file| file.sync_data());
        outcome.map_err(|error| self.queue.fail(format!("cannot sync: {error}"))).is_ok()
    }
}

/// Like `write_all`, but says how far it got.
fn send(sink: &mut impl Sink, bytes: &[u8]) -> (usize, io::Result<()>) {
    let mut sent = 0;
    while sent < bytes.len() {
        match sink.write(&bytes[sent..]) {
            Ok(0) => return (sent, Err(io::ErrorKind::WriteZero.into())),
            Ok(count) => sent += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return (sent, Err(error)),
        }
    }
    (sent, Ok(()))
}
