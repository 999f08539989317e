//! The operations routes. They need no token and have no rate limit.

use std::{sync::Arc, time::Instant};

use axum::extract::State;
use bytes::Bytes;
use http::{Method, header::CONTENT_TYPE};
use tokio::sync::Mutex;

use super::Shared;
use super::routes::{Role, Route};
use crate::clock::unix_seconds;
use crate::error::{Error, Result};

pub(super) fn routes() -> Vec<Route> {
    let page = |id, summary| Role::Page { id, summary, media_type: "text/plain", operation: None };
    let alive = async || "ok\n";
    let renderer = Renderer::default();
    let metrics = move |State(shared): State<Arc<Shared>>| async move {
        let page = renderer.page(move || render(&shared)).await;
        page.map(|page| ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], page))
    };
    vec![
        Route::new(
            Method::GET,
            "/healthz",
            page("GetHealth", "Whether the process serves."),
            alive,
        ),
        Route::new(Method::GET, "/readyz", page("GetReadiness", "Whether it can sign."), ready),
        Route::new(Method::GET, "/metrics", page("GetMetrics", "For Prometheus."), metrics),
    ]
}

async fn ready(State(shared): State<Arc<Shared>>) -> Result<&'static str> {
    shared.readiness().map(|()| "ok\n")
}

/// Anyone may ask for the metrics, and they are megabytes. So they are rendered on one thread at
/// most, and the others of the blocking pool stay free for callers who have a token.
#[derive(Clone, Default)]
struct Renderer(Arc<Mutex<Option<Rendering>>>);

struct Rendering {
    began: Instant,
    page: Bytes,
}

impl Renderer {
    /// A page that was begun after this call. All who waited for the same one share it.
    async fn page(
        &self,
        render: impl FnOnce() -> Result<String> + Send + 'static,
    ) -> Result<Bytes> {
        let asked = Instant::now();
        let mut last = self.0.clone().lock_owned().await;
        if let Some(shared) = last.take().filter(|it| it.began > asked) {
            return Ok(last.insert(shared).page.clone());
        }
        // The lock goes with the work, which a caller who hangs up does not stop.
        let work = move || {
            let rendering = Rendering { began: Instant::now(), page: render()?.into() };
            Ok(last.insert(rendering).page.clone())
        };
        tokio::task::spawn_blocking(work).await.map_err(Error::internal)?
    }
}

fn render(shared: &Shared) -> Result<String> {
    let expiry = shared.tls.as_ref().map_or(0, |tls| unix_seconds(tls.expiry()));
    shared.service.metrics.state.certificate_expiry.set(expiry);
    shared.service.metrics.state.ready.set(shared.readiness().is_ok().into());
    shared.service.render_metrics()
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
