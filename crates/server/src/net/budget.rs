//! A number of bytes that many accounts share.

use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering::Relaxed};

use crate::error::{Error, Result};

/// No account may hold more than half of a budget.
pub(super) struct Budget {
    total: usize,
    /// An account draws on the total only in whole steps of this size. So most calls touch no
    /// shared counter, and an account that holds less than a step is never refused.
    step: usize,
    /// This is signed, because a step may be returned just before its taker has counted it.
    steps_taken: AtomicIsize,
    /// A refusal names what is held, and by whom.
    what: &'static str,
    whose: &'static str,
}

impl Budget {
    pub(super) fn new(total: usize, step: usize, what: &'static str, whose: &'static str) -> Self {
        Self { total, step, steps_taken: 0.into(), what, whose }
    }

    /// `held` is what the account holds of this budget.
    pub(super) fn take(&self, held: &AtomicUsize, bytes: usize) -> Result<()> {
        let before = held.fetch_add(bytes, Relaxed);
        let steps = self.steps_between(before, before + bytes);
        let fits_total = steps == 0
            || self.steps_taken.fetch_add(steps, Relaxed) + steps
                <= self.steps_between(0, self.total);
        let (whose, limit) = if before + bytes > self.total / 2 {
            (self.whose, self.total / 2)
        } else if !fits_total {
            ("all callers", self.total)
        } else {
            return Ok(());
        };
        // The bytes and their steps were counted above, so a refusal must return both.
        self.give_back(held, bytes);
        Err(Error::MemoryFull { what: self.what, whose, limit })
    }

    pub(super) fn give_back(&self, held: &AtomicUsize, bytes: usize) {
        let before = held.fetch_sub(bytes, Relaxed);
        let steps = self.steps_between(before - bytes, before);
        if steps > 0 {
            self.steps_taken.fetch_sub(steps, Relaxed);
        }
    }

    fn steps_between(&self, low: usize, high: usize) -> isize {
        (high / self.step - low / self.step) as isize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STEP: usize = 64 << 10;

    #[test]
    fn an_account_gets_half_and_a_small_one_is_never_crowded_out() {
        let budget = Budget::new(8 * STEP, STEP, "things", "this account");
        let accounts = [0; 3].map(AtomicUsize::new);
        let take = |who: usize, bytes| budget.take(&accounts[who], bytes);
        let refusal = |who, bytes| take(who, bytes).unwrap_err().message();

        take(0, 4 * STEP).unwrap();
        assert!(refusal(0, 1).contains("of this account are at their limit of 262144 bytes"));
        take(1, 4 * STEP).unwrap();
        take(2, STEP - 1).unwrap();
        assert!(refusal(2, 1).contains("of all callers are at their limit of 524288 bytes"));
        budget.give_back(&accounts[0], 4 * STEP);
        assert!(take(2, 3 * STEP + 1).is_ok());
    }

    #[test]
    fn threads_that_share_an_account_give_all_of_it_back() {
        let (budget, held) = (Budget::new(8 * STEP, STEP, "", ""), AtomicUsize::new(0));
        std::thread::scope(|scope| {
            for stride in [977, 7919, 30_011, 104_729] {
                let (budget, held) = (&budget, &held);
                scope.spawn(move || {
                    for bytes in (0..20_000).map(|n| n * stride % (3 * STEP)) {
                        if budget.take(held, bytes).is_ok() {
                            budget.give_back(held, bytes);
                        }
                    }
                });
            }
        });
        assert_eq!((held.into_inner(), budget.steps_taken.into_inner()), (0, 0));
    }
}
