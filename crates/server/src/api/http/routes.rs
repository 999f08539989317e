//! From an HTTP method and path to an operation or a probe.

use std::{collections::BTreeMap, ops::ControlFlow, sync::Arc};

use http::header::{self, ALLOW};
use http::{Method, StatusCode, Uri};

use super::endpoint::HttpEndpoint;
use super::error::error_response;
use crate::api::codec::with_headers;
use crate::api::ops::{OpsPage, OpsPages};
use crate::api::state::ApiState;
use crate::error::Error;
use crate::net::{Request, Response};
use crate::operation::Operation;

pub(in crate::api) struct Routes {
    /// For each path, its methods.
    paths: matchit::Router<Vec<(&'static str, Target)>>,
    ops: OpsPages,
}

#[derive(Clone, Copy)]
enum Target {
    Operation(Operation),
    Ops(OpsPage),
}

impl Routes {
    pub(in crate::api) fn new(state: &Arc<ApiState>, with_api: bool, with_ops: bool) -> Self {
        let mut targets = BTreeMap::<_, Vec<_>>::new();
        let is_served =
            |operation: &&Operation| with_api && (state.web || **operation != Operation::GetPage);
        for &operation in Operation::ALL.iter().filter(is_served) {
            for route in operation.rules().http {
                targets
                    .entry(route.path)
                    .or_default()
                    .push((route.method, Target::Operation(operation)));
            }
        }
        for page in OpsPage::ALL.into_iter().filter(|_| with_ops) {
            targets.insert(page.path(), vec![("GET", Target::Ops(page))]);
        }
        let mut paths = matchit::Router::new();
        for (path, methods) in targets {
            paths.insert(path, methods).expect("the paths do not conflict");
        }
        Self { paths, ops: OpsPages::new(state.clone()) }
    }

    pub(in crate::api) async fn route<'a>(
        &self,
        uri: &'a Uri,
        request: &Request,
    ) -> ControlFlow<Response, (Operation, HttpEndpoint<'a>)> {
        let (method, path) = (&request.head.method, uri.path());
        let Ok(found) = self.paths.at(path) else {
            let error = Error::RouteNotFound { method: method.to_string(), path: path.into() };
            return ControlFlow::Break(error_response(error));
        };
        let wanted = if method == Method::HEAD { "GET" } else { method.as_str() };
        match found.value.iter().find(|(method, _)| *method == wanted) {
            Some((_, Target::Operation(operation))) => {
                let name = found.params.iter().next().map(|(_, name)| name);
                ControlFlow::Continue((*operation, HttpEndpoint { uri, name }))
            }
            Some((_, Target::Ops(page))) => ControlFlow::Break(
                self.ops.respond(*page, &request.head.headers).await.unwrap_or_else(error_response),
            ),
            None if method == Method::OPTIONS
                && matches!(found.value[..], [(_, Target::Operation(Operation::GetJwks))]) =>
            {
                ControlFlow::Break(preflight())
            }
            None => ControlFlow::Break(wrong_method(method, path, found.value)),
        }
    }
}

/// Lets any web page ask for a JWK set. In CORS, `*` does not cover `Authorization`, so a page gets
/// only what is published.
fn preflight() -> Response {
    let mut response = Response::new("".into());
    *response.status_mut() = StatusCode::NO_CONTENT;
    let allowed = [
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
        (header::ACCESS_CONTROL_ALLOW_METHODS, "GET,HEAD"),
        (header::ACCESS_CONTROL_ALLOW_HEADERS, "*"),
        (header::ACCESS_CONTROL_MAX_AGE, "86400"),
    ];
    with_headers(response, allowed)
}

fn wrong_method(method: &Method, path: &str, allowed: &[(&str, Target)]) -> Response {
    let message = format!("wrong method for this route: {method} {path}");
    let mut response = error_response(Error::Unimplemented(message));
    *response.status_mut() = StatusCode::METHOD_NOT_ALLOWED;
    let allowed =
        allowed.iter().map(|(method, _)| if *method == "GET" { "GET,HEAD" } else { method });
    let allowed = allowed.collect::<Vec<_>>().join(",");
    response.headers_mut().insert(ALLOW, allowed.try_into().expect("methods are ASCII"));
    response
}
