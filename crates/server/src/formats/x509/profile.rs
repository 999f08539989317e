//! What a certificate says about its key, and the extensions that say it.

use std::ops::RangeInclusive;

use aws_lc_rs::digest::{SHA256, digest};
use der::asn1::OctetString;
use der::oid::db::rfc5280::{ID_KP_CLIENT_AUTH, ID_KP_CODE_SIGNING, ID_KP_SERVER_AUTH};
use lattisign_core::PublicKey;
use x509_cert::builder::{self, CertificateBuilder, profile::BuilderProfile};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{
    AuthorityKeyIdentifier, BasicConstraints, ExtendedKeyUsage, KeyUsage, KeyUsages,
    NameConstraints, SubjectAltName, SubjectKeyIdentifier,
};
use x509_cert::ext::{Extension, ToExtension};
use x509_cert::request::RequestBuilder;
use x509_cert::spki::SubjectPublicKeyInfoRef;
use x509_cert::time::Validity;
use x509_cert::{TbsCertificate, name::Name, serial_number::SerialNumber};

use super::draft::{BACKDATING_SECONDS, Draft, time};
use super::signer::{Signer, key_info};
use super::{sans, subject};
use crate::error::{Error, Result};

/// What a certificate's key may do.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// It signs anything but certificates. No authority issues this.
    Signer,
    Server,
    Client,
    Code,
    Ca,
}

impl Role {
    /// Parses a request's `profile`.
    pub(crate) fn named(name: &str) -> Result<Self> {
        let mut all = [Self::Server, Self::Client, Self::Code, Self::Ca].into_iter();
        all.find(|role| name.is_empty() || name.eq_ignore_ascii_case(role.name())).ok_or_else(
            || {
                Error::invalid(format!(
                    "`profile` is `server`, `client`, `code` or `ca`, not `{name:.64}`"
                ))
            },
        )
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Signer => "signer",
            Self::Server => "server",
            Self::Client => "client",
            Self::Code => "code",
            Self::Ca => "ca",
        }
    }
}

pub(crate) struct Profile {
    pub(super) subject: Name,
    pub(super) sans: Vec<GeneralName>,
    pub(super) role: Role,
    pub(super) path_length: Option<u8>,
    pub(super) constraints: Option<NameConstraints>,
    /// `None` for a self-signed certificate.
    pub(super) issuer: Option<(Name, SubjectKeyIdentifier)>,
}

impl Profile {
    /// The profile of a stored key's own request or self-signed certificate.
    pub(crate) fn new(key: &str, subject: &str, sans: &[String], ca: bool) -> Result<Self> {
        Ok(Self {
            subject: subject::parse(subject, key)?,
            sans: sans::parse(sans)?,
            role: if ca { Role::Ca } else { Role::Signer },
            path_length: None,
            constraints: None,
            issuer: None,
        })
    }

    pub(crate) fn request(self, key: &PublicKey) -> Result<Draft> {
        let mut builder = RequestBuilder::new(self.subject.clone())?;
        for extension in self.extensions()? {
            builder.add_extension(extension)?;
        }
        Draft::new(builder, Signer::new(key)?, "CERTIFICATE REQUEST")
    }

    /// A self-signed certificate that expires `seconds` after the Unix time `now`.
    pub(crate) fn self_signed(self, key: &PublicKey, now: i64, seconds: u32) -> Result<Draft> {
        let mut serial = [0; 16];
        getrandom::fill(&mut serial).map_err(Error::internal)?;
        self.certificate(key, key, &serial, now..=now + i64::from(seconds))
    }

    pub(super) fn certificate(
        self,
        key: &PublicKey,
        issuer: &PublicKey,
        serial: &[u8],
        valid: RangeInclusive<i64>,
    ) -> Result<Draft> {
        let validity =
            Validity::new(time(valid.start() - BACKDATING_SECONDS)?, time(*valid.end())?);
        let serial = SerialNumber::new(serial)?;
        let builder = CertificateBuilder::new(self, serial, validity, key_info(key)?)?;
        Draft::new(builder, Signer::new(issuer)?, "CERTIFICATE")
    }

    fn extensions(&self) -> der::Result<Vec<Extension>> {
        let (subject, ca) = (&self.subject, self.role == Role::Ca);
        let basic = BasicConstraints { ca, path_len_constraint: self.path_length };
        let mut usage = KeyUsage(KeyUsages::DigitalSignature.into());
        if ca {
            usage.0 |= KeyUsages::KeyCertSign | KeyUsages::CRLSign;
        }
        let purpose = match self.role {
            Role::Server => Some(ID_KP_SERVER_AUTH),
            Role::Client => Some(ID_KP_CLIENT_AUTH),
            Role::Code => Some(ID_KP_CODE_SIGNING),
            Role::Signer | Role::Ca => None,
        };
        let sans = (!self.sans.is_empty()).then(|| SubjectAltName(self.sans.clone()));
        let extensions = [
            Some((true, &basic).to_extension(subject, &[])),
            Some((true, &usage).to_extension(subject, &[])),
            purpose.map(|oid| (false, &ExtendedKeyUsage(vec![oid])).to_extension(subject, &[])),
            // RFC 5280 makes the names critical if they are the only ones.
            sans.map(|sans| (subject.is_empty(), &sans).to_extension(subject, &[])),
            self.constraints.as_ref().map(|names| (true, names).to_extension(subject, &[])),
        ];
        extensions.into_iter().flatten().collect()
    }
}

impl BuilderProfile for Profile {
    fn get_issuer(&self, subject: &Name) -> Name {
        self.issuer.as_ref().map_or(subject, |(name, _)| name).clone()
    }

    fn get_subject(&self) -> Name {
        self.subject.clone()
    }

    fn build_extensions(
        &self,
        key: SubjectPublicKeyInfoRef<'_>,
        _issuer_key: SubjectPublicKeyInfoRef<'_>,
        _: &TbsCertificate,
    ) -> builder::Result<Vec<Extension>> {
        // The key identifier follows the first method of RFC 7093.
        let hash = digest(&SHA256, key.subject_public_key.raw_bytes());
        let id = SubjectKeyIdentifier(OctetString::new(&hash.as_ref()[..20])?);
        let mut extensions = self.extensions()?;
        extensions.push((false, &id).to_extension(&self.subject, &[])?);
        if let Some((_, SubjectKeyIdentifier(id))) = &self.issuer {
            let id =
                AuthorityKeyIdentifier { key_identifier: Some(id.clone()), ..Default::default() };
            extensions.push((false, &id).to_extension(&self.subject, &[])?);
        }
        Ok(extensions)
    }
}
