//! Signing and verifying for the clients of AWS KMS, which name a signing algorithm in each call.

use std::sync::Arc;

use bytes::Bytes;
use lattisign_core::Algorithm;
use lattisign_proto::v1;
use serde::Deserialize;

use super::sign::{sign_work, with_signature};
use super::verify::prepare_stored;
use crate::audit::Record;
use crate::auth::Action;
use crate::error::{Error, Result};
use crate::formats::kms::{KeySpec, classical_options};
use crate::keyring::Key;
use crate::model::Purpose;
use crate::pool::{OwnedInput, SignWork, VerifyWork};
use crate::service::key_request::{AuditInput, KeyRequest, Prepared, error_may_be_stale};
use crate::service::state::Service;

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum MessageType {
    #[default]
    Raw,
    Digest,
    ExternalMu,
}

pub(crate) struct KmsInput {
    pub(crate) key: String,
    /// 0 stands for the current version, which an alias names.
    pub(crate) version: u32,
    pub(crate) message: Bytes,
    pub(crate) message_type: MessageType,
    pub(crate) signing_algorithm: String,
    pub(crate) is_dry_run: bool,
}

pub(crate) struct KmsSign(pub(crate) KmsInput);

pub(crate) struct KmsVerify {
    pub(crate) input: KmsInput,
    pub(crate) signature: Bytes,
}

/// Fails for an algorithm that AWS KMS has no name for.
pub(crate) fn key_spec(algorithm: Algorithm) -> Result<KeySpec> {
    KeySpec::of(algorithm).ok_or_else(|| {
        Error::WrongAlgorithm(format!(
            "this version of the key is {algorithm}, which the AWS KMS API cannot name; use \
             lattisign's own API"
        ))
    })
}

impl KmsInput {
    fn for_algorithm(&self, algorithm: Algorithm) -> Result<OwnedInput> {
        let (KeySpec { name, signing_algorithms }, asked) =
            (key_spec(algorithm)?, &*self.signing_algorithm);
        if !signing_algorithms.contains(&asked) {
            return Err(Error::WrongAlgorithm(format!(
                "the key is {name}, so SigningAlgorithm must be {}, and not `{asked:.64}`",
                signing_algorithms.join(" or ")
            )));
        }
        let data = self.message.clone();
        match (classical_options(asked), self.message_type) {
            (None, MessageType::Raw) => {
                Ok(OwnedInput::Message { message: data, context: Bytes::new() })
            }
            (None, MessageType::ExternalMu) if algorithm.is_ml_dsa() => Ok(OwnedInput::Mu(data)),
            (Some(mut options), kind @ (MessageType::Raw | MessageType::Digest)) => {
                options.prehashed = kind == MessageType::Digest;
                Ok(OwnedInput::Classical { data, options })
            }
            (_, MessageType::Digest) => Err(Error::Invalid(format!("{asked} cannot take DIGEST"))),
            _ => Err(Error::Invalid(format!("{asked} cannot take EXTERNAL_MU"))),
        }
    }

    /// Mu is computed for one version, so an alias can take it only until the key is rotated.
    fn version_in(&self, key: &Key) -> Result<u32> {
        let is_mu = self.message_type == MessageType::ExternalMu;
        let ml_dsa = |version: &&_| key.record.kind_of(version).algorithm.is_ml_dsa();
        match self.version {
            0 if is_mu && key.record.versions.iter().filter(ml_dsa).nth(1).is_some() => {
                Err(Error::invalid(
                    "the key has been rotated, so EXTERNAL_MU needs the KeyId that GetPublicKey \
                     gave with the public key, and not an alias",
                ))
            }
            0 if is_mu => Ok(key.current_version),
            version => Ok(version),
        }
    }

    fn unless_dry_run<R: KeyRequest>(&self, prepared: Prepared<R>) -> Result<Prepared<R>> {
        if self.is_dry_run { Err(Error::DryRun) } else { Ok(prepared) }
    }
}

impl KeyRequest for KmsSign {
    type Work = SignWork;
    type Reply = v1::SignResponse;

    const ACTION: Action = Action::Sign;

    fn key(&self) -> &str {
        &self.0.key
    }

    fn prepare(&self, service: &Service, key: Arc<Key>) -> Result<Prepared<Self>> {
        let version = self.0.version_in(&key)?;
        let work = sign_work(service, key, version, false, |its| self.0.for_algorithm(its))?;
        self.0.unless_dry_run(Prepared::new(work))
    }

    fn version(&self) -> u32 {
        self.0.version
    }

    fn audit_input(&self) -> Option<AuditInput> {
        match self.0.message_type {
            MessageType::ExternalMu => self.0.message.as_array().copied().map(AuditInput::Mu),
            _ => Some(AuditInput::Hashed(self.0.message.clone())),
        }
    }

    fn audit_success<'a>(&'a self, reply: &v1::SignResponse, record: Record<'a>) -> Record<'a> {
        let detail = if self.0.message_type == MessageType::Digest { "prehashed" } else { "" };
        with_signature(reply, Record { detail, ..record })
    }
}

impl KeyRequest for KmsVerify {
    type Work = VerifyWork;
    type Reply = v1::VerifyResponse;

    const ACTION: Action = Action::Verify;

    fn key(&self) -> &str {
        &self.input.key
    }

    fn prepare(&self, service: &Service, key: Arc<Key>) -> Result<Prepared<Self>> {
        let number = self.input.version_in(&key)?;
        let version = service.version_for(Purpose::Sign, &key, |key| key.version(number))?;
        let input = self.input.for_algorithm(version.algorithm())?;
        let prepared = prepare_stored(service, key, version.number, None, input, &self.signature)?;
        self.input.unless_dry_run(prepared)
    }

    fn version(&self) -> u32 {
        self.input.version
    }

    /// The alias may have moved on another replica.
    fn is_stale(&self, outcome: &Result<Self::Reply>) -> bool {
        match outcome {
            Ok(v1::VerifyResponse { valid: true, .. }) => false,
            Ok(_) | Err(Error::WrongAlgorithm(_)) => self.input.version == 0,
            Err(error) => error_may_be_stale(error, Self::ACTION),
        }
    }
}
