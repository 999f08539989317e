//! The request path. Every transport and every configuration takes these ten steps. A single call
//! is a batch of one, and a stream is a series of batches.
//!
//! | Step | | Where |
//! |---|---|---|
//! | 1. Accept | Check the headers, and reserve memory | `net/call.rs`; `net/mod.rs` has a map |
//! | 2. Route | Name the operation | `api/router.rs`, which calls each adapter's `route` |
//! | 3. Admit | Check staleness, name the principal, take its rate, shed load | `api/exchange.rs`, which calls [`Service::admit`] |
//! | 4. Decode | Read and parse the bounded body | `api/dispatch.rs`, `api/codec.rs` |
//! | 5. Resolve | Authorize, and find the key | [`Service::attempt`], `service/resolve.rs` |
//! | 6. Prepare | Validate the request into work with a cost | [`KeyRequest::prepare`], as in `service/requests/sign.rs` |
//! | 7. Charge | Count that cost against the rate | [`Service::charge`] |
//! | 8. Execute | Compute the work | `pool/mod.rs`, `pool/signing.rs` |
//! | 9. Audit | Write the lines that the reply must wait for | `service/audit.rs` |
//! | 10. Respond | Encode the reply, count the call, and export its span | `api/codec.rs`, [`Service::finish`] |
//!
//! A call that changes a key or token has its handler in `service/keys.rs`, `service/rotation.rs`
//! or `service/tokens.rs`.
//! It replaces steps 6 to 9 with the transaction in `service/transaction.rs`.

use lattisign_proto::MAX_BATCH_ITEMS;

use super::call::Call;
use super::key_request::{KeyRequest, Prepared};
use super::state::Service;
use crate::auth::{Credentials, Usage};
use crate::error::{Code, Error, Result};
use crate::operation::Operation;
use crate::replica::Consistency;
use crate::telemetry::FinishedCall;

/// The outcome of each request of a batch, or an error that fails them all.
pub(super) type Outcomes<R> = Result<Vec<Result<<R as KeyRequest>::Reply>>>;

impl Service {
    /// Step 3. It needs only the headers, so a refused caller cannot make the server hold a body.
    pub(crate) async fn admit(&self, call: &mut Call, credentials: Credentials<'_>) -> Result<()> {
        call.timings = self.spans.is_some().then(Default::default);
        self.replica.require_fresh()?;
        if call.operation.rules().ignores_credentials {
            // Clients send their last token to a login too, and that may have ended.
            return self.take_request(call);
        }
        match self.identify(credentials).await {
            Ok(Some(principal)) => call.principal = principal,
            Ok(None) if call.operation.rules().anonymous && self.rates.allows_anonymous() => {}
            Ok(None) => return Err(credentials.why_anonymous().into()),
            // A wrong token counts against the rate of its address.
            Err(error) => return self.rates.take_one(&call.principal).and(Err(error)),
        }
        self.take_request(call)?;
        if matches!(call.operation, Operation::Sign | Operation::SignJwt) {
            self.pool.require_room(call.principal.id())?;
        }
        Ok(())
    }

    /// The part of step 3 that an open stream repeats for each group of its messages.
    pub(crate) fn take_request(&self, call: &Call) -> Result<()> {
        self.replica.require_fresh()?;
        (call.principal.require_active())
            .and_then(|()| self.rates.take_one(&call.principal))
            .inspect_err(|error| self.audit_refused_token(call, error))
    }

    /// Steps 5 to 9 for a single request.
    pub(crate) async fn run<R: KeyRequest>(&self, call: &Call, request: R) -> Result<R::Reply> {
        self.run_batch(call, &[request]).await?.pop().expect("every request has an outcome")
    }

    /// Steps 5 to 9. A bad request fails alone. Overload, the deadline or the audit log fail all.
    pub(crate) async fn run_batch<R: KeyRequest>(
        &self,
        call: &Call,
        requests: &[R],
    ) -> Outcomes<R> {
        check_batch_len(requests.len())?;
        if R::USES_PRIVATE_KEY {
            self.require_audit()?;
        }
        // Steps 5 to 8 usually run once. They run again after a sync with the store if another
        // replica may just have made the key, or the version that signed.
        let attempt = |earlier| self.attempt(call, requests, earlier);
        let any_stale = |outcomes: &Outcomes<R>| {
            let Ok(outcomes) = outcomes else { return false };
            let mut pairs = requests.iter().zip(outcomes);
            self.replica.is_shared() && pairs.any(|(request, outcome)| request.is_stale(outcome))
        };
        let (outcomes, consistency) = self.replica.retry_after_sync(attempt, any_stale).await;
        let mut outcomes = outcomes?;
        if consistency == Consistency::Unconfirmed {
            let pairs = requests.iter().zip(outcomes);
            outcomes = pairs.map(|(request, outcome)| request.unconfirmed(outcome)).collect();
        }
        self.audit_outcomes(call, requests, &outcomes).await?;
        Ok(outcomes)
    }

    /// Steps 5 to 8. After a sync, it repeats only the requests whose `earlier` outcome is stale.
    async fn attempt<R: KeyRequest>(
        &self,
        call: &Call,
        requests: &[R],
        earlier: Option<Outcomes<R>>,
    ) -> Outcomes<R> {
        let is_retry = earlier.is_some();
        let mut earlier = earlier.transpose()?.into_iter().flatten();
        let mut usage = Usage { requests: requests.len().saturating_sub(1), bytes: 0 };
        let mut work = Vec::with_capacity(requests.len());
        let mut progress = Vec::with_capacity(requests.len());
        for request in requests {
            progress.push(match earlier.next() {
                Some(outcome) if !request.is_stale(&outcome) => Progress::Done(outcome),
                _ => match self.resolve_and_prepare(call, request) {
                    Ok(prepared) => {
                        usage += prepared.usage;
                        work.push(prepared.work);
                        Progress::Computing(prepared.assemble)
                    }
                    Err(error) => Progress::Done(Err(error)),
                },
            });
        }
        if !is_retry {
            self.charge(call, usage)?;
        }
        let outputs =
            self.pool.run(call.principal.id(), work, call.deadline, &call.timings).await?;
        let mut outputs = outputs.into_iter();
        let outcome = |item| match item {
            Progress::Done(outcome) => outcome,
            Progress::Computing(assemble) => {
                outputs.next().expect("all work has an output").and_then(assemble)
            }
        };
        Ok(progress.into_iter().map(outcome).collect())
    }

    /// Steps 5 and 6.
    fn resolve_and_prepare<R: KeyRequest>(&self, call: &Call, request: &R) -> Result<Prepared<R>> {
        match request.key() {
            "" => request.prepare_without_key(self),
            name => request.prepare(self, self.resolve(&call.principal, R::ACTION, name)?),
        }
    }

    /// Step 7. The credit is checked again here. Otherwise a caller could have many calls admitted
    /// at its rate, hold their bodies back, and then send them all as batches.
    pub(super) fn charge(&self, call: &Call, mut usage: Usage) -> Result<()> {
        usage.bytes += call.take_uncharged_bytes();
        self.rates.require_credit(&call.principal)?;
        self.rates.charge(&call.principal, usage);
        Ok(())
    }

    /// Step 7 for a reply on a stream that the service does not answer itself.
    pub(crate) fn charge_for_reply(&self, call: &Call, bytes: usize) -> Result<()> {
        (call.principal.require_active())
            .and_then(|()| self.charge(call, Usage { requests: 1, bytes }))
            .inspect_err(|error| self.metrics.count_refusal(error))
    }

    /// Step 10, for a call or for one message of a stream.
    pub(crate) fn finish(&self, call: &Call, error: Option<&Error>) {
        // A body that never reached step 7 is still charged, and so is a large reply.
        self.rates
            .charge(&call.principal, Usage { requests: 0, bytes: call.take_uncharged_bytes() });
        let (code, took) = (error.map_or(Code::Ok, Error::code), call.started.elapsed());
        self.metrics.requests.observe(call.transport, call.operation, code, took);
        if let Some(error) = error {
            self.metrics.count_refusal(error);
            self.count_denial(call, code);
        }
        if let (Some(spans), Some(timings)) = (&self.spans, &call.timings) {
            let Call { transport, operation, ref trace, .. } = *call;
            spans.export(FinishedCall { transport, operation, code, took, trace, timings });
        }
        tracing::debug!(
            transport = call.transport.name(),
            operation = call.operation.name(),
            peer = %call.address,
            code = code.name(),
            microseconds = took.as_micros() as u64,
            request_id = call.trace.request_id(),
            traceparent = call.trace.traceparent(),
            "request finished"
        );
    }
}

/// How far one request of a batch has come.
enum Progress<Reply, Assemble> {
    Done(Result<Reply>),
    Computing(Assemble),
}

pub(crate) fn check_batch_len(items: usize) -> Result<()> {
    if items > MAX_BATCH_ITEMS {
        return Err(Error::TooLarge(format!("a batch holds at most {MAX_BATCH_ITEMS} requests")));
    }
    Ok(())
}
