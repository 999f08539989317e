//! The state of one connection: who is calling on it, and what its calls hold.
//!
//! | The account that pays for | Until the connection presents a token | From then on |
//! |---|---|---|
//! | Calls, replies and buffers | The connection's own | That first token's |
//! | Turns and refusals | The one for all anonymous callers | That first token's |
//! | A request's body | The one for all anonymous callers | That of the request's caller |

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::{net::SocketAddr, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::account::{Account, Memory, OpenCount, Reservation};
use super::intake::{IntakeControl, IntakeGuard, Reason};
use super::port::Port;
use super::slots::{Owner, Slot};
use super::tls::ClientCertificate;
use super::watchdog::Activity;
use crate::error::Result;

/// h2 keeps about this much for each call, and does not free it while the connection lasts.
const H2_BYTES_PER_CALL: usize = 1 << 10;
/// Every connection may have this many calls open without paying for that.
const FREE_PEAK_CALLS: usize = 8;
/// A connection gets one refusal in this interval without delay, so probes and honest mistakes are
/// answered at once even during a flood.
const FREE_REFUSAL_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct Connection {
    pub(crate) address: SocketAddr,
    pub(crate) certificate: Option<ClientCertificate>,
    pub(super) port: Arc<Port>,
    pub(super) slot: Arc<Slot>,
    /// Cancelling this asks the client to leave once its calls are answered.
    pub(super) closing: CancellationToken,
    pub(super) activity: Activity,
    pub(super) intake: Arc<IntakeControl>,
    /// The first call sets this.
    pub(super) is_http1: OnceLock<bool>,
    pub(super) is_old: AtomicBool,
    /// This account pays for the connection's memory until it presents a token.
    own_account: Arc<Account>,
    /// The account of the first token that it presented.
    token_account: OnceLock<Arc<Account>>,
    counted_as_open: Mutex<OpenCount>,
    h2_memory: Mutex<Reservation>,
    last_free_refusal: Mutex<Option<Instant>>,
}

impl Connection {
    pub(super) fn new(
        port: Arc<Port>,
        slot: Arc<Slot>,
        address: SocketAddr,
        certificate: Option<ClientCertificate>,
        closing: CancellationToken,
    ) -> Arc<Self> {
        let own_account = Account::new(&port.anonymous_budgets);
        Arc::new(Self {
            address,
            certificate,
            slot,
            closing,
            activity: Activity::default(),
            intake: Arc::default(),
            is_http1: OnceLock::new(),
            is_old: false.into(),
            token_account: OnceLock::new(),
            counted_as_open: port.anonymous.count_open().into(),
            h2_memory: own_account.empty_reservation(Memory::Buffers).into(),
            last_free_refusal: None.into(),
            own_account,
            port,
        })
    }

    /// Records an admitted caller, and returns the account that pays for its body. `token` is where
    /// the caller's token keeps its account. Fails if the connection is one too many.
    pub(crate) fn assign_account(
        &self,
        token: Option<&OnceLock<Arc<Account>>>,
    ) -> Result<Arc<Account>> {
        let account =
            token.map(|token| token.get_or_init(|| Account::new(&self.port.token_budgets)));
        self.port.slots.claim(&self.slot, account.map(Owner::of))?;
        let Some(account) = account else { return Ok(self.port.anonymous.clone()) };
        self.token_account.get_or_init(|| {
            *self.counted_as_open.lock() = account.count_open();
            self.activity.note_token();
            account.clone()
        });
        Ok(account.clone())
    }

    /// Keeps a call that waits for its caller to be identified from piling up unread input. It does
    /// not apply once the connection has a token, because that may be a proxy with other callers.
    pub(crate) fn limit_read_ahead(&self) -> Option<IntakeGuard> {
        (!self.has_token()).then(|| self.intake.count(Reason::Unstarted))
    }

    /// The account that pays for the connection's calls and buffers.
    pub(super) fn memory_account(&self) -> &Arc<Account> {
        self.token_account.get().unwrap_or(&self.own_account)
    }

    /// The account by which its calls take turns and its refusals are delayed.
    pub(super) fn traffic_account(&self) -> &Arc<Account> {
        self.token_account.get().unwrap_or(&self.port.anonymous)
    }

    /// Pays for h2's memory when the connection has more calls open than ever before. If there is no
    /// room, the client is asked to reconnect, which frees it.
    pub(super) fn reserve_h2_memory(&self, open_calls: usize) -> Result<()> {
        let bytes = open_calls.saturating_sub(FREE_PEAK_CALLS) * H2_BYTES_PER_CALL;
        let (account, mut memory) = (self.memory_account(), self.h2_memory.lock());
        if bytes > memory.bytes() {
            let grown = if memory.is_of(account) {
                memory.grow_to(bytes)
            } else {
                account.reserve(Memory::Buffers, bytes).map(|moved| *memory = moved)
            };
            grown.inspect_err(|_| self.closing.cancel())?;
            self.intake.set_peak_calls(bytes / H2_BYTES_PER_CALL);
        }
        Ok(())
    }

    /// Counts a reply that no rate has paid for, and returns how long to hold it back.
    pub(super) fn refusal_delay(&self, weight: usize) -> Duration {
        let (now, mut last) = (Instant::now(), self.last_free_refusal.lock());
        if last.is_none_or(|last| now - last >= FREE_REFUSAL_INTERVAL) {
            *last = Some(now);
            return Duration::ZERO;
        }
        self.traffic_account().refusal_delay(weight)
    }

    pub(super) fn has_token(&self) -> bool {
        self.token_account.get().is_some()
    }

    /// HTTP/1.1 has no GOAWAY, and closing could cross a request. So a reply must announce it.
    pub(super) fn should_reconnect(&self) -> bool {
        self.is_old.load(Relaxed)
            || self.slot.is_overflow()
            || self.port.is_shutting_down.load(Relaxed)
    }
}

/// An open call or an unread piece of a reply, and the memory that it holds.
pub(super) struct InFlight {
    pub(super) connection: Arc<Connection>,
    memory: Option<Reservation>,
    /// A call for which there was no memory makes the connection's next calls wait instead.
    _refused: Option<IntakeGuard>,
    _open: OpenCount,
}

impl InFlight {
    pub(super) fn reserve(connection: &Arc<Connection>, bytes: usize) -> Result<Self> {
        Ok(Self::new(connection, Some(connection.memory_account().reserve(Memory::Calls, bytes)?)))
    }

    pub(super) fn new(connection: &Arc<Connection>, memory: Option<Reservation>) -> Self {
        connection.activity.in_flight.fetch_add(1, Relaxed);
        Self {
            connection: connection.clone(),
            _refused: memory.is_none().then(|| connection.intake.count(Reason::Refused)),
            memory,
            _open: connection.traffic_account().count_open(),
        }
    }

    pub(super) fn has_memory(&self) -> bool {
        self.memory.is_some()
    }

    /// Whether the connection has presented its first token since this was reserved.
    pub(super) fn is_in_old_account(&self) -> bool {
        self.memory.as_ref().is_some_and(|memory| !memory.is_of(self.connection.memory_account()))
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.connection.activity.in_flight.fetch_sub(1, Relaxed);
    }
}
