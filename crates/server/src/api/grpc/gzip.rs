//! Request messages that are compressed with gzip. Replies never are, because signatures and keys
//! do not compress.

use std::{io::Read, sync::Arc};

use bytes::Bytes;
use flate2::bufread::GzDecoder;
use futures_util::future::BoxFuture;

use crate::api::exchange::Exchange;
use crate::error::{Error, Result};
use crate::net::{Account, Memory, Reservation, too_large};
use crate::pool::Cost;
use crate::service::{Call, Service};

/// This is far below the usual speed, because a sender can fill a message with empty blocks, which
/// are slow to read. Only very short messages are therefore read on the network thread.
const COMPRESSED_BYTES_PER_MICRO: usize = 4;

/// What a call that declared gzip needs to decompress its messages.
pub(super) struct Gzip {
    service: Arc<Service>,
    call: Call,
    account: Arc<Account>,
    limit: usize,
}

/// A decompressed message, and the memory that it counts for.
pub(super) type Decompressing = BoxFuture<'static, Result<(Bytes, Reservation)>>;

impl Gzip {
    pub(super) fn for_call(exchange: &Exchange<'_>) -> Result<Option<Arc<Self>>> {
        match exchange.request.head.headers.get("grpc-encoding").map(|name| name.as_bytes()) {
            None | Some(b"identity") => Ok(None),
            Some(b"gzip") => Ok(Some(Arc::new(Self {
                service: exchange.service.clone(),
                call: exchange.call.duplicate(),
                account: exchange.account.clone(),
                limit: exchange.max_body_bytes(),
            }))),
            Some(_) => Err(Error::Unimplemented("the only compression supported is gzip".into())),
        }
    }
}

/// A gzip stream ends with its uncompressed length. That length is checked and paid for before any
/// work is done, and the stream is then held to it.
pub(super) fn decompress(gzip: Option<Arc<Gzip>>, compressed: Bytes) -> Decompressing {
    Box::pin(async move {
        let undeclared =
            "bad gRPC frame: it is marked as compressed, without `grpc-encoding: gzip`";
        let Gzip { service, call, account, limit } =
            gzip.as_deref().ok_or_else(|| Error::invalid(undeclared))?;
        let trailer = compressed.last_chunk().filter(|_| compressed.starts_with(b"\x1f\x8b"));
        let length = u32::from_le_bytes(*trailer.ok_or_else(damaged)?) as usize;
        if length > *limit {
            return Err(too_large(*limit));
        }
        let memory = account.reserve(Memory::Bodies, length)?;
        let cost = Cost::new(compressed.len() / COMPRESSED_BYTES_PER_MICRO, length);
        service.offload(call, cost, move || Ok((inflate(&compressed, length)?, memory))).await?
    })
}

fn inflate(compressed: &[u8], length: usize) -> Result<Bytes> {
    let (mut decoder, mut message) = (GzDecoder::new(compressed), vec![0; length]);
    // The read at the end makes the decoder check the CRC.
    match decoder.read_exact(&mut message).and_then(|()| decoder.read(&mut [0])) {
        Ok(0) if decoder.get_ref().is_empty() => Ok(message.into()),
        _ => Err(damaged()),
    }
}

fn damaged() -> Error {
    Error::invalid("bad gRPC frame: the message is not one whole gzip stream")
}
