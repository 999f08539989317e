//! A JWK set as pieces that are encoded once. A set can have tens of megabytes, so every reply and
//! every later set shares the pieces of the versions that have not changed.

use std::sync::{Arc, OnceLock};

use aws_lc_rs::digest::{Context, SHA256};
use bytes::Bytes;
use lattisign_proto::{json, v1};
use prost::Message;

/// One version's JWK.
pub(crate) struct EncodedJwk {
    pub(crate) kid: String,
    /// The JWK as a member of a JSON array, with the comma before it.
    json: Bytes,
    /// A `GetJwksResponse` with only this key. Protobuf messages are joined by concatenation.
    protobuf: OnceLock<Bytes>,
}

impl EncodedJwk {
    pub(crate) fn new(jwk: v1::Jwk) -> Self {
        let json = [b",", &json::to_vec(&jwk)[..]].concat().into();
        Self { kid: jwk.kid, json, protobuf: OnceLock::new() }
    }

    /// Few servers are asked over gRPC, so this form is made at its first use.
    fn protobuf(&self) -> &Bytes {
        self.protobuf.get_or_init(|| {
            let jwk = json::from_slice(&self.json[1..]).expect("this JSON was written from a JWK");
            v1::GetJwksResponse { keys: vec![jwk], max_age_seconds: 0 }.encode_to_vec().into()
        })
    }
}

pub(crate) struct JwkSet {
    keys: Vec<Arc<EncodedJwk>>,
    /// Each `kid` is a hash of its key, so this identifies the set on every replica.
    pub(crate) hash_of_kids: [u8; 16],
    json: Arc<[Bytes]>,
    protobuf: OnceLock<Arc<[Bytes]>>,
}

impl JwkSet {
    pub(crate) fn new(keys: Vec<Arc<EncodedJwk>>) -> Self {
        let mut hash = Context::new(&SHA256);
        keys.iter().for_each(|key| hash.update(key.kid.as_bytes()));
        let hash_of_kids = *hash.finish().as_ref().first_chunk().expect("SHA-256 has 32 bytes");
        // The first member has no comma before it.
        let members =
            keys.iter().enumerate().map(|(index, key)| key.json.slice(usize::from(index == 0)..));
        let json = [Bytes::from(r#"{"keys":["#)].into_iter().chain(members).collect();
        Self { keys, hash_of_kids, json, protobuf: OnceLock::new() }
    }

    /// A `GetJwksResponse` as JSON: the shared pieces, and the piece that ends them.
    pub(crate) fn json(&self, max_age_seconds: u32) -> (Arc<[Bytes]>, Bytes) {
        (self.json.clone(), format!(r#"],"max_age_seconds":{max_age_seconds}}}"#).into())
    }

    /// The same as protobuf.
    pub(crate) fn protobuf(&self, max_age_seconds: u32) -> (Arc<[Bytes]>, Bytes) {
        let encode = || self.keys.iter().map(|key| key.protobuf().clone()).collect();
        let end = v1::GetJwksResponse { keys: Vec::new(), max_age_seconds }.encode_to_vec();
        (self.protobuf.get_or_init(encode).clone(), end.into())
    }

    /// The number of keys that a call of [`Self::protobuf`] may have to encode.
    pub(crate) fn keys_without_protobuf(&self) -> usize {
        if self.protobuf.get().is_some() { 0 } else { self.keys.len() }
    }
}

#[test]
fn the_pieces_are_the_encodings_of_the_whole_message() {
    for (count, max_age_seconds) in [(0, 0), (1, 300), (3, 0)] {
        let jwk = |number: u32| v1::Jwk { kid: number.to_string(), ..Default::default() };
        let whole = v1::GetJwksResponse { keys: (0..count).map(jwk).collect(), max_age_seconds };
        let set =
            JwkSet::new(whole.keys.iter().map(|key| EncodedJwk::new(key.clone()).into()).collect());
        let joined = |(pieces, end): (Arc<[Bytes]>, Bytes)| [pieces.concat(), end.into()].concat();
        assert_eq!(joined(set.json(max_age_seconds)), json::to_vec(&whole));
        assert_eq!(joined(set.protobuf(max_age_seconds)), whole.encode_to_vec());
    }
}
