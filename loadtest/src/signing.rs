//! Calls that sign and verify, and the checking of their replies.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::uri::PathAndQuery;
use lattisign_core::{Input, PrecomputedPublicKey};
use lattisign_proto::v1;

use crate::calls::{Calls, PinnedVersion};
use crate::checker::{ParsedReply, ReplyChecker, SampleReport, SampledResult};
use crate::client::{Client, decode, encode};
use crate::request::{Operation, Request, is_forged, random_messages};
use crate::shape::Shape;
use crate::target::Target;
use crate::transport::Protocol;

const MAX_REQUEST_BYTES: usize = 256 << 20;

/// Encodes the calls. If some of them verify, the server first signs their messages.
pub(crate) async fn calls(
    client: &mut Client,
    shape: &Shape,
    PinnedVersion { version, public_key }: PinnedVersion,
    sign_percent: u8,
) -> Result<Calls> {
    let Shape { key, protocol, batch, .. } = shape.clone();
    let (width, message_bytes) = (batch.unwrap_or(1), shape.message_length());
    ensure!(
        message_bytes.saturating_mul(width) <= MAX_REQUEST_BYTES,
        "the messages of one call may not exceed 256 MiB"
    );
    let mut messages = random_messages(message_bytes)?;
    let needed = shape.calls.unwrap_or(u64::MAX).saturating_mul(width as u64);
    messages.truncate(needed.clamp(2, messages.len() as u64) as usize);
    let message = |item: usize| Some(messages[item % messages.len()].clone());
    let sign = |item| v1::SignRequest {
        key: key.clone(),
        message: message(item),
        version,
        ..Default::default()
    };
    let mut signatures = Vec::new();
    let single = Shape { batch: None, ..shape.clone() }.unary().path(Operation::Sign);
    for item in (0..messages.len()).filter(|_| sign_percent < 100) {
        let signed: v1::SignResponse = (client.call(&single, &sign(item)).await)
            .context("cannot get the signatures to verify")?;
        signatures.push(signed.signature);
    }
    let verify = |item: usize| v1::VerifyRequest {
        key: key.clone(),
        message: message(item),
        version,
        signature: signatures[(item + usize::from(is_forged(item))) % messages.len()].clone(),
        ..Default::default()
    };

    macro_rules! requests {
        ($operation:ident, $item:ident, $batch:ident, $streamed:ident) => {{
            let path: PathAndQuery = shape.path(Operation::$operation).parse()?;
            let request = |first: usize| {
                let items = first..first + width;
                let body = if batch.is_some() {
                    encode(protocol, &v1::$batch { requests: items.clone().map($item).collect() })
                } else if protocol == Protocol::GrpcStream {
                    encode(
                        protocol,
                        &v1::$streamed { id: first as u64, request: Some($item(first)) },
                    )
                } else {
                    encode(protocol, &$item(first))
                };
                Request { operation: Operation::$operation, path: path.clone(), body, items }
            };
            (0..messages.len()).step_by(width).map(request).collect()
        }};
    }
    let private = match sign_percent {
        0 => Vec::new(),
        _ => requests!(Sign, sign, SignBatchRequest, SignStreamRequest),
    };
    let public = match sign_percent {
        100.. => Vec::new(),
        _ => requests!(Verify, verify, VerifyBatchRequest, VerifyStreamRequest),
    };
    let checker =
        Box::new(SigningChecker { protocol, batched: batch.is_some(), public_key, messages });
    Ok(Calls { private, public, checker })
}

/// Checks signatures and verdicts.
struct SigningChecker {
    protocol: Protocol,
    batched: bool,
    public_key: PrecomputedPublicKey,
    messages: Vec<Bytes>,
}

/// The results in a reply. A single call's reply has the same fields as a result.
macro_rules! results {
    ($api:ident, $request:ident, $reply:ident, $batch:ident, $streamed:ident) => {{
        let results = if $api.batched {
            decode::<v1::$batch>($api.protocol, $reply)?.results
        } else if $api.protocol == Protocol::GrpcStream {
            let streamed: v1::$streamed = decode($api.protocol, $reply)?;
            ensure!(
                streamed.id == $request.items.start as u64,
                "a stream's replies are out of order"
            );
            vec![streamed.result.context("a stream's reply has no result")?]
        } else {
            vec![decode($api.protocol, $reply)?]
        };
        let (asked, answered) = ($request.items.len(), results.len());
        ensure!(asked == answered, "a batch of {asked} got {answered} results");
        $request.items.clone().zip(results)
    }};
}

impl SigningChecker {
    fn signatures(
        &self,
        request: &Request,
        reply: Bytes,
        keep: Option<usize>,
    ) -> Result<ParsedReply> {
        let mut parsed = ParsedReply::default();
        // Parsing kilobytes of JSON would cost a large part of a signature's time, so fields are
        // only counted.
        if self.protocol == Protocol::Http && keep.is_none() {
            let count = |field: &str| memchr::memmem::find_iter(&reply, field).count();
            if count("\"signature\"") == request.items.len() && count("\"error\"") == 0 {
                return Ok(parsed);
            }
        }
        for (item, result) in results!(self, request, reply, SignBatchResponse, SignStreamResponse)
        {
            let v1::SignResult { signature, error, .. } = result;
            ensure!(error.is_some() || !signature.is_empty(), "a reply has no signature");
            match error {
                Some(error) => parsed.errors.push(error),
                None if keep == Some(item) => parsed.kept = Some(signature.to_vec()),
                None => {}
            }
        }
        Ok(parsed)
    }

    fn verdicts(&self, request: &Request, reply: Bytes) -> Result<ParsedReply> {
        let mut parsed = ParsedReply::default();
        for (item, result) in
            results!(self, request, reply, VerifyBatchResponse, VerifyStreamResponse)
        {
            let v1::VerifyResult { valid, error, .. } = result;
            match error {
                Some(error) => parsed.errors.push(error),
                None if is_forged(item) => ensure!(!valid, "a forged signature was called valid"),
                None => ensure!(valid, "one of the server's own signatures was called invalid"),
            }
        }
        Ok(parsed)
    }
}

impl ReplyChecker for SigningChecker {
    fn read(&self, request: &Request, reply: Bytes, keep: Option<usize>) -> Result<ParsedReply> {
        match request.operation {
            Operation::Sign => self.signatures(request, reply, keep),
            _ => self.verdicts(request, reply),
        }
    }

    fn check<'a>(
        &'a self,
        _: &'a Target,
        sample: &'a [SampledResult],
    ) -> BoxFuture<'a, SampleReport> {
        SampleReport::verify_locally(sample, |item, signature| {
            let message = Input::message(&self.messages[item % self.messages.len()]);
            self.public_key.verify(message, signature).is_ok()
        })
    }
}
