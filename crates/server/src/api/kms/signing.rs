//! The actions Sign and Verify.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::names::Context;
use super::reply;
use crate::error::{Error, Result};
use crate::net::Response;
use crate::service::{KmsInput, KmsSign, KmsVerify, MessageType};

/// AWS has the same limit.
const MAX_MESSAGE_BYTES: usize = 4096;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(super) struct Fields {
    key_id: String,
    #[serde(default, deserialize_with = "lattisign_proto::json::optional_bytes")]
    message: Option<Bytes>,
    message_type: Option<MessageType>,
    signing_algorithm: String,
    #[serde(default, deserialize_with = "lattisign_proto::json::optional_bytes")]
    signature: Option<Bytes>,
    dry_run: Option<bool>,
    /// They could only add to what the caller may do.
    #[serde(rename = "GrantTokens")]
    _grant_tokens: Option<Vec<String>>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Signed<'a> {
    key_id: String,
    signature: Bytes,
    signing_algorithm: &'a str,
}

impl Fields {
    async fn input(&self, context: Context<'_>) -> Result<KmsInput> {
        let message = self.message.clone().ok_or_else(|| Error::invalid("Message is missing"))?;
        if message.len() > MAX_MESSAGE_BYTES {
            return Err(Error::TooLarge(format!(
                "Message is longer than {MAX_MESSAGE_BYTES} bytes; send its EXTERNAL_MU or DIGEST"
            )));
        }
        let (key, version) = context.locate(&self.key_id).await?;
        Ok(KmsInput {
            key,
            version,
            message,
            message_type: self.message_type.unwrap_or_default(),
            signing_algorithm: self.signing_algorithm.clone(),
            is_dry_run: self.dry_run.unwrap_or(false),
        })
    }
}

pub(super) async fn sign(context: Context<'_>, fields: Fields) -> Result<Response> {
    if fields.signature.is_some() {
        return Err(Error::invalid("Sign takes no Signature"));
    }
    let input = fields.input(context).await?;
    let name = input.key.clone();
    let signed = context.service.run(context.call, KmsSign(input)).await?;
    Ok(reply::success(&Signed {
        key_id: context.key_arn(&name, signed.version),
        signature: signed.signature,
        signing_algorithm: &fields.signing_algorithm,
    }))
}

pub(super) async fn verify(context: Context<'_>, fields: Fields) -> Result<Response> {
    let signature =
        fields.signature.clone().ok_or_else(|| Error::invalid("Signature is missing"))?;
    let input = fields.input(context).await?;
    let name = input.key.clone();
    let verdict = context.service.run(context.call, KmsVerify { input, signature }).await?;
    // Callers rely on the exception, and would take any success for a valid signature.
    if !verdict.valid {
        return Ok(reply::exception("KMSInvalidSignatureException", "the signature is not valid"));
    }
    Ok(reply::success(&json!({
        "KeyId": context.key_arn(&name, verdict.version),
        "SignatureValid": true,
        "SigningAlgorithm": fields.signing_algorithm,
    })))
}
