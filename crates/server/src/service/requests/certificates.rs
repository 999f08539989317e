//! A key's self-signed certificates, and its certificate requests.

use std::sync::Arc;

use lattisign_core::PublicKey;
use lattisign_proto::v1;

use crate::audit::{Digest, Record};
use crate::auth::Action;
use crate::clock::unix_now;
use crate::error::{Error, Result};
use crate::formats::x509::{Draft, Profile};
use crate::keyring::{Key, Version};
use crate::model::Purpose;
use crate::pool::{OwnedInput, SignWork};
use crate::service::key_request::{KeyRequest, Prepared};
use crate::service::state::Service;

const DEFAULT_TTL_SECONDS: u32 = 365 * 24 * 3600;

/// Both requests have the same fields, except that only a certificate has a lifetime.
macro_rules! x509_request {
    ($request:ident => $reply:ident, $ttl_seconds:expr) => {
        impl KeyRequest for v1::$request {
            type Work = SignWork;
            type Reply = v1::$reply;

            const ACTION: Action = Action::Manage;

            fn key(&self) -> &str {
                &self.key
            }

            fn prepare(&self, service: &Service, key: Arc<Key>) -> Result<Prepared<Self>> {
                let ca = self.ca || key.record.purpose == Purpose::Ca;
                let (work, draft) = prepare_draft(service, key, self.version, |public| {
                    let profile = Profile::new(&self.key, &self.subject, &self.sans, ca)?;
                    match $ttl_seconds(self) {
                        Some(seconds) => profile.self_signed(public, unix_now(), seconds),
                        None => profile.request(public),
                    }
                })?;
                Ok(Prepared::assembled_by(work, |signed: v1::SignResponse| {
                    Ok(v1::$reply {
                        pem: draft.into_pem(&signed.signature)?,
                        version: signed.version,
                    })
                }))
            }

            fn version(&self) -> u32 {
                self.version
            }

            fn audit_success<'a>(&'a self, reply: &v1::$reply, record: Record<'a>) -> Record<'a> {
                Record {
                    version: Some(reply.version),
                    output: Digest::of_pem(&reply.pem),
                    ttl_seconds: $ttl_seconds(self),
                    subject: &self.subject,
                    sans: &self.sans,
                    detail: if self.ca { "ca=true" } else { "ca=false" },
                    ..record
                }
            }
        }
    };
}

x509_request!(CreateCsrRequest => CreateCsrResponse, |_| None);
x509_request!(CreateCertificateRequest => CreateCertificateResponse, lifetime);

fn lifetime(request: &v1::CreateCertificateRequest) -> Option<u32> {
    Some(if request.ttl_seconds == 0 { DEFAULT_TTL_SECONDS } else { request.ttl_seconds })
}

fn prepare_draft(
    service: &Service,
    key: Arc<Key>,
    version: u32,
    draft: impl FnOnce(&PublicKey) -> Result<Draft>,
) -> Result<(SignWork, Draft)> {
    // A version that does not sign yet is allowed, so that its certificate is ready when it does.
    key.record.purpose.require_certifiable(&key.name)?;
    let version = service.version_for(key.record.purpose, &key, |key| key.version(version))?;
    if version.algorithm().oid().is_none() {
        let message = format!("{} has no identifier in X.509; use ML-DSA", version.algorithm());
        return Err(Error::Precondition(message));
    }
    key.record.policy.require_signing(version.number)?;
    version.private_key()?;
    let draft = draft(&service.pool.engine.public_key(&version))?;
    Ok((work_of(&draft, key, version), draft))
}

pub(in crate::service) fn work_of(draft: &Draft, key: Arc<Key>, version: Arc<Version>) -> SignWork {
    SignWork::hedged(key, version, OwnedInput::message(&draft.to_be_signed, draft.options))
}
