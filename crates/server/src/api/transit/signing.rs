//! Signing and verifying, singly and in batches.

use lattisign_proto::v1;
use serde_json::{Value, json};

use super::reply::Reply;
use super::route::SigningPath;
use super::signing_fields::{Item, Options, SigningFields};
use crate::api::exchange::Exchange;
use crate::error::{Code, Error, Result};
use crate::operation::Operation;
use crate::service::{KeyRequest, TransitInput, TransitSign, TransitVerify};

pub(super) async fn sign(
    exchange: &mut Exchange<'_>,
    path: SigningPath<'_>,
    fields: SigningFields,
) -> Result<Reply> {
    let (mut options, items) = fields.split(path)?;
    if items.iter().any(|item| item.signature.as_ref().is_some_and(|text| !text.is_empty())) {
        return Err(Error::invalid("`signature` goes with verify, not with sign"));
    }
    // The version is pinned, so that a rotation from now on cannot make another version sign this mu.
    if options.is_mu()
        && options.version == 0
        && exchange.service.has_one_version(exchange.call, path.key).await?
    {
        options.version = 1;
    }
    let request = |item| options.input(path.key, item).map(TransitSign);
    let requests = items.iter().map(request).collect();
    let outcomes = run(exchange, path.key, &options, requests).await?;
    let result = |outcome: Result<v1::SignResponse>| {
        let signed = outcome.map_err(signing_error)?;
        let mut result = json!({"key_version": signed.version});
        result["signature"] = options.write_signature(signed.version, &signed.signature).into();
        Ok(result)
    };
    reply(&options, items, outcomes.into_iter().map(result), json!({"key_version": 0}))
}

pub(super) async fn verify(
    exchange: &mut Exchange<'_>,
    path: SigningPath<'_>,
    fields: SigningFields,
) -> Result<Reply> {
    let (options, items) = fields.split(path)?;
    if items.iter().any(|item| item.signature.is_none()) {
        return Err(Error::invalid("no `signature` was given to verify"));
    }
    let request = |item| {
        let input = options.input(path.key, item)?;
        let (version, signature) = options.read_signature(item)?;
        Ok(TransitVerify { input: TransitInput { version, ..input }, signature })
    };
    let requests = items.iter().map(request).collect();
    let outcomes = run(exchange, path.key, &options, requests).await?;
    let result = |outcome: Result<v1::VerifyResponse>| {
        Ok(json!({"valid": outcome.map_err(verifying_error)?.valid}))
    };
    reply(&options, items, outcomes.into_iter().map(result), json!({"valid": false}))
}

/// As in Vault, a problem with the caller or the key fails the whole call, and not one item.
async fn run<R: KeyRequest>(
    Exchange { service, call, .. }: &mut Exchange<'_>,
    key: &str,
    options: &Options,
    requests: Vec<Result<R>>,
) -> Result<Vec<Result<R::Reply>>> {
    let (batch, purpose) = match call.operation {
        Operation::Sign => (Operation::SignBatch, "signing"),
        _ => (Operation::VerifyBatch, "signature verification"),
    };
    if options.is_batch {
        call.operation = batch;
    }
    let outcomes = service.run_decoded(call, key, requests).await;
    let of_items = outcomes.iter().flatten().filter_map(|outcome| outcome.as_ref().err());
    for error in of_items.chain(outcomes.as_ref().err()) {
        if matches!(error, Error::KeyNotFound { .. }) {
            return Err(error.clone().reworded(format!("{purpose} key not found")));
        }
        if matches!(
            error.code(),
            Code::Unauthenticated | Code::PermissionDenied | Code::Unavailable
        ) {
            return Err(error.clone());
        }
    }
    outcomes
}

/// `failed` has the fields that a batch's item has beside its error.
fn reply(
    options: &Options,
    items: Vec<Item>,
    mut results: impl Iterator<Item = Result<Value>>,
    failed: Value,
) -> Result<Reply> {
    if !options.is_batch {
        return Ok(Reply::new(results.next().expect("a single call has one item")?, 1));
    }
    let count = items.len();
    let entries = results.zip(items).map(|(result, item)| {
        let mut entry = result.unwrap_or_else(|error| {
            let mut entry = failed.clone();
            entry["error"] = error.message().into();
            entry
        });
        entry["reference"] = item.reference.map(|text| text.0).unwrap_or_default().into();
        entry
    });
    Ok(Reply::new(Value::from_iter([("batch_results", Value::from_iter(entries))]), count))
}

/// Clients match on Vault's words for a version that is out of range.
fn signing_error(error: Error) -> Error {
    let too_old = "requested version for signing is less than the minimum encryption key version";
    let message = match error {
        Error::VersionNotFound { .. } => {
            "requested version for signing is higher than the latest key version"
        }
        Error::VersionTooOldToSign { .. } => too_old,
        Error::VersionUnusable { version, min_signing_version, .. }
            if version < min_signing_version =>
        {
            too_old
        }
        Error::MuNeedsVersion => {
            "`mldsa-mu` needs `key_version` once a key has two versions: that of the public key \
             from which mu was computed"
        }
        _ => return error,
    };
    error.reworded(message)
}

fn verifying_error(error: Error) -> Error {
    let message = match error {
        Error::VersionNotFound { .. } => "invalid signature: version is too new",
        Error::VersionUnusable { version, min_verifying_version, .. }
            if version < min_verifying_version =>
        {
            "ciphertext or signature version is disallowed by policy (too old)"
        }
        _ => return error,
    };
    error.reworded(message)
}
