//! Builds a certificate or request with `x509-cert`, and leaves the signing to the caller.

use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use der::asn1::{BitString, OctetString};
use der::{DateTime, Encode};
use lattisign_core::{ClassicalOptions, PublicKey};
use x509_cert::builder::{self, Builder, CertificateBuilder, profile::BuilderProfile};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{
    BasicConstraints, KeyUsage, KeyUsages, SubjectAltName, SubjectKeyIdentifier,
};
use x509_cert::ext::{Extension, ToExtension};
use x509_cert::request::RequestBuilder;
use x509_cert::spki::SubjectPublicKeyInfoRef;
use x509_cert::time::{Time, Validity};
use x509_cert::{TbsCertificate, name::Name, serial_number::SerialNumber};

use super::signer::Signer;
use super::{sans, subject};
use crate::error::{Error, Result};

/// A certificate begins this long ago, so that a verifier whose clock is behind accepts it.
const BACKDATING_SECONDS: i64 = 5 * 60;

/// What a certificate says about its key.
pub(crate) struct Profile {
    subject: Name,
    sans: Vec<GeneralName>,
    ca: bool,
}

/// A certificate or request that lacks only its signature.
pub(crate) struct Draft {
    pub(crate) to_be_signed: Vec<u8>,
    pub(crate) options: Option<ClassicalOptions>,
    assemble: Box<dyn FnOnce(BitString) -> builder::Result<Vec<u8>> + Send>,
    pem_label: &'static str,
}

impl Profile {
    pub(crate) fn new(key: &str, subject: &str, sans: &[String], ca: bool) -> Result<Self> {
        Ok(Self { subject: subject::parse(subject, key)?, sans: sans::parse(sans)?, ca })
    }

    pub(crate) fn request(self, key: &PublicKey) -> Result<Draft> {
        let mut builder = RequestBuilder::new(self.subject.clone())?;
        for extension in self.extensions()? {
            builder.add_extension(extension)?;
        }
        Draft::new(builder, Signer::new(key)?, "CERTIFICATE REQUEST")
    }

    /// A self-signed certificate that expires `seconds` after the Unix time `now`.
    pub(crate) fn certificate(self, key: &PublicKey, now: i64, seconds: u32) -> Result<Draft> {
        let mut serial = [0; 16];
        getrandom::fill(&mut serial).map_err(Error::internal)?;
        let after = |seconds: i64| {
            let since_epoch = Duration::from_secs((now + seconds).try_into().unwrap_or(0));
            DateTime::from_unix_duration(since_epoch).map(Time::from)
        };
        let validity = Validity::new(after(-BACKDATING_SECONDS)?, after(seconds.into())?);
        let signer = Signer::new(key)?;
        let builder = CertificateBuilder::new(
            self,
            SerialNumber::new(&serial)?,
            validity,
            signer.key.clone(),
        )?;
        Draft::new(builder, signer, "CERTIFICATE")
    }

    fn extensions(&self) -> der::Result<Vec<Extension>> {
        let constraints = BasicConstraints { ca: self.ca, path_len_constraint: None };
        let mut usage = KeyUsage(KeyUsages::DigitalSignature.into());
        if self.ca {
            usage.0 |= KeyUsages::KeyCertSign | KeyUsages::CRLSign;
        }
        let mut extensions = vec![
            (true, &constraints).to_extension(&self.subject, &[])?,
            (true, &usage).to_extension(&self.subject, &[])?,
        ];
        if !self.sans.is_empty() {
            let sans = SubjectAltName(self.sans.clone());
            extensions.push((false, &sans).to_extension(&self.subject, &[])?);
        }
        Ok(extensions)
    }
}

impl BuilderProfile for Profile {
    fn get_issuer(&self, subject: &Name) -> Name {
        subject.clone()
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
        Ok(extensions)
    }
}

impl Draft {
    fn new(
        mut builder: impl Builder<Output: Encode> + Send + 'static,
        signer: Signer,
        pem_label: &'static str,
    ) -> Result<Self> {
        let (to_be_signed, options) = (builder.finalize(&signer)?, signer.options);
        let assemble = move |signature| Ok(builder.assemble(signature, &signer)?.to_der()?);
        Ok(Self { to_be_signed, options, assemble: Box::new(assemble), pem_label })
    }

    pub(crate) fn into_pem(self, signature: &[u8]) -> Result<String> {
        let der = (self.assemble)(BitString::from_bytes(signature)?)?;
        let style = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
        Ok(pem::encode_config(&pem::Pem::new(self.pem_label, der), style))
    }
}

/// Names are checked beforehand, so a failure to encode is the server's own fault.
impl From<der::Error> for Error {
    fn from(error: der::Error) -> Self {
        Self::internal(error)
    }
}

impl From<builder::Error> for Error {
    fn from(error: builder::Error) -> Self {
        Self::internal(error)
    }
}
