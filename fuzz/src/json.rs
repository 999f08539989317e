//! The API's JSON: a body that is accepted is one object, has one reading, and means the same after
//! a round trip through JSON and through protobuf.
//!
//! The input is a kind of message, and the body.

use std::fmt::Debug;

use lattisign_proto::{json, v1};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::Target;
use crate::input::{Check, choose, tagged};

/// Between them they have every kind of field, and so every reader that the messages are given.
const MESSAGES: [(Check<[u8]>, &str); 9] = [
    (exact::<v1::SignRequest>, r#"{"key":"k","message":"aGk=","context":"_-\n8","version":"1"}"#),
    (exact::<v1::VerifyRequest>, "\u{feff}{\"mu\":\"/+8=\",\"digest\":null,\"signature\":\"\"}"),
    (exact::<v1::SignBatchRequest>, r#"{"requests":[{"deterministic":true},{"message":""}]}"#),
    (exact::<v1::CreateKeyRequest>, r#"{"name":"\u00e9","precompute":false,"privateKeyPem":""}"#),
    (exact::<v1::CreateTokenRequest>, r#"{"grants":["admin","sign:*"],"ttl_seconds":4294967295}"#),
    (exact::<v1::ListKeysResponse>, r#"{"keys":[{"versions":[{"created_at":-1}],"new":[1.5]}]}"#),
    (exact::<v1::GetPublicKeyResponse>, r#"{"public_key":"AA","jwk":{"kty":"AKP","pub":"AA"}}"#),
    (settles::<v1::SignJwtRequest>, r#"{"claims":{"n":1.10,"list":[{"a":"}"}]},"ttl_seconds":1}"#),
    (settles::<v1::SignBatchResponse>, r#"{"results":[{"version":1},{"error":{"code":"OK"}}]}"#),
];

/// It needs no fixtures.
#[derive(Default)]
pub struct Json;

impl Target for Json {
    fn seeds(&self) -> Vec<Vec<u8>> {
        (0..).zip(MESSAGES).map(|(kind, (_, body))| tagged(&[kind], body)).collect()
    }

    fn check(&mut self, mut input: &[u8]) -> Option<()> {
        choose(&mut input, &MESSAGES)?.0(input)
    }
}

trait Message: prost::Message + Default + Debug + PartialEq + Serialize + DeserializeOwned {}

impl<M: prost::Message + Default + Debug + PartialEq + Serialize + DeserializeOwned> Message for M {}

/// The message, and the same after a round trip.
fn read<M: Message>(body: &[u8]) -> Option<[M; 2]> {
    let message: M = json::from_slice(body).ok()?;
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    // Base64 may have line breaks and tabs that are not escaped. Nothing else may depart from JSON.
    let spaced = body.iter().map(|byte| if b"\t\r\n".contains(byte) { b' ' } else { *byte });
    let body = Vec::from_iter(spaced);
    assert!(
        body.trim_ascii().starts_with(b"{") && serde_json::from_slice::<IgnoredAny>(&body).is_ok()
    );
    assert_eq!(M::decode(&*message.encode_to_vec()).unwrap(), message);
    let again = json::from_slice(&json::to_vec(&message)).unwrap();
    Some([message, again])
}

fn exact<M: Message>(body: &[u8]) -> Option<()> {
    read::<M>(body).map(|[message, again]| assert_eq!(message, again))
}

/// For messages that writing tidies: absent claims become `{}`, and an error drops other fields.
fn settles<M: Message>(body: &[u8]) -> Option<()> {
    read::<M>(body).map(|[message, again]| assert_eq!(json::to_vec(&message), json::to_vec(&again)))
}
