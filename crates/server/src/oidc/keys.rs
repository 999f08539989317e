//! An issuer's public keys, and the check of a JWT against them.

use lattisign_core::{
    Backend, ClassicalHash, ClassicalOptions, EcdsaEncoding, Family, Input, Padding, PreHash,
    PublicKey, SaltLength,
};
use serde::Deserialize;
use serde_json::Value;

use crate::clock::unix_now_exactly;
use crate::error::AuthFailure;
use crate::formats::jwt::{Expectations, JwtError, Unverified};

const MAX_KEYS: usize = 100;
/// A JWT without `kid` is tried against this many keys, so that its cost is bounded.
const MAX_TRIALS: usize = 4;
/// The issuer's clock may be this far ahead. Expiry gets no such leeway.
const CLOCK_SKEW_SECONDS: u32 = 60;
const ALGORITHMS: [&str; 13] = [
    "RS256",
    "RS384",
    "RS512",
    "PS256",
    "PS384",
    "PS512",
    "ES256",
    "ES384",
    "ES512",
    "EdDSA",
    "ML-DSA-44",
    "ML-DSA-65",
    "ML-DSA-87",
];

#[derive(Default)]
pub(crate) struct KeySet(Vec<Key>);

#[derive(PartialEq)]
struct Key {
    kid: Option<String>,
    alg: Option<String>,
    public: PublicKey,
}

impl KeySet {
    /// Keys of other kinds are skipped, as RFC 7517 asks.
    pub(super) fn parse(body: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Set {
            keys: Vec<Value>,
        }
        let Set { keys } = serde_json::from_slice(body).map_err(|_| "it is not a JWK set")?;
        if keys.len() > MAX_KEYS {
            return Err(format!("it has over {MAX_KEYS} keys"));
        }
        let read = |jwk: &Value| {
            let text = |name| jwk[name].as_str().map(String::from);
            let public = PublicKey::from_jwk(&jwk.to_string()).ok()?;
            (jwk["use"] != "enc").then(|| Key { kid: text("kid"), alg: text("alg"), public })
        };
        Ok(Self(keys.iter().filter_map(read).collect()))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn includes(&self, other: &Self) -> bool {
        other.0.iter().all(|key| self.0.contains(key))
    }
}

/// A JWT with an acceptable header. Nothing in it is trusted yet.
pub(crate) struct OutsideJwt {
    token: Unverified,
    claims: Value,
}

impl OutsideJwt {
    /// The text of a JWT begins with the base64 of `{"`.
    pub(crate) fn is_likely(text: &[u8]) -> bool {
        text.starts_with(b"ey") && text.iter().filter(|byte| **byte == b'.').count() == 2
    }

    pub(crate) fn parse(text: &[u8]) -> Result<Self, AuthFailure> {
        let parse = || {
            let text = str::from_utf8(text).or(Err(JwtError::Malformed))?;
            let token = Unverified::parse(text, |alg| ALGORITHMS.contains(&alg))?;
            let claims = serde_json::from_str(token.payload()).or(Err(JwtError::Malformed))?;
            Ok(Self { token, claims })
        };
        parse().map_err(refusal)
    }

    pub(crate) fn issuer(&self) -> &str {
        self.claims["iss"].as_str().unwrap_or_default()
    }

    pub(super) fn has_key_in(&self, keys: &KeySet) -> bool {
        self.candidates(keys).next().is_some()
    }

    /// Returns the claims, if the signature is right and the JWT is within its lifetime.
    pub(crate) fn verify(self, keys: &KeySet, backend: Backend) -> Result<Value, AuthFailure> {
        if !self.has_key_in(keys) {
            return Err(refusal(JwtError::UnknownKey));
        }
        let Unverified { alg, signed, signature, .. } = &self.token;
        let is_signer = |key: &Key| {
            let input = input_for(alg, &key.public, signed.as_bytes());
            let input = input.filter(|_| key.alg.as_ref().is_none_or(|own| own == alg));
            input.is_some_and(|input| key.public.verify(input, signature, backend).is_ok())
        };
        if !self.candidates(keys).take(MAX_TRIALS).any(is_signer) {
            return Err(refusal(JwtError::Signature));
        }
        let any = Expectations { issuer: None, audience: None, leeway_seconds: CLOCK_SKEW_SECONDS };
        self.token.claims(&any, unix_now_exactly()).map_err(refusal)?;
        Ok(self.claims)
    }

    fn candidates<'a>(&'a self, keys: &'a KeySet) -> impl Iterator<Item = &'a Key> {
        keys.0.iter().filter(|key| self.token.kid.is_none() || key.kid == self.token.kid)
    }
}

/// Returns `None` if `alg` is not for this kind of key (RFC 7518, section 3).
fn input_for<'a>(alg: &str, key: &PublicKey, signed: &'a [u8]) -> Option<Input<'a>> {
    let message = Input::Message { message: signed, context: &[] };
    let mut options = ClassicalOptions::default();
    match (key.algorithm().family(), alg.split_at(2)) {
        (None, _) if key.algorithm().name() == alg => return Some(message),
        (Some(Family::Ed25519), ("Ed", "DSA")) => return Some(message),
        (Some(Family::Ecdsa(curve)), _) if curve.jose_algorithm == alg => {
            options.encoding = Some(EcdsaEncoding::Raw);
        }
        (Some(Family::Rsa(_)), ("RS", _)) => options.padding = Some(Padding::Pkcs1v15),
        (Some(Family::Rsa(_)), ("PS", _)) => options.salt_length = Some(SaltLength::Hash),
        _ => return None,
    }
    options.hash = Some(ClassicalHash::Function(match &alg[2..] {
        "256" => PreHash::Sha256,
        "384" => PreHash::Sha384,
        _ => PreHash::Sha512,
    }));
    Some(Input::Classical { data: signed, options })
}

fn refusal(error: JwtError) -> AuthFailure {
    AuthFailure::Jwt(match error {
        JwtError::Expired => return AuthFailure::Expired,
        JwtError::Algorithm => "its `alg` is not one of RSA, ECDSA, EdDSA or ML-DSA",
        JwtError::CriticalHeader => "it has a critical header",
        JwtError::UnknownKey => "its issuer has no key with its `kid`",
        JwtError::Signature => "its signature is not its issuer's",
        JwtError::NoExpiry => "it has no `exp`",
        JwtError::NotYetValid => "its `nbf` is still to come",
        JwtError::Malformed | JwtError::Issuer | JwtError::Audience => "it is malformed",
    })
}
