//! The log's two threads: one chains and writes, the other syncs.

use std::sync::{Arc, Weak};
use std::{fs::File, io, mem, thread, time::Instant};

use parking_lot::Mutex;

use super::line::{ChainHead, ChainKey};
use super::queue::{Batch, Queue};
use super::record::{self, CHECKPOINT, Encoded, MAX_KEPT_BUFFER, RESUME, Record, STOP};
use super::sink::Sink;

/// A full disk still accepts what fits into a file's last block, so a test for room must be longer.
const DISK_BLOCK: usize = 4096;

/// The files that were written since their last sync. There are two just after a rotation.
type Unsynced = Mutex<Vec<Arc<File>>>;

type Append = fn(&mut ChainHead, &ChainKey, &[u8], &mut Vec<u8>);

pub(super) fn spawn(sink: impl Sink, key: ChainKey, queue: &Arc<Queue>) -> io::Result<()> {
    let mut chain = [0; 16];
    getrandom::fill(&mut chain).map_err(|error| io::Error::other(error.to_string()))?;
    let writer = Writer {
        sink,
        key,
        head: ChainHead::new(chain),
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

/// Syncs at each tick, and returns once the writer has ended.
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
    head: ChainHead,
    queue: Arc<Queue>,
    unsynced: Arc<Unsynced>,
    lines: Vec<u8>,
}

impl<S: Sink> Writer<S> {
    fn run(mut self) {
        let timing = self.queue.timing;
        let (mut last_tick, mut last_denials) = (Instant::now(), Instant::now());
        let (mut spare, mut last_checkpoint) = (Encoded::default(), Instant::now());
        loop {
            let Batch { records, done, closing } = self.queue.take(spare);
            // An empty write still reopens a file that has moved.
            let written = if self.queue.is_failing() { 0 } else { self.write(&records) };
            if written < records.lengths.len() {
                self.queue.count_lost(records.lengths.len() - written);
            }
            if let Some(done) = done {
                let _ = done.send(written);
            }
            spare = records;
            if closing.is_some() || last_tick.elapsed() >= timing.tick {
                last_tick = Instant::now();
                self.resume();
            }
            if closing.is_some() || last_denials.elapsed() >= timing.denial_interval {
                last_denials = Instant::now();
                self.write_denials();
            }
            if let Some(closed) = closing {
                if self.write_checkpoint(STOP) && self.sync() {
                    let _ = closed.send(());
                }
                return;
            }
            if last_checkpoint.elapsed() >= timing.checkpoint_interval {
                last_checkpoint = Instant::now();
                if self.head.needs_checkpoint && !self.queue.is_failing() {
                    self.write_checkpoint(CHECKPOINT);
                }
            }
        }
    }

    fn write_checkpoint(&mut self, action: &'static str) -> bool {
        self.write_as(ChainHead::append_checkpoint, &record::encode([Record::by_server(action)]))
            == 1
    }

    /// Tries to write a line that reports the outage. If that succeeds, the outage has ended.
    fn resume(&mut self) {
        let Some((cause, lost)) = self.queue.outage() else { return };
        let failing = self.queue.is_failing();
        let mut line = record::encode([Record {
            count: Some(lost),
            detail: &cause,
            ..Record::by_server(RESUME)
        }]);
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
            self.write(&record::encode(denials.iter().map(|(&(action, outcome), &count)| {
                Record { who: "unknown", action, outcome, count: Some(count), ..Record::default() }
            })));
        for ((action, outcome), count) in denials.into_iter().skip(written) {
            self.queue.count_denials(action, outcome, count);
        }
    }

    /// Returns how many of the records were written. The chain goes on from the last of those.
    fn write(&mut self, records: &Encoded) -> usize {
        self.write_as(ChainHead::append, records)
    }

    fn write_as(&mut self, append: Append, records: &Encoded) -> usize {
        if let Err(error) = self.sink.prepare() {
            self.queue.fail(error.to_string());
            return 0;
        }
        self.lines.clear();
        self.lines.shrink_to(MAX_KEPT_BUFFER);
        let mut head = self.head.clone();
        records.records().for_each(|record| append(&mut head, &self.key, record, &mut self.lines));
        let (sent, outcome) = write_counted(&mut self.sink, &self.lines);
        if let Some(file) = self.sink.file().filter(|_| sent > 0) {
            let mut unsynced = self.unsynced.lock();
            if !unsynced.last().is_some_and(|last| Arc::ptr_eq(last, file)) {
                unsynced.push(file.clone());
            }
        }
        match outcome {
            Ok(()) => {
                self.head = head;
                records.lengths.len()
            }
            Err(error) => {
                self.queue.fail(error.to_string());
                self.keep_whole_lines(append, records, sent)
            }
        }
    }

    /// Keeps the whole lines among the first `sent` bytes, and returns their number.
    fn keep_whole_lines(&mut self, append: Append, records: &Encoded, sent: usize) -> usize {
        // A line that lacks only its newline will verify, so the chain must include it.
        let lacks_only_newline = self.lines[sent] == b'\n';
        let kept = &self.lines[..sent + usize::from(lacks_only_newline)];
        let whole = kept.iter().filter(|&&byte| byte == b'\n').count();
        let torn = kept.iter().rev().take_while(|&&byte| byte != b'\n').count();
        self.sink.discard_torn(torn);
        self.lines.clear();
        for record in records.records().take(whole) {
            append(&mut self.head, &self.key, record, &mut self.lines);
        }
        whole
    }

    fn sync(&mut self) -> bool {
        let files = mem::take(&mut *self.unsynced.lock());
        let outcome = files.iter().chain(self.sink.file()).try_for_each(|file| file.sync_data());
        outcome.map_err(|error| self.queue.fail(format!("cannot sync: {error}"))).is_ok()
    }
}

/// Works like `write_all`, and also returns how many bytes were written.
fn write_counted(sink: &mut impl Sink, bytes: &[u8]) -> (usize, io::Result<()>) {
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
