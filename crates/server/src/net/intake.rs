//! Back-pressure: passes input to h2 only as fast as the server starts its calls.
//!
//! h2 parses and buffers every frame that has arrived before the server sees the first call, and
//! 12 KiB of frames can open 1,024 calls. So this reader follows the frame headers, and pauses at a
//! HEADERS frame when the connection has used its allowance. It pauses only for calls that need no
//! further input, so it cannot deadlock a client that sends all its headers before its bodies.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use futures_util::task::AtomicWaker;
use tokio::io::{AsyncRead, ReadBuf};

use super::input_cost::InputCost;
use crate::error::Result;

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
const FRAME_HEADER_LEN: usize = 9;
/// The frame's type follows three bytes of length.
const TYPE_OFFSET: usize = 3;
const HEADERS: u8 = 1;
const CONTINUATION: u8 = 9;

/// A new connection may open this many calls at a time, because it always has memory for them.
const BASE_ALLOWANCE: usize = 3;
/// The allowance grows with the calls that the connection has had open at once, up to this.
const MAX_ALLOWANCE: usize = 128;
/// With this many refusals waiting to be sent, a connection may open no more calls.
const MAX_WAITING_REFUSALS: usize = 3;
/// After this much input, reading pauses until every call that it opened has started.
const MAX_READ_AHEAD: usize = 32 << 10;

/// Decides how much input a connection may pass to h2.
#[derive(Default)]
pub(super) struct IntakeControl {
    /// Calls that have not begun to read their bodies. One may be about to present a token.
    unstarted: AtomicUsize,
    waiting_refusals: AtomicUsize,
    /// The most calls that the connection has had open at once, beyond the first few.
    peak_calls: AtomicUsize,
    /// The calls that may still be opened in this poll of the connection.
    remaining: AtomicUsize,
    read_ahead: AtomicUsize,
    pub(super) cost: InputCost,
    is_paused: AtomicBool,
    waker: AtomicWaker,
}

/// A reason for which a call makes the connection's next calls wait.
#[derive(Clone, Copy)]
pub(super) enum Reason {
    Unstarted,
    Refused,
}

/// Counts one call under its reason until it is dropped.
pub(crate) struct IntakeGuard(Arc<IntakeControl>, Reason);

impl IntakeControl {
    pub(super) fn count(self: &Arc<Self>, reason: Reason) -> IntakeGuard {
        self.counter(reason).fetch_add(1, SeqCst);
        IntakeGuard(self.clone(), reason)
    }

    pub(super) fn has_too_many_refusals(&self) -> bool {
        self.waiting_refusals.load(SeqCst) >= MAX_WAITING_REFUSALS
    }

    pub(super) fn set_peak_calls(&self, calls: usize) {
        self.peak_calls.store(calls, SeqCst);
    }

    /// Call this before each poll of the connection.
    pub(super) fn before_poll(&self, is_write_blocked: bool) {
        self.remaining.store(self.allowance(is_write_blocked), SeqCst);
        self.is_paused.store(false, SeqCst);
        if self.unstarted.load(SeqCst) == 0 {
            self.read_ahead.store(0, SeqCst);
        }
    }

    /// Call this after each poll. If reading was paused, it arranges the next poll.
    pub(super) fn after_poll(&self, is_write_blocked: bool, context: &Context<'_>) {
        if self.is_paused.load(SeqCst) {
            self.waker.register(context.waker());
            let may_resume = if self.has_read_enough() {
                self.unstarted.load(SeqCst) == 0
            } else {
                self.allowance(is_write_blocked) > 0
            };
            if may_resume && !self.cost.needs_turn() {
                self.waker.wake();
            }
        }
    }

    /// Lets the connection read again, now that it has waited for its turn.
    pub(super) fn begin_turn(&self) {
        self.cost.clear();
        self.waker.wake();
    }

    fn allowance(&self, is_write_blocked: bool) -> usize {
        // h2 would queue replies without limit for a client that does not read its socket.
        if is_write_blocked || self.has_too_many_refusals() {
            return 0;
        }
        let allowance = (BASE_ALLOWANCE + self.peak_calls.load(SeqCst)).min(MAX_ALLOWANCE);
        allowance.saturating_sub(self.unstarted.load(SeqCst))
    }

    fn try_open_call(&self) -> bool {
        self.remaining.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)).is_ok()
    }

    fn has_read_enough(&self) -> bool {
        self.read_ahead.load(SeqCst) >= MAX_READ_AHEAD
    }

    fn pause(&self) -> Poll<io::Result<()>> {
        self.is_paused.store(true, SeqCst);
        Poll::Pending
    }

    fn counter(&self, reason: Reason) -> &AtomicUsize {
        match reason {
            Reason::Unstarted => &self.unstarted,
            Reason::Refused => &self.waiting_refusals,
        }
    }
}

impl Drop for IntakeGuard {
    fn drop(&mut self) {
        self.0.counter(self.1).fetch_sub(1, SeqCst);
        self.0.waker.wake();
    }
}

/// The reading half of a connection. HTTP/1.1 has one call at a time, and needs no allowance.
pub(super) struct Intake<R, F> {
    reader: R,
    control: Arc<IntakeControl>,
    /// Pays for a header block of the given length, which h2 keeps until it is complete.
    reserve_headers: F,
    /// Input that was read and that h2 may not have yet.
    held_back: Bytes,
    position: Position,
    frame_header: [u8; FRAME_HEADER_LEN],
    header_block_len: usize,
}

enum Position {
    /// This many bytes have matched the HTTP/2 preface.
    Preface(usize),
    Http1,
    /// This many bytes of a frame's header have come.
    FrameHeader(usize),
    /// This many bytes of a frame's payload are still to come.
    Payload(usize),
}

const NEXT_FRAME: Position = Position::FrameHeader(0);

impl<R, F: FnMut(usize) -> Result<()>> Intake<R, F> {
    pub(super) fn new(reader: R, control: Arc<IntakeControl>, reserve_headers: F) -> Self {
        Self {
            reader,
            control,
            reserve_headers,
            held_back: Bytes::new(),
            position: Position::Preface(0),
            frame_header: [0; FRAME_HEADER_LEN],
            header_block_len: 0,
        }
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
                Position::FrameHeader(0) if self.control.cost.needs_turn() => break,
                Position::FrameHeader(TYPE_OFFSET)
                    if byte == HEADERS && !self.control.try_open_call() =>
                {
                    break;
                }
                Position::FrameHeader(length) => {
                    self.frame_header[length] = byte;
                    if length + 1 < FRAME_HEADER_LEN {
                        Position::FrameHeader(length + 1)
                    } else {
                        self.begin_payload()?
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

    fn begin_payload(&mut self) -> io::Result<Position> {
        self.control.cost.add_frame();
        let header = &self.frame_header;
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
        if this.control.has_read_enough() || this.control.cost.needs_turn() {
            return this.control.pause();
        }
        let is_fresh = this.held_back.is_empty();
        if is_fresh {
            ready!(Pin::new(&mut this.reader).poll_read(context, buffer))?;
        } else {
            buffer.put_slice(&this.held_back[..this.held_back.len().min(buffer.remaining())]);
        }
        let input = &buffer.filled()[start..];
        let passed = this.scan(input)?;
        let must_pause = passed == 0 && !input.is_empty();
        if is_fresh {
            this.control.cost.add_read(input.len());
            this.held_back = Bytes::copy_from_slice(&input[passed..]);
        } else if passed == this.held_back.len() {
            this.held_back = Bytes::new();
        } else {
            this.held_back.advance(passed);
        }
        buffer.set_filled(start + passed);
        this.control.read_ahead.fetch_add(passed, SeqCst);
        if must_pause { this.control.pause() } else { Poll::Ready(Ok(())) }
    }
}
