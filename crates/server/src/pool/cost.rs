//! What work is expected to cost, in CPU time and in memory.

use std::iter::Sum;
use std::ops::{Add, Sub};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use lattisign_core::Algorithm;

use crate::telemetry::CoreOperation;

/// Hashing or parsing takes about a microsecond for this many bytes.
const BYTES_PER_MICRO: usize = 400;
/// The estimate for an algorithm that has not been timed yet.
const INITIAL_NANOS: u32 = 1_000_000;
/// Making an SLH-DSA key or signature is charged at least this, so that it is slow work from the
/// first call on. With the largest sets it takes a hundred times as long.
const MIN_SLH_DSA_NANOS: u32 = 5_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cost {
    pub(super) items: usize,
    /// The memory that the work holds while it waits.
    pub(super) bytes: usize,
    /// The estimated CPU time.
    pub(super) micros: usize,
}

impl Cost {
    /// One item that holds `bytes`, reads them once, and takes `micros` beyond that.
    pub(crate) fn new(micros: usize, bytes: usize) -> Self {
        Self { items: 1, bytes, micros: micros + bytes / BYTES_PER_MICRO }
    }

    pub(crate) fn micros(self) -> usize {
        self.micros
    }

    /// The same item, with the cost of a further step.
    pub(crate) fn and_then(self, step: Self) -> Self {
        Self { items: self.items, ..self + step }
    }

    pub(super) fn fits(self, limit: Self) -> bool {
        self.items <= limit.items && self.bytes <= limit.bytes && self.micros <= limit.micros
    }

    pub(super) fn map(self, change: impl Fn(usize) -> usize) -> Self {
        Self { items: change(self.items), bytes: change(self.bytes), micros: change(self.micros) }
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, Self { items, bytes, micros }: Self) -> Self {
        Self { items: self.items + items, bytes: self.bytes + bytes, micros: self.micros + micros }
    }
}

impl Sub for Cost {
    type Output = Self;

    fn sub(self, Self { items, bytes, micros }: Self) -> Self {
        Self { items: self.items - items, bytes: self.bytes - bytes, micros: self.micros - micros }
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), Add::add)
    }
}

/// The CPU time of each algorithm's operations, as a moving average of their real durations. So the
/// estimates fit any processor, and a new algorithm needs no entry in a table.
pub(super) struct Estimates(Vec<[AtomicU32; CoreOperation::COUNT]>);

impl Estimates {
    pub(super) fn new() -> Self {
        Self(Algorithm::all().map(|_| std::array::from_fn(|_| INITIAL_NANOS.into())).collect())
    }

    pub(super) fn micros(&self, operation: CoreOperation, algorithm: Algorithm) -> usize {
        let is_slow = algorithm.is_slh_dsa() && !matches!(operation, CoreOperation::Verify);
        let estimate = self.0[algorithm.index()][operation as usize].load(Relaxed);
        estimate.max(if is_slow { MIN_SLH_DSA_NANOS } else { 0 }).div_ceil(1000) as usize
    }

    pub(super) fn learn(&self, operation: CoreOperation, algorithm: Algorithm, took: Duration) {
        let estimate = &self.0[algorithm.index()][operation as usize];
        let old = estimate.load(Relaxed);
        // A long sample may only mean that the thread was preempted, so it counts for little.
        let sample = u32::try_from(took.as_nanos()).unwrap_or(u32::MAX).min(old.saturating_mul(2));
        let new = if sample < old { old - (old - sample) / 4 } else { old + (sample - old) / 8 };
        estimate.store(new.max(1000), Relaxed);
    }
}

#[test]
fn an_estimate_follows_its_samples_and_shrugs_off_one_long_pause() {
    let (estimates, algorithm) = (Estimates::new(), Algorithm::ML_DSA_65);
    let after = |samples, micros| {
        let took = Duration::from_micros(micros);
        (0..samples).for_each(|_| estimates.learn(CoreOperation::Sign, algorithm, took));
        estimates.micros(CoreOperation::Sign, algorithm)
    };
    assert_eq!([after(40, 48), after(1, 1_000_000), after(200, 9000)], [49, 55, 9000]);
    assert_eq!(estimates.micros(CoreOperation::Verify, algorithm), 1000);
}

#[test]
fn an_slh_dsa_signature_is_never_quick_enough_for_a_batch() {
    let (estimates, algorithm) = (Estimates::new(), "SLH-DSA-SHAKE-128f".parse().unwrap());
    let cost = |operation| estimates.micros(operation, algorithm);
    assert_eq!([cost(CoreOperation::Sign), cost(CoreOperation::Verify)], [5000, 1000]);
}
