//! Lets new HTTP/2 calls through to h2 only as fast as the server can take them.
//!
//! h2 parses every frame that has arrived before the server sees the first call, and 12 KiB of
//! frames can open 1,024 calls. So this reader follows the frame headers, and stops at a HEADERS
//! frame when the connection has used its allowance. It never stops for a call that may be waiting
//! for more input, so it cannot deadlock a client that sends all its headers before its bodies.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use futures_util::task::AtomicWaker;
use tokio::io::{AsyncRead, ReadBuf};

use crate::error::Result;

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
const FRAME_HEADER_LEN: usize = 9;
/// The frame's type follows three bytes of length.
const TYPE_OFFSET: usize = 3;
const HEADERS: u8 = 1;
const CONTINUATION: u8 = 9;

/// A new connection opens this many calls at a time, which is what it always has memory for. This
/// many waiting refusals stop its intake.
const BASE_ALLOWANCE: usize = 3;
/// The allowance grows with the calls that the connection has had open at once, up to this.
const MAX_ALLOWANCE: usize = 128;

/// Decides how many calls a connection may open.
#[derive(Default)]
pub(super) struct IntakeControl {
    /// Calls whose handler has not run yet. One of them may be about to present a token.
    unstarted: AtomicUsize,
    refused: AtomicUsize,
    paid_slots: AtomicUsize,
    /// The calls that may still be opened in this poll of the connection.
    remaining: AtomicUsize,
    is_stalled: AtomicBool,
    waker: AtomicWaker,
}

/// Counts a call as unstarted or as refused, until it is dropped.
pub(super) struct Hold(Arc<IntakeControl>, fn(&IntakeControl) -> &AtomicUsize);

impl IntakeControl {
    pub(super) fn hold_unstarted(self: &Arc<Self>) -> Hold {
        self.unstarted.fetch_add(1, SeqCst);
        Hold(self.clone(), |control| &control.unstarted)
    }

    pub(super) fn hold_refused(self: &Arc<Self>) -> Hold {
        self.refused.fetch_add(1, SeqCst);
        Hold(self.clone(), |control| &control.refused)
    }

    pub(super) fn set_paid_slots(&self, slots: usize) {
        self.paid_slots.store(slots, SeqCst);
    }

    /// Call this before each poll of the connection.
    pub(super) fn before_poll(&self, is_write_blocked: bool) {
        self.remaining.store(self.allowance(is_write_blocked), SeqCst);
        self.is_stalled.store(false, SeqCst);
    }

    /// Call this after each poll. If input is waiting, it arranges the next poll.
    pub(super) fn after_poll(&self, is_write_blocked: bool, context: &Context<'_>) {
        if self.is_stalled.load(SeqCst) {
            self.waker.register(context.waker());
            if self.allowance(is_write_blocked) > 0 {
                self.waker.wake();
            }
        }
    }

    fn allowance(&self, is_write_blocked: bool) -> usize {
        // h2 would queue replies without limit for a client that does not read its socket.
        if is_write_blocked || self.refused.load(SeqCst) >= BASE_ALLOWANCE {
            return 0;
        }
        let allowance = (BASE_ALLOWANCE + self.paid_slots.load(SeqCst)).min(MAX_ALLOWANCE);
        allowance.saturating_sub(self.unstarted.load(SeqCst))
    }

    fn try_open_call(&self) -> bool {
        self.remaining.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)).is_ok()
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        (self.1)(&self.0).fetch_sub(1, SeqCst);
        self.0.waker.wake();
    }
}

/// The reading half of a connection. HTTP/1.1 passes through it unchanged.
pub(super) struct Intake<R, F> {
    reader: R,
    control: Arc<IntakeControl>,
    /// Pays for a header block of the given length, which h2 keeps until it is complete.
    reserve_headers: F,
    /// Input that was read and that h2 may not have yet.
    held_back: Bytes,
    position: Position,
    header_block_len: usize,
}

enum Position {
    /// This many bytes have matched the HTTP/2 preface.
    Preface(usize),
    Http1,
    /// The bytes of a frame's header so far, and their number.
    FrameHeader([u8; FRAME_HEADER_LEN], usize),
    /// This many bytes of a frame's payload are still to come.
    Payload(usize),
}

const NEXT_FRAME: Position = Position::FrameHeader([0; FRAME_HEADER_LEN], 0);

impl<R, F: FnMut(usize) -> Result<()>> Intake<R, F> {
    pub(super) fn new(reader: R, control: Arc<IntakeControl>, reserve_headers: F) -> Self {
        let (held_back, position) = (Bytes::new(), Position::Preface(0));
        Self { reader, control, reserve_headers, held_back, position, header_block_len: 0 }
    }

    /// Returns how many of these bytes h2 may have now.
    fn scan(&mut self, input: &[u8]) -> io::Result<usize> {
        let mut rest = input;
        while let Some(&byte) = rest.first() {
            let mut consumed = 1;
            self.position = match self.position {
                Position::Http1 => return Ok(input.len()),
                Position::Preface(matched) if byte != PREFACE[matched] => Position::Http1,
                Position::Preface(matched) if matched + 1 == PREFACE.len() => NEXT_FRAME,
                Position::Preface(matched) => Position::Preface(matched + 1),
                Position::FrameHeader(_, TYPE_OFFSET)
                    if byte == HEADERS && !self.control.try_open_call() =>
                {
                    break;
                }
                Position::FrameHeader(mut header, length) => {
                    header[length] = byte;
                    if length + 1 < FRAME_HEADER_LEN {
                        Position::FrameHeader(header, length + 1)
                    } else {
                        self.begin_payload(header)?
                    }
                }
                Position::Payload(left) => {
                    consumed = left.min(rest.len());
                    if consumed == left { NEXT_FRAME } else { Position::Payload(left - consumed) }
                }
            };
            rest = &rest[consumed..];
        }
        Ok(input.len() - rest.len())
    }

    fn begin_payload(&mut self, header: [u8; FRAME_HEADER_LEN]) -> io::Result<Position> {
        let length = u32::from_be_bytes([0, header[0], header[1], header[2]]) as usize;
        self.header_block_len = match header[TYPE_OFFSET] {
            HEADERS => length,
            CONTINUATION => self.header_block_len + length,
            _ => 0,
        };
        (self.reserve_headers)(self.header_block_len).map_err(io::Error::other)?;
        Ok(Position::Payload(length))
    }
}

impl<R: AsyncRead + Unpin, F: FnMut(usize) -> Result<()> + Unpin> AsyncRead for Intake<R, F> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let (this, start) = (self.get_mut(), buffer.filled().len());
        let is_fresh = this.held_back.is_empty();
        if is_fresh {
            ready!(Pin::new(&mut this.reader).poll_read(context, buffer))?;
        } else {
            buffer.put_slice(&this.held_back[..this.held_back.len().min(buffer.remaining())]);
        }
        let input = &buffer.filled()[start..];
        let passed = this.scan(input)?;
        let is_stalled = passed == 0 && !input.is_empty();
        if is_fresh {
            this.held_back = Bytes::copy_from_slice(&input[passed..]);
        } else if passed == this.held_back.len() {
            this.held_back = Bytes::new();
        } else {
            this.held_back.advance(passed);
        }
        buffer.set_filled(start + passed);
        if is_stalled {
            this.control.is_stalled.store(true, SeqCst);
            return Poll::Pending;
        }
        Poll::Ready(Ok(()))
    }
}
