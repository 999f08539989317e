//! One caller's share of the server's memory and of its network threads, over all its connections.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::{sync::Semaphore, time::Instant};

use super::budget::Budget;
use crate::error::Result;

/// A refusal costs about 20 µs of HTTP/2. At one in this interval, a caller's refusals take a tenth
/// of a network thread.
const REFUSAL_INTERVAL: Duration = Duration::from_micros(200);
/// This long a run of refusals is sent without any delay.
const REFUSAL_BURST: Duration = Duration::from_secs(1);
const MAX_REFUSAL_DELAY: Duration = Duration::from_secs(2);

/// A caller with more open connections and calls than this must take turns to start calls.
const MAX_OPEN_WITHOUT_TURNS: usize = 256;
/// Such a caller starts this many calls each time that the runtime has served everyone else.
const CALLS_PER_TURN: usize = 4;
/// This many of a caller's connections that wait to read go on at each such time.
const READERS_PER_TURN: usize = 2;

#[derive(Clone, Copy)]
pub(crate) enum Memory {
    /// Open calls, and replies that the client has not read.
    Calls,
    /// Request bodies and streams' messages, from their first byte until they are answered.
    Bodies,
    /// What HTTP/2 keeps for a connection once it has had many calls at once, or long headers.
    Buffers,
}

/// One budget for each kind of [`Memory`].
pub(super) struct Budgets {
    calls: Budget,
    bodies: Budget,
    buffers: Budget,
}

impl Budgets {
    pub(super) fn for_tokens(body_bytes_per_token: usize) -> Arc<Self> {
        Self::new(
            256 << 20,
            body_bytes_per_token.saturating_mul(2),
            64 << 20,
            "this token",
            "this token",
        )
    }

    /// Each anonymous connection has its own account for calls and buffers, so that a probe or a
    /// new client is never crowded out.
    pub(super) fn for_anonymous(body_bytes_per_token: usize) -> Arc<Self> {
        Self::new(
            64 << 20,
            body_bytes_per_token / 2,
            16 << 20,
            "this connection",
            "callers without a token",
        )
    }

    fn new(
        calls: usize,
        bodies: usize,
        buffers: usize,
        owner: &'static str,
        body_owner: &'static str,
    ) -> Arc<Self> {
        Arc::new(Self {
            calls: Budget::new(calls, 64 << 10, "calls and unread replies", owner),
            bodies: Budget::new(bodies, 64 << 10, "bodies in flight", body_owner),
            buffers: Budget::new(buffers, 1 << 10, "connection buffers", owner),
        })
    }
}

pub(crate) struct Account {
    budgets: Arc<Budgets>,
    /// The bytes that it holds, for each kind of [`Memory`].
    held: [AtomicUsize; 3],
    /// The number of its open connections and calls.
    open: AtomicUsize,
    turns: Semaphore,
    read_turns: Semaphore,
    /// When the refusals so far would all have been sent, at one for each [`REFUSAL_INTERVAL`].
    refusals_end: Mutex<Instant>,
}

impl Account {
    pub(super) fn new(budgets: &Arc<Budgets>) -> Arc<Self> {
        Arc::new(Self {
            budgets: budgets.clone(),
            held: Default::default(),
            open: 0.into(),
            turns: Semaphore::new(CALLS_PER_TURN),
            read_turns: Semaphore::new(READERS_PER_TURN),
            refusals_end: Instant::now().into(),
        })
    }

    pub(crate) fn reserve(self: &Arc<Self>, memory: Memory, bytes: usize) -> Result<Reservation> {
        let mut reservation = self.empty_reservation(memory);
        reservation.grow_to(bytes).map(|()| reservation)
    }

    pub(crate) fn empty_reservation(self: &Arc<Self>, memory: Memory) -> Reservation {
        Reservation { account: self.clone(), memory, bytes: 0 }
    }

    /// Counts refusals, and returns how long they must be held back. A client waits for its reply
    /// before it reuses the stream, so the delay is what makes it send fewer calls.
    pub(crate) fn refusal_delay(&self, refusals: usize) -> Duration {
        let (now, mut end) = (Instant::now(), self.refusals_end.lock());
        let backlog = end.saturating_duration_since(now) + REFUSAL_INTERVAL * refusals as u32;
        let backlog = backlog.min(REFUSAL_BURST + MAX_REFUSAL_DELAY);
        *end = now + backlog;
        backlog.saturating_sub(REFUSAL_BURST)
    }

    /// The runtime serves tasks in order, so a caller with thousands of ready calls would get nearly
    /// all of its time. This parks such a caller's calls, and releases a few at a time.
    pub(super) async fn take_turn(&self) {
        if self.open.load(Relaxed) > MAX_OPEN_WITHOUT_TURNS {
            let _turn = self.turns.acquire().await;
            tokio::task::yield_now().await;
        }
    }

    /// Does the same for connections whose input starts no calls. A few of those can fill a thread.
    pub(super) async fn take_read_turn(&self) {
        let _turn = self.read_turns.acquire().await;
        tokio::task::yield_now().await;
    }

    pub(super) fn count_open(self: &Arc<Self>) -> OpenCount {
        self.open.fetch_add(1, Relaxed);
        OpenCount(self.clone())
    }
}

/// Counts one connection or call as open until it is dropped.
pub(super) struct OpenCount(Arc<Account>);

impl Drop for OpenCount {
    fn drop(&mut self) {
        self.0.open.fetch_sub(1, Relaxed);
    }
}

/// Bytes that count against an account until this is dropped.
pub(crate) struct Reservation {
    account: Arc<Account>,
    memory: Memory,
    bytes: usize,
}

impl Reservation {
    pub(crate) fn grow_to(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.bytes {
            let (budget, held) = self.parts();
            budget.take(held, bytes - self.bytes)?;
            self.bytes = bytes;
        }
        Ok(())
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn is_of(&self, account: &Arc<Account>) -> bool {
        Arc::ptr_eq(&self.account, account)
    }

    fn parts(&self) -> (&Budget, &AtomicUsize) {
        let Budgets { calls, bodies, buffers } = &*self.account.budgets;
        let budget = match self.memory {
            Memory::Calls => calls,
            Memory::Bodies => bodies,
            Memory::Buffers => buffers,
        };
        (budget, &self.account.held[self.memory as usize])
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let (budget, held) = self.parts();
        budget.give_back(held, self.bytes);
    }
}
