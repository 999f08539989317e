//! DSSE envelopes around in-toto statements.

use aws_lc_rs::digest::{SHA256, digest};
use base64_simd::{STANDARD, STANDARD_NO_PAD};
use bytes::Bytes;
use lattisign_core::PublicKey;
use serde::Deserialize;
use serde_json::json;

use super::statement::{self, Predicate, Statement};
use crate::content::{Content, run_blocking};
use crate::error::Error;
use crate::signer::Signer;
use crate::ssh::SshKey;

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
/// Each signature is tried under each key.
const MAX_SIGNATURES: usize = 16;

#[derive(Clone)]
pub(super) struct Dsse {
    payload: Bytes,
    pub(super) statement: Statement,
    /// There is at least one.
    pub(super) signatures: Vec<Vec<u8>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Members {
    #[serde(deserialize_with = "lattisign_proto::json::optional_bytes")]
    payload: Option<Bytes>,
    payload_type: String,
    signatures: Vec<Signature>,
}

#[derive(Deserialize)]
struct Signature {
    #[serde(deserialize_with = "lattisign_proto::json::optional_bytes")]
    sig: Option<Bytes>,
}

pub(super) fn is_likely(text: &str) -> bool {
    text.starts_with('{') && text.contains("\"payloadType\"")
}

impl Dsse {
    pub(super) fn parse(text: &str) -> Result<Self, Error> {
        let Members { payload, payload_type, signatures } =
            serde_json::from_str(text).map_err(Error::envelope)?;
        if payload_type != PAYLOAD_TYPE {
            return Err(Error::envelope(format_args!("its payloadType is not {PAYLOAD_TYPE}")));
        }
        if !(1..=MAX_SIGNATURES).contains(&signatures.len()) {
            return Err(Error::envelope(format_args!(
                "it must have 1 to {MAX_SIGNATURES} signatures"
            )));
        }
        let payload = payload.unwrap_or_default();
        let signatures =
            signatures.into_iter().map(|its| its.sig.unwrap_or_default().into()).collect();
        Ok(Self { statement: Statement::parse(&payload)?, payload, signatures })
    }

    /// The bytes that were signed if this envelope is about `content`.
    pub(super) fn message_for(&self, content: &mut Content) -> Result<Option<Vec<u8>>, Error> {
        Ok(self.statement.covers(&self.payload, content)?.then(|| message(&self.payload)))
    }
}

pub(super) async fn sign(
    signer: &Signer,
    mut content: Content,
    predicate: Option<Predicate>,
) -> Result<Vec<u8>, Error> {
    let (pre_hash, options) = (content.pre_hash, content.options);
    let read = move || Ok((statement::payload_for(&mut content, predicate)?, content.into_note()));
    let (payload, note) = run_blocking(read).await?;
    let signed = signer
        .sign_with_note(Content::with_options(message(&payload), pre_hash, options), Some(note))
        .await?;
    let envelope = json!({
        "payloadType": PAYLOAD_TYPE,
        "payload": STANDARD.encode_to_string(payload),
        "signatures": [{
            "keyid": fingerprint(signer.public_key()),
            "sig": STANDARD.encode_to_string(signed.signature),
        }],
    });
    Ok(format!("{envelope}\n").into())
}

/// The key's SSH fingerprint, which is the key id that cosign expects. For a key that SSH lacks, it
/// is the hash of the raw key.
pub fn fingerprint(key: &PublicKey) -> String {
    let bytes =
        SshKey::all_of(key).next().map_or_else(|| key.as_bytes().to_vec(), |key| key.to_blob());
    format!("SHA256:{}", STANDARD_NO_PAD.encode_to_string(digest(&SHA256, &bytes)))
}

fn message(payload: &[u8]) -> Vec<u8> {
    let header = format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len());
    [header.as_bytes(), payload].concat()
}
