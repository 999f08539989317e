//! In-toto statements, which say something about files that they name by digest.

use std::collections::BTreeMap;
use std::time::SystemTime;

use lattisign_core::PreHash;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::content::Content;
use crate::error::Error;
use crate::pre_hash::PreHasher;

/// In base64 and with its signature, it stays within an envelope's limit.
const MAX_BYTES: usize = 512 << 10;
const TYPE_PREFIX: &str = "https://in-toto.io/Statement/";
/// cosign's type for a statement that says nothing in particular. It checks for this one by default.
const PLAIN_PREDICATE: &str = "https://cosign.sigstore.dev/attestation/v1";

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Statement {
    #[serde(rename = "_type")]
    kind: String,
    subject: Vec<Subject>,
    pub(super) predicate_type: String,
}

#[derive(Clone, Deserialize)]
struct Subject {
    digest: BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
pub(super) struct Predicate {
    kind: String,
    /// It is kept as text, so that no number loses digits.
    json: String,
}

impl Predicate {
    pub(super) fn new(kind: &str, json: &str) -> Result<Self, Error> {
        serde_json::from_str::<Map<_, _>>(json).map_err(|error| {
            Error::envelope(format_args!("the predicate is not a JSON object: {error}"))
        })?;
        if !kind.contains(':') || kind.contains(char::is_whitespace) {
            return Err(Error::envelope("the predicate's type must be a URI"));
        }
        Ok(Self { kind: kind.into(), json: json.trim().into() })
    }

    fn plain() -> Self {
        let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        Self {
            kind: PLAIN_PREDICATE.into(),
            json: json!({"Data": "", "Timestamp": now}).to_string(),
        }
    }
}

impl Statement {
    pub(super) fn parse(payload: &[u8]) -> Result<Self, Error> {
        let bad = |why| Error::envelope(format_args!("the in-toto statement is malformed: {why}"));
        if payload.len() > MAX_BYTES {
            return Err(Error::envelope("the in-toto statement is larger than 512 KiB"));
        }
        let statement: Self =
            serde_json::from_slice(payload).map_err(|error| bad(error.to_string()))?;
        if !statement.kind.starts_with(TYPE_PREFIX) || statement.subject.is_empty() {
            return Err(bad("it needs in-toto's `_type`, and a subject".into()));
        }
        Ok(statement)
    }

    /// Whether `content` is the statement's own text, `payload`, or one of its subjects.
    pub(super) fn covers(&self, payload: &[u8], content: &mut Content) -> Result<bool, Error> {
        let hashes =
            [("sha256", PreHash::Sha256), ("sha384", PreHash::Sha384), ("sha512", PreHash::Sha512)];
        let stated = |name| self.subject.iter().filter_map(move |subject| subject.digest.get(name));
        let (names, hashes): (Vec<_>, Vec<_>) =
            hashes.into_iter().filter(|(name, _)| stated(*name).next().is_some()).unzip();
        let (head, digests) = read(content, &hashes)?;
        let is_subject =
            |(name, digest): (_, String)| stated(name).any(|its| its.eq_ignore_ascii_case(&digest));
        Ok(without_mark(&head) == payload || names.into_iter().zip(digests).any(is_subject))
    }
}

/// Returns the content itself if it is a statement and there is no `predicate`, or else a statement
/// about it.
pub(super) fn payload_for(
    content: &mut Content,
    predicate: Option<Predicate>,
) -> Result<Vec<u8>, Error> {
    let (head, digests) = read(content, &[PreHash::Sha256])?;
    let text = String::from_utf8_lossy(without_mark(&head));
    // A statement with a mistake must not be signed as if it were some other file.
    let payload = if predicate.is_none()
        && text.trim_start().starts_with('{')
        && text.contains(TYPE_PREFIX)
    {
        without_mark(&head).to_vec()
    } else {
        let Predicate { kind, json } = predicate.unwrap_or_else(Predicate::plain);
        let name = Some(content.name()).filter(|name| !name.is_empty()).unwrap_or("_");
        let (subject, kind) =
            (json!([{"name": name, "digest": {"sha256": digests[0]}}]), Value::from(kind));
        format!(r#"{{"_type":"{TYPE_PREFIX}v1","subject":{subject},"predicateType":{kind},"predicate":{json}}}"#).into()
    };
    Statement::parse(&payload).map(|_| payload)
}

/// Returns the content's start, which is longer than any statement unless it is the whole, and its
/// digests in hexadecimal.
fn read(content: &mut Content, hashes: &[PreHash]) -> Result<(Vec<u8>, Vec<String>), Error> {
    let mut hashers =
        hashes.iter().map(|hash| PreHasher::new(*hash)).collect::<Result<Vec<_>, _>>()?;
    let mut head = Vec::new();
    content.read(|piece, _| {
        hashers.iter_mut().for_each(|hasher| hasher.update(piece));
        head.extend(&piece[..piece.len().min(MAX_BYTES + 4 - head.len())]);
        Ok(())
    })?;
    Ok((head, hashers.into_iter().map(|hasher| hex::encode(hasher.finish())).collect()))
}

/// JSON readers refuse the byte-order mark that some editors write.
fn without_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}
