//! Makes a connection wait for its caller's turn when it sends much input that starts no call.
//!
//! Pings, settings and bodies that nobody wants take a network thread's time as calls do, but no
//! rate applies to them. A turn only lets the other callers run first, so it does not slow down an
//! upload or a stream on an idle server.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Costs are in units of one frame, which h2 handles in well under a microsecond.
const COST_PER_TURN: usize = 256;
/// A read is a system call, and often causes a write.
const MIN_READ_COST: usize = 96;
const BYTES_PER_UNIT: usize = 128;

/// The cost of a connection's input since its last turn, or since its last call, which takes a turn
/// of its own. Only the connection's task changes it.
#[derive(Default)]
pub(super) struct InputCost(AtomicUsize);

impl InputCost {
    pub(super) fn add_frame(&self) {
        self.set(self.get() + 1);
    }

    pub(super) fn add_read(&self, bytes: usize) {
        self.set(self.get() + MIN_READ_COST.max(bytes / BYTES_PER_UNIT));
    }

    pub(super) fn needs_turn(&self) -> bool {
        self.get() >= COST_PER_TURN
    }

    pub(super) fn clear(&self) {
        self.set(0);
    }

    fn get(&self) -> usize {
        self.0.load(Relaxed)
    }

    fn set(&self, cost: usize) {
        self.0.store(cost, Relaxed);
    }
}
