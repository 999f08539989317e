//! Sends the replies that are ready together in one write.
//!
//! h2 writes and flushes each data frame alone, and a write costs more than all the rest of a
//! reply. So small writes are buffered until the connection has nothing more to do.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// A longer write gains too little to pay for its copy.
const MAX_BUFFERED_WRITE: usize = 8 << 10;
const BUFFER_BYTES: usize = 32 << 10;
/// After sending this much in one poll, a connection lets the others run.
const MAX_BYTES_PER_POLL: usize = 256 << 10;

/// A stream that ignores its writer's flushes. Its owner calls [`Coalescing::poll_send`] before it
/// sleeps.
pub(super) struct Coalescing<S>(Arc<Mutex<Inner<S>>>);

struct Inner<S> {
    stream: S,
    buffer: WriteBuffer,
    written_in_this_poll: usize,
    /// Whether the last write to the stream could not proceed.
    is_blocked: bool,
}

/// It is unallocated while empty, so that idle connections cost nothing.
#[derive(Default)]
struct WriteBuffer {
    bytes: Vec<u8>,
    sent: usize,
}

/// A reply may carry a secret. `Zeroizing` would also clear the spare capacity, a byte at a time.
impl Drop for WriteBuffer {
    fn drop(&mut self) {
        self.bytes.fill(0);
        zeroize::optimization_barrier(&self.bytes[..]);
    }
}

impl<S: AsyncWrite + Unpin> Coalescing<S> {
    pub(super) fn new(stream: S) -> Self {
        let buffer = WriteBuffer::default();
        Self(Arc::new(Inner { stream, buffer, written_in_this_poll: 0, is_blocked: false }.into()))
    }

    /// Sends what is buffered, and flushes the stream.
    pub(super) fn poll_send(&self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let inner = &mut *self.0.lock();
        inner.written_in_this_poll = 0;
        ready!(inner.poll_send_buffer(context))?;
        Pin::new(&mut inner.stream).poll_flush(context)
    }

    pub(super) fn has_unsent(&self) -> bool {
        !self.0.lock().buffer.bytes.is_empty()
    }

    /// Whether the client has stopped reading its socket.
    pub(super) fn is_blocked(&self) -> bool {
        self.0.lock().is_blocked
    }
}

impl<S> Clone for Coalescing<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S: AsyncWrite + Unpin> Inner<S> {
    fn poll_send_buffer(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let WriteBuffer { bytes, sent } = &mut self.buffer;
        while *sent < bytes.len() {
            let written = Pin::new(&mut self.stream).poll_write(context, &bytes[*sent..]);
            self.is_blocked = written.is_pending();
            match ready!(written)? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => *sent += count,
            }
        }
        self.buffer = WriteBuffer::default();
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Coalescing<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0.lock().stream).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Coalescing<S> {
    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let inner = &mut *self.0.lock();
        if inner.written_in_this_poll >= MAX_BYTES_PER_POLL {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        let length = pieces.iter().map(|piece| piece.len()).sum();
        if length > MAX_BUFFERED_WRITE {
            ready!(inner.poll_send_buffer(context))?;
            let written = Pin::new(&mut inner.stream).poll_write_vectored(context, pieces);
            inner.is_blocked = written.is_pending();
            return written.map_ok(|count| {
                inner.written_in_this_poll += count;
                count
            });
        }
        if inner.buffer.bytes.len() + length > BUFFER_BYTES {
            ready!(inner.poll_send_buffer(context))?;
        }
        let buffer = &mut inner.buffer.bytes;
        buffer.reserve_exact(BUFFER_BYTES - buffer.len());
        pieces.iter().for_each(|piece| buffer.extend_from_slice(piece));
        inner.written_in_this_poll += length;
        Poll::Ready(Ok(length))
    }

    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let inner = &mut *self.0.lock();
        ready!(inner.poll_send_buffer(context))?;
        Pin::new(&mut inner.stream).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

    use super::*;

    /// Runs `write` as a connection runs hyper.
    async fn drive<S: AsyncWrite + Unpin>(
        stream: S,
        write: impl AsyncFnOnce(Coalescing<S>) -> io::Result<()>,
    ) -> io::Result<()> {
        let stream = Coalescing::new(stream);
        let mut writing = Box::pin(write(stream.clone()));
        let poll = |context: &mut Context<'_>| {
            let outcome = writing.poll_unpin(context);
            let _ = stream.poll_send(context)?;
            outcome
        };
        std::future::poll_fn(poll).await
    }

    #[tokio::test]
    async fn writes_are_buffered_until_the_writer_pauses() {
        let (near, mut far) = duplex(1 << 20);
        let mut arrived = [0; 8];
        let writing = drive(near, async |mut near| {
            for reply in [b"one", b"two"] {
                near.write_all(reply).await?;
                near.flush().await?;
            }
            assert!(far.read(&mut arrived).now_or_never().is_none());
            assert_eq!(far.read(&mut arrived).await?, 6);
            io::Result::Ok(())
        });
        writing.await.unwrap();
        assert_eq!(&arrived[..6], b"onetwo");
    }

    #[tokio::test]
    async fn a_slow_reader_gets_every_byte_in_order() {
        let lengths = [1, MAX_BUFFERED_WRITE, 0, 3000, MAX_BUFFERED_WRITE + 1, 7, 5000, 8000];
        let writes: Vec<_> = (0..40).map(|n| vec![n as u8; lengths[n * n % 13 % 8]]).collect();
        let (near, mut far) = duplex(1000);
        let writing = drive(near, async |mut near| {
            for bytes in &writes {
                near.write_all(bytes).await?;
                assert!(near.0.lock().buffer.bytes.capacity() <= BUFFER_BYTES);
            }
            near.shutdown().await
        });
        let mut arrived = Vec::new();
        tokio::try_join!(writing, far.read_to_end(&mut arrived)).unwrap();
        assert_eq!(arrived, writes.concat());
    }

    #[tokio::test]
    async fn a_buffered_write_that_fails_is_reported() {
        let (near, _) = duplex(1000);
        let writing = drive(near, async |mut near| {
            near.write_all(b"reply").await?;
            std::future::pending::<io::Result<()>>().await
        });
        assert_eq!(writing.await.unwrap_err().kind(), io::ErrorKind::BrokenPipe);
    }
}
