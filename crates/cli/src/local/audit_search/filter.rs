//! Which records a search shows.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow};
use aws_lc_rs::digest::{self, SHA256, SHA384, SHA512};
use lattisign_client::{Envelope, internal::bare_signature};

use super::line::Line;
use crate::{files, time};

#[derive(clap::Args)]
pub(super) struct FilterArgs {
    /// Only what was signed with this file as its message, or with its SHA-256 in the note
    #[arg(long, value_name = "FILE", value_parser = files::named())]
    file: Option<PathBuf>,
    /// Only the record of this signature or JWT
    #[arg(long, value_name = "FILE", value_parser = files::named())]
    signature: Option<PathBuf>,
    /// Only this key, or those that begin with what precedes a final `*`
    #[arg(long, value_name = "PATTERN")]
    key: Option<String>,
    /// Only this token, team or subject. It may end in `*` too
    #[arg(long, value_name = "PATTERN")]
    who: Option<String>,
    /// Only from this time on, in UTC: 2027-01-31, 2027-01-31T12:00:00Z, or an age such as 30d
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<SystemTime>,
    /// Only before this time
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<SystemTime>,
}

pub(super) struct Filter<'a> {
    args: &'a FilterArgs,
    file: Option<FileHashes>,
    signature: Option<String>,
}

struct FileHashes {
    /// In hexadecimal, as a note has it.
    sha256: String,
    /// The `input` of the file sent whole, and of each of its usual digests.
    inputs: Vec<String>,
}

impl<'a> Filter<'a> {
    pub(super) fn new(args: &'a FilterArgs) -> Result<Self> {
        let hash_file = |path| FileHashes::of(path).with_context(|| files::cannot_read(path));
        let file = args.file.as_deref().map(hash_file).transpose()?;
        let signature = args.signature.as_deref().map(read_signature).transpose()?;
        Ok(Self { args, file, signature: signature.map(|bytes| as_logged(&bytes)) })
    }

    /// Returns `None` for a record that is not wanted. Otherwise it names the member by which the
    /// file or signature was found, if one was sought.
    pub(super) fn reason_to_show(&self, line: &Line<'_>) -> Option<&'static str> {
        let FilterArgs { key, who, since, until, .. } = self.args;
        let token = line.who.strip_prefix("token:").unwrap_or_default();
        let time = || humantime::parse_rfc3339(line.time).ok();
        let is_wanted = line.action != "audit.checkpoint"
            && fits(key, &[&line.key])
            && fits(who, &[&line.who, token, &line.team, &line.caller_subject])
            && since.is_none_or(|since| time().is_some_and(|time| since <= time))
            && until.is_none_or(|until| time().is_some_and(|time| time < until))
            && self.signature.as_ref().is_none_or(|signature| signature == line.signature);
        match &self.file {
            _ if !is_wanted => None,
            None => Some(if self.signature.is_some() { "signature" } else { "" }),
            Some(file) if file.inputs.iter().any(|input| input == line.input) => Some("input"),
            Some(file) => line.note.to_ascii_lowercase().contains(&file.sha256).then_some("note"),
        }
    }
}

impl FileHashes {
    fn of(path: &Path) -> io::Result<Self> {
        let mut hashers = [&SHA256, &SHA384, &SHA512].map(digest::Context::new);
        let mut reader = BufReader::with_capacity(128 << 10, File::open(path)?);
        while let piece @ [_, ..] = reader.fill_buf()? {
            hashers.iter_mut().for_each(|hasher| hasher.update(piece));
            let length = piece.len();
            reader.consume(length);
        }
        let digests = hashers.map(digest::Context::finish);
        let sha256 = hex::encode(digests[0]);
        let as_digests = digests.iter().map(|digest| as_logged(digest.as_ref()));
        Ok(Self { inputs: as_digests.chain([format!("sha256:{sha256}")]).collect(), sha256 })
    }
}

fn as_logged(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(digest::digest(&SHA256, bytes)))
}

fn read_signature(path: &Path) -> Result<Vec<u8>> {
    let mut saved = files::read_small(path)?;
    if let Some(envelope) = Envelope::parse(&saved).with_context(|| files::name(path))? {
        return Ok(bare_signature(&envelope).into());
    }
    // A JWT's signature is its last part.
    if let Some((_, part)) = str::from_utf8(&saved).ok().and_then(|text| {
        text.trim_start_matches('\u{feff}').trim().strip_prefix("ey")?.rsplit_once('.')
    }) {
        saved = part.into();
    }
    let unwrapped = files::unwrap(saved, "signature");
    Ok(unwrapped.map_err(|why| anyhow!("{} {why}", files::name(path)))?.bytes)
}

fn fits(pattern: &Option<String>, values: &[&str]) -> bool {
    let Some(pattern) = pattern else { return true };
    values.iter().filter(|value| !value.is_empty()).any(|value| match pattern.strip_suffix('*') {
        Some(prefix) => value.starts_with(prefix),
        None => value == pattern,
    })
}

fn moment(text: &str) -> Result<SystemTime> {
    let text = text.trim();
    if !text.contains('-') {
        let age: Duration = time::duration(text)?;
        return Ok(SystemTime::now().checked_sub(age).unwrap_or(UNIX_EPOCH));
    }
    let whole = if text.len() == 10 { format!("{text}T00:00:00") } else { text.to_uppercase() };
    humantime::parse_rfc3339_weak(&whole).map_err(|_| {
        anyhow!("write it in UTC, as 2027-01-31 or 2027-01-31T12:00:00Z, or as an age")
    })
}
