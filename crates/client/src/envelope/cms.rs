//! Detached CMS SignedData (RFC 5652 and RFC 9882), with one signer and signed attributes.

use std::time::{SystemTime, UNIX_EPOCH};

use cms::cert::x509::attr::{Attribute, Attributes};
use cms::cert::x509::der::asn1::{ObjectIdentifier as Oid, OctetString};
use cms::cert::x509::der::oid::db::{rfc5911, rfc5912};
use cms::cert::x509::der::{self, Any, DateTime, Decode, Encode, Tag, TagNumber};
use cms::cert::x509::{AlgorithmIdentifier, Certificate, time::Time};
use cms::cert::{CertificateChoices, IssuerAndSerialNumber};
use cms::content_info::{CmsVersion, ContentInfo};
use cms::signed_data::{EncapsulatedContentInfo, SignedData, SignerIdentifier, SignerInfo};
use lattisign_core::{Algorithm, ClassicalOptions, Family, PreHash, X509Signature};

use crate::content::{Content, run_blocking};
use crate::error::Error;
use crate::signer::Signer;

const ALGORITHM_PROTECTION: Oid = Oid::new_unwrap("1.2.840.113549.1.9.52");
const HASHES: [(PreHash, Oid); 3] = [
    (PreHash::Sha256, rfc5912::ID_SHA_256),
    (PreHash::Sha384, rfc5912::ID_SHA_384),
    (PreHash::Sha512, rfc5912::ID_SHA_512),
];

#[derive(Clone)]
pub(super) struct Cms {
    hash: PreHash,
    digest: Vec<u8>,
    /// The signed attributes as a SET, which is how they are signed.
    attributes: Vec<u8>,
    algorithm: Oid,
    pub(super) signature: Vec<u8>,
    pub(super) signed_at: Option<SystemTime>,
}

pub(super) fn is_likely(bytes: &[u8], text: &str) -> bool {
    let oid = rfc5911::ID_SIGNED_DATA;
    let has_oid =
        || bytes.windows(oid.as_bytes().len()).take(9).any(|window| window == oid.as_bytes());
    (bytes.starts_with(&[0x30]) && has_oid())
        || text.contains("-----BEGIN CMS-----")
        || text.contains("-----BEGIN PKCS7-----")
}

impl Cms {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let der = match str::from_utf8(bytes) {
            Ok(text) => pem::parse(text)
                .map_err(|error| Error::envelope(format_args!("its PEM is damaged: {error}")))?
                .into_contents(),
            Err(_) => bytes.into(),
        };
        let info = ContentInfo::from_der(&der).map_err(malformed)?;
        let data: SignedData = info.content.decode_as().map_err(malformed)?;
        let EncapsulatedContentInfo { econtent_type, econtent } = data.encap_content_info;
        if info.content_type != rfc5911::ID_SIGNED_DATA
            || econtent_type != rfc5911::ID_DATA
            || econtent.is_some()
        {
            return Err(Error::envelope("it is not a detached signature of plain data"));
        }
        let [signer] = data.signer_infos.0.as_slice() else {
            return Err(Error::envelope("it must have exactly one signer"));
        };
        let attributes = signer
            .signed_attrs
            .as_ref()
            .ok_or_else(|| Error::envelope("it has no signed attributes"))?;
        let (hash, _) = HASHES
            .into_iter()
            .find(|(_, oid)| *oid == signer.digest_alg.oid)
            .ok_or_else(|| Error::envelope("its hash is not SHA-256, SHA-384 or SHA-512"))?;
        let required = |oid| {
            attribute(attributes, oid)?
                .ok_or_else(|| Error::envelope("it lacks contentType or messageDigest"))
        };
        let protection = algorithm_protection(&signer.digest_alg, &signer.signature_algorithm)
            .map_err(malformed)?;
        if required(rfc5911::ID_CONTENT_TYPE)?.decode_as() != Ok(econtent_type)
            || attribute(attributes, ALGORITHM_PROTECTION)?
                .is_some_and(|signed| *signed != protection)
        {
            return Err(Error::envelope(
                "its content type or algorithms are not those that were signed",
            ));
        }
        let digest: OctetString =
            required(rfc5911::ID_MESSAGE_DIGEST)?.decode_as().map_err(malformed)?;
        let time = attribute(attributes, rfc5911::ID_SIGNING_TIME)?
            .map(|time| Time::from_der(&time.to_der()?));
        Ok(Self {
            hash,
            digest: digest.as_bytes().into(),
            attributes: attributes.to_der().map_err(malformed)?,
            algorithm: signer.signature_algorithm.oid,
            signature: signer.signature.as_bytes().into(),
            signed_at: time
                .transpose()
                .map_err(malformed)?
                .map(|time| UNIX_EPOCH + time.to_unix_duration()),
        })
    }

    /// The bytes that were signed if this is a signature of `content`.
    pub(super) fn message_for(self, content: &mut Content) -> Result<Option<Vec<u8>>, Error> {
        Ok((content.digest(self.hash)? == self.digest).then_some(self.attributes))
    }

    pub(super) fn content_for(&self, algorithm: Algorithm, message: Vec<u8>) -> Option<Content> {
        // OpenSSL names only RSA itself, and means the content's hash.
        let is_plain_rsa = self.algorithm == rfc5912::RSA_ENCRYPTION
            && matches!(algorithm.family(), Some(Family::Rsa(_)));
        let scheme = X509Signature::all_of(algorithm).into_iter().find(|scheme| {
            scheme.identifier.oid == self.algorithm || (is_plain_rsa && scheme.hash == self.hash)
        });
        Some(content_of(&scheme?, message))
    }
}

pub(super) async fn sign(signer: &Signer, mut content: Content) -> Result<Vec<u8>, Error> {
    let (scheme, chain) = chain_of(signer)?;
    let (digest, note) =
        run_blocking(move || Ok((content.digest(scheme.hash)?, content.into_note()))).await?;
    let mut info = unsigned_info(&scheme, &chain[0], &digest).map_err(malformed)?;
    let message = info.signed_attrs.to_der().map_err(malformed)?;
    let signed = signer.sign_with_note(content_of(&scheme, message), Some(note)).await?;
    info.signature = OctetString::new(signed.signature.to_vec()).map_err(malformed)?;
    assemble(info, chain).map_err(malformed)
}

/// The way in which the signer's algorithm signs, and its certificates. There is at least one.
pub(super) fn chain_of(signer: &Signer) -> Result<(X509Signature, Vec<Certificate>), Error> {
    let (key, version, algorithm) =
        (&signer.key, signer.version(), signer.public_key().algorithm());
    let scheme = X509Signature::of(algorithm)
        .ok_or_else(|| Error::envelope(format_args!("{algorithm} does not sign in CMS")))?;
    let blocks = pem::parse_many(&signer.chain_pem).map_err(Error::protocol)?;
    let chain =
        blocks.iter().map(|block| Certificate::from_der(block.contents()).map_err(Error::protocol));
    let chain = chain.collect::<Result<Vec<_>, _>>()?;
    let has_expired = |certificate: &Certificate| {
        UNIX_EPOCH + certificate.tbs_certificate().validity().not_after.to_unix_duration()
            < SystemTime::now()
    };
    let fault = match &chain[..] {
        [] => "has none",
        chain if chain.iter().any(has_expired) => "has a chain that has expired",
        _ => return Ok((scheme, chain)),
    };
    Err(Error::envelope(format_args!(
        "CMS needs a certificate, and version {version} of the key `{key}` {fault}; store one with \
         `lattisign key set-certificate`"
    )))
}

fn content_of(scheme: &X509Signature, message: Vec<u8>) -> Content {
    let mut options = ClassicalOptions::default();
    options.padding = scheme.options.and_then(|options| options.padding);
    Content::with_options(message, scheme.options.map(|_| scheme.hash), options)
}

fn unsigned_info(
    scheme: &X509Signature,
    certificate: &Certificate,
    digest: &[u8],
) -> der::Result<SignerInfo> {
    let (_, oid) =
        HASHES.into_iter().find(|(hash, _)| *hash == scheme.hash).ok_or(der::ErrorKind::Failed)?;
    let (digest_alg, own) =
        (AlgorithmIdentifier { oid, parameters: None }, certificate.tbs_certificate());
    let now = DateTime::from_unix_duration(
        SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default(),
    )?;
    let values = [
        (rfc5911::ID_CONTENT_TYPE, Any::from(rfc5911::ID_DATA)),
        (rfc5911::ID_SIGNING_TIME, Any::encode_from(&Time::from(now))?),
        (rfc5911::ID_MESSAGE_DIGEST, Any::new(Tag::OctetString, digest)?),
        (ALGORITHM_PROTECTION, algorithm_protection(&digest_alg, &scheme.identifier)?),
    ];
    let attributes = values.map(|(oid, value)| Ok(Attribute { oid, values: [value].try_into()? }));
    Ok(SignerInfo {
        version: CmsVersion::V1,
        sid: SignerIdentifier::IssuerAndSerialNumber(IssuerAndSerialNumber {
            issuer: own.issuer().clone(),
            serial_number: own.serial_number().clone(),
        }),
        digest_alg,
        signed_attrs: Some(attributes.into_iter().collect::<der::Result<Vec<_>>>()?.try_into()?),
        signature_algorithm: scheme.identifier.clone(),
        signature: OctetString::new([])?,
        unsigned_attrs: None,
    })
}

fn assemble(signer: SignerInfo, mut chain: Vec<Certificate>) -> der::Result<Vec<u8>> {
    // A set has each member once, and a chain may repeat its root.
    chain.dedup();
    let certificates: Vec<_> = chain.into_iter().map(CertificateChoices::Certificate).collect();
    let data = SignedData {
        version: CmsVersion::V1,
        digest_algorithms: [signer.digest_alg.clone()].try_into()?,
        encap_content_info: EncapsulatedContentInfo {
            econtent_type: rfc5911::ID_DATA,
            econtent: None,
        },
        certificates: Some(certificates.try_into()?),
        crls: None,
        signer_infos: vec![signer].try_into()?,
    };
    ContentInfo { content_type: rfc5911::ID_SIGNED_DATA, content: Any::encode_from(&data)? }
        .to_der()
}

/// The value of RFC 6211's attribute, which signs the choice of algorithms.
fn algorithm_protection(
    hash: &AlgorithmIdentifier,
    signature: &AlgorithmIdentifier,
) -> der::Result<Any> {
    let tag = Tag::ContextSpecific { constructed: true, number: TagNumber(1) };
    let signature = Any::new(tag, Any::encode_from(signature)?.value())?;
    Any::new(Tag::Sequence, [hash.to_der()?, signature.to_der()?].concat())
}

fn attribute(attributes: &Attributes, oid: Oid) -> Result<Option<&Any>, Error> {
    let mut values =
        attributes.iter().filter(|its| its.oid == oid).flat_map(|its| its.values.iter());
    match (values.next(), values.next()) {
        (value, None) => Ok(value),
        _ => Err(Error::envelope(format_args!("it repeats the attribute {oid}"))),
    }
}

fn malformed(error: der::Error) -> Error {
    Error::envelope(format_args!("it is not whole DER: {error}"))
}
