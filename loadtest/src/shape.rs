//! What the user asks the calls to look like.

use anyhow::{Result, bail};
use lattisign_core::Algorithm;

use crate::request::Operation;
use crate::transport::Protocol;

/// Which of a key's two operations the calls ask for.
#[derive(Clone, Copy, Debug)]
pub enum Mix {
    /// The private key's operation: signing or decapsulating.
    Private,
    /// Only this operation.
    Only(Operation),
    /// Both operations, equally often.
    Even,
    /// Signing in this many calls of 100, and verifying in the others.
    SignPercent(u8),
}

impl Mix {
    pub(crate) fn private_percent(self, algorithm: Algorithm) -> Result<u8> {
        let [private, public] = Operation::of(algorithm);
        match self {
            Self::Private => Ok(100),
            Self::Even => Ok(50),
            Self::Only(operation) if operation == private => Ok(100),
            Self::Only(operation) if operation == public => Ok(0),
            Self::SignPercent(percent) if private == Operation::Sign => Ok(percent),
            _ => bail!("{algorithm} keys can only {} and {}", private.name(), public.name()),
        }
    }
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
    /// The length of each message, if it is not 32 bytes.
    pub message_bytes: Option<usize>,
    /// What the calls ask for.
    pub mix: Mix,
    /// How many calls a run measures, if that is limited. A short run needs fewer messages.
    pub calls: Option<u64>,
}

impl Shape {
    pub(crate) fn message_length(&self) -> usize {
        self.message_bytes.unwrap_or(32)
    }

    pub(crate) fn unary(self) -> Self {
        let protocol =
            if self.protocol == Protocol::Http { Protocol::Http } else { Protocol::Grpc };
        Self { protocol, ..self }
    }

    pub(crate) fn path(&self, operation: Operation) -> String {
        let route = operation.name();
        let rpc = match operation {
            Operation::Sign | Operation::Verify => {
                format!("/lattisign.v1.SigningService/{operation:?}")
            }
            _ => format!("/lattisign.v1.KemService/{operation:?}"),
        };
        match (self.protocol, self.batch) {
            (Protocol::Http, None) => format!("/v1/keys/{}/{route}", self.key),
            (Protocol::Http, Some(_)) => format!("/v1/{route}-batch"),
            (Protocol::Grpc, None) => rpc,
            (Protocol::Grpc, Some(_)) => rpc + "Batch",
            (Protocol::GrpcStream, _) => rpc + "Stream",
        }
    }

    pub(crate) fn describe(&self, algorithm: Algorithm, private_percent: u8) -> String {
        let [private, public] = Operation::of(algorithm).map(Operation::name);
        let operation = match private_percent {
            0 => public.into(),
            100.. => private.into(),
            share => format!("{share}% {private}, {}% {public}", 100 - share),
        };
        let protocol = match self.protocol {
            Protocol::Grpc => "gRPC",
            Protocol::GrpcStream => "gRPC streams",
            Protocol::Http => "HTTP",
        };
        let batch = self.batch.map(|items| format!(" in batches of {items}")).unwrap_or_default();
        let calls = format!("{algorithm} {operation} over {protocol}{batch}");
        if algorithm.is_kem() {
            calls
        } else {
            format!("{calls}, {}-byte messages", self.message_length())
        }
    }
}
