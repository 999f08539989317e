//! Signing and verifying JSON Web Tokens.

use std::sync::Arc;

use bytes::Bytes;
use lattisign_proto::v1;

use super::verify::usage_of_trials;
use crate::audit::{Digest, Record};
use crate::auth::Action;
use crate::clock::{unix_now, unix_now_exactly};
use crate::error::{Error, Result};
use crate::formats::jwt::{self, Expectations, JwtError, Unverified};
use crate::keyring::{Key, Version};
use crate::model::Purpose;
use crate::pool::{Engine, OwnedInput, SignWork, Task, Verifier, VerifyWork, Work};
use crate::service::key_request::{AuditInput, KeyRequest, Prepared};
use crate::service::state::Service;

const MAX_LEEWAY_SECONDS: u32 = 300;

impl KeyRequest for v1::SignJwtRequest {
    type Work = SignWork;
    type Reply = v1::SignJwtResponse;

    const ACTION: Action = Action::Sign;

    fn key(&self) -> &str {
        &self.key
    }

    fn prepare(&self, service: &Service, key: Arc<Key>) -> Result<Prepared<Self>> {
        let version = service.version_for(Purpose::Jwt, &key, |key| key.signing_version(0))?;
        let payload = jwt::payload(&self.claims, self.ttl_seconds, unix_now())?;
        let (alg, kid) = (alg_of(&version), &service.pool.engine.jwk(&version)?.kid);
        let mut token = jwt::signing_input(alg, kid, &self.typ, &payload)?;
        let input = OwnedInput::message(token.as_bytes(), jwt::options_of(alg));
        let work = SignWork::hedged(key, version, input);
        Ok(Prepared::assembled_by(work, move |signed: v1::SignResponse| {
            jwt::append_part(&mut token, &signed.signature);
            Ok(v1::SignJwtResponse { token, version: signed.version })
        }))
    }

    fn audit_input(&self) -> Option<AuditInput> {
        Some(AuditInput::Hashed(Bytes::copy_from_slice(self.claims.as_bytes())))
    }

    fn audit_success<'a>(&'a self, reply: &v1::SignJwtResponse, record: Record<'a>) -> Record<'a> {
        let ttl_seconds = Some(self.ttl_seconds).filter(|seconds| *seconds != 0);
        let signature = jwt::signature_of(&reply.token).map(|signature| Digest::of(&signature));
        let [jwt_sub, jwt_id] = jwt::subject_and_id(&self.claims);
        Record { version: Some(reply.version), ttl_seconds, signature, jwt_sub, jwt_id, ..record }
    }
}

impl KeyRequest for v1::VerifyJwtRequest {
    type Work = Task<Self::Reply>;
    type Reply = v1::VerifyJwtResponse;

    const ACTION: Action = Action::Verify;

    fn key(&self) -> &str {
        &self.key
    }

    fn prepare(&self, service: &Service, key: Arc<Key>) -> Result<Prepared<Self>> {
        let Self { key: _, token, issuer, audience, leeway_seconds } = self;
        key.record.purpose.require(Purpose::Jwt, &key.name)?;
        if *leeway_seconds > MAX_LEEWAY_SECONDS {
            return Err(Error::invalid(format!(
                "`leeway_seconds` is at most {MAX_LEEWAY_SECONDS}"
            )));
        }
        let expected = Expectations {
            issuer: issuer.clone(),
            audience: audience.clone(),
            leeway_seconds: *leeway_seconds,
        };
        // A disabled version counts too, so that its tokens get the reason `unknown_key`.
        let has_alg = |alg: &str| {
            let mut kinds =
                key.record.versions.iter().rev().map(|version| key.record.kind_of(version));
            kinds.any(|kind| kind.jwt_algorithm() == Some(alg))
        };
        let (bytes, token) = (token.len(), Unverified::parse(token, has_alg));
        let lacks_kid = matches!(token, Ok(Unverified { kid: None, .. }));
        let trials = if lacks_kid { key.versions.len() } else { 1 };
        let usage = usage_of_trials(service, bytes, trials, "the token needs a `kid`")?;
        let engine = &service.pool.engine;
        // Any version may be the one that the `kid` names, so the dearest is assumed.
        let each = key.versions.chunks(1).map(|version| engine.cost_of_trials(version, bytes));
        let verifying = if lacks_kid {
            engine.cost_of_trials(&key.versions, bytes)
        } else {
            each.max_by_key(|cost| cost.micros()).unwrap_or_default()
        };
        let cost = verifying.and_then(engine.cost_of_jwks(&key.versions));
        let task = Task::new(cost, move |engine| {
            let verdict = match &token {
                Ok(token) => find_signer(engine, key, token)?.and_then(|version| {
                    Ok((version, token.claims(&expected, unix_now_exactly())?.into()))
                }),
                Err(error) => Err(*error),
            };
            Ok(match verdict {
                Ok((version, claims)) => {
                    v1::VerifyJwtResponse { valid: true, reason: String::new(), claims, version }
                }
                Err(error) => {
                    v1::VerifyJwtResponse { reason: error.name().into(), ..Default::default() }
                }
            })
        });
        Ok(Prepared { usage, ..Prepared::new(task) })
    }

    fn reply_may_be_stale(&self, reply: &v1::VerifyJwtResponse) -> bool {
        [JwtError::UnknownKey, JwtError::Algorithm].iter().any(|error| reply.reason == error.name())
            || (reply.reason == JwtError::Signature.name() && !jwt::has_kid(&self.token))
    }
}

fn alg_of(version: &Version) -> &'static str {
    version.kind.jwt_algorithm().expect("JOSE names every algorithm of a `jwt` key")
}

/// Returns the version that signed the token. With a `kid` only that version is tried.
fn find_signer(
    engine: &Engine,
    key: Arc<Key>,
    token: &Unverified,
) -> Result<Result<u32, JwtError>> {
    let mut newest_first = key.versions.iter().rev();
    let versions: Vec<_> = match &token.kid {
        Some(kid) => {
            let has_kid =
                |version: &&Arc<Version>| engine.jwk(version).is_ok_and(|jwk| jwk.kid == *kid);
            newest_first.find(has_kid).cloned().into_iter().collect()
        }
        None => newest_first.filter(|version| alg_of(version) == token.alg).cloned().collect(),
    };
    if versions.is_empty() {
        return Ok(Err(JwtError::UnknownKey));
    } else if alg_of(&versions[0]) != token.alg {
        return Ok(Err(JwtError::Algorithm));
    }
    let work = VerifyWork {
        verifier: Verifier::Stored { key, versions },
        input: OwnedInput::message(token.signed.as_bytes(), jwt::options_of(&token.alg)),
        signature: token.signature.clone().into(),
    };
    let verdict = work.run_one(engine)?;
    Ok(if verdict.valid { Ok(verdict.version) } else { Err(JwtError::Signature) })
}

#[test]
fn only_a_token_that_an_unknown_version_may_have_signed_needs_a_sync() {
    let needs_sync = |header: &str, error: JwtError| {
        let token = base64_simd::URL_SAFE_NO_PAD.encode_to_string(header) + ".e30.";
        let reply = v1::VerifyJwtResponse { reason: error.name().into(), ..Default::default() };
        v1::VerifyJwtRequest { token, ..Default::default() }.reply_may_be_stale(&reply)
    };
    assert!(needs_sync(r#"{"kid":"new"}"#, JwtError::UnknownKey));
    assert!(needs_sync("{}", JwtError::Signature) && needs_sync("{}", JwtError::Algorithm));
    assert!(!needs_sync(r#"{"kid":"known"}"#, JwtError::Signature));
    assert!(!needs_sync("{}", JwtError::Expired));
}
