//! What `verify` says about a CMS, DSSE or SSH signature.

use std::fmt::Write;
use std::time::UNIX_EPOCH;

use lattisign_client::internal::{fingerprint, known_public_keys};
use lattisign_client::{Envelope, Verdict, Verifier};
use serde::Serialize;

use crate::key_file::Label;
use crate::time;

/// The facts about a valid envelope.
#[derive(Serialize)]
pub(super) struct Details {
    format: &'static str,
    /// A file of public keys may not name them.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    #[serde(skip)]
    pub(super) version: u32,
    algorithm: &'static str,
    fingerprint: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    signed_at: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    predicate_type: Option<String>,
}

impl Details {
    /// `key_text` is that of the file with the public keys, if there is one.
    pub(super) fn new(
        verifier: &Verifier,
        key_text: &str,
        envelope: &Envelope,
        verdict: Verdict,
    ) -> Self {
        let key = &known_public_keys(verifier)[verdict.index];
        let label = match verifier.stored_key() {
            Some(stored) => Some(Label { name: stored.name.clone(), version: verdict.version }),
            None => Label::of(key, key_text),
        };
        let signed_at = envelope.signed_at().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Self {
            format: envelope.format_name(),
            version: label.as_ref().map_or(0, |label| label.version),
            key: label.map(|label| label.name),
            algorithm: key.algorithm().name(),
            fingerprint: fingerprint(key),
            signed_at: signed_at.map(|time| time.as_secs() as i64),
            predicate_type: envelope.predicate_type().map(String::from),
        }
    }

    /// Completes "was signed by". `keys` is what messages call the keys that were tried.
    pub(super) fn describe(&self, keys: &str) -> String {
        let Self { version, algorithm, fingerprint, .. } = self;
        let mut text = match &self.key {
            Some(name) => format!("{name} (version {version}, {algorithm})"),
            None => format!("{keys} ({algorithm}, {fingerprint})"),
        };
        if let Some(time) = self.signed_at {
            _ = write!(text, " at {}, by the signer's clock", time::show(time));
        }
        if let Some(kind) = &self.predicate_type {
            _ = write!(text, " in a statement of the type {kind:?}");
        }
        text
    }
}

/// Returns why an SSH signature is not for the namespace that is `wanted`, worded to follow its
/// file's name.
pub(super) fn wrong_namespace(envelope: &Envelope, wanted: &str) -> Option<String> {
    let wanted = if wanted.is_empty() { "file" } else { wanted };
    let found = envelope.namespace().filter(|found| *found != wanted.as_bytes())?;
    let found: String = String::from_utf8_lossy(found).chars().take(64).collect();
    Some(format!(
        "is for the namespace {found:?}, and not {wanted:?}; --namespace chooses which to accept"
    ))
}
