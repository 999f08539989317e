//! What the pipeline needs to know about each kind of request that uses a key.

use std::sync::Arc;

use bytes::Bytes;

use super::state::Service;
use crate::audit::Record;
use crate::auth::{Action, Usage};
use crate::error::{Code, Error, Result};
use crate::keyring::Key;
use crate::pool::Work;

/// A request that uses a key. The implementations are in `requests/`.
pub(crate) trait KeyRequest: Sized + Send + Sync + 'static {
    type Work: Work;
    type Reply: Send + Sync + 'static;

    /// The action that the caller must be granted on the key.
    const ACTION: Action;

    /// If so, every outcome is audited, and the request fails while the audit log does. Otherwise
    /// only denials are audited.
    const USES_PRIVATE_KEY: bool = !Self::ACTION.is_public();

    /// The name of the stored key, or an empty string.
    fn key(&self) -> &str;

    /// Validates the request and turns it into work. The caller is already authorized for `key`.
    fn prepare(&self, service: &Service, key: Arc<Key>) -> Result<Prepared<Self>>;

    /// Takes the place of [`Self::prepare`] when the request names no stored key.
    fn prepare_without_key(&self, _: &Service) -> Result<Prepared<Self>> {
        Err(missing_key())
    }

    /// The version that the request names, or 0. The audit line of a failed request has it.
    fn version(&self) -> u32 {
        0
    }

    /// What the audit line's `input` is computed from.
    fn audit_input(&self) -> Option<AuditInput> {
        None
    }

    /// The caller's text for the audit line.
    fn note(&self) -> &str {
        ""
    }

    /// Adds fields to the audit record of a successful request. Only successful requests have
    /// validated fields, so only theirs are logged.
    fn audit_success<'a>(&'a self, _: &'a Self::Reply, record: Record<'a>) -> Record<'a> {
        record
    }

    /// Whether a version that another replica has just added could change this reply.
    fn reply_may_be_stale(&self, _: &Self::Reply) -> bool {
        false
    }

    /// Whether the outcome needs a sync with the store before it can be trusted.
    fn is_stale(&self, outcome: &Result<Self::Reply>) -> bool {
        match outcome {
            Ok(reply) => self.reply_may_be_stale(reply),
            Err(error) => error_may_be_stale(error, Self::ACTION),
        }
    }

    /// The outcome to give when a sync with the store failed. By default a reply stands.
    fn unconfirmed(&self, outcome: Result<Self::Reply>) -> Result<Self::Reply> {
        outcome.map_err(Error::unconfirmed)
    }
}

pub(crate) enum AuditInput {
    /// A message, digest, claims or ciphertext. The line has its hash.
    Hashed(Bytes),
    Mu([u8; 64]),
}

/// A validated request: work for the pool, and how its output becomes the reply.
pub(crate) struct Prepared<R: KeyRequest> {
    pub(super) work: R::Work,
    pub(super) assemble: Box<dyn FnOnce(Output<R>) -> Result<R::Reply> + Send>,
    /// What the request costs against the rate, beyond one request and its body.
    pub(super) usage: Usage,
}

type Output<R> = <<R as KeyRequest>::Work as Work>::Output;

impl<R: KeyRequest> Prepared<R> {
    /// For work whose output is the reply.
    pub(super) fn new(work: R::Work) -> Self
    where
        R::Work: Work<Output = R::Reply>,
    {
        Self::assembled_by(work, Ok)
    }

    /// For a signed format, which builds its reply around the signature.
    pub(super) fn assembled_by(
        work: R::Work,
        assemble: impl FnOnce(Output<R>) -> Result<R::Reply> + Send + 'static,
    ) -> Self {
        Self { work, assemble: Box::new(assemble), usage: Usage::default() }
    }
}

pub(super) fn missing_key() -> Error {
    Error::invalid("`key` is missing: name the key to use")
}

/// Whether a change that this replica has not seen could make the error go away.
pub(super) fn error_may_be_stale(error: &Error, action: Action) -> bool {
    match error.code() {
        _ if matches!(error, Error::NoVersionFits(_)) => true,
        Code::NotFound | Code::FailedPrecondition | Code::Unauthenticated => true,
        // The key may just have been published.
        Code::PermissionDenied => action.is_public(),
        _ => false,
    }
}
