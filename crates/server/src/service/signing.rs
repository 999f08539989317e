//! Signing and verifying.

use bytes::Bytes;
use lattisign_core::{Algorithm, PublicKey, StandIn};
use lattisign_proto::v1;

use super::guarded::Subject;
use super::{Guarded, Service};
use crate::access::{Action, Caller};
use crate::audit::Record;
use crate::error::{Error, Refusal, Result};
use crate::offer::{require_as_stated, stated_algorithm};
use crate::pool::{EXPANSION_AS_BYTES, OwnedInput, SignTask, Verifier, VerifyTask};
use crate::store::Purpose;

/// PEM is parsed on an async thread. The longest key takes under 4 KiB.
const MAX_PEM_BYTES: usize = 32 << 10;

pub(crate) const MU_NEEDS_VERSION: &str =
    "`mu` needs `version`: that of the public key from which it was computed";

impl Guarded for v1::SignRequest {
    type Task = SignTask;

    const USES_PRIVATE_KEY: bool = true;

    fn prepare(self, service: &Service, caller: &Caller) -> Result<SignTask> {
        let Self { key, message, mu, digest, hash, context, version, deterministic } = self;
        let key = service.key_to_use(caller, Action::Sign, &key, Purpose::Sign)?;
        let input = InputFields { message, mu, digest, hash, context };
        let input = input.check(key.algorithm, service.max_message_bytes)?;
        require_version_for_mu(&input, version)?;
        Ok(SignTask { version: key.signing_version(version)?.clone(), key, input, deterministic })
    }

    fn subject(&self) -> Subject<'_> {
        let Self { key, version, message, digest, mu, .. } = self;
        let input = message.as_deref().or(digest.as_deref());
        Subject { key, version: *version, input, mu: mu.as_deref() }
    }

    fn audited<'a>(&'a self, reply: &v1::SignResponse, record: Record<'a>) -> Record<'a> {
        Record { version: Some(reply.version), detail: &self.hash, ..record }
    }
}

impl Guarded for v1::VerifyRequest {
    type Task = VerifyTask;

    const USES_PRIVATE_KEY: bool = false;

    fn prepare(self, service: &Service, caller: &Caller) -> Result<VerifyTask> {
        let (verifier, algorithm) = verifier(&self, service, caller)?;
        let Self { message, mu, digest, hash, context, version, signature, .. } = self;
        let input = InputFields { message, mu, digest, hash, context };
        let input = input.check(algorithm, service.max_message_bytes)?;
        if let Verifier::Stored { versions, .. } = &verifier {
            require_version_for_mu(&input, version)?;
            service.pay_for_trials(caller, input.bytes(), versions.len(), "give `version`")?;
        }
        Ok(VerifyTask { verifier, input, signature })
    }

    fn subject(&self) -> Subject<'_> {
        Subject::new(&self.key, self.version)
    }

    fn may_be_outdated(&self, reply: &v1::VerifyResponse) -> bool {
        !reply.valid && !self.key.is_empty() && self.version == 0
    }
}

fn verifier(
    request: &v1::VerifyRequest,
    service: &Service,
    caller: &Caller,
) -> Result<(Verifier, Algorithm)> {
    let v1::VerifyRequest { key, version, algorithm, public_key, public_key_pem, .. } = request;
    let stated = stated_algorithm(algorithm)?;
    let inline = |key: PublicKey| (key.algorithm(), Verifier::Inline(key));
    let (algorithm, verifier) = match (key.as_str(), &public_key[..], public_key_pem.as_str()) {
        (name, [], "") if !name.is_empty() => {
            let key = service.key_for(caller, Action::Verify, name)?;
            if key.record.purpose == Purpose::Kem {
                return Err(Purpose::Kem.obstacle(name, Purpose::Sign));
            }
            let versions = match *version {
                0 => key.versions.iter().rev().cloned().collect(),
                number => vec![key.version(number)?.clone()],
            };
            (key.algorithm, Verifier::Stored { key, versions })
        }
        ("", raw @ [_, ..], "") => {
            let missing = || Error::invalid("`public_key` needs `algorithm`");
            let algorithm = stated.ok_or_else(missing)?;
            service.offer.require(algorithm)?;
            inline(PublicKey::from_bytes(algorithm, raw)?)
        }
        ("", [], pem) if pem.len() > MAX_PEM_BYTES => {
            let message = format!("`public_key_pem` is longer than {MAX_PEM_BYTES} bytes");
            return Err(Error::refused(Refusal::Size, message));
        }
        ("", [], pem) if !pem.is_empty() => inline(PublicKey::from_pem(pem)?),
        _ => {
            return Err(Error::invalid(
                "give exactly one of `key`, `public_key` and `public_key_pem`",
            ));
        }
    };
    if key.is_empty() && *version != 0 {
        return Err(Error::invalid("`version` goes with a stored key, not with a public key"));
    }
    require_as_stated(stated, algorithm)?;
    service.offer.require(algorithm)?;
    Ok((verifier, algorithm))
}

/// Without this, a rotation could have one version sign the mu that was computed for another.
fn require_version_for_mu(input: &OwnedInput, version: u32) -> Result<()> {
    match (input, version) {
        (OwnedInput::Mu(_), 0) => Err(Error::invalid(MU_NEEDS_VERSION)),
        _ => Ok(()),
    }
}

impl Service {
    /// Each version hashes the input anew, and may first have to be expanded. So each counts
    /// against the caller's rate as a request of its own.
    pub(super) fn pay_for_trials(
        &self,
        caller: &Caller,
        bytes: usize,
        versions: usize,
        remedy: &str,
    ) -> Result<()> {
        if versions <= 1 {
            return Ok(());
        }
        let most = self.max_message_bytes.saturating_mul(4).max(16 << 20);
        if (bytes + EXPANSION_AS_BYTES).saturating_mul(versions) > most {
            let message =
                format!("trying {versions} versions on this input is too much work; {remedy}");
            return Err(Error::refused(Refusal::Size, message));
        }
        self.gate.charge(caller, versions - 1);
        self.gate.charge_bytes(caller, bytes * (versions - 1));
        Ok(())
    }
}

struct InputFields {
    message: Option<Bytes>,
    mu: Option<Bytes>,
    digest: Option<Bytes>,
    hash: String,
    context: Bytes,
}

impl InputFields {
    fn check(self, algorithm: Algorithm, max_message_bytes: usize) -> Result<OwnedInput> {
        let Self { message, mu, digest, hash, context } = self;
        if digest.is_some() == hash.is_empty() {
            return Err(Error::invalid("`digest` and `hash` go together: give both or neither"));
        }
        let input = match (message, mu, digest) {
            (Some(message), None, None) if message.len() > max_message_bytes => {
                return Err(too_long(message.len(), max_message_bytes, algorithm));
            }
            (Some(message), None, None) => OwnedInput::Message { message, context },
            (None, Some(_), None) if !context.is_empty() => {
                return Err(Error::invalid(
                    "`context` cannot go with `mu`, which already covers it",
                ));
            }
            (None, Some(mu), None) => OwnedInput::Mu(mu),
            (None, None, Some(digest)) => {
                OwnedInput::Digest { hash: hash.parse()?, digest, context }
            }
            _ => return Err(Error::invalid("give exactly one of `message`, `mu` and `digest`")),
        };
        algorithm.check_input(input.as_input())?;
        Ok(input)
    }
}

#[cold]
fn too_long(bytes: usize, limit: usize, algorithm: Algorithm) -> Error {
    let remedy = match algorithm.stand_in() {
        Some(StandIn::Mu) => "; send its `mu` instead".into(),
        Some(StandIn::Digest(hash)) => format!("; send its {hash} `digest` instead"),
        _ => String::new(),
    };
    let message = format!(
        "`message` is {bytes} bytes, and the limit is {limit} (--max-message-bytes){remedy}"
    );
    Error::refused(Refusal::Size, message)
}
