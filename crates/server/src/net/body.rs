//! Reading a request's body within limits of size, time and memory.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http_body_util::{BodyExt, combinators::BoxBody};
use hyper::body::Body as _;

use super::account::Reservation;
use crate::error::{Error, Result};

/// What a call counts for: its task and headers, and a body and a reply that are small.
pub(super) const CALL_BYTES: usize = 16 << 10;
pub(crate) const BODY_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) type RequestBody = BoxBody<Bytes, Error>;

/// `memory` grows to cover a body that is not small. Keep it for as long as the decoded request,
/// which is as large.
pub(crate) async fn read_body(
    body: &mut RequestBody,
    limit: usize,
    memory: &mut Reservation,
) -> Result<Bytes> {
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large(limit));
    }
    let read = async {
        // Most bodies come in one piece, which is kept without a copy.
        let (mut first, mut joined) = (Bytes::new(), BytesMut::new());
        while !body.is_end_stream()
            && let Some(frame) = body.frame().await
        {
            let Ok(piece) = frame?.into_data() else { continue };
            let length = first.len() + joined.len() + piece.len();
            if length > limit {
                return Err(too_large(limit));
            }
            if length > CALL_BYTES {
                memory.grow_to(length)?;
            }
            if length == piece.len() {
                first = piece;
            } else if !piece.is_empty() {
                joined.extend_from_slice(&std::mem::take(&mut first));
                joined.extend_from_slice(&piece);
            }
        }
        Ok(if joined.is_empty() { first } else { joined.freeze() })
    };
    tokio::time::timeout(BODY_TIMEOUT, read).await.unwrap_or_else(|_| Err(body_timed_out()))
}

pub(crate) fn too_large(limit: usize) -> Error {
    Error::TooLarge(format!("the request is larger than this call's limit of {limit} bytes"))
}

pub(crate) fn cut_short() -> Error {
    Error::invalid("the request's body was cut short")
}

pub(crate) fn body_timed_out() -> Error {
    Error::BodyTimedOut { timeout: BODY_TIMEOUT }
}
