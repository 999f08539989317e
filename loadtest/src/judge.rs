//! Telling good replies from refusals and from wrong ones.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use lattisign_core::{Input, PrecomputedPublicKey};
use lattisign_proto::v1;

use crate::client::decode;
use crate::transport::Protocol;
use crate::workload::{Operation, Request, is_forged};

/// Reads the replies of one kind of server.
pub trait Judge: Send + Sync {
    /// Reads a reply no more closely than it must, and keeps the signature of the item with the
    /// number `keep`. An error means that the reply is wrong.
    fn read(&self, request: &Request, reply: Bytes, keep: Option<usize>) -> Result<Reading>;

    /// Whether a signature that was kept is right for its item.
    fn accepts(&self, item: usize, signature: &[u8]) -> bool;
}

/// What a reply holds.
#[derive(Default)]
pub struct Reading {
    /// The errors of the items that failed. The other items are good.
    pub errors: Vec<v1::Error>,
    /// The signature that was to be kept, unless its item failed.
    pub signature: Option<Vec<u8>>,
}

/// The judge of lattisign's own API.
pub(crate) struct Api {
    pub(crate) protocol: Protocol,
    pub(crate) batched: bool,
    pub(crate) public_key: PrecomputedPublicKey,
    pub(crate) messages: Vec<Bytes>,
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

impl Api {
    fn signatures(&self, request: &Request, reply: Bytes, keep: Option<usize>) -> Result<Reading> {
        let mut reading = Reading::default();
        // Parsing kilobytes of JSON costs a good part of what signing did.
        if self.protocol == Protocol::Http && keep.is_none() {
            let count = |field: &str| memchr::memmem::find_iter(&reply, field).count();
            if count("\"signature\"") == request.items.len() && count("\"error\"") == 0 {
                return Ok(reading);
            }
        }
        for (item, result) in results!(self, request, reply, SignBatchResponse, SignStreamResponse)
        {
            let v1::SignResult { signature, error, .. } = result;
            ensure!(error.is_some() || !signature.is_empty(), "a reply has no signature");
            match error {
                Some(error) => reading.errors.push(error),
                None if keep == Some(item) => reading.signature = Some(signature.to_vec()),
                None => {}
            }
        }
        Ok(reading)
    }

    fn verdicts(&self, request: &Request, reply: Bytes) -> Result<Reading> {
        let mut reading = Reading::default();
        for (item, result) in
            results!(self, request, reply, VerifyBatchResponse, VerifyStreamResponse)
        {
            let v1::VerifyResult { valid, error, .. } = result;
            match error {
                Some(error) => reading.errors.push(error),
                None if is_forged(item) => ensure!(!valid, "a forged signature was called valid"),
                None => ensure!(valid, "one of the server's own signatures was called invalid"),
            }
        }
        Ok(reading)
    }
}

impl Judge for Api {
    fn read(&self, request: &Request, reply: Bytes, keep: Option<usize>) -> Result<Reading> {
        match request.operation {
            Operation::Sign => self.signatures(request, reply, keep),
            Operation::Verify => self.verdicts(request, reply),
        }
    }

    fn accepts(&self, item: usize, signature: &[u8]) -> bool {
        let message = Input::message(&self.messages[item % self.messages.len()]);
        self.public_key.verify(message, signature).unwrap_or(false)
    }
}
