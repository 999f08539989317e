//! Speaks HTTP/1.1 or HTTP/2 on one connection, until it closes.

use std::sync::{Arc, atomic::Ordering::Relaxed};
use std::{convert::Infallible, future::poll_fn, pin::pin, task::Poll, time::Duration};

use futures_util::FutureExt;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};

use super::account::Memory;
use super::call::{self, MAX_HEADER_BYTES};
use super::coalesce::Coalescing;
use super::connection::Connection;
use super::handler::Handler;
use super::intake::Intake;
use super::linger::Lingering;
use super::outgoing::STREAM_WINDOW;
use super::watchdog::IDLE_TIMEOUT;

const MAX_CALLS_PER_CONNECTION: u32 = 1024;
/// h2 ends a connection whose unread small frames, counted at 256 bytes each, come to half of this.
/// It is far larger than a call's window, so that a sender of short messages is held back first.
const CONNECTION_WINDOW: u32 = 8 << 20;
/// hyper refuses longer headers with a bare 431. Below these sizes, our error names the limit.
const MAX_PARSED_HTTP1_HEADER_BYTES: usize = 24 << 10;
const MAX_PARSED_HTTP2_HEADER_BYTES: u32 = 64 << 10;

/// Plain and TLS streams have one type, so that hyper is compiled only once.
pub(super) trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send> Stream for S {}

/// When the connection is closing or older than `max_age`, this finishes its open calls and returns.
pub(super) async fn serve_connection(
    stream: Box<dyn Stream>,
    connection: Arc<Connection>,
    handler: Arc<impl Handler>,
    max_age: Option<Duration>,
) {
    // Only HTTP/2 lingers. An HTTP/1.1 client may not notice for a long time that we have closed.
    let is_http2 = {
        let connection = connection.clone();
        move || connection.is_http1.get() == Some(&false)
    };
    let stream = Coalescing::new(Lingering::new(stream, is_http2));
    let reader = Intake::new(stream.clone(), connection.intake.clone(), {
        // h2's buffers for a header block take up to twice its length, and are never freed.
        let (connection, mut memory) = (connection.clone(), None);
        move |length| {
            if length <= MAX_HEADER_BYTES {
                return Ok(());
            }
            let empty = || connection.memory_account().empty_reservation(Memory::Buffers);
            memory.get_or_insert_with(empty).grow_to(2 * length)
        }
    });
    let io = TokioIo::new(tokio::io::join(reader, stream.clone()));
    let service = service_fn(|request| {
        call::start_call(handler.clone(), connection.clone(), request).map(Ok::<_, Infallible>)
    });
    let (builder, closing) = (protocol_settings(), &connection.closing);
    let mut protocol = pin!(async {
        let mut protocol = pin!(builder.serve_connection(io, service));
        tokio::select! {
            biased;
            outcome = &mut protocol => outcome,
            _ = closing.run_until_cancelled(reach_age(&connection, max_age)) => {
                protocol.as_mut().graceful_shutdown();
                protocol.await
            }
        }
    });
    let mut has_yielded = false;
    let drive = poll_fn(|context| {
        connection.intake.before_poll(stream.is_blocked());
        let outcome = protocol.as_mut().poll(context);
        // The runtime runs this task right after the first call that has a reply. So it yields once
        // while other calls are open, and those that are ready join the same write.
        let has_open_calls = connection.activity.in_flight.load(Relaxed) > 0;
        has_yielded = !has_yielded && has_open_calls && outcome.is_pending() && stream.has_unsent();
        if has_yielded {
            context.waker().wake_by_ref();
        } else if let Poll::Ready(Err(error)) = stream.poll_send(context)
            // If the protocol has ended by itself, its own outcome says more than a failed write.
            && outcome.is_pending()
        {
            return Poll::Ready(Err(error.into()));
        }
        connection.intake.after_poll(stream.is_blocked(), context);
        outcome
    });
    let outcome = tokio::select! {
        biased;
        outcome = drive => outcome,
        never = take_read_turns(&connection) => match never {},
        reason = connection.activity.watch(closing) => Err(reason.into()),
    };
    if let Err(cause) = outcome {
        tracing::debug!(peer = %connection.address, %cause, "connection failed");
    }
}

/// Poll this after the protocol, whose reading is all that adds to the cost, so it needs no waker.
/// The reader cannot wait for turns itself: h2 may stop polling it, and it would then keep its turn.
async fn take_read_turns(connection: &Connection) -> Infallible {
    let intake = &connection.intake;
    loop {
        poll_fn(|_| if intake.cost.needs_turn() { Poll::Ready(()) } else { Poll::Pending }).await;
        connection.traffic_account().take_read_turn().await;
        intake.begin_turn();
    }
}

fn protocol_settings() -> auto::Builder<TokioExecutor> {
    let mut builder = auto::Builder::new(TokioExecutor::new());
    (builder.http1().timer(TokioTimer::new()))
        .header_read_timeout(IDLE_TIMEOUT)
        .max_buf_size(MAX_PARSED_HTTP1_HEADER_BYTES);
    (builder.http2().max_concurrent_streams(MAX_CALLS_PER_CONNECTION))
        .max_header_list_size(MAX_PARSED_HTTP2_HEADER_BYTES)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        // By default, h2 would end the connection of a client that cancels 21 calls at once.
        .max_pending_accept_reset_streams(MAX_CALLS_PER_CONNECTION as usize)
        .auto_date_header(false);
    builder
}

/// Marks the connection as old, so that an HTTP/1.1 client's next reply tells it to reconnect.
/// Returns only for HTTP/2, which must then send GOAWAY.
async fn reach_age(connection: &Connection, max_age: Option<Duration>) {
    if let Some(age) = max_age {
        tokio::time::sleep(age).await;
        connection.is_old.store(true, Relaxed);
        if connection.is_http1.get() != Some(&true) {
            return;
        }
    }
    std::future::pending().await
}
