//! The routes for probes and Prometheus. They need no token and have no rate limit.

use std::{sync::Arc, time::Instant};

use bytes::Bytes;
use tokio::sync::Mutex;

use super::codec::typed_response;
use super::state::ApiState;
use crate::clock::unix_seconds;
use crate::error::{Error, Result};
use crate::net::Response;

#[derive(Clone, Copy)]
pub(super) enum OpsPage {
    Health,
    Readiness,
    Metrics,
}

impl OpsPage {
    pub(super) const ALL: [Self; 3] = [Self::Health, Self::Readiness, Self::Metrics];

    pub(super) fn path(self) -> &'static str {
        match self {
            Self::Health => "/healthz",
            Self::Readiness => "/readyz",
            Self::Metrics => "/metrics",
        }
    }

    /// The page's id and summary in the OpenAPI document.
    pub(super) fn summary(self) -> (&'static str, &'static str) {
        match self {
            Self::Health => ("GetHealth", "Whether the process serves."),
            Self::Readiness => ("GetReadiness", "Whether it can sign."),
            Self::Metrics => ("GetMetrics", "For Prometheus."),
        }
    }
}

pub(super) struct OpsPages {
    state: Arc<ApiState>,
    renderer: Renderer,
}

impl OpsPages {
    pub(super) fn new(state: Arc<ApiState>) -> Self {
        Self { state, renderer: Renderer::default() }
    }

    pub(super) async fn respond(&self, page: OpsPage) -> Result<Response> {
        let ok = || typed_response("text/plain; charset=utf-8", "ok\n");
        match page {
            OpsPage::Health => Ok(ok()),
            OpsPage::Readiness => self.state.readiness().map(|()| ok()),
            OpsPage::Metrics => {
                let state = self.state.clone();
                let page = self.renderer.page(move || render(&state)).await?;
                Ok(typed_response(prometheus::TEXT_FORMAT, page))
            }
        }
    }
}

/// Anyone may ask for the metrics, and the page is large. So only one thread at a time renders it.
#[derive(Clone, Default)]
struct Renderer(Arc<Mutex<Option<Rendering>>>);

struct Rendering {
    began: Instant,
    page: Bytes,
}

impl Renderer {
    /// Returns a page whose rendering began after this call. Callers that wait together share one.
    async fn page(
        &self,
        render: impl FnOnce() -> Result<String> + Send + 'static,
    ) -> Result<Bytes> {
        let asked = Instant::now();
        let mut last = self.0.clone().lock_owned().await;
        if let Some(recent) = last.as_ref().filter(|rendering| rendering.began > asked) {
            return Ok(recent.page.clone());
        }
        // The lock moves into the task, because the task goes on if its caller hangs up.
        let work = move || {
            let rendering = Rendering { began: Instant::now(), page: render()?.into() };
            Ok(last.insert(rendering).page.clone())
        };
        tokio::task::spawn_blocking(work).await.map_err(Error::internal)?
    }
}

fn render(state: &ApiState) -> Result<String> {
    let expiry = state.tls.as_ref().map_or(0, |tls| unix_seconds(tls.expiry()));
    state.service.metrics.certificate_expiry.set(expiry);
    state.service.metrics.ready.set(state.readiness().is_ok().into());
    state.service.render_metrics()
}

#[tokio::test]
async fn scrapes_that_wait_share_the_next_rendering_even_if_the_first_hangs_up() {
    use futures_util::{FutureExt, future::join_all};

    let renderer = Renderer::default();
    let (finish, until_told) = std::sync::mpsc::channel();
    let (begun, until_begun) = tokio::sync::oneshot::channel();
    let first = renderer.page(move || {
        begun.send(()).unwrap();
        until_told.recv().map_err(Error::internal)
    });
    assert!(first.now_or_never().is_none());
    until_begun.await.unwrap();

    let scrape = |number: u32| Box::pin(renderer.page(move || Ok(number.to_string())));
    let mut crowd: Vec<_> = (0..150).map(scrape).collect();
    assert!(crowd.iter_mut().all(|scrape| scrape.now_or_never().is_none()));
    finish.send("too old".into()).unwrap();
    assert!(join_all(crowd).await.into_iter().all(|page| page.unwrap() == "0"));
    assert_eq!(scrape(150).await.unwrap(), "150");
}
