//! Recognizes what a file holds, so that an error can name it. Errors never quote the file, which
//! may be a private key.

use spki::der::asn1::AnyRef;
use spki::der::{Decode, Reader, SliceReader, Tag, Tagged};

use crate::Error;

/// The kinds of file that users mistake for one another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    PublicKey,
    PrivateKey,
    EncryptedKey,
    Certificate,
    RsaPublicKey,
    RsaPrivateKey,
    EcPrivateKey,
    /// A file that may hold a key, with the OpenSSL command that extracts it.
    Archive(&'static str, &'static str),
    Other(&'static str),
}

const REQUEST: Kind = Kind::Other("a certificate request");
const REVOCATION_LIST: Kind = Kind::Other("a certificate revocation list");
const SSH_PUBLIC: Kind = Kind::Other("an OpenSSH public key");
const PKCS7: Kind = Kind::Archive("a PKCS#7 file", "pkcs7 -print_certs");
const PKCS12: Kind = Kind::Archive("a PKCS#12 archive", "pkcs12");

pub(super) const PUBLIC: &str = "a public key";
pub(super) const PRIVATE: &str = "a private key";

impl Kind {
    /// Returns the PEM label, if a key can be read from this kind of file.
    pub(super) fn label(self) -> Option<&'static str> {
        match self {
            Self::PublicKey => Some("PUBLIC KEY"),
            Self::PrivateKey => Some("PRIVATE KEY"),
            Self::EncryptedKey => Some("ENCRYPTED PRIVATE KEY"),
            Self::Certificate => Some("CERTIFICATE"),
            Self::RsaPublicKey => Some("RSA PUBLIC KEY"),
            Self::RsaPrivateKey => Some("RSA PRIVATE KEY"),
            Self::EcPrivateKey => Some("EC PRIVATE KEY"),
            Self::Archive(..) | Self::Other(_) => None,
        }
    }

    pub(super) fn instead_of(self, wanted: &str) -> Error {
        Error::malformed(match self {
            Self::EncryptedKey if wanted == PRIVATE => {
                "it is encrypted with a password; decrypt it first".into()
            }
            Self::PublicKey | Self::RsaPublicKey => format!("it is {PUBLIC}, not {wanted}"),
            Self::PrivateKey | Self::RsaPrivateKey | Self::EcPrivateKey => {
                format!("it is {PRIVATE}, not {wanted}")
            }
            Self::EncryptedKey => format!("it is an encrypted private key, not {wanted}"),
            Self::Certificate => format!("it is a certificate, not {wanted}"),
            Self::Archive(name, command) => {
                format!(
                    "it is {name}, not {wanted}; `openssl {command} -in FILE` extracts its contents"
                )
            }
            Self::Other(name) => format!("it is {name}, not {wanted} in a format that can be read"),
        })
    }
}

pub(super) fn by_label(label: &str) -> Option<Kind> {
    Some(match label {
        "PUBLIC KEY" => Kind::PublicKey,
        "PRIVATE KEY" => Kind::PrivateKey,
        "ENCRYPTED PRIVATE KEY" => Kind::EncryptedKey,
        "CERTIFICATE" | "X509 CERTIFICATE" | "TRUSTED CERTIFICATE" => Kind::Certificate,
        "PKCS7" => PKCS7,
        "CERTIFICATE REQUEST" | "NEW CERTIFICATE REQUEST" => REQUEST,
        "X509 CRL" => REVOCATION_LIST,
        "RSA PUBLIC KEY" => Kind::RsaPublicKey,
        "RSA PRIVATE KEY" => Kind::RsaPrivateKey,
        "EC PRIVATE KEY" => Kind::EcPrivateKey,
        "OPENSSH PRIVATE KEY" => Kind::Other("an OpenSSH private key"),
        "PGP PUBLIC KEY BLOCK" | "PGP PRIVATE KEY BLOCK" => Kind::Other("an OpenPGP key"),
        _ => return None,
    })
}

/// Recognizes text that has no PEM block.
pub(super) fn by_text(text: &str) -> Option<Kind> {
    let text = text.trim_start();
    let ssh = ["ssh-", "ecdsa-sha2-", "sk-ssh-", "sk-ecdsa-", "---- BEGIN SSH2 PUBLIC KEY"];
    ssh.iter().any(|start| text.starts_with(start)).then_some(SSH_PUBLIC)
}

/// Recognizes a DER structure by the tags of its fields.
pub(super) fn by_shape(der: &[u8]) -> Option<Kind> {
    use Tag::{BitString, ContextSpecific, Integer, ObjectIdentifier, OctetString, Sequence};
    // Bouncy Castle writes PKCS#12 in BER with indefinite lengths, which the parser refuses.
    if der.starts_with(b"\x30\x80\x02\x01\x03") {
        return Some(PKCS12);
    }
    let tags = |fields: &[AnyRef]| fields.iter().map(Tagged::tag).collect::<Vec<_>>();
    let outer = fields(AnyRef::from_der(der).ok()?)?;
    Some(match tags(&outer)[..] {
        [Sequence, BitString] => Kind::PublicKey,
        [Integer, Sequence, OctetString, ..] => Kind::PrivateKey,
        [Sequence, OctetString] => Kind::EncryptedKey,
        [Sequence, Sequence, BitString] => match tags(&fields(outer[0])?)[..] {
            [ContextSpecific { .. }, ..] | [Integer, _, _, Sequence, _, _] => Kind::Certificate,
            [Integer, Sequence, Sequence, ContextSpecific { .. }] => REQUEST,
            _ => REVOCATION_LIST,
        },
        [Integer, Integer] => Kind::RsaPublicKey,
        [Integer, Integer, Integer, _, _, _, Integer, ..] => Kind::RsaPrivateKey,
        [Integer, OctetString, ..] => Kind::EcPrivateKey,
        [Integer, Sequence] | [Integer, Sequence, Sequence] => PKCS12,
        [ObjectIdentifier, ContextSpecific { .. }] => PKCS7,
        _ => return None,
    })
}

/// Returns the first fields of a SEQUENCE, enough for every structure that is recognized here.
pub(super) fn fields(sequence: AnyRef<'_>) -> Option<Vec<AnyRef<'_>>> {
    const MAX_FIELDS: usize = 10;
    sequence.tag().assert_eq(Tag::Sequence).ok()?;
    let mut reader = SliceReader::new(sequence.value()).ok()?;
    let next = || (!reader.is_finished()).then(|| reader.decode().ok());
    std::iter::from_fn(next).take(MAX_FIELDS).collect()
}
