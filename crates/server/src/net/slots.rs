//! The limit on a port's connections, and which connection is evicted when it is reached.
//!
//! A few connections past the limit are accepted as overflow: they can answer probes and be told why
//! they are refused. One that presents a token takes the place of a connection that has not, so
//! nobody can shut out a signer by holding connections open.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::{task::AbortHandle, time::Instant};

use crate::error::{Error, Result};

const MAX_OVERFLOW: usize = 16;
/// A new connection needs time to present its token. So it is not evicted for a newer one until
/// it is this old, or until this many more have arrived.
const GRACE: Duration = Duration::from_secs(2);
const GRACE_ARRIVALS: u64 = 256;
/// The owner of a connection that has presented no token.
const ANONYMOUS: usize = 0;

/// Identifies a token by the address of its account.
#[derive(Clone, Copy)]
pub(super) struct Owner(usize);

impl Owner {
    pub(super) fn of<T>(account: &Arc<T>) -> Self {
        Self(Arc::as_ptr(account).addr())
    }
}

pub(super) struct Slots {
    limit: usize,
    /// The flag that a refusal names.
    flag: &'static str,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    /// By id, so the oldest comes first.
    slots: BTreeMap<u64, Arc<Slot>>,
    next_id: u64,
    overflow: usize,
}

/// One connection's entry.
pub(super) struct Slot {
    id: u64,
    opened: Instant,
    /// This changes only under the table's lock.
    is_overflow: AtomicBool,
    /// Identifies the first token that the connection presented.
    owner: AtomicUsize,
    pub(super) task: OnceLock<AbortHandle>,
}

impl Slot {
    pub(super) fn is_overflow(&self) -> bool {
        self.is_overflow.load(Relaxed)
    }
}

impl Slots {
    pub(super) fn new(limit: usize, flag: &'static str) -> Self {
        Self { limit, flag, table: Mutex::default() }
    }

    /// Finds a slot for a new connection, if need be by closing the oldest one without a token.
    pub(super) fn add(&self) -> Result<Arc<Slot>> {
        let mut table = self.table.lock();
        table.next_id += 1;
        if table.slots.len() >= self.limit.saturating_add(MAX_OVERFLOW) {
            let victim = table.oldest(|slot| slot.owner.load(Relaxed) == ANONYMOUS);
            let victim = victim.filter(|slot| {
                slot.opened.elapsed() >= GRACE || table.next_id - slot.id >= GRACE_ARRIVALS
            });
            table.close(&*victim.ok_or_else(|| self.refusal())?);
        }
        let is_overflow = table.regular() >= self.limit;
        table.overflow += usize::from(is_overflow);
        let (id, owner) = (table.next_id, ANONYMOUS.into());
        let slot = Arc::new(Slot {
            id,
            opened: Instant::now(),
            is_overflow: is_overflow.into(),
            owner,
            task: OnceLock::new(),
        });
        table.slots.insert(id, slot.clone());
        Ok(slot)
    }

    pub(super) fn remove(&self, slot: &Slot) {
        self.table.lock().remove(slot);
    }

    /// Records who calls on the connection. Fails if it is overflow and no other can be evicted.
    pub(super) fn claim(&self, slot: &Slot, token: Option<Owner>) -> Result<()> {
        if slot.is_overflow() {
            self.promote(slot, token)?;
        }
        if let Some(Owner(token)) = token.filter(|_| slot.owner.load(Relaxed) == ANONYMOUS) {
            slot.owner.store(token, Relaxed);
        }
        Ok(())
    }

    fn promote(&self, slot: &Slot, token: Option<Owner>) -> Result<()> {
        let mut table = self.table.lock();
        if !slot.is_overflow() || !table.slots.contains_key(&slot.id) {
            return Ok(());
        }
        if table.regular() >= self.limit {
            let victim = token.and_then(|Owner(token)| table.victim_for(token, self.limit));
            table.close(&*victim.ok_or_else(|| self.refusal())?);
        }
        slot.is_overflow.store(false, Relaxed);
        table.overflow -= 1;
        Ok(())
    }

    fn refusal(&self) -> Error {
        Error::TooManyConnections { limit: self.limit, flag: self.flag }
    }
}

impl Table {
    fn regular(&self) -> usize {
        self.slots.len() - self.overflow
    }

    fn oldest(&self, matches: impl Fn(&Slot) -> bool) -> Option<Arc<Slot>> {
        self.slots.values().find(|slot| matches(slot)).cloned()
    }

    /// The oldest connection without a token, or else the oldest of another token that holds more
    /// than half of all connections. A token's only connection is never evicted.
    fn victim_for(&self, token: usize, limit: usize) -> Option<Arc<Slot>> {
        let oldest_of = |owner| {
            self.oldest(|slot| {
                slot.task.get().is_some()
                    && !slot.is_overflow()
                    && slot.owner.load(Relaxed) == owner
            })
        };
        oldest_of(ANONYMOUS).or_else(|| {
            let mut counts = HashMap::<usize, usize>::new();
            for slot in self.slots.values().filter(|slot| !slot.is_overflow()) {
                *counts.entry(slot.owner.load(Relaxed)).or_default() += 1;
            }
            let largest = counts.into_iter().find(|(_, count)| *count > (limit / 2).max(1))?.0;
            oldest_of(largest).filter(|_| largest != token)
        })
    }

    fn close(&mut self, slot: &Slot) {
        self.remove(slot);
        slot.task.get().inspect(|task| task.abort());
    }

    fn remove(&mut self, slot: &Slot) {
        if self.slots.remove(&slot.id).is_some() {
            self.overflow -= usize::from(slot.is_overflow());
        }
    }
}
