//! The operations routes. They need no token and have no rate limit.

use std::sync::Arc;

use axum::response::IntoResponse;
use axum::{Router, extract::State, routing::get};
use http::header::CONTENT_TYPE;

use super::Shared;
use crate::error::{Code, Error, Result};

pub(super) fn routes() -> Router<Arc<Shared>> {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
}

async fn ready(State(shared): State<Arc<Shared>>) -> Result<&'static str> {
    match shared.draining.is_cancelled() {
        true => Err(Error::new(Code::Unavailable, "the server is shutting down")),
        false => Ok("ok\n"),
    }
}

async fn metrics(State(shared): State<Arc<Shared>>) -> Result<impl IntoResponse> {
    let render = tokio::task::spawn_blocking(move || shared.service.render_metrics());
    Ok(([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], render.await.map_err(Error::internal)??))
}
