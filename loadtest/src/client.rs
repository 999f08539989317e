//! Single calls, to prepare a run or to check it afterwards.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use lattisign_client::internal::frame;
use lattisign_proto::json;
use prost::Message;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::target::Target;
use crate::transport::{Caller, Protocol};

const CALL_TIMEOUT: Duration = Duration::from_secs(60);

/// One connection, on which any refusal is an error.
pub struct Client {
    caller: Caller,
    protocol: Protocol,
}

impl Client {
    /// Connects. Calls are unary, whichever kind of gRPC is asked for.
    pub async fn connect(target: &Target, protocol: Protocol) -> Result<Self> {
        let protocol = if protocol == Protocol::Http { protocol } else { Protocol::Grpc };
        let caller = Caller::connect(target, protocol, 1, 1).await?.remove(0);
        Ok(Self { caller, protocol })
    }

    /// Sends a message of the API to an RPC's path, or to a route that takes it as its body.
    pub async fn call<R: Message + Default + DeserializeOwned>(
        &mut self,
        path: &str,
        request: &(impl Message + Serialize),
    ) -> Result<R> {
        decode(self.protocol, self.send(path, encode(self.protocol, request)).await?)
    }

    /// Sends a body as it is. Over HTTP, an empty one makes a GET.
    pub async fn send(&mut self, path: &str, body: Bytes) -> Result<Bytes> {
        let path = path.parse()?;
        let reply = tokio::time::timeout(CALL_TIMEOUT, self.caller.call(&path, body)).await;
        let reply = reply.with_context(|| format!("{path} got no reply in {CALL_TIMEOUT:?}"))?;
        reply.map_err(|failure| {
            let hint = match failure.code.as_str() {
                "UNAUTHENTICATED" => " (check --token-file or LATTISIGN_TOKEN)",
                _ => "",
            };
            anyhow!("{}: {}{hint}", failure.code, failure.message)
        })
    }
}

pub(crate) fn encode(protocol: Protocol, message: &(impl Message + Serialize)) -> Bytes {
    if protocol != Protocol::Http {
        return frame(message).into();
    }
    let mut body = serde_json::from_slice(&json::to_vec(message)).expect("it was written as JSON");
    omit_unset_text(&mut body);
    body.to_string().into()
}

/// An older server refuses a field that it does not know, even an empty one.
fn omit_unset_text(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, value| name == "message" || value != "");
            fields.values_mut().for_each(omit_unset_text);
        }
        Value::Array(items) => items.iter_mut().for_each(omit_unset_text),
        _ => {}
    }
}

pub(crate) fn decode<M: Message + Default + DeserializeOwned>(
    protocol: Protocol,
    reply: Bytes,
) -> Result<M> {
    Ok(if protocol == Protocol::Http { json::from_slice(&reply)? } else { M::decode(reply)? })
}

#[test]
fn a_json_request_has_only_fields_that_the_first_release_knows() {
    use lattisign_proto::v1::{SignBatchRequest, SignRequest};

    let item = SignRequest { key: "k".into(), message: Some(Bytes::new()), ..Default::default() };
    let body = encode(Protocol::Http, &SignBatchRequest { requests: vec![item] });
    let body: Value = serde_json::from_slice(&body).unwrap();
    let mut fields = body["requests"][0].as_object().unwrap().keys();
    let known = ["key", "message", "mu", "digest", "context", "version", "deterministic"];
    assert!(fields.all(|name| known.contains(&name.as_str())), "{body}");
    assert_eq!(body["requests"][0]["message"], "");
}
