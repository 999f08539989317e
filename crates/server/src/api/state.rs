//! What the adapters share.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::mounts::Mounts;
use crate::error::{Error, Result};
use crate::net::Tls;
use crate::service::Service;

pub(crate) struct ApiState {
    pub(crate) service: Arc<Service>,
    pub(crate) tls: Option<Arc<Tls>>,
    pub(super) mounts: Mounts,
    /// Whether the web pages are served.
    pub(super) web: bool,
    /// This is cancelled when shutdown begins. The server is then not ready, but still serves.
    pub(crate) shutting_down: CancellationToken,
    /// This is cancelled after the drain delay, when the server takes no more calls.
    pub(crate) draining: CancellationToken,
}

impl ApiState {
    pub(crate) fn new(
        service: Arc<Service>,
        tls: Option<Arc<Tls>>,
        mounts: Mounts,
        web: bool,
    ) -> Arc<Self> {
        let (shutting_down, draining) = Default::default();
        Arc::new(Self { service, tls, mounts, web, shutting_down, draining })
    }

    pub(super) fn readiness(&self) -> Result<()> {
        if self.shutting_down.is_cancelled() {
            return Err(Error::ShuttingDown);
        }
        self.service.readiness()
    }
}
