//! What is known about a call besides its message.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{net::SocketAddr, sync::Arc, time::Instant};

use crate::audit::Record;
use crate::auth::Principal;
use crate::error::Code;
use crate::operation::{Operation, Transport};
use crate::telemetry::{Timings, Trace};

pub(crate) struct Call {
    pub(crate) transport: Transport,
    pub(crate) operation: Operation,
    /// The caller is anonymous until `Service::admit` has identified it.
    pub(crate) principal: Principal,
    pub(crate) address: SocketAddr,
    pub(crate) trace: Trace,
    pub(crate) started: Instant,
    pub(crate) deadline: Option<Instant>,
    /// Only a server that exports spans has them.
    pub(crate) timings: Option<Arc<Timings>>,
    /// The bytes that the call has moved and that its caller's rate has not yet been charged for.
    uncharged_bytes: AtomicUsize,
}

impl Call {
    pub(crate) fn new(
        transport: Transport,
        operation: Operation,
        address: SocketAddr,
        trace: Trace,
    ) -> Self {
        Self {
            transport,
            operation,
            principal: Principal::Anonymous(address.ip()),
            address,
            trace,
            started: Instant::now(),
            deadline: None,
            timings: None,
            uncharged_bytes: 0.into(),
        }
    }

    /// Copies the call for the next messages of a stream, with a new start time and nothing charged.
    pub(crate) fn duplicate(&self) -> Self {
        Self {
            principal: self.principal.clone(),
            trace: self.trace.clone(),
            timings: self.timings.clone(),
            started: Instant::now(),
            uncharged_bytes: 0.into(),
            ..*self
        }
    }

    /// Counts the time that `write` takes as the call's wait for the audit log.
    pub(super) async fn wait_for_audit<T>(&self, write: impl Future<Output = T>) -> T {
        let began = self.timings.as_ref().map(|timings| (timings, Instant::now()));
        let outcome = write.await;
        if let Some((timings, began)) = began {
            timings.audit.add(began.elapsed());
        }
        outcome
    }

    pub(crate) fn count_bytes(&self, bytes: usize) {
        self.uncharged_bytes.fetch_add(bytes, Relaxed);
    }

    pub(super) fn take_uncharged_bytes(&self) -> usize {
        self.uncharged_bytes.swap(0, Relaxed)
    }

    /// An audit record with the fields that every line of this call has.
    pub(super) fn record(&self, outcome: Code) -> Record<'_> {
        let token = self.principal.token();
        Record {
            token_id: token.map_or("", |token| &token.id),
            team: token.map_or("", |token| &token.record.team),
            caller_subject: self.principal.subject(),
            address: Some(self.address.ip().to_canonical()),
            request_id: self.trace.request_id(),
            traceparent: self.trace.traceparent(),
            ..Record::new(self.principal.log_name(), self.operation.name(), outcome)
        }
    }
}
