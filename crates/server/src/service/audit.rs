//! Step 9 of the request path: which calls get a line in the audit log, and what it holds.

use super::call::Call;
use super::key_request::{AuditInput, KeyRequest};
use super::state::Service;
use crate::audit::{AuditLog, Digest, Record};
use crate::error::{Code, Error, Result};
use crate::pool::Cost;

/// A batch's further denials are only counted, because they cost their sender almost nothing.
const MAX_DENIAL_LINES: u64 = 8;
const HASHED_BYTES_PER_MICRO: usize = 1000;

impl Service {
    /// Fails if the audit log is failing, so that no work is done whose result cannot be sent.
    pub(super) fn require_audit(&self) -> Result<()> {
        let outcome = self.audit.as_ref().map_or(Ok(()), AuditLog::check);
        outcome.inspect_err(|_| self.metrics.audit_failures.inc())
    }

    /// Returns once the records have reached the kernel.
    pub(super) async fn write_audit(&self, records: &[Record<'_>]) -> Result<()> {
        let Some(audit) = self.audit.as_ref().filter(|_| !records.is_empty()) else {
            return Ok(());
        };
        audit
            .append(records.iter().copied())
            .await
            .inspect_err(|_| self.metrics.audit_failures.inc())
    }

    pub(super) async fn audit_outcomes<R: KeyRequest>(
        &self,
        call: &Call,
        requests: &[R],
        outcomes: &[Result<R::Reply>],
    ) -> Result<()> {
        if self.audit.is_none() {
            return Ok(());
        }
        let digests = self.digests(call, requests.iter().map(R::audit_input).collect()).await?;
        let (mut records, mut denials) = (Vec::new(), 0);
        for ((request, outcome), input) in requests.iter().zip(outcomes).zip(digests) {
            let code = Code::of(outcome);
            let is_denied = code == Code::PermissionDenied;
            denials += u64::from(is_denied);
            let gets_line =
                if is_denied { denials <= MAX_DENIAL_LINES } else { R::USES_PRIVATE_KEY };
            if gets_line {
                let version = Some(request.version()).filter(|version| *version != 0);
                let (key, note) = (request.key(), request.note());
                let record = Record { key, version, input, note, ..call.record(code) };
                records.push(match outcome {
                    Ok(reply) => request.audit_success(reply, record),
                    Err(_) => record,
                });
            }
        }
        if denials > MAX_DENIAL_LINES {
            let count = Some(denials - MAX_DENIAL_LINES);
            records.push(Record { count, ..call.record(Code::PermissionDenied) });
        }
        let written = call.wait_for_audit(self.write_audit(&records)).await;
        // Verifying goes on without the log, and a denial stands whether or not it is written.
        if R::USES_PRIVATE_KEY { written } else { Ok(()) }
    }

    async fn digests(
        &self,
        call: &Call,
        inputs: Vec<Option<AuditInput>>,
    ) -> Result<Vec<Option<Digest>>> {
        let length = |input: &AuditInput| match input {
            AuditInput::Hashed(bytes) => bytes.len(),
            AuditInput::Mu(_) => 0,
        };
        let digest = |input| match input {
            AuditInput::Hashed(bytes) => Digest::of(&bytes),
            AuditInput::Mu(mu) => Digest::Mu(mu),
        };
        let cost = Cost::new(
            inputs.iter().flatten().map(length).sum::<usize>() / HASHED_BYTES_PER_MICRO,
            0,
        );
        let hash_all = move || inputs.into_iter().map(|input| input.map(digest)).collect();
        self.offload(call, cost, hash_all).await
    }

    /// Passes `outcome` through. A denial stands whether or not its line is written.
    pub(super) async fn audit_if_denied<T>(
        &self,
        call: &Call,
        key: &str,
        outcome: Result<T>,
    ) -> Result<T> {
        if Code::of(&outcome) == Code::PermissionDenied {
            let _ =
                self.write_audit(&[Record { key, ..call.record(Code::PermissionDenied) }]).await;
        }
        outcome
    }

    /// Names a token that is expired, revoked or over its rate. The call does not wait for the line.
    pub(super) fn audit_refused_token(&self, call: &Call, error: &Error) {
        if let (Some(audit), Some(token)) = (&self.audit, call.principal.token())
            && token.should_log_refusal()
        {
            drop(audit.append([Record { detail: &error.message(), ..call.record(error.code()) }]));
        }
    }

    /// Anyone can cause these refusals, so the audit log gets only their number.
    pub(super) fn count_denial(&self, call: &Call, code: Code) {
        if let (Some(audit), Code::Unauthenticated | Code::ResourceExhausted) = (&self.audit, code)
        {
            audit.count_denial(call.operation.name(), code);
        }
    }
}
