//! What all the connections of one port share.

use std::sync::{Arc, atomic::AtomicBool};

use super::account::{Account, Budgets};
use super::slots::Slots;
use crate::telemetry::Metrics;

pub(super) struct Port {
    pub(super) slots: Slots,
    pub(super) token_budgets: Arc<Budgets>,
    pub(super) anonymous_budgets: Arc<Budgets>,
    /// All callers without a token share this account, however many addresses they have.
    pub(super) anonymous: Arc<Account>,
    /// This is set when shutdown begins, although the server may go on serving for a while.
    pub(super) is_shutting_down: AtomicBool,
    pub(super) metrics: Arc<Metrics>,
}

impl Port {
    pub(super) fn new(
        slots: Slots,
        body_bytes_per_token: usize,
        metrics: Arc<Metrics>,
    ) -> Arc<Self> {
        let anonymous_budgets = Budgets::for_anonymous(body_bytes_per_token);
        Arc::new(Self {
            slots,
            token_budgets: Budgets::for_tokens(body_bytes_per_token),
            anonymous: Account::new(&anonymous_budgets),
            anonymous_budgets,
            is_shutting_down: false.into(),
            metrics,
        })
    }
}
