//! Closing a connection without losing its last replies.
//!
//! An HTTP/2 client keeps sending window updates and pings while it reads. A closed socket answers
//! those with a reset, and discards what it had not yet delivered.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Sleep, sleep};

const LINGER_TIMEOUT: Duration = Duration::from_secs(10);

/// If `should_linger` holds at shutdown, the stream waits until the peer has closed its side too.
pub(super) struct Lingering<S, F> {
    stream: S,
    should_linger: F,
    deadline: Option<Pin<Box<Sleep>>>,
}

impl<S, F: Fn() -> bool> Lingering<S, F> {
    pub(super) fn new(stream: S, should_linger: F) -> Self {
        Self { stream, should_linger, deadline: None }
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
        let Self { stream, should_linger, deadline } = self.get_mut();
        let mut stream = Pin::new(stream);
        if deadline.is_none() {
            ready!(stream.as_mut().poll_shutdown(context))?;
            *deadline = should_linger().then(|| Box::pin(sleep(LINGER_TIMEOUT)));
        }
        let mut discarded = [0; 4096];
        while deadline.as_mut().is_some_and(|sleep| sleep.as_mut().poll(context).is_pending()) {
            let mut unwanted = ReadBuf::new(&mut discarded);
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
