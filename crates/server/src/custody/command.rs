//! Taking a master key from a program's output.

use std::io::Read;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{sync::mpsc, thread};

use zeroize::Zeroizing;

const TIMEOUT: Duration = Duration::from_secs(30);
const EXIT_CHECK_INTERVAL: Duration = Duration::from_millis(5);

/// Runs a line of the shell, and returns at most `limit` bytes and one more of what it prints. Its
/// standard error is this program's, so that it can say why it fails.
pub(crate) fn run_command(line: &str, limit: usize) -> Result<Zeroizing<Vec<u8>>, String> {
    let (shell, option) = if cfg!(windows) { ("cmd", "/C") } else { ("/bin/sh", "-c") };
    let mut command = Command::new(shell);
    command.args([option, line]).stdin(Stdio::null()).stdout(Stdio::piped());
    let mut child = command.spawn().map_err(|error| format!("cannot start {shell}: {error}"))?;
    let (pipe, (sender, output)) = (child.stdout.take().expect("it is piped"), mpsc::channel());
    thread::spawn(move || {
        let mut bytes = Zeroizing::new(Vec::with_capacity(2 * limit));
        let _ = sender.send(pipe.take(limit as u64 + 1).read_to_end(&mut bytes).map(|_| bytes));
    });
    let (started, output) = (Instant::now(), output.recv_timeout(TIMEOUT));
    let is_too_long = matches!(&output, Ok(Ok(bytes)) if bytes.len() > limit);
    while !is_too_long && started.elapsed() < TIMEOUT && matches!(child.try_wait(), Ok(None)) {
        thread::sleep(EXIT_CHECK_INTERVAL);
    }
    let _ = child.kill();
    let status = child.wait().map_err(|error| error.to_string())?;
    match output {
        Ok(Ok(bytes)) if status.success() || is_too_long => Ok(bytes),
        Ok(Err(error)) => Err(format!("cannot read its output: {error}")),
        _ if started.elapsed() >= TIMEOUT => Err(format!("it did not end within {TIMEOUT:?}")),
        _ => Err(format!("it ended with {status}")),
    }
}
