//! Sending the replies that are ready together in one write.
//!
//! h2 writes and flushes each frame of data alone, and a write costs more than all the rest of a
//! reply. So small writes are held back while the connection has more to do, and no longer.

use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// A longer write gains too little to pay for its copy.
const LONGEST_HELD_WRITE: usize = 8 << 10;
const MOST_HELD_BYTES: usize = 32 << 10;

/// A stream that is flushed by [`Gathering::drive`], and not when its writer asks.
pub(super) struct Gathering<S>(Arc<Mutex<Inner<S>>>);

struct Inner<S> {
    stream: S,
    held: Held,
}

/// Unallocated while empty, so that idle connections cost nothing.
#[derive(Default)]
struct Held {
    bytes: Vec<u8>,
    sent: usize,
}

/// A reply may carry a secret. `Zeroizing` would clear the spare capacity too, a byte at a time.
impl Drop for Held {
    fn drop(&mut self) {
        self.bytes.fill(0);
        zeroize::optimization_barrier(&self.bytes[..]);
    }
}

impl<S: AsyncWrite + Unpin> Gathering<S> {
    /// Runs the future that `converse` makes of `stream`, and flushes whenever it pauses.
    pub(super) async fn drive<F, E>(stream: S, converse: impl FnOnce(Self) -> F) -> Result<(), E>
    where
        F: Future<Output = Result<(), E>>,
        E: From<io::Error>,
    {
        let inner = Arc::new(Mutex::new(Inner { stream, held: Held::default() }));
        let mut conversation = pin!(converse(Self(inner.clone())));
        std::future::poll_fn(|context| {
            let outcome = conversation.as_mut().poll(context);
            match inner.lock().poll_flush(context) {
                Poll::Ready(Err(error)) if outcome.is_pending() => Poll::Ready(Err(error.into())),
                _ => outcome,
            }
        })
        .await
    }
}

impl<S: AsyncWrite + Unpin> Inner<S> {
    fn poll_send_held(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Held { bytes, sent } = &mut self.held;
        while *sent < bytes.len() {
            match ready!(Pin::new(&mut self.stream).poll_write(context, &bytes[*sent..]))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => *sent += count,
            }
        }
        self.held = Held::default();
        Poll::Ready(Ok(()))
    }

    fn poll_flush(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send_held(context))?;
        Pin::new(&mut self.stream).poll_flush(context)
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Gathering<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0.lock().stream).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Gathering<S> {
    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let inner = &mut *self.0.lock();
        let length = pieces.iter().map(|piece| piece.len()).sum();
        if length > LONGEST_HELD_WRITE {
            ready!(inner.poll_send_held(context))?;
            return Pin::new(&mut inner.stream).poll_write_vectored(context, pieces);
        }
        if inner.held.bytes.len() + length > MOST_HELD_BYTES {
            ready!(inner.poll_send_held(context))?;
        }
        let held = &mut inner.held.bytes;
        held.reserve_exact(MOST_HELD_BYTES - held.len());
        pieces.iter().for_each(|piece| held.extend_from_slice(piece));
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
        ready!(inner.poll_send_held(context))?;
        Pin::new(&mut inner.stream).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

    use super::*;

    #[tokio::test]
    async fn writes_are_held_until_the_writer_pauses() {
        let (near, mut far) = duplex(1 << 20);
        let mut arrived = [0; 8];
        let conversation = Gathering::drive(near, async |mut near| {
            for reply in [b"one", b"two"] {
                near.write_all(reply).await?;
                near.flush().await?;
            }
            assert!(far.read(&mut arrived).now_or_never().is_none());
            assert_eq!(far.read(&mut arrived).await?, 6);
            io::Result::Ok(())
        });
        conversation.await.unwrap();
        assert_eq!(&arrived[..6], b"onetwo");
    }

    #[tokio::test]
    async fn a_slow_reader_gets_every_byte_in_order() {
        let lengths = [1, LONGEST_HELD_WRITE, 0, 3000, LONGEST_HELD_WRITE + 1, 7, 5000, 8000];
        let writes: Vec<_> = (0..40).map(|n| vec![n as u8; lengths[n * n % 13 % 8]]).collect();
        let (near, mut far) = duplex(1000);
        let conversation = Gathering::drive(near, async |mut near| {
            for bytes in &writes {
                near.write_all(bytes).await?;
                assert!(near.0.lock().held.bytes.capacity() <= MOST_HELD_BYTES);
            }
            near.shutdown().await
        });
        let mut arrived = Vec::new();
        tokio::try_join!(conversation, far.read_to_end(&mut arrived)).unwrap();
        assert_eq!(arrived, writes.concat());
    }

    #[tokio::test]
    async fn a_held_write_that_fails_ends_the_conversation() {
        let (near, _) = duplex(1000);
        let conversation = Gathering::drive(near, async |mut near| {
            near.write_all(b"reply").await?;
            std::future::pending::<io::Result<()>>().await
        });
        assert_eq!(conversation.await.unwrap_err().kind(), io::ErrorKind::BrokenPipe);
    }
}
