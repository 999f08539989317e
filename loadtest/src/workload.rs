//! The requests of a run, encoded before it starts.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::uri::PathAndQuery;
use lattisign_core::{Backend, PublicKey};
use lattisign_proto::v1;

use crate::client::{Client, decode, encode};
use crate::judge::{Api, Judge};
use crate::target::Target;
use crate::transport::Protocol;

const MOST_MESSAGES: usize = 256;
/// Long messages are fewer, so that together they take about this much.
const MESSAGE_MEMORY: usize = 16 << 20;
const LARGEST_REQUEST: usize = 256 << 20;

/// What a call asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// A signature.
    Sign,
    /// A verdict on one.
    Verify,
}

/// What the calls to a lattisign server look like.
#[derive(Clone, Debug)]
pub struct Shape {
    /// The name of the key.
    pub key: String,
    /// How the calls travel.
    pub protocol: Protocol,
    /// The items of each call, if the calls are batches.
    pub batch: Option<usize>,
    /// The length of each message.
    pub message_bytes: usize,
    /// How many calls in 100 sign. The others verify.
    pub sign_percent: u8,
}

/// A call, ready to send.
pub struct Request {
    /// What it asks for.
    pub operation: Operation,
    /// The route or the RPC.
    pub path: PathAndQuery,
    /// The whole body.
    pub body: Bytes,
    /// The numbers of its items. An item's message is the one at its number, counted in a circle.
    pub items: Range<usize>,
}

/// The calls to send, round and round.
pub struct Workload {
    /// What reports call it.
    pub description: String,
    /// How the calls travel.
    pub protocol: Protocol,
    /// How many calls in 100 sign.
    pub sign_percent: u8,
    /// The calls that sign, if any do. All calls have equally many items.
    pub signs: Vec<Request>,
    /// The calls that verify, if any do.
    pub verifies: Vec<Request>,
    /// Reads the replies.
    pub judge: Box<dyn Judge>,
}

/// Whether a verification is sent with another message's signature, and so must say no.
pub fn is_forged(item: usize) -> bool {
    item % 16 == 1
}

/// At least two messages, all different.
pub fn random_messages(length: usize) -> Result<Vec<Bytes>> {
    ensure!(length > 0, "messages need at least one byte, to differ");
    let message = |number| {
        let mut bytes = vec![0; length];
        getrandom::fill(&mut bytes).map_err(anyhow::Error::msg)?;
        bytes[0] = number as u8;
        Ok(bytes.into())
    };
    (0..(MESSAGE_MEMORY / length).clamp(2, MOST_MESSAGES)).map(message).collect()
}

impl Workload {
    /// Fetches the key's current public key and, if calls are to verify, has the messages signed.
    pub async fn prepare(target: &Target, shape: &Shape) -> Result<Self> {
        let Shape { key, protocol, batch, message_bytes, sign_percent } = shape.clone();
        let width = batch.unwrap_or(1);
        ensure!(
            message_bytes.saturating_mul(width) <= LARGEST_REQUEST,
            "the messages of one call may not exceed 256 MiB"
        );
        let is_name = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        ensure!(!key.is_empty() && key.chars().all(is_name), "`{key}` is not the name of a key");

        let mut client = Client::connect(target, protocol).await?;
        let (public_key, version) = (shape.public_key(&mut client).await)
            .with_context(|| format!("cannot get the public key of `{key}`"))?;
        let messages = random_messages(message_bytes)?;
        let message = |item: usize| Some(messages[item % messages.len()].clone());
        // Naming the version keeps the public key right if the key is rotated during the run.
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
                        encode(
                            protocol,
                            &v1::$batch { requests: items.clone().map($item).collect() },
                        )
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
        let signs = match sign_percent {
            0 => Vec::new(),
            _ => requests!(Sign, sign, SignBatchRequest, SignStreamRequest),
        };
        let verifies = match sign_percent {
            100.. => Vec::new(),
            _ => requests!(Verify, verify, VerifyBatchRequest, VerifyStreamRequest),
        };
        let description = shape.describe(public_key.algorithm().name());
        let public_key = public_key.precompute(Backend::detect());
        let judge = Box::new(Api { protocol, batched: batch.is_some(), public_key, messages });
        Ok(Self { description, protocol, sign_percent, signs, verifies, judge })
    }

    /// The call with this number. Signing and verifying are interleaved as evenly as they can be.
    pub(crate) fn request(&self, call: u64) -> &Request {
        let signs_before = |call| call * u64::from(self.sign_percent) / 100;
        let (requests, turn) = match signs_before(call + 1) > signs_before(call) {
            true => (&self.signs, signs_before(call)),
            false => (&self.verifies, call - signs_before(call)),
        };
        &requests[(turn % requests.len() as u64) as usize]
    }

    pub(crate) fn items_per_call(&self) -> u64 {
        self.request(0).items.len() as u64
    }
}

impl Shape {
    fn unary(self) -> Self {
        let protocol =
            if self.protocol == Protocol::Http { Protocol::Http } else { Protocol::Grpc };
        Self { protocol, ..self }
    }

    fn path(&self, operation: Operation) -> String {
        let route = if operation == Operation::Sign { "sign" } else { "verify" };
        let rpc = format!("/lattisign.v1.SigningService/{operation:?}");
        match (self.protocol, self.batch) {
            (Protocol::Http, None) => format!("/v1/keys/{}/{route}", self.key),
            (Protocol::Http, Some(_)) => format!("/v1/{route}-batch"),
            (Protocol::Grpc, None) => rpc,
            (Protocol::Grpc, Some(_)) => rpc + "Batch",
            (Protocol::GrpcStream, _) => rpc + "Stream",
        }
    }

    async fn public_key(&self, client: &mut Client) -> Result<(PublicKey, u32)> {
        let found: v1::GetPublicKeyResponse = if self.protocol == Protocol::Http {
            let path = format!("/v1/keys/{}/public-key", self.key);
            decode(self.protocol, client.send(&path, Bytes::new()).await?)?
        } else {
            let request = v1::GetPublicKeyRequest { key: self.key.clone(), version: 0 };
            client.call("/lattisign.v1.KeyService/GetPublicKey", &request).await?
        };
        Ok((PublicKey::from_bytes(found.algorithm.parse()?, &found.public_key)?, found.version))
    }

    fn describe(&self, algorithm: &str) -> String {
        let operation = match self.sign_percent {
            0 => "verify".into(),
            100.. => "sign".into(),
            signing => format!("{signing}% sign, {}% verify", 100 - signing),
        };
        let protocol = match self.protocol {
            Protocol::Grpc => "gRPC",
            Protocol::GrpcStream => "gRPC streams",
            Protocol::Http => "HTTP",
        };
        let batch = self.batch.map(|items| format!(" in batches of {items}")).unwrap_or_default();
        format!(
            "{algorithm} {operation} over {protocol}{batch}, {}-byte messages",
            self.message_bytes
        )
    }
}
