//! The routes for probes and Prometheus. They need no token and have no rate limit.

use std::{io::Write, sync::Arc, time::Instant};

use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, HeaderMap, HeaderValue, VARY};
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
    plain: Renderer,
    gzipped: Renderer,
}

impl OpsPages {
    pub(super) fn new(state: Arc<ApiState>) -> Self {
        Self { state, plain: Renderer::default(), gzipped: Renderer::default() }
    }

    pub(super) async fn respond(&self, page: OpsPage, headers: &HeaderMap) -> Result<Response> {
        let ok = || typed_response("text/plain; charset=utf-8", "ok\n");
        match page {
            OpsPage::Health => Ok(ok()),
            OpsPage::Readiness => self.state.readiness().map(|()| ok()),
            OpsPage::Metrics => self.metrics(accepts_gzip(headers)).await,
        }
    }

    async fn metrics(&self, wants_gzip: bool) -> Result<Response> {
        let state = self.state.clone();
        let page = if wants_gzip {
            self.gzipped.page(move || gzip(&render(&state)?)).await?
        } else {
            self.plain.page(move || render(&state)).await?
        };
        let mut response = typed_response(prometheus::TEXT_FORMAT, page);
        let headers = response.headers_mut();
        headers.insert(VARY, HeaderValue::from_name(ACCEPT_ENCODING));
        headers.extend(wants_gzip.then(|| (CONTENT_ENCODING, HeaderValue::from_static("gzip"))));
        Ok(response)
    }
}

fn accepts_gzip(headers: &HeaderMap) -> bool {
    let lists = headers.get_all(ACCEPT_ENCODING).iter().filter_map(|list| list.to_str().ok());
    lists.flat_map(|list| list.split(',')).any(|choice| {
        let (name, weight) = choice.split_once(';').unwrap_or((choice, ""));
        let weight = weight.split_once('=').and_then(|(_, number)| number.trim().parse().ok());
        name.trim().eq_ignore_ascii_case("gzip") && weight != Some(0.0)
    })
}

fn gzip(page: &str) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(page.as_bytes()).and_then(|()| encoder.finish()).map_err(Error::internal)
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
    async fn page<T: Into<Bytes>>(
        &self,
        render: impl FnOnce() -> Result<T> + Send + 'static,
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
    let (finish, until_told) = std::sync::mpsc::channel::<String>();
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
