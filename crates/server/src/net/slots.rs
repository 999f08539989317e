//! The limit on a port's connections, and who gives way when it is reached.
//!
//! A few connections past the limit are accepted as surplus: they can answer probes and be told why
//! they are refused. One that presents a token takes the place of a connection that has not, so
//! nobody can shut out a signer by holding connections open.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::{task::AbortHandle, time::Instant};

use crate::error::{Error, Result};

const MAX_SURPLUS: usize = 16;
/// A new connection needs time to present its token. So it does not give way to a newer one until
/// it is this old, or until this many more have arrived.
const GRACE: Duration = Duration::from_secs(2);
const GRACE_ARRIVALS: u64 = 256;
/// The owner of a connection that has presented no token.
const ANONYMOUS: usize = 0;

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
    surplus: usize,
}

/// One connection's entry.
pub(super) struct Slot {
    id: u64,
    opened: Instant,
    /// This changes only under the table's lock.
    is_surplus: AtomicBool,
    /// Identifies the first token that the connection presented.
    owner: AtomicUsize,
    pub(super) task: OnceLock<AbortHandle>,
}

impl Slot {
    pub(super) fn is_surplus(&self) -> bool {
        self.is_surplus.load(Relaxed)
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
        if table.slots.len() >= self.limit.saturating_add(MAX_SURPLUS) {
            let victim = table.oldest(|slot| slot.owner.load(Relaxed) == ANONYMOUS);
            let victim = victim.filter(|slot| {
                slot.opened.elapsed() >= GRACE || table.next_id - slot.id >= GRACE_ARRIVALS
            });
            table.close(&*victim.ok_or_else(|| self.refusal())?);
        }
        let is_surplus = table.regular() >= self.limit;
        table.surplus += usize::from(is_surplus);
        let (id, owner) = (table.next_id, ANONYMOUS.into());
        let slot = Arc::new(Slot {
            id,
            opened: Instant::now(),
            is_surplus: is_surplus.into(),
            owner,
            task: OnceLock::new(),
        });
        table.slots.insert(id, slot.clone());
        Ok(slot)
    }

    pub(super) fn remove(&self, slot: &Slot) {
        self.table.lock().remove(slot);
    }

    /// Records who calls on the connection. Fails if it is surplus and nobody has to give way.
    pub(super) fn admit(&self, slot: &Slot, token: Option<usize>) -> Result<()> {
        if slot.is_surplus() {
            self.promote(slot, token)?;
        }
        if let Some(token) = token.filter(|_| slot.owner.load(Relaxed) == ANONYMOUS) {
            slot.owner.store(token, Relaxed);
        }
        Ok(())
    }

    fn promote(&self, slot: &Slot, token: Option<usize>) -> Result<()> {
        let mut table = self.table.lock();
        if !slot.is_surplus() || !table.slots.contains_key(&slot.id) {
            return Ok(());
        }
        if table.regular() >= self.limit {
            let victim = token.and_then(|token| table.gives_way_to(token, self.limit));
            table.close(&*victim.ok_or_else(|| self.refusal())?);
        }
        slot.is_surplus.store(false, Relaxed);
        table.surplus -= 1;
        Ok(())
    }

    fn refusal(&self) -> Error {
        Error::TooManyConnections { limit: self.limit, flag: self.flag }
    }
}

impl Table {
    fn regular(&self) -> usize {
        self.slots.len() - self.surplus
    }

    fn oldest(&self, matches: impl Fn(&Slot) -> bool) -> Option<Arc<Slot>> {
        self.slots.values().find(|slot| matches(slot)).cloned()
    }

    /// The oldest connection without a token, or else the oldest of another token that holds more
    /// than half of all connections.
    fn gives_way_to(&self, token: usize, limit: usize) -> Option<Arc<Slot>> {
        let oldest_of =
            |owner| self.oldest(|slot| !slot.is_surplus() && slot.owner.load(Relaxed) == owner);
        oldest_of(ANONYMOUS).or_else(|| {
            let mut counts = HashMap::<usize, usize>::new();
            for slot in self.slots.values().filter(|slot| !slot.is_surplus()) {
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
            self.surplus -= usize::from(slot.is_surplus());
        }
    }
}
