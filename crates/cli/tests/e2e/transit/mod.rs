//! Vault's Transit API.

mod callers;
mod clients;
mod differential;
mod import;
mod keys;
mod migrate;
mod options;
pub(crate) mod real_vault;
mod signing;
mod system;

use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};

use crate::api::{Reply, base64};
use crate::harness::{Server, assert_mentions};

impl Server {
    /// Makes a call such as `PUT transit/keys/k` as Vault's clients do, with these extra headers.
    async fn vault_with(&self, call: &str, headers: &[(&str, &str)], body: String) -> Reply {
        let (method, path) = call.split_once(' ').unwrap();
        let token = self.token.as_deref().map(|token| ("x-vault-token", token));
        let request = (headers.iter().copied().chain(token).chain([("host", &*self.address)]))
            .fold(http::Request::builder(), |request, (name, value)| request.header(name, value));
        let request = request.method(method).uri(format!("/v1/{path}")).body(body).unwrap();
        let socket = tokio::net::TcpStream::connect(&self.address).await.unwrap();
        let opened = hyper::client::conn::http1::handshake(TokioIo::new(socket)).await.unwrap();
        let (mut sender, _driver) = (opened.0, tokio::spawn(opened.1));
        let (head, body) = sender.send_request(request).await.unwrap().into_parts();
        let body = String::from_utf8_lossy(&body.collect().await.unwrap().to_bytes()).into();
        Reply { status: head.status.as_u16(), headers: head.headers, body }
    }

    pub(crate) async fn vault(&self, call: &str, body: Value) -> Reply {
        self.vault_with(call, &[], body.to_string()).await
    }

    /// Makes a call that must succeed, and returns its `data`.
    async fn data(&self, call: &str, body: Value) -> Value {
        self.vault(call, body).await.json(200)["data"].take()
    }

    /// Creates a key with this many versions, and returns each version's signature of `hello()`.
    async fn key_with_versions(&self, name: &str, versions: usize) -> Vec<Value> {
        self.data(&format!("POST transit/keys/{name}"), json!({"type": "mldsa-44"})).await;
        let mut signatures = Vec::new();
        for version in 1..=versions {
            if version > 1 {
                let now = json!({"key": name, "activate_after_seconds": 0});
                self.ok(crate::api::Via::Http, crate::api::Rpc::RotateKey, now).await;
            }
            let mut signed = self.data(&format!("POST transit/sign/{name}"), hello()).await;
            assert_eq!(signed["key_version"], version);
            signatures.push(signed["signature"].take());
        }
        signatures
    }
}

impl Reply {
    #[track_caller]
    pub(crate) fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{:.300}", self.body);
        // With a `charset`, hvac would not read the errors.
        assert_eq!(self.headers["content-type"], "application/json");
        assert_eq!(self.headers["cache-control"], "no-store");
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    pub(crate) fn assert_error(&self, status: u16, cause: &str) {
        let body = self.json(status);
        assert_eq!(body.as_object().unwrap().len(), 1);
        assert_mentions(body["errors"][0].as_str().unwrap(), cause);
    }

    #[track_caller]
    fn assert_absent(&self) {
        assert_eq!(self.json(404), json!({"errors": []}));
    }
}

fn hello() -> Value {
    json!({"input": base64("hello")})
}

fn hello_signed(signature: &Value) -> Value {
    json!({"input": base64("hello"), "signature": signature})
}
