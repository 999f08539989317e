//! Work that gains nothing from being computed together with more of its kind.

use std::sync::Arc;

use lattisign_proto::v1;

use super::engine::Engine;
use super::task::Task;
use super::worker::{Chunk, Job};
use crate::error::Result;
use crate::keyring::Version;

type Work<T> = dyn Fn(&Engine) -> Result<T> + Send;

pub(crate) struct Errand<T> {
    bytes: usize,
    work: Box<Work<T>>,
}

impl<T> Errand<T> {
    /// `bytes` is what it holds and hashes.
    pub(crate) fn new(bytes: usize, work: impl Fn(&Engine) -> Result<T> + Send + 'static) -> Self {
        Self { bytes, work: Box::new(work) }
    }
}

impl Errand<v1::GetPublicKeyResponse> {
    pub(crate) fn public_key(version: Arc<Version>) -> Self {
        Self::new(0, move |engine| engine.describe_public_key(&version))
    }
}

impl<T: Send + 'static> Task for Errand<T> {
    type Output = T;

    fn bytes(&self) -> usize {
        self.bytes
    }

    fn job(chunk: Chunk<Self>) -> Job {
        Job::alone(chunk)
    }

    fn run(engine: &Engine, errands: &[&Self]) -> Vec<Result<T>> {
        errands.iter().map(|errand| (errand.work)(engine)).collect()
    }
}
