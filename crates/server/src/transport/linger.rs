//! Closing a connection without losing its last replies.
//!
//! A client of HTTP/2 keeps sending while it reads: window updates and pings. A socket that is
//! closed answers those with a reset, and throws away what it had still to deliver.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Sleep, sleep};

const LONGEST_LINGER: Duration = Duration::from_secs(10);

/// A stream whose shutdown, if `is_wanted` by then, lasts until the peer has closed its side too.
pub(super) struct Lingering<S, F> {
    stream: S,
    is_wanted: F,
    deadline: Option<Pin<Box<Sleep>>>,
}

impl<S, F: Fn() -> bool> Lingering<S, F> {
    pub(super) fn new(stream: S, is_wanted: F) -> Self {
        Self { stream, is_wanted, deadline: None }
    }
}

impl<S: AsyncRead + Unpin, F: Unpin> AsyncRead for Lingering<S, F> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin, F: Fn() -> bool + Unpin> AsyncWrite for Lingering<S, F> {
    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Self { stream, is_wanted, deadline } = self.get_mut();
        let mut stream = Pin::new(stream);
        if deadline.is_none() {
            ready!(stream.as_mut().poll_shutdown(context))?;
            *deadline = is_wanted().then(|| Box::pin(sleep(LONGEST_LINGER)));
        }
        let mut scrap = [0; 4096];
        while deadline.as_mut().is_some_and(|it| it.as_mut().poll(context).is_pending()) {
            let mut unwanted = ReadBuf::new(&mut scrap);
            let outcome = ready!(stream.as_mut().poll_read(context, &mut unwanted));
            if outcome.is_err() || unwanted.filled().is_empty() {
                break;
            }
        }
        Poll::Ready(Ok(()))
    }

    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, pieces)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }
}
