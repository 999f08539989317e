//! The state of one connection: who is calling on it, and what its calls hold.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::{net::SocketAddr, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::account::{Account, Memory, OpenCount, Reservation};
use super::intake::{Hold, IntakeControl};
use super::port::Port;
use super::slots::Slot;
use super::tls::ClientCertificate;
use super::watchdog::Activity;
use crate::error::Result;

/// h2 keeps about this much for each call, and does not free it while the connection lasts.
const BYTES_PER_CALL_SLOT: usize = 1 << 10;
/// Every connection has this many such slots without a reservation.
const FREE_CALL_SLOTS: usize = 8;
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
    call_slots: Mutex<Reservation>,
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
            call_slots: own_account.empty_reservation(Memory::Buffers).into(),
            last_free_refusal: None.into(),
            own_account,
            port,
        })
    }

    /// Records an admitted caller, and returns the account that pays for its body. `token` is where
    /// the caller's token keeps its account. Fails if the connection is one too many.
    pub(crate) fn admit_caller(
        &self,
        token: Option<&OnceLock<Arc<Account>>>,
    ) -> Result<Arc<Account>> {
        let account =
            token.map(|token| token.get_or_init(|| Account::new(&self.port.token_budgets)));
        self.port.slots.admit(&self.slot, account.map(|account| Arc::as_ptr(account).addr()))?;
        let Some(account) = account else { return Ok(self.port.anonymous.clone()) };
        self.token_account.get_or_init(|| {
            *self.counted_as_open.lock() = account.count_open();
            self.activity.note_token();
            account.clone()
        });
        Ok(account.clone())
    }

    /// The account that pays for the connection's calls and buffers.
    pub(super) fn memory_account(&self) -> &Arc<Account> {
        self.token_account.get().unwrap_or(&self.own_account)
    }

    /// The account by which its calls take turns and its refusals are delayed.
    pub(super) fn traffic_account(&self) -> &Arc<Account> {
        self.token_account.get().unwrap_or(&self.port.anonymous)
    }

    /// Pays for h2's slots when the connection has more calls open than ever before. If there is no
    /// room, the client is asked to reconnect, which frees them.
    pub(super) fn reserve_call_slots(&self, open_calls: usize) -> Result<()> {
        let bytes = open_calls.saturating_sub(FREE_CALL_SLOTS) * BYTES_PER_CALL_SLOT;
        let (account, mut slots) = (self.memory_account(), self.call_slots.lock());
        if bytes > slots.bytes() {
            let grown = if slots.is_of(account) {
                slots.grow_to(bytes)
            } else {
                account.reserve(Memory::Buffers, bytes).map(|moved| *slots = moved)
            };
            grown.inspect_err(|_| self.closing.cancel())?;
            self.intake.set_paid_slots(bytes / BYTES_PER_CALL_SLOT);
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
            || self.slot.is_surplus()
            || self.port.is_shutting_down.load(Relaxed)
    }
}

/// An open call or an unread piece of a reply, and the memory that it holds.
pub(super) struct InFlight {
    pub(super) connection: Arc<Connection>,
    /// A call for which there was no memory instead holds back the connection's next calls.
    memory: std::result::Result<Reservation, Hold>,
    _open: OpenCount,
}

impl InFlight {
    pub(super) fn reserve(connection: &Arc<Connection>, bytes: usize) -> Result<Self> {
        Ok(Self::new(connection, Ok(connection.memory_account().reserve(Memory::Calls, bytes)?)))
    }

    pub(super) fn without_memory(connection: &Arc<Connection>) -> Self {
        Self::new(connection, Err(connection.intake.hold_refused()))
    }

    fn new(connection: &Arc<Connection>, memory: std::result::Result<Reservation, Hold>) -> Self {
        connection.activity.in_flight.fetch_add(1, Relaxed);
        Self {
            connection: connection.clone(),
            memory,
            _open: connection.traffic_account().count_open(),
        }
    }

    /// Whether the connection has presented its first token since this was reserved.
    pub(super) fn is_in_old_account(&self) -> bool {
        self.memory.as_ref().is_ok_and(|memory| !memory.is_of(self.connection.memory_account()))
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.connection.activity.in_flight.fetch_sub(1, Relaxed);
    }
}
