//! Step 1 of the request path: check a call's headers, reserve its memory, and run the handler.

use std::sync::{Arc, atomic::Ordering::Relaxed};
use std::time::Duration;

use futures_util::FutureExt;
use http::header::{CONNECTION, EXPECT};
use http::{HeaderValue, Version, request::Parts};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};

use super::body::{CALL_BYTES, cut_short};
use super::connection::{Connection, InFlight};
use super::handler::{Body, Handler, Request, Response};
use super::intake::Reason;
use super::outgoing::Outgoing;
use crate::error::{Error, Result};
use crate::telemetry::Trace;

pub(super) const MAX_HEADER_BYTES: usize = 16 << 10;
/// This is also hyper's own limit for HTTP/1.1.
const MAX_HEADERS: usize = 100;
/// Headers beyond this size add to what a call counts for.
const TYPICAL_HEADER_BYTES: usize = 2 << 10;
const DISCARD_TIMEOUT: Duration = Duration::from_secs(5);

/// The memory is reserved before this returns, and so before hyper spawns a task for the call.
pub(super) fn start_call<H: Handler>(
    handler: Arc<H>,
    connection: Arc<Connection>,
    request: http::Request<Incoming>,
) -> impl Future<Output = http::Response<Outgoing>> + Send {
    let (head, body) = request.into_parts();
    let is_http1 = *connection.is_http1.get_or_init(|| head.version < Version::HTTP_2);
    connection.activity.note_call();
    connection.intake.cost.clear();
    let (mut in_flight, refusal) = match reserve(&connection, &head) {
        Ok(in_flight) => (in_flight, None),
        Err(error) => (InFlight::new(&connection, None), Some(error)),
    };
    let unstarted = connection.intake.count(Reason::Unstarted);
    let abandonment = AbandonmentGuard(Some(connection.clone()));
    let trace = Trace::of(&head.headers);
    // On HTTP/2 a body fails only when its call or connection has ended, so nobody reads the reply.
    let body = body.map_err(move |_| if is_http1 { cut_short() } else { Error::Cancelled }).boxed();
    let mut request = Request { head, body, connection, trace, was_served: false };
    async move {
        request.connection.traffic_account().take_turn().await;
        let mut response = match refusal {
            Some(error) => refuse(&*handler, &request, error),
            None => {
                let mut handling = Box::pin(handler.handle(&mut request));
                // In its first poll, the handler checks a known token and begins to read the body.
                let first_poll = futures_util::future::poll_immediate(&mut handling).await;
                drop(unstarted);
                match first_poll {
                    Some(response) => response,
                    None => handling.await,
                }
            }
        };
        if let Err(error) = reserve_reply(&mut in_flight, &response) {
            (response, request.was_served) = (refuse(&*handler, &request, error), false);
        }
        request.trace.echo(response.headers_mut());
        let was_served = request.was_served;
        discard_body(request);
        let connection = &in_flight.connection;
        if !was_served {
            // A long reply, such as the metrics, costs as much as several refusals.
            delay_refusal(connection, 1 + response.body().len() / CALL_BYTES).await;
        }
        if is_http1 && connection.should_reconnect() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        // A body needs flow-control credit, which may be stuck behind the calls that are waiting.
        // So the refusal that pauses the connection's intake has only its headers.
        if !in_flight.has_memory() && connection.intake.has_too_many_refusals() {
            *response.body_mut() = "".into();
        }
        abandonment.disarm();
        response.map(|body| Outgoing::new(body, in_flight))
    }
}

fn reserve(connection: &Arc<Connection>, head: &Parts) -> Result<InFlight> {
    let fields = head.headers.iter().map(|(name, value)| name.as_str().len() + value.len());
    let target = head.uri.path_and_query().map_or(0, |target| target.as_str().len());
    let bytes = fields.sum::<usize>() + target;
    if bytes > MAX_HEADER_BYTES || head.headers.len() > MAX_HEADERS {
        return Err(Error::TooLarge(format!(
            "the path and headers are past their limit of {MAX_HEADER_BYTES} bytes and \
             {MAX_HEADERS} headers"
        )));
    }
    let call =
        InFlight::reserve(connection, CALL_BYTES + bytes.saturating_sub(TYPICAL_HEADER_BYTES))?;
    connection.reserve_h2_memory(connection.activity.in_flight.load(Relaxed))?;
    Ok(call)
}

/// Replaces the call's reservation if its reply is long. It also does so for a stream that began as
/// anonymous and then presented a token, so that it does not use the anonymous budget for ever.
fn reserve_reply(in_flight: &mut InFlight, response: &Response) -> Result<()> {
    let bytes = match response.body() {
        Body::Whole { bytes, .. } if bytes.len() > CALL_BYTES => bytes.len(),
        Body::Streamed { .. } if in_flight.is_in_old_account() => CALL_BYTES,
        _ => return Ok(()),
    };
    *in_flight = InFlight::reserve(&in_flight.connection, bytes)?;
    Ok(())
}

fn refuse(handler: &impl Handler, request: &Request, error: Error) -> Response {
    request.connection.port.metrics.count_refusal(&error);
    handler.refuse(request, error)
}

/// Reads the rest of a body that the handler left. Closing at once would reset the connection, and
/// a client that is still sending would never see why it was refused.
fn discard_body(Request { head, mut body, connection, .. }: Request) {
    // A client that sent `Expect` is waiting for permission, and reading would grant it.
    if body.is_end_stream() || head.headers.contains_key(EXPECT) {
        return;
    }
    // Under overload a refusal must be cheap, and a small body has usually arrived already.
    let has_ended = matches!(body.frame().now_or_never(), Some(None | Some(Err(_))));
    if !has_ended
        && !body.is_end_stream()
        && let Ok(in_flight) = InFlight::reserve(&connection, CALL_BYTES / 8)
    {
        tokio::spawn(tokio::time::timeout(DISCARD_TIMEOUT, async move {
            while let Some(Ok(_)) = body.frame().await {}
            drop(in_flight);
        }));
    }
}

async fn delay_refusal(connection: &Connection, weight: usize) {
    let delay = connection.refusal_delay(weight);
    if !delay.is_zero() {
        // A connection with a token may be a proxy's, whose other callers must not have to wait.
        let _guard = (!connection.has_token()).then(|| connection.intake.count(Reason::Refused));
        tokio::time::sleep(delay).await;
    }
}

/// Counts a call that its client reset as a refusal. Otherwise a client could avoid every delay by
/// resetting its calls. It has no reply to delay, so the connection's next calls wait instead.
struct AbandonmentGuard(Option<Arc<Connection>>);

impl AbandonmentGuard {
    fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for AbandonmentGuard {
    fn drop(&mut self) {
        let Some(connection) = self.0.take() else { return };
        let delay = connection.refusal_delay(1);
        if let (false, Ok(runtime)) = (delay.is_zero(), tokio::runtime::Handle::try_current()) {
            let guard = connection.intake.count(Reason::Refused);
            runtime.spawn(tokio::time::sleep(delay).map(|()| drop(guard)));
        }
    }
}
