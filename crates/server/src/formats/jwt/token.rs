//! Building a token's signing input, and checking a token's header and claims.

use std::collections::BTreeMap;

use base64_simd::URL_SAFE_NO_PAD;
use lattisign_core::{ClassicalOptions, EcdsaEncoding, Padding, SaltLength};
use serde_json::{Value, value::RawValue};

use super::error::JwtError;
use super::members::Members;
use crate::error::{Error, Result};

const TIMES: [&str; 3] = ["exp", "nbf", "iat"];
const MAX_TYP_BYTES: usize = 128;

/// Returns the caller's claims unchanged, with `exp` added if `ttl_seconds` asks for it.
pub(crate) fn payload(claims: &str, ttl_seconds: u32, now: i64) -> Result<String> {
    let claims = if claims.is_empty() { "{}" } else { claims };
    let members =
        Members::parse(claims).map_err(|why| Error::invalid(format!("bad `claims`: {why}")))?;
    if let Some(name) = TIMES.into_iter().find(|name| members.time(name).is_err()) {
        let message = format!("the claim `{name}` must be a number of seconds since 1970");
        return Err(Error::invalid(message));
    }
    let claims = claims.trim_ascii();
    match (members.has("exp"), ttl_seconds) {
        (true, 0) => Ok(claims.into()),
        (false, 1..) => {
            let open = claims.strip_suffix('}').expect("it is an object");
            let comma = if members.is_empty() { "" } else { "," };
            Ok(format!(r#"{open}{comma}"exp":{}}}"#, now + i64::from(ttl_seconds)))
        }
        (true, 1..) => Err(Error::invalid("give the claim `exp` or `ttl_seconds`, not both")),
        (false, 0) => {
            Err(Error::invalid("a token must expire: give the claim `exp`, or `ttl_seconds`"))
        }
    }
}

/// Returns the token up to its second dot, which is the part that is signed.
pub(crate) fn signing_input(alg: &str, kid: &str, typ: &str, payload: &str) -> Result<String> {
    // These characters need no escape in JSON.
    let is_plain = |byte: u8| (b' '..=b'~').contains(&byte) && !b"\"\\".contains(&byte);
    if typ.len() > MAX_TYP_BYTES || !typ.bytes().all(is_plain) {
        return Err(Error::invalid(format!(
            "`typ` is a media type such as `at+jwt`: at most {MAX_TYP_BYTES} ASCII characters, \
             without quotes or backslashes"
        )));
    }
    let typ = if typ.is_empty() { "JWT" } else { typ };
    let header = format!(r#"{{"alg":"{alg}","kid":"{kid}","typ":"{typ}"}}"#);
    let mut input = URL_SAFE_NO_PAD.encode_to_string(header);
    append_part(&mut input, payload.as_bytes());
    Ok(input)
}

/// How the algorithm that JOSE calls `alg` differs from its defaults (RFC 7518, section 3).
pub(crate) fn options_of(alg: &str) -> Option<ClassicalOptions> {
    let mut options = ClassicalOptions::default();
    match alg {
        "ES256" | "ES384" | "ES512" => options.encoding = Some(EcdsaEncoding::Raw),
        "RS256" => options.padding = Some(Padding::Pkcs1v15),
        "PS256" => options.salt_length = Some(SaltLength::Hash),
        _ => return None,
    }
    Some(options)
}

pub(crate) fn append_part(token: &mut String, part: &[u8]) {
    token.push('.');
    URL_SAFE_NO_PAD.encode_append(part, token);
}

/// Reads a JSON object in which no name is repeated.
pub(crate) fn parse_claims(text: &str) -> Result<BTreeMap<String, Value>, serde_json::Error> {
    Members::parse(text).and_then(|_| serde_json::from_str(text))
}

/// The claims `sub` and `jti`, as JSON.
pub(crate) fn subject_and_id(claims: &str) -> [Option<&RawValue>; 2] {
    Members::parse(claims).map_or([None; 2], |claims| ["sub", "jti"].map(|name| claims.raw(name)))
}

/// The signature of a token that this server has made.
pub(crate) fn signature_of(token: &str) -> Option<Vec<u8>> {
    decode(token.rsplit_once('.')?.1).ok()
}

/// Whether the token's header names the version that signed it.
pub(crate) fn has_kid(token: &str) -> bool {
    let header = token.split('.').next().and_then(|part| text(part).ok()).unwrap_or_default();
    Members::parse(&header).is_ok_and(|header| matches!(header.get::<String>("kid"), Ok(Some(_))))
}

fn decode(part: &str) -> Result<Vec<u8>, JwtError> {
    URL_SAFE_NO_PAD.decode_to_vec(part).or(Err(JwtError::Malformed))
}

fn text(part: &str) -> Result<String, JwtError> {
    String::from_utf8(decode(part)?).or(Err(JwtError::Malformed))
}

/// A token with an acceptable header, whose signature is still to be checked.
pub(crate) struct Unverified {
    pub(crate) alg: String,
    pub(crate) kid: Option<String>,
    pub(crate) signed: String,
    pub(crate) signature: Vec<u8>,
    payload: String,
}

/// What the claims must satisfy.
pub(crate) struct Expectations {
    pub(crate) issuer: Option<String>,
    pub(crate) audience: Option<String>,
    pub(crate) leeway_seconds: u32,
}

impl Unverified {
    /// Only the header's `kid` selects a key. Its `alg` must be one that the stored key `has`.
    /// Keys that the header carries or points to (`jwk`, `jku`, `x5c`) are ignored.
    pub(crate) fn parse(token: &str, has: impl Fn(&str) -> bool) -> Result<Self, JwtError> {
        let (signed, signature) = token.rsplit_once('.').ok_or(JwtError::Malformed)?;
        let (header, payload) = signed.split_once('.').ok_or(JwtError::Malformed)?;
        let (header, payload, signature) = (text(header)?, text(payload)?, decode(signature)?);
        let header = Members::parse(&header).or(Err(JwtError::Malformed))?;
        let alg = header.get::<String>("alg")?.filter(|alg| has(alg)).ok_or(JwtError::Algorithm)?;
        // The server supports no extension, so it must refuse any critical one.
        if header.has("crit") {
            return Err(JwtError::CriticalHeader);
        }
        Ok(Self { alg, kid: header.get("kid")?, signed: signed.into(), signature, payload })
    }

    /// The claims as they were sent. They can be trusted only after [`Self::claims`].
    pub(crate) fn payload(&self) -> &str {
        &self.payload
    }

    /// Returns the claims if they are valid at `now`. Call it only after checking the signature.
    pub(crate) fn claims(&self, expected: &Expectations, now: f64) -> Result<&str, JwtError> {
        let claims = Members::parse(&self.payload).or(Err(JwtError::Malformed))?;
        let [expiry, start, issued] = TIMES.map(|name| claims.time(name));
        let (expiry, start, _) = (expiry?, start?, issued?);
        let leeway = f64::from(expected.leeway_seconds);
        if now - leeway >= expiry.ok_or(JwtError::NoExpiry)? {
            return Err(JwtError::Expired);
        }
        if start.is_some_and(|start| now + leeway < start) {
            return Err(JwtError::NotYetValid);
        }
        let is = |name, text: &String| claims.get(name) == Ok(Some(text.clone()));
        let lists = |name, text: &String| {
            claims
                .get::<Vec<String>>(name)
                .is_ok_and(|list| list.is_some_and(|list| list.contains(text)))
        };
        match (&expected.issuer, &expected.audience) {
            (Some(issuer), _) if !is("iss", issuer) => Err(JwtError::Issuer),
            (_, Some(name)) if !is("aud", name) && !lists("aud", name) => Err(JwtError::Audience),
            _ => Ok(&self.payload),
        }
    }
}
