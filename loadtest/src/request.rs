//! One encoded call, and the messages that calls carry.

use std::ops::Range;

use anyhow::{Result, ensure};
use bytes::Bytes;
use http::uri::PathAndQuery;
use lattisign_core::Algorithm;

const MAX_MESSAGES: usize = 256;
/// There are fewer messages if they are long, so that together they take about this many bytes.
const MESSAGE_MEMORY: usize = 16 << 20;

/// What a call asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// A signature.
    Sign,
    /// A verdict on a signature.
    Verify,
    /// A ciphertext and its shared secret.
    Encapsulate,
    /// The shared secret of a ciphertext.
    Decapsulate,
}

impl Operation {
    pub(crate) const ALL: [Self; 4] =
        [Self::Sign, Self::Verify, Self::Encapsulate, Self::Decapsulate];

    pub(crate) fn name(self) -> &'static str {
        ["sign", "verify", "encapsulate", "decapsulate"][self as usize]
    }

    /// The operations of an algorithm's private key and of its public key.
    pub(crate) fn of(algorithm: Algorithm) -> [Self; 2] {
        if algorithm.is_kem() {
            [Self::Decapsulate, Self::Encapsulate]
        } else {
            [Self::Sign, Self::Verify]
        }
    }
}

/// A call, ready to send.
pub struct Request {
    /// What it asks for.
    pub operation: Operation,
    /// The route or the RPC.
    pub path: PathAndQuery,
    /// The whole body.
    pub body: Bytes,
    /// The numbers of its items. An item's number, modulo the number of messages, picks its
    /// message.
    pub items: Range<usize>,
}

/// Whether an item is sent with another message's signature, or with an altered ciphertext.
pub fn is_forged(item: usize) -> bool {
    item % 16 == 1
}

/// Returns at least two messages, all different.
pub fn random_messages(length: usize) -> Result<Vec<Bytes>> {
    ensure!(length > 0, "messages need at least one byte, to differ");
    let message = |number| {
        let mut bytes = vec![0; length];
        getrandom::fill(&mut bytes).map_err(anyhow::Error::msg)?;
        bytes[0] = number as u8;
        Ok(bytes.into())
    };
    (0..(MESSAGE_MEMORY / length).clamp(2, MAX_MESSAGES)).map(message).collect()
}
