//! Signing and verifying for Vault's clients. They send the options of every key type with every
//! key, so an option applies only if the version's algorithm has it.

use std::sync::Arc;

use bytes::Bytes;
use der::asn1::{AnyRef, IntRef};
use der::{Decode, Reader};
use lattisign_core::{
    Algorithm, ClassicalHash, ClassicalOptions, EcdsaEncoding, Family, Padding, PreHash, SaltLength,
};
use lattisign_proto::v1;

use super::sign::{sign_work, with_signature};
use super::verify::prepare_stored;
use crate::audit::Record;
use crate::auth::Action;
use crate::error::{Error, Result};
use crate::keyring::Key;
use crate::pool::{OwnedInput, SignWork, VerifyWork};
use crate::service::key_request::{AuditInput, KeyRequest, Prepared};
use crate::service::state::Service;

/// The options of a call, with Vault's defaults. One that could not be read holds its error, which
/// counts only for an algorithm that has the option.
pub(crate) struct TransitOptions {
    /// `None` means that the input is ML-DSA's mu.
    pub(crate) hash: Option<ClassicalHash>,
    /// Vault's default overrides the fields `algorithm` and `urlalgorithm`. So callers that send only
    /// those have classical signatures with SHA2-256, which must keep verifying.
    pub(crate) classical_hash: Result<Option<ClassicalHash>>,
    pub(crate) prehashed: bool,
    pub(crate) padding: Result<Padding>,
    /// `None` is `auto`: the longest salt for signing, and any for verifying.
    pub(crate) salt_length: Result<Option<SaltLength>>,
    pub(crate) is_jws: bool,
}

pub(crate) struct TransitInput {
    pub(crate) key: String,
    pub(crate) version: u32,
    pub(crate) data: Bytes,
    pub(crate) context: Bytes,
    pub(crate) options: Arc<TransitOptions>,
}

pub(crate) struct TransitSign(pub(crate) TransitInput);

pub(crate) struct TransitVerify {
    pub(crate) input: TransitInput,
    pub(crate) signature: Bytes,
}

impl TransitInput {
    fn for_algorithm(
        &self,
        algorithm: Algorithm,
        auto_salt: Option<SaltLength>,
    ) -> Result<OwnedInput> {
        let (data, context, vault) = (self.data.clone(), self.context.clone(), &*self.options);
        let Some(mut hash) = vault.hash else {
            if !context.is_empty() {
                return Err(Error::invalid(
                    "`signature_context` cannot go with `mu`, which already covers it",
                ));
            }
            return Ok(OwnedInput::Mu(data));
        };
        if algorithm.family().is_some() {
            hash = vault.classical_hash.clone()?.unwrap_or(hash);
            vault.check_as_vault_does(hash)?;
        }
        let mut options = ClassicalOptions::default();
        (options.hash, options.prehashed) = (Some(hash), vault.prehashed);
        match algorithm.family() {
            Some(Family::Ecdsa(_)) => {
                // Vault does not check the length of ECDSA's digest.
                options.hash = Some(if vault.prehashed { ClassicalHash::Unnamed } else { hash });
                options.encoding = vault.is_jws.then_some(EcdsaEncoding::Raw);
            }
            Some(Family::Rsa(_)) => {
                options.padding = Some(vault.padding.clone()?);
                let salt_length = vault.salt_length.clone()?.or(auto_salt);
                options.salt_length = salt_length.filter(|_| options.padding == Some(Padding::Pss));
            }
            _ if !vault.prehashed => return Ok(OwnedInput::Message { message: data, context }),
            _ if algorithm.is_hybrid() && hash == ClassicalHash::Function(PreHash::Sha512) => {
                return Ok(OwnedInput::Digest { hash: PreHash::Sha512, digest: data, context });
            }
            _ => return Err(refuse_digest(algorithm)),
        }
        if !context.is_empty() {
            return Err(Error::invalid(format!("{algorithm} cannot take a `signature_context`")));
        }
        Ok(OwnedInput::Classical { data, options })
    }
}

impl TransitOptions {
    /// Vault makes these checks for every classical key type.
    fn check_as_vault_does(&self, hash: ClassicalHash) -> Result<()> {
        let is_pkcs1 = matches!(self.padding, Ok(Padding::Pkcs1v15));
        if hash == ClassicalHash::Unnamed && !(self.prehashed && is_pkcs1) {
            return Err(Error::invalid(
                "the `hash_algorithm` `none` needs `prehashed`, and the `signature_algorithm` `pkcs1v15`",
            ));
        }
        self.salt_length.clone().map(drop)
    }
}

fn is_pair_of_integers(der: &[u8]) -> bool {
    let read_two = |sequence: AnyRef<'_>| {
        sequence.sequence(|fields| {
            fields.decode::<IntRef<'_>>().and(fields.decode::<IntRef<'_>>()).map(drop)
        })
    };
    AnyRef::from_der(der).and_then(read_two).is_ok()
}

fn refuse_digest(algorithm: Algorithm) -> Error {
    let exception = match algorithm {
        _ if algorithm.is_ml_dsa() => " except with the `hash_algorithm` `mldsa-mu`",
        _ if algorithm.is_hybrid() => " except with the `hash_algorithm` `sha2-512`",
        _ => "",
    };
    Error::invalid(format!(
        "this version of the key is {algorithm}, which cannot take `prehashed`{exception}; send \
         the message itself"
    ))
}

impl KeyRequest for TransitSign {
    type Work = SignWork;
    type Reply = v1::SignResponse;

    const ACTION: Action = Action::Sign;

    fn key(&self) -> &str {
        &self.0.key
    }

    fn prepare(&self, service: &Service, key: Arc<Key>) -> Result<Prepared<Self>> {
        let input_for = |algorithm| self.0.for_algorithm(algorithm, Some(SaltLength::Longest));
        sign_work(service, key, self.0.version, false, input_for).map(Prepared::new)
    }

    fn version(&self) -> u32 {
        self.0.version
    }

    fn audit_input(&self) -> Option<AuditInput> {
        match self.0.options.hash {
            Some(_) => Some(AuditInput::Hashed(self.0.data.clone())),
            None => self.0.data.as_array().copied().map(AuditInput::Mu),
        }
    }

    fn audit_success<'a>(&'a self, reply: &v1::SignResponse, record: Record<'a>) -> Record<'a> {
        let is_digest = self.0.options.prehashed && self.0.options.hash.is_some();
        let detail = if is_digest { "prehashed" } else { "" };
        with_signature(reply, Record { detail, ..record })
    }
}

impl KeyRequest for TransitVerify {
    type Work = VerifyWork;
    type Reply = v1::VerifyResponse;

    const ACTION: Action = Action::Verify;

    fn key(&self) -> &str {
        &self.input.key
    }

    fn prepare(&self, service: &Service, key: Arc<Key>) -> Result<Prepared<Self>> {
        let Self { input, signature } = self;
        let algorithm = key.version(input.version)?.algorithm();
        let is_der = matches!(algorithm.family(), Some(Family::Ecdsa(_))) && !input.options.is_jws;
        if is_der && !is_pair_of_integers(signature) {
            return Err(Error::invalid(
                "invalid signature: it is not DER, as `asn1` marshaling is",
            ));
        }
        let version = input.version;
        prepare_stored(
            service,
            key,
            version,
            None,
            input.for_algorithm(algorithm, None)?,
            signature,
        )
    }

    fn version(&self) -> u32 {
        self.input.version
    }
}
