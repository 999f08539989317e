//! JSON over one HTTP/1.1 connection.

use anyhow::Result;
use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE, HOST};
use http::{HeaderMap, HeaderValue, Method, uri::PathAndQuery};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use lattisign_proto::v1;

use super::failure::Failure;
use crate::target::Target;

pub(crate) struct Connection {
    target: Target,
    headers: HeaderMap,
    sender: SendRequest<Full<Bytes>>,
}

impl Connection {
    pub(super) async fn open(target: &Target) -> Result<Self> {
        let (sender, connection) =
            handshake(TokioIo::new(target.endpoint.connect(http::Version::HTTP_11).await?)).await?;
        tokio::spawn(connection);
        let mut headers = HeaderMap::new();
        headers.insert(HOST, target.endpoint.authority().as_str().parse()?);
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.extend(target.credentials.authorization().map(|value| (AUTHORIZATION, value)));
        headers.extend(target.http_headers.clone());
        Ok(Self { target: target.clone(), headers, sender })
    }

    pub(super) async fn call(
        &mut self,
        path: &PathAndQuery,
        body: Bytes,
    ) -> Result<Bytes, Failure> {
        if self.sender.ready().await.is_err() {
            *self = Box::pin(Self::open(&self.target)).await.map_err(Failure::connection)?;
        }
        let method = if body.is_empty() { Method::GET } else { Method::POST };
        let mut request = http::Request::new(Full::new(body));
        *request.method_mut() = method;
        *request.uri_mut() = path.clone().into();
        *request.headers_mut() = self.headers.clone();
        let response = self.sender.send_request(request).await.map_err(Failure::connection)?;
        let status = response.status();
        let body = response.into_body().collect().await.map_err(Failure::connection)?.to_bytes();
        if status.is_success() {
            return Ok(body);
        }
        Err(match serde_json::from_slice(&body) {
            Ok(ErrorBody { error }) => Failure { code: error.code, message: error.message },
            Err(_) => Failure::http(status.as_u16(), &body),
        })
    }
}

#[derive(serde::Deserialize)]
struct ErrorBody {
    error: v1::Error,
}
