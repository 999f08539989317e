//! Signature files of other programs: OpenSSH's, CMS and DSSE. Each format says which bytes are signed
//! for some content, so the server signs and verifies them as it does any others.

mod cms;
mod dsse;
mod sshsig;
mod statement;

use std::fmt;
use std::time::SystemTime;

use lattisign_core::ClassicalOptions;

pub use self::dsse::fingerprint;
use self::{cms::Cms, dsse::Dsse, sshsig::SshSig};
use crate::content::{Content, run_blocking};
use crate::error::Error;
use crate::signer::Signer;
use crate::ssh::SshKey;
use crate::verifier::{INVALID, Verdict, Verifier, known_public_keys};

const MAX_BYTES: usize = 1 << 20;

/// The kind of [`Envelope`] to make.
#[derive(Clone, Debug)]
pub struct Format(Choice);

#[derive(Clone, Debug)]
enum Choice {
    Cms,
    Dsse(Option<statement::Predicate>),
    Ssh { key_type: String },
}

impl Format {
    /// A detached SignedData in DER, with the signing time and the version's certificates.
    pub fn cms() -> Self {
        Self(Choice::Cms)
    }

    /// A DSSE envelope. Content that is an in-toto statement, of at most 512 KiB, is its payload.
    /// Other content gets a statement that names its SHA-256.
    pub fn dsse() -> Self {
        Self(Choice::Dsse(None))
    }

    /// A DSSE envelope with a statement that says `predicate`, a JSON object, about the content.
    ///
    /// # Errors
    /// If the predicate is not a JSON object, or its type is not a URI.
    pub fn dsse_about(predicate_type: &str, predicate: &str) -> Result<Self, Error> {
        Ok(Self(Choice::Dsse(Some(statement::Predicate::new(predicate_type, predicate)?))))
    }

    /// What `ssh-keygen -Y sign` writes. The content's context is the namespace.
    pub fn ssh() -> Self {
        Self::ssh_as("")
    }

    /// The same under this name of the key's type, such as `ssh-mldsa44-ed25519@openssh.com`.
    pub fn ssh_as(key_type: &str) -> Self {
        Self(Choice::Ssh { key_type: key_type.into() })
    }
}

/// A signature in the format of OpenSSH, CMS or DSSE. What it says is only a claim until
/// [`Verifier::verify_envelope`] has accepted it.
#[derive(Clone)]
pub struct Envelope {
    bytes: Vec<u8>,
    parsed: Parsed,
}

#[derive(Clone)]
enum Parsed {
    Cms(Cms),
    Dsse(Dsse),
    Ssh(SshSig),
}

impl Envelope {
    /// Reads a signature file. Returns `None` if it is in none of the three formats.
    ///
    /// # Errors
    /// [`Error::Envelope`] if it is in one of them, and is malformed or larger than 1 MiB.
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>, Error> {
        let text = str::from_utf8(bytes).unwrap_or_default().trim_start_matches('\u{feff}').trim();
        let (name, read): (_, &dyn Fn() -> _) = if sshsig::is_likely(text) {
            ("SSH signature", &|| SshSig::parse(text).map(Parsed::Ssh))
        } else if cms::is_likely(bytes, text) {
            ("CMS signature", &|| Cms::parse(bytes).map(Parsed::Cms))
        } else if dsse::is_likely(text) {
            ("DSSE envelope", &|| Dsse::parse(text).map(Parsed::Dsse))
        } else {
            return Ok(None);
        };
        let parsed = if bytes.len() > MAX_BYTES {
            Err(Error::envelope("it is larger than 1 MiB"))
        } else {
            read()
        };
        let parsed = parsed.map_err(|why| Error::envelope(format_args!("bad {name}: {why}")))?;
        Ok(Some(Self { bytes: bytes.into(), parsed }))
    }

    /// The contents of its file.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// `cms`, `dsse` or `ssh`.
    pub fn format_name(&self) -> &'static str {
        match self.parsed {
            Parsed::Cms(_) => "cms",
            Parsed::Dsse(_) => "dsse",
            Parsed::Ssh(_) => "ssh",
        }
    }

    /// CMS's signing time, by the signer's own clock.
    pub fn signed_at(&self) -> Option<SystemTime> {
        if let Parsed::Cms(cms) = &self.parsed { cms.signed_at } else { None }
    }

    /// The namespace of an SSH signature.
    pub fn namespace(&self) -> Option<&[u8]> {
        if let Parsed::Ssh(ssh) = &self.parsed { Some(&ssh.data.namespace) } else { None }
    }

    /// The type of the predicate in a DSSE envelope's statement.
    pub fn predicate_type(&self) -> Option<&str> {
        if let Parsed::Dsse(dsse) = &self.parsed {
            Some(&dsse.statement.predicate_type)
        } else {
            None
        }
    }

    fn signatures(&self) -> Vec<&[u8]> {
        match &self.parsed {
            Parsed::Cms(cms) => vec![&cms.signature],
            Parsed::Dsse(dsse) => dsse.signatures.iter().map(Vec::as_slice).collect(),
            Parsed::Ssh(ssh) => vec![&ssh.signature],
        }
    }
}

impl fmt::Debug for Envelope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Envelope").field("format", &self.format_name()).finish_non_exhaustive()
    }
}

impl Signer {
    /// Signs content of any size in one of the formats of other programs.
    ///
    /// # Errors
    /// [`Error::Envelope`] if the format cannot hold the key or the content's options, or as
    /// [`Signer::sign`].
    pub async fn sign_envelope(
        &self,
        content: Content,
        format: &Format,
    ) -> Result<Envelope, Error> {
        check_format(self, &content, format)?;
        let bytes = match &format.0 {
            Choice::Cms => cms::sign(self, content).await?,
            Choice::Dsse(predicate) => dsse::sign(self, content, predicate.clone()).await?,
            Choice::Ssh { key_type } => sshsig::sign(self, content, key_type).await?,
        };
        Envelope::parse(&bytes)?.ok_or_else(|| Error::envelope("the envelope cannot be read back"))
    }
}

impl Verifier {
    /// Checks an envelope under this verifier's keys, and never under a key or certificate that the
    /// envelope brings. A DSSE envelope is valid for its statement, and for each subject of that statement.
    ///
    /// # Errors
    /// [`Error::Envelope`] if the format cannot hold the content's options, or as
    /// [`Verifier::verify`].
    pub async fn verify_envelope(
        &mut self,
        mut content: Content,
        envelope: &Envelope,
    ) -> Result<Verdict, Error> {
        check_options(&content, envelope.format_name())?;
        let (parsed, (pre_hash, options)) =
            (envelope.parsed.clone(), (content.pre_hash, content.options));
        let message = run_blocking(move || match parsed {
            Parsed::Cms(cms) => cms.message_for(&mut content),
            Parsed::Dsse(dsse) => dsse.message_for(&mut content),
            Parsed::Ssh(ssh) => ssh.message_for(&mut content),
        });
        let Some(message) = message.await? else { return Ok(INVALID) };
        for algorithm in self.algorithms().to_vec() {
            for signature in envelope.signatures() {
                let signed = match &envelope.parsed {
                    Parsed::Cms(cms) => cms.content_for(algorithm, message.clone()),
                    Parsed::Dsse(_) => {
                        Some(Content::with_options(message.clone(), pre_hash, options))
                    }
                    Parsed::Ssh(ssh) => ssh.content_for(algorithm, message.clone()),
                };
                let Some(mut signed) = signed.filter(|signed| signed.check(algorithm).is_ok())
                else {
                    continue;
                };
                signed.only_for = Some(algorithm);
                let verdict = self.verify(signed, signature).await?;
                let is_as_stated = || match &envelope.parsed {
                    Parsed::Ssh(ssh) => ssh.key.public == known_public_keys(self)[verdict.index],
                    Parsed::Cms(_) | Parsed::Dsse(_) => true,
                };
                if verdict.valid && is_as_stated() {
                    return Ok(verdict);
                }
            }
        }
        Ok(INVALID)
    }
}

/// Fails, without reading the content, if the format cannot hold the key or the options.
fn check_format(signer: &Signer, content: &Content, format: &Format) -> Result<(), Error> {
    match &format.0 {
        Choice::Cms => check_options(content, "cms").and(cms::chain_of(signer).map(drop)),
        Choice::Dsse(_) => {
            check_options(content, "dsse").and(content.check(signer.public_key().algorithm()))
        }
        Choice::Ssh { key_type } => {
            check_options(content, "ssh").and(SshKey::new(signer.public_key(), key_type).map(drop))
        }
    }
}

/// The bare signature in an envelope, whose hash the audit log has.
pub fn bare_signature(envelope: &Envelope) -> &[u8] {
    envelope.signatures()[0]
}

fn check_options(content: &Content, format: &str) -> Result<(), Error> {
    let has_options = content.pre_hash.is_some() || content.options != ClassicalOptions::default();
    let what = match format {
        "cms" | "dsse" if !content.context.is_empty() => "has no context or namespace",
        "cms" | "ssh" if has_options => "chooses its own hash, padding and encoding",
        _ => return Ok(()),
    };
    Err(Error::envelope(format_args!("the format {format} {what}")))
}
