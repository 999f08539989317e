//! Builds with `x509-cert`, and leaves the signing to the caller.

use std::time::Duration;

use der::asn1::BitString;
use der::{DateTime, Encode};
use lattisign_core::ClassicalOptions;
use x509_cert::builder::{self, Builder};
use x509_cert::time::Time;

use super::signer::Signer;
use crate::error::{Error, Result};

/// A certificate or CRL begins this long ago, so that a verifier whose clock is behind accepts it.
pub(super) const BACKDATING_SECONDS: i64 = 5 * 60;

/// A certificate, request or CRL that lacks only its signature.
pub(crate) struct Draft {
    pub(crate) to_be_signed: Vec<u8>,
    pub(crate) options: Option<ClassicalOptions>,
    assemble: Box<dyn FnOnce(BitString) -> builder::Result<Vec<u8>> + Send>,
    pem_label: &'static str,
}

impl Draft {
    pub(super) fn new(
        mut builder: impl Builder<Output: Encode> + Send + 'static,
        signer: Signer,
        pem_label: &'static str,
    ) -> Result<Self> {
        let (to_be_signed, options) = (builder.finalize(&signer)?, signer.options);
        let assemble = move |signature| Ok(builder.assemble(signature, &signer)?.to_der()?);
        Ok(Self { to_be_signed, options, assemble: Box::new(assemble), pem_label })
    }

    pub(crate) fn into_pem(self, signature: &[u8]) -> Result<String> {
        Ok(to_pem(self.pem_label, (self.assemble)(BitString::from_bytes(signature)?)?))
    }
}

pub(super) fn to_pem(label: &str, der: Vec<u8>) -> String {
    let style = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    pem::encode_config(&pem::Pem::new(label, der), style)
}

pub(super) fn time(unix_seconds: i64) -> der::Result<Time> {
    let since_epoch = Duration::from_secs(unix_seconds.try_into().unwrap_or(0));
    DateTime::from_unix_duration(since_epoch).map(Time::from)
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
