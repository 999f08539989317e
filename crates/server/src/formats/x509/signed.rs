//! Reading certificates and requests that callers send, and checking their signatures.

use der::asn1::{AnyRef, BitStringRef};
use der::{Decode, Encode, Reader};
use lattisign_core::{Backend, PublicKey, X509Signature};
use x509_cert::SubjectPublicKeyInfo;
use x509_cert::spki::AlgorithmIdentifierRef;

use crate::error::{Error, Result};

/// Returns the contents of the blocks whose label is one of `labels`. There is at least one.
pub(super) fn blocks(field: &str, text: &str, labels: &[&str]) -> Result<Vec<Vec<u8>>> {
    let all = pem::parse_many(text)
        .map_err(|error| Error::invalid(format!("`{field}` is damaged PEM: {error}")))?;
    let (wanted, others): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|block| labels.contains(&block.tag()));
    if wanted.is_empty() {
        let found = others.first().map(|block| format!(", only one of type {:.64}", block.tag()));
        let (label, found) = (labels[0], found.unwrap_or_default());
        return Err(Error::invalid(format!(
            "`{field}` has no whole PEM block of type {label}{found}"
        )));
    }
    Ok(wanted.into_iter().map(pem::Pem::into_contents).collect())
}

pub(super) fn public_key(info: &SubjectPublicKeyInfo) -> Result<PublicKey> {
    Ok(PublicKey::from_der(&info.to_der()?)?)
}

/// Whether `key` signed this certificate or request, or `None` if the signature algorithm is not
/// one of that key's. The bytes are checked as they came, because encoding them again may differ.
pub(super) fn is_signed_by(der: &[u8], key: &PublicKey) -> Option<bool> {
    let parts = AnyRef::from_der(der).ok()?.sequence(|fields| {
        let content = fields.tlv_bytes()?;
        let algorithm: AlgorithmIdentifierRef<'_> = fields.decode()?;
        Ok::<_, der::Error>((content, algorithm, fields.decode::<BitStringRef<'_>>()?))
    });
    let (content, algorithm, signature) = parts.ok()?;
    let input = X509Signature::named(key.algorithm(), algorithm.oid)?.input(content);
    Some(
        signature
            .as_bytes()
            .is_some_and(|bytes| key.verify(input, bytes, Backend::detect()).is_ok()),
    )
}
