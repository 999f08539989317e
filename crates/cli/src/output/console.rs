//! Standard output, which gets results, and standard error, which gets messages.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use lattisign_client::{Code, Error, internal::TOKEN_VARIABLE};

pub(crate) fn write(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        // The reader, such as `head`, has closed the pipe because it has read enough.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

pub(crate) fn refuse_terminal(advice: &str) -> Result<()> {
    ensure!(!io::stdout().is_terminal(), "raw bytes would garble the terminal; {advice}");
    Ok(())
}

/// Writes a line to standard error, so that standard output holds only the result.
pub(crate) fn note(text: impl Display) {
    // There is nowhere left to report a failure.
    let _ = writeln!(io::stderr(), "{text}");
}

/// Shows each warning once, although `--config` has the arguments parsed twice.
pub(crate) fn warn(text: impl Display) {
    static SHOWN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if SHOWN.lock().is_ok_and(|mut shown| shown.insert(text.to_string())) {
        note(format_args!("warning: {text}"));
    }
}

pub(crate) fn show_error(error: &anyhow::Error) {
    let hint = match error.downcast_ref() {
        Some(Error::Status { code: Code::Unauthenticated, .. }) => {
            format!(" (check --token-file or {TOKEN_VARIABLE})")
        }
        _ => String::new(),
    };
    note(format_args!("error: {error:#}{hint}"));
}
