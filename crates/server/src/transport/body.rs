//! Reading request bodies within limits of size, time and total memory.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::{Bytes, BytesMut};
use http::{HeaderMap, header::EXPECT};
use http_body_util::BodyExt;
use tokio::{sync::SemaphorePermit, time::timeout};

use crate::error::{Error, Refusal, Result};

/// Bodies up to this size are outside the budget, so large ones cannot crowd them out.
pub(super) const SMALL: usize = 64 << 10;
const LONGEST_READ: Duration = Duration::from_secs(60);
const LONGEST_DISCARD: Duration = Duration::from_secs(5);

/// The bytes that large bodies may still take.
pub(super) struct BodyBudget(AtomicUsize);

/// A body, counted against the budget until this is dropped: what it decodes to is as large.
pub(super) struct Received<'a> {
    pub(super) bytes: Bytes,
    /// An anonymous caller's turn, which lasts as long.
    pub(super) turn: Option<SemaphorePermit<'a>>,
    charged: usize,
    budget: &'a BodyBudget,
}

impl BodyBudget {
    pub(super) fn new(bytes: usize) -> Self {
        Self(AtomicUsize::new(bytes))
    }

    pub(super) async fn read(&self, body: &mut Body, limit: usize) -> Result<Received<'_>> {
        let too_large = || {
            let message = format!("the request is larger than this call's limit of {limit} bytes");
            Error::refused(Refusal::Size, message)
        };
        if body.size_hint().lower() > limit as u64 {
            return Err(too_large());
        }
        let read = async {
            let mut received =
                Received { bytes: Bytes::new(), turn: None, charged: 0, budget: self };
            // Most bodies come in one piece, which is kept without a copy.
            let mut joined = BytesMut::new();
            while let Some(frame) = body.frame().await {
                let frame =
                    frame.map_err(|_| Error::invalid("the request's body was cut short"))?;
                let Ok(piece) = frame.into_data() else { continue };
                let length = received.bytes.len() + joined.len() + piece.len();
                if length > limit {
                    return Err(too_large());
                }
                received.charge_up_to(length)?;
                if length == piece.len() {
                    received.bytes = piece;
                } else if !piece.is_empty() {
                    joined.extend_from_slice(&std::mem::take(&mut received.bytes));
                    joined.extend_from_slice(&piece);
                }
                if body.is_end_stream() {
                    break;
                }
            }
            if !joined.is_empty() {
                received.bytes = joined.freeze();
            }
            Ok(received)
        };
        timeout(LONGEST_READ, read).await.unwrap_or_else(|_| {
            let message = format!("the body did not arrive within {LONGEST_READ:?}");
            Err(Error::refused(Refusal::Deadline, message))
        })
    }
}

impl Received<'_> {
    fn charge_up_to(&mut self, length: usize) -> Result<()> {
        let more = length.saturating_sub(SMALL) - self.charged;
        let take = |left: usize| left.checked_sub(more);
        if more > 0
            && self.budget.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).is_err()
        {
            let message = "too many large requests are in flight; try again shortly";
            return Err(Error::refused(Refusal::Overload, message));
        }
        self.charged += more;
        Ok(())
    }
}

impl Drop for Received<'_> {
    fn drop(&mut self) {
        if self.charged > 0 {
            self.budget.0.fetch_add(self.charged, Ordering::Relaxed);
        }
    }
}

/// Reads the rest of a refused body into nothing. Closing at once would reset the connection, and
/// a client that is still sending would never see why it was refused.
pub(super) fn discard(headers: &HeaderMap, mut body: Body) {
    if !body.is_end_stream() && !headers.contains_key(EXPECT) {
        let drain = async move { while let Some(Ok(_)) = body.frame().await {} };
        tokio::spawn(timeout(LONGEST_DISCARD, drain));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn read(budget: &BodyBudget, length: usize) -> Result<Received<'_>, Option<Refusal>> {
        let pieces = [length / 2, 0, length - length / 2].map(|n| std::io::Result::Ok(vec![7; n]));
        let mut body = Body::from_stream(futures_util::stream::iter(pieces));
        budget.read(&mut body, SMALL + 100).await.map_err(|error| error.refusal)
    }

    #[tokio::test]
    async fn large_bodies_share_a_budget_that_small_ones_do_not_need() {
        let budget = BodyBudget::new(100);
        assert_eq!(read(&budget, SMALL + 101).await.err(), Some(Some(Refusal::Size)));
        let held = read(&budget, SMALL + 100).await.unwrap();
        assert_eq!(held.bytes, vec![7; SMALL + 100]);
        assert_eq!(read(&budget, SMALL + 1).await.err(), Some(Some(Refusal::Overload)));
        assert!(read(&budget, SMALL).await.is_ok());
        drop(held);
        assert!(read(&budget, SMALL + 100).await.is_ok());
    }
}
