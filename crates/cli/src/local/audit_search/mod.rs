//! `lattisign audit search`. It reads one line at a time, and checks nothing.

mod filter;
mod line;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use self::filter::{Filter, FilterArgs};
use self::line::{Field, Line};
use crate::files;
use crate::output::{self, Output, table};

/// No record is longer.
const MAX_LINE_BYTES: u64 = 64 << 10;
/// Matches are written in pieces of this size.
const OUTPUT_BYTES: usize = 32 << 10;
const MAX_GROUPS: usize = 100_000;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lattisign audit search audit.jsonl --file app.deb
  lattisign audit search audit.jsonl --signature app.deb.sig
  lattisign audit search audit.jsonl audit.jsonl.1 --since 30d --count-by team

A note is the caller's claim. The input and the signature are what the server saw.")]
pub(crate) struct Args {
    /// The logs; `-` is standard input
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    #[command(flatten)]
    filter: FilterArgs,
    /// Print a sum for each value of this field, in place of the records
    #[arg(long, value_name = "FIELD", ignore_case = true)]
    count_by: Option<Field>,
    #[command(flatten)]
    output: Output,
}

#[derive(Default)]
struct Sum {
    signatures: u64,
    events: u64,
}

/// Returns whether any record matched.
pub(super) fn run(args: &Args) -> Result<bool> {
    let filter = Filter::new(&args.filter)?;
    let (mut sums, mut pending, mut found) = (BTreeMap::<String, Sum>::new(), Vec::new(), false);
    for log in &args.logs {
        for_each_record(log, |line, text| {
            let Some(reason) = filter.reason_to_show(line) else { return Ok(()) };
            found = true;
            if let Some(field) = args.count_by {
                let sum = sums.entry(line.field(field).into()).or_default();
                sum.signatures += u64::from(line.is_signature());
                sum.events = sum.events.saturating_add(line.count.unwrap_or(1));
                ensure!(
                    sums.len() <= MAX_GROUPS,
                    "the field has over {MAX_GROUPS} values; filter first"
                );
            } else {
                pending.extend(if args.output.is_json() {
                    text.into()
                } else {
                    line.describe(reason).into_bytes()
                });
                pending.push(b'\n');
            }
            if pending.len() >= OUTPUT_BYTES {
                output::write(&std::mem::take(&mut pending))?;
            }
            Ok(())
        })
        .or_else(|error| output::write(&pending).and(Err(error)))?;
    }
    output::write(&pending)?;
    if args.count_by.is_some() {
        print_sums(&sums, &args.output)?;
    } else if !found {
        output::note("No record matches.");
    }
    Ok(found)
}

fn for_each_record(
    log: &Path,
    mut visit: impl FnMut(&Line<'_>, &[u8]) -> Result<()>,
) -> Result<()> {
    let cannot_read = || files::cannot_read(log);
    let mut reader: Box<dyn BufRead> = match files::is_standard(log) {
        true => Box::new(io::stdin().lock()),
        false => Box::new(BufReader::new(File::open(log).with_context(cannot_read)?)),
    };
    let (mut bytes, mut records, mut skipped) = (Vec::new(), 0_u64, 0_u64);
    while (&mut reader)
        .take(MAX_LINE_BYTES)
        .read_until(b'\n', &mut bytes)
        .with_context(cannot_read)?
        > 0
    {
        if !bytes.ends_with(b"\n") {
            reader.skip_until(b'\n').with_context(cannot_read)?;
        }
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        match serde_json::from_slice(text) {
            Ok(line) => visit(&line, text).map(|()| records += 1)?,
            Err(_) => skipped += u64::from(!text.is_empty()),
        }
        bytes.clear();
    }
    let name = files::name(log);
    ensure!(
        records > 0 || skipped == 0,
        "{name} is not an audit log; if it is compressed, pipe it to `-`"
    );
    if skipped > 0 {
        output::warn(format_args!(
            "skipped the lines of {name} that are not audit records: {skipped}"
        ));
    }
    Ok(())
}

fn print_sums(sums: &BTreeMap<String, Sum>, output: &Output) -> Result<()> {
    let as_json = sums.iter().map(|(value, Sum { signatures, events })| {
        json!({"value": value, "signatures": signatures, "events": events})
    });
    let rows = sums.iter().map(|(value, sum)| {
        [line::shown(value), sum.signatures.to_string(), sum.events.to_string()]
    });
    let text = table(["VALUE", "SIGNATURES", "EVENTS"], rows);
    output.print(&json!({"counts": as_json.collect::<Vec<_>>()}), &text)
}
