//! gRPC's headers and frames.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use futures_util::{FutureExt, Stream, future::BoxFuture};
use http::HeaderMap;
use http_body_util::BodyExt;
use prost::Message;
use tonic::Status;
use tonic::codec::{BufferSettings, EncodeBody};
use tonic_prost::ProstEncoder;

use crate::api::codec::{FRAME_HEADER, grpc_response, with_grpc_encodings};
use crate::error::{Error, Result};
use crate::net::{Body, Request, RequestBody, Response, grpc_trailers};

/// Requests for health and reflection may come without a token, and hold only a name.
pub(super) const MAX_STANDARD_MESSAGE_BYTES: usize = 1024;
/// This much of a stream's replies is gathered into one write.
const STREAM_BUFFER: usize = 32 << 10;

/// The contents of a frame.
#[derive(Debug, PartialEq)]
pub(super) enum Payload {
    Plain(Bytes),
    Compressed(Bytes),
}

impl Payload {
    pub(super) fn of(mut frame: Bytes) -> Self {
        let is_compressed = frame[0] == 1;
        frame.advance(FRAME_HEADER);
        if is_compressed { Self::Compressed(frame) } else { Self::Plain(frame) }
    }
}

/// Returns the one message of a unary request. Unlike tonic, this does not copy it.
pub(super) fn only_message(body: Bytes) -> Result<Payload> {
    let Some((header, message)) = body.split_first_chunk() else {
        return Err(Error::invalid("bad gRPC frame: this call takes exactly one message"));
    };
    if announced_length(header)? != message.len() {
        return Err(Error::invalid("bad gRPC frame: this call takes exactly one message, whole"));
    }
    Ok(Payload::of(body))
}

pub(super) fn announced_length(&[flag, ref length @ ..]: &[u8; FRAME_HEADER]) -> Result<usize> {
    match flag {
        0 | 1 => Ok(u32::from_be_bytes(*length) as usize),
        _ => Err(Error::invalid("bad gRPC frame: its flag for compression is not 0 or 1")),
    }
}

/// A response without a body, whose headers hold the status.
pub(in crate::api) fn error_response(error: Error) -> Response {
    let mut response = grpc_response("");
    response.headers_mut().extend(grpc_trailers(error));
    response
}

pub(super) fn stream_response<R: Message + Default + 'static>(
    replies: impl Stream<Item = Result<R, Status>> + Send + 'static,
) -> Response {
    let encoder = ProstEncoder::new(BufferSettings::new(STREAM_BUFFER, STREAM_BUFFER));
    let body = EncodeBody::new_server(encoder, replies, None, Default::default(), None);
    grpc_response(streamed(body, true))
}

pub(super) fn streamed(
    body: impl hyper::body::Body<Data = Bytes, Error = Status> + Send + 'static,
    is_bidirectional: bool,
) -> Body {
    Body::Streamed { frames: body.boxed_unsync(), is_bidirectional }
}

/// Passes a request to one of tonic's own services.
pub(super) fn call_tonic<S>(
    mut service: S,
    request: &mut Request,
) -> BoxFuture<'static, http::Response<tonic::body::Body>>
where
    S: tower_service::Service<
            http::Request<RequestBody>,
            Response = http::Response<tonic::body::Body>,
            Error = Infallible,
            Future: Send + 'static,
        >,
{
    let request =
        http::Request::from_parts(request.head.clone(), std::mem::take(&mut request.body));
    Box::pin(service.call(request).map(|Ok(response)| with_grpc_encodings(response)))
}

pub(super) fn deadline(headers: &HeaderMap, started: Instant) -> Result<Option<Instant>> {
    let Some(header) = headers.get("grpc-timeout") else { return Ok(None) };
    let timeout = header.to_str().ok().and_then(parse_timeout);
    Ok(started.checked_add(timeout.ok_or_else(|| Error::invalid("bad grpc-timeout header"))?))
}

fn parse_timeout(text: &str) -> Option<Duration> {
    let (count, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(count.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unary_body_is_one_whole_frame() {
        let read = |body: &'static [u8]| only_message(body.into()).ok();
        assert_eq!(read(b"\0\0\0\0\x02hi").unwrap(), Payload::Plain("hi".into()));
        assert_eq!(read(b"\0\0\0\0\0").unwrap(), Payload::Plain("".into()));
        let bad = [&b""[..], b"\0\0", b"\x02\0\0\0\0", b"\0\0\0\0\x03hi", &[0; 10]];
        assert!(bad.into_iter().all(|body| read(body).is_none()));
    }

    #[test]
    fn timeouts_have_a_count_and_a_unit() {
        let nanos = |text| parse_timeout(text).map(|timeout| timeout.as_nanos());
        let good = ["2n", "2u", "2m", "2S", "2M", "2H"].map(|text| nanos(text).unwrap());
        assert_eq!(good, [2, 2_000, 2_000_000, 2_000_000_000, 120_000_000_000, 7_200_000_000_000]);
        assert_eq!(["", "S", "5", "5s", "-1S", "99999999999H"].map(nanos), [None; 6]);
    }
}
