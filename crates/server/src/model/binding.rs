//! Which JWTs of an outside issuer stand for a token.

use std::collections::BTreeMap;

use lattisign_proto::v1;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Error, Result};

const MAX_CLAIMS: usize = 32;
const MAX_TEXT_BYTES: usize = 1024;
/// Every caller of an issuer can get a JWT with any of these.
const SHARED_BY_ALL: [&str; 6] = ["iss", "aud", "exp", "nbf", "iat", "jti"];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Binding {
    pub(crate) issuer: String,
    audience: String,
    /// From a claim's name or JSON Pointer to a value, or to a prefix and a final `*`.
    claims: BTreeMap<String, String>,
    /// It grows with each binding of an issuer, because seconds cannot tell which is the oldest.
    pub(crate) order: u64,
}

impl Binding {
    /// `claims` are the members of the request's object.
    pub(crate) fn new(
        issuer: String,
        audience: String,
        claims: BTreeMap<String, Value>,
    ) -> Result<Self> {
        if !(1..=MAX_TEXT_BYTES).contains(&audience.len()) {
            return Err(Error::invalid(format!(
                "`oidc.audience` needs 1 to {MAX_TEXT_BYTES} bytes; without it, a JWT for another \
                 service would be accepted here"
            )));
        }
        let is_telling = |name: &String| !SHARED_BY_ALL.contains(&name.trim_start_matches('/'));
        if claims.len() > MAX_CLAIMS || !claims.keys().any(is_telling) {
            return Err(Error::invalid(format!(
                "`oidc.claims` needs 1 to {MAX_CLAIMS} claims, with one such as `sub` that tells \
                 this caller from the issuer's others"
            )));
        }
        let checked = claims.into_iter().map(|(name, value)| match pattern(&name, &value) {
            Ok(pattern) => Ok((name, pattern)),
            Err(why) => Err(Error::invalid(format!("bad claim `{name:.64}` in `oidc`: {why}"))),
        });
        Ok(Self { issuer, audience, claims: checked.collect::<Result<_>>()?, order: 0 })
    }

    /// `claims` are those of a JWT that this binding's issuer has signed.
    pub(crate) fn matches(&self, claims: &Value) -> bool {
        let has_audience = values(&claims["aud"]).iter().any(|value| *value == *self.audience);
        has_audience
            && self.claims.iter().all(|(name, pattern)| {
                let claim =
                    if name.starts_with('/') { claims.pointer(name) } else { claims.get(name) };
                let mut texts = claim.map_or(&[][..], values).iter().filter_map(scalar_text);
                texts.any(|text| match pattern.strip_suffix('*') {
                    Some(prefix) => text.starts_with(prefix),
                    None => text == *pattern,
                })
            })
    }

    pub(crate) fn describe(&self) -> v1::OidcBinding {
        v1::OidcBinding {
            issuer: self.issuer.clone(),
            audience: self.audience.clone(),
            claims: serde_json::to_string(&self.claims).expect("text has a JSON form"),
        }
    }
}

fn pattern(name: &str, value: &Value) -> Result<String, &'static str> {
    let text = scalar_text(value).ok_or(
        "its value must be a string, a number, true or false; name a nested claim by a JSON \
         Pointer, such as /kubernetes.io/namespace",
    )?;
    match text.strip_suffix('*').unwrap_or(&text) {
        _ if name.is_empty() => Err("its name is empty"),
        _ if name.len().max(text.len()) > MAX_TEXT_BYTES => Err("it is over 1,024 bytes"),
        "" => Err("an empty value or a bare `*` would not tell callers apart"),
        start if start.contains('*') => Err("a `*` may only come last"),
        _ => Ok(text),
    }
}

/// A claim that is a list, such as `aud` or `groups`, has each of its values.
fn values(claim: &Value) -> &[Value] {
    claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice)
}

/// Issuers differ on whether `true` and numbers are strings, so all are compared as text.
fn scalar_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn binding(claims: Value) -> Result<Binding> {
        Binding::new("issuer".into(), "us".into(), serde_json::from_value(claims).unwrap())
    }

    #[test]
    fn every_claim_must_match_by_its_value_or_prefix() {
        let jwt = json!({
            "aud": ["them", "us"], "sub": "repo:a/b:ref:main", "protected": true, "id": "7",
            "groups": ["x", "y"], "kubernetes.io": {"namespace": "build"},
        });
        let matches = |claims| binding(claims).unwrap().matches(&jwt);
        assert!(matches(json!({"sub": "repo:a/b:*", "protected": "true", "id": 7, "groups": "y"})));
        assert!(matches(json!({"/kubernetes.io/namespace": "build"})));
        for other in [
            json!({"sub": "repo:a/b"}),
            json!({"sub": "Repo:*"}),
            json!({"sub": "repo:*", "missing": "x"}),
            json!({"kubernetes.io": "{*"}),
            json!({"namespace": "build"}),
        ] {
            assert!(!matches(other.clone()), "{other}");
        }
        let binding = binding(json!({"sub": "s"})).unwrap();
        let audiences = [json!("us"), json!("use"), json!([]), Value::Null];
        let accepted = audiences.map(|aud| binding.matches(&json!({"sub": "s", "aud": aud})));
        assert_eq!(accepted, [true, false, false, false]);
    }

    #[test]
    fn a_binding_that_would_let_everyone_in_is_refused() {
        for claims in [
            json!({}),
            json!({"sub": "*"}),
            json!({"sub": ""}),
            json!({"sub": "a*b"}),
            json!({"sub": null}),
            json!({"iss": "issuer", "/aud": "us"}),
        ] {
            assert!(binding(claims.clone()).is_err(), "{claims}");
        }
    }
}
