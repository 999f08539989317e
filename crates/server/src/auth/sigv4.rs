//! AWS's Signature Version 4, by which its clients show that they hold an access key.

use std::time::UNIX_EPOCH;

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::hmac::{self, HMAC_SHA256};
use http::header::{AUTHORIZATION, HOST};
use http::request::Parts;
use parking_lot::RwLock;
use zeroize::Zeroizing;

use crate::error::AuthFailure::{self, IncompleteSignature};

const SCHEME: &str = "AWS4-HMAC-SHA256";
/// Within this time a request can be replayed.
const MAX_SKEW_SECONDS: u64 = 5 * 60;
/// Otherwise a request could be replayed elsewhere, later, or as another action.
const REQUIRED_HEADERS: [&str; 3] = ["host", "x-amz-date", "x-amz-target"];
const MAX_SIGNED_HEADERS: usize = 32;

/// What a request claims, before its access key is looked up.
pub(crate) struct SignedRequest {
    pub(super) access_key_id: String,
    pub(crate) region: String,
    /// `DATE/REGION/kms/aws4_request`
    scope: String,
    string_to_sign: String,
    signature: [u8; 32],
}

impl SignedRequest {
    /// Returns `None` unless the request has such a signature. `now` is the Unix time.
    pub(crate) fn read(head: &Parts, body: &[u8], now: i64) -> Result<Option<Self>, AuthFailure> {
        let header = |name: &str| head.headers.get(name).and_then(|value| value.to_str().ok());
        let Some(fields) =
            header(AUTHORIZATION.as_str()).and_then(|text| text.strip_prefix(SCHEME))
        else {
            return Ok(None);
        };
        let field = |name| {
            let value = fields.split(',').find_map(|field| field.trim().strip_prefix(name));
            value.ok_or(IncompleteSignature("it needs Credential, SignedHeaders and Signature"))
        };
        let (credential, names) = (field("Credential=")?, field("SignedHeaders=")?);
        let mut signature = [0; 32];
        hex::decode_to_slice(field("Signature=")?, &mut signature)
            .map_err(|_| IncompleteSignature("Signature must be 64 hexadecimal digits"))?;
        let time = header("x-amz-date").unwrap_or_default();
        let signed_at = parse_time(time)
            .ok_or(IncompleteSignature("X-Amz-Date must be a time such as 20270101T000000Z"))?;
        let (access_key_id, scope) = credential.split_once('/').unwrap_or_default();
        let region = region_of(scope, time).ok_or(IncompleteSignature(
            "Credential must be ID/DATE/REGION/kms/aws4_request, with the day of X-Amz-Date",
        ))?;
        let request_hash = hex::encode(digest(&SHA256, &canonical_request(head, names, body)?));
        if signed_at.abs_diff(now) > MAX_SKEW_SECONDS {
            return Err(AuthFailure::StaleSignature);
        }
        Ok(Some(Self {
            access_key_id: access_key_id.into(),
            region: region.into(),
            scope: scope.into(),
            string_to_sign: [SCHEME, time, scope, &request_hash].join("\n"),
            signature,
        }))
    }
}

fn parse_time(text: &str) -> Option<i64> {
    let [year, month, day, hour, minute, rest] =
        [0..4, 4..6, 6..8, 8..11, 11..13, 13..text.len()].map(|range| text.get(range));
    let text = [year?, "-", month?, "-", day?, hour?, ":", minute?, ":", rest?].concat();
    let time = humantime::parse_rfc3339(&text).ok()?;
    time.duration_since(UNIX_EPOCH).ok()?.as_secs().try_into().ok()
}

/// Replies repeat the region in their ARNs, so it must be plain text.
fn region_of<'a>(scope: &'a str, time: &str) -> Option<&'a str> {
    let region = scope.strip_prefix(time.get(..8)?)?.strip_prefix('/')?;
    let region = region.strip_suffix("/kms/aws4_request")?;
    let is_plain = region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    (is_plain && (1..=63).contains(&region.len())).then_some(region)
}

/// The path is always `/`, and there is no query.
fn canonical_request(head: &Parts, names: &str, body: &[u8]) -> Result<Vec<u8>, AuthFailure> {
    let list: Vec<_> = names.split(';').take(MAX_SIGNED_HEADERS + 1).collect();
    if list.len() > MAX_SIGNED_HEADERS || !list.is_sorted_by(|a, b| a < b) {
        return Err(IncompleteSignature(
            "SignedHeaders must be sorted, and name at most 32 headers",
        ));
    }
    if !REQUIRED_HEADERS.iter().all(|name| list.contains(name)) {
        return Err(IncompleteSignature(
            "SignedHeaders must name host, x-amz-date and x-amz-target",
        ));
    }
    let mut text = Vec::with_capacity(512);
    text.extend(b"POST\n/\n\n");
    for name in list {
        // HTTP/2 carries the host in the URI.
        let authority =
            head.uri.authority().filter(|_| name == HOST && !head.headers.contains_key(HOST));
        let values = head.headers.get_all(name).into_iter().map(|value| value.as_bytes());
        let values = values.chain(authority.map(|host| host.as_str().as_bytes()));
        text.extend(name.as_bytes());
        for (index, value) in values.enumerate() {
            text.push(if index == 0 { b':' } else { b',' });
            let words = value.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
            for (index, word) in words.enumerate() {
                text.extend(&b" "[..index.min(1)]);
                text.extend(word);
            }
        }
        text.push(b'\n');
    }
    text.extend(["\n", names, "\n", &hex::encode(digest(&SHA256, body))].concat().as_bytes());
    Ok(text)
}

/// The secret of an access key.
pub(super) struct AccessSecret {
    /// It has the prefix with which the derivation starts.
    prefixed: Zeroizing<Vec<u8>>,
    /// The last scope that was used, and the key derived for it, which takes four HMACs.
    last: RwLock<Option<(String, hmac::Key)>>,
}

impl AccessSecret {
    pub(super) fn new(secret: &[u8]) -> Self {
        Self { prefixed: Zeroizing::new([b"AWS4", secret].concat()), last: None.into() }
    }

    pub(super) fn check(&self, request: &SignedRequest) -> Result<(), AuthFailure> {
        let verify = |key: &hmac::Key| {
            hmac::verify(key, request.string_to_sign.as_bytes(), &request.signature)
                .map_err(|_| AuthFailure::WrongSignature)
        };
        if let Some((_, key)) =
            self.last.read().as_ref().filter(|(scope, _)| *scope == request.scope)
        {
            return verify(key);
        }
        let next = |key, part: &str| {
            hmac::Key::new(HMAC_SHA256, hmac::sign(&key, part.as_bytes()).as_ref())
        };
        let key = request.scope.split('/').fold(hmac::Key::new(HMAC_SHA256, &self.prefixed), next);
        verify(&key)?;
        *self.last.write() = Some((request.scope.clone(), key));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIGNED_AT: i64 = 1_767_225_600;
    const HEADER: &str = "AWS4-HMAC-SHA256 Credential=ID/20260101/us-east-1/kms/aws4_request, \
        SignedHeaders=content-type;host;x-amz-date;x-amz-target, \
        Signature=3587ac15458e58d07867bbd2e69effa240e42d8dd85de00d15aaba98bc70d421";

    fn outcome(header: &str, target: &str, body: &str, now: i64) -> String {
        let request = http::Request::post("http://localhost:8080/")
            .header("authorization", header)
            .header("content-type", " application/x-amz-json-1.1")
            .header("x-amz-date", "20260101T000000Z")
            .header("x-amz-target", target);
        let (head, ()) = request.body(()).unwrap().into_parts();
        let secret = AccessSecret::new(b"test-secret");
        let check = || secret.check(&SignedRequest::read(&head, body.as_bytes(), now)?.unwrap());
        // The second check uses the derived key that the first has kept.
        let [first, second] = [check(), check()].map(|outcome| format!("{outcome:?}"));
        assert_eq!(first, second);
        first
    }

    #[test]
    fn a_signature_covers_the_action_the_body_and_the_time() {
        let target = "TrentService.ListKeys";
        for skew in [-300, 300] {
            assert_eq!(outcome(HEADER, target, "{}", SIGNED_AT + skew), "Ok(())");
            assert!(
                outcome(HEADER, target, "{}", SIGNED_AT + skew + skew.signum()).contains("Stale")
            );
        }
        assert!(outcome(HEADER, target, "{} ", SIGNED_AT).contains("Wrong"));
        assert!(outcome(HEADER, "TrentService.Sign", "{}", SIGNED_AT).contains("Wrong"));
        for (old, new) in [
            (";x-amz-target", ""),
            ("host;", "host;host;"),
            ("/kms/", "/s3/"),
            ("0101/", "0102/"),
            ("us-east-1", "a\"b"),
            ("d421", ""),
            ("Credential", "credential"),
        ] {
            assert!(
                outcome(&HEADER.replace(old, new), target, "{}", SIGNED_AT).contains("Incomplete"),
                "{old}"
            );
        }
    }
}
