//! Results on standard output, for people or as JSON, and remarks on standard error.

use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use zeroize::Zeroizing;

use crate::files;

#[derive(clap::Args)]
pub(crate) struct Output {
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

impl Output {
    pub(crate) fn is_json(&self) -> bool {
        self.json
    }

    pub(crate) fn print(&self, result: &impl Serialize, for_people: &str) -> Result<()> {
        let text = Zeroizing::new(match self.json {
            true => lattisign_proto::json::to_vec(result),
            false => for_people.trim_end().into(),
        });
        write(&Zeroizing::new([&text[..], b"\n"].concat()))
    }

    /// For a result that is a document: it goes to `out`, or else is printed unless JSON is.
    pub(crate) fn deliver(
        &self,
        result: &impl Serialize,
        out: Option<&Path>,
        kind: files::Kind,
        document: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<()> {
        match out.filter(|path| !files::is_standard(path)) {
            Some(path) => {
                files::write(path, kind, &document()?)?;
                self.print(result, &format!("Wrote {}", files::name(path)))
            }
            None if self.json => self.print(result, ""),
            None => {
                let document = document()?;
                if str::from_utf8(&document).is_err() {
                    refuse_terminal("use --out FILE")?;
                }
                write(&document)
            }
        }
    }
}

pub(crate) fn write(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        // The reader, such as `head`, has all that it wants.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

pub(crate) fn refuse_terminal(advice: &str) -> Result<()> {
    ensure!(!io::stdout().is_terminal(), "raw bytes would garble the terminal; {advice}");
    Ok(())
}

/// A line on standard error, which leaves standard output to the result.
pub(crate) fn note(text: impl Display) {
    // There is nowhere left to report a failure.
    let _ = writeln!(io::stderr(), "{text}");
}

pub(crate) fn warn(text: impl Display) {
    note(format_args!("warning: {text}"));
}

pub(crate) fn show_error(error: &anyhow::Error) {
    note(format_args!("error: {error:#}"));
}

/// Columns as wide as their widest cells.
pub(crate) fn table<const N: usize>(
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let rows: Vec<_> = [headings.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
