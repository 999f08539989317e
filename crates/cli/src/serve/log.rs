//! The server's log. The reader of a pipe, socket or terminal can stall, so lines for those go through
//! a bounded queue to a thread of their own.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, mpsc};
use std::{thread, time::Duration};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::flags::LogFormat;

/// A line is dropped if this much is already waiting.
const MAX_QUEUED_BYTES: usize = 1 << 20;
/// How long the exit waits for the last lines.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

enum Message {
    Line(Vec<u8>),
    Flush(mpsc::Sender<()>),
}

pub(super) struct Log {
    /// A file has no reader to wait for, and lines written to it at once survive a crash.
    is_file: bool,
    queue: mpsc::Sender<Message>,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    queued_bytes: AtomicUsize,
    /// The lines that were dropped since the log last said so.
    dropped: AtomicU64,
    count_dropped: OnceLock<Box<dyn Fn(u64) + Send + Sync>>,
}

impl Log {
    pub(super) fn start(level: Level, format: Option<LogFormat>) -> io::Result<Arc<Self>> {
        let ((queue, messages), state) = (mpsc::channel(), Arc::<State>::default());
        let log = Arc::new(Self { is_file: standard_error_is_file(), queue, state: state.clone() });
        thread::Builder::new().name("log".into()).spawn(move || write_lines(&messages, &state))?;

        // Libraries' debug lines can show request headers, and so tokens.
        let filter =
            Targets::new().with_target("lattisign", level).with_default(level.min(Level::WARN));
        let registry = tracing_subscriber::registry().with(filter);
        let lines = tracing_subscriber::fmt::layer().with_writer(log.clone()).with_target(false);
        let default = if io::stderr().is_terminal() { LogFormat::Text } else { LogFormat::Json };
        match format.unwrap_or(default) {
            LogFormat::Text => registry.with(lines).init(),
            LogFormat::Json => registry.with(lines.json().flatten_event(true)).init(),
        }
        Ok(log)
    }

    pub(super) fn count_dropped_with(&self, counter: impl Fn(u64) + Send + Sync + 'static) {
        self.state.count_dropped.get_or_init(|| Box::new(counter));
    }

    /// Waits a short time for the queued lines to be written.
    pub(super) fn flush(&self) {
        let (tell, flushed) = mpsc::channel();
        if self.queue.send(Message::Flush(tell)).is_ok() {
            let _ = flushed.recv_timeout(FLUSH_TIMEOUT);
        }
    }
}

/// The subscriber passes each line in one write.
impl Write for &Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.is_file {
            if io::stderr().write_all(line).is_err() {
                self.state.drop_line();
            }
        } else if self.state.queued_bytes.load(SeqCst) < MAX_QUEUED_BYTES {
            self.state.queued_bytes.fetch_add(line.len(), SeqCst);
            let _ = self.queue.send(Message::Line(line.into()));
        } else {
            self.state.drop_line();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl State {
    fn drop_line(&self) {
        self.dropped.fetch_add(1, SeqCst);
        if let Some(count) = self.count_dropped.get() {
            count(1);
        }
    }
}

fn standard_error_is_file() -> bool {
    let metadata = same_file::Handle::stderr().and_then(|handle| handle.as_file().metadata());
    metadata.is_ok_and(|metadata| metadata.is_file())
}

fn write_lines(messages: &mpsc::Receiver<Message>, state: &State) {
    for message in messages {
        let line = match message {
            Message::Line(line) => line,
            Message::Flush(tell) => {
                let _ = tell.send(());
                continue;
            }
        };
        let written = io::stderr().write_all(&line);
        let is_last = state.queued_bytes.fetch_sub(line.len(), SeqCst) == line.len();
        if written.is_err() {
            state.drop_line();
        } else if is_last && let count @ 1.. = state.dropped.swap(0, SeqCst) {
            tracing::warn!(count, "dropped log lines, because standard error did not take them");
        }
    }
}
