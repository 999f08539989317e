//! ECDSA on NIST's curves. A raw private key is the scalar, and a raw public key the uncompressed
//! point.

use std::sync::Arc;

use aws_lc_rs::digest::{self, Digest};
use aws_lc_rs::encoding::AsBigEndian;
use aws_lc_rs::signature::{
    EcdsaCurve, EcdsaKeyPair, EcdsaSignatureFormat, EcdsaSigningAlgorithm, KeyPair as _,
    ParsedPublicKey,
};
use sec1::EcPrivateKey;

use super::hashing::{Request, aws_lc_hash};
use super::{CHECKED, KeyPair, for_aws_lc, precomputed, wiping_stack};
use crate::family::{CURVES, Curve, Family, UNCOMPRESSED_POINT};
use crate::scheme::{KeyMaterial, Precomputed, PrecomputedPublic, Scheme, Sizes};
use crate::scheme_error::SchemeError;
use crate::secret::Secret;
use crate::{Backend, EcdsaEncoding, Input, Randomness, StandIn};

const HEAP_BYTES: usize = 1024;
/// The index of each form is [`format_index`].
const FORMATS: [EcdsaSignatureFormat; 2] =
    [EcdsaSignatureFormat::ASN1, EcdsaSignatureFormat::Fixed];

pub(crate) struct Ecdsa {
    curve: Curve,
    id: EcdsaCurve,
    max_signature_bytes: usize,
}

pub(crate) static P256: Ecdsa =
    Ecdsa { curve: CURVES[0], id: EcdsaCurve::P256, max_signature_bytes: 72 };
pub(crate) static P384: Ecdsa =
    Ecdsa { curve: CURVES[1], id: EcdsaCurve::P384, max_signature_bytes: 104 };
pub(crate) static P521: Ecdsa =
    Ecdsa { curve: CURVES[2], id: EcdsaCurve::P521, max_signature_bytes: 139 };

impl Scheme for Ecdsa {
    fn sizes(&self) -> Sizes {
        Sizes {
            seed: None,
            public_key: 1 + 2 * self.curve.scalar_bytes,
            private_key: self.curve.scalar_bytes,
            signature: Some(self.max_signature_bytes),
            ciphertext: None,
        }
    }

    fn family(&self) -> Option<Family> {
        Some(Family::Ecdsa(self.curve))
    }

    fn refuses_input(&self, input: Input) -> Option<&'static str> {
        self.request(input).err()
    }

    fn refuses_signing(&self, input: Input, randomness: Randomness) -> Option<&'static str> {
        self.refuses_randomness(randomness).or(self.request(input).ok()?.refuses_signing())
    }

    fn stand_in(&self) -> Option<StandIn> {
        Some(StandIn::Digest(self.curve.hash))
    }

    fn refuses_randomness(&self, randomness: Randomness) -> Option<&'static str> {
        let refused = !matches!(randomness, Randomness::Hedged);
        refused.then_some("sign deterministically: it draws randomness of its own")
    }

    fn check_public(&self, key: &[u8]) -> Result<(), SchemeError> {
        self.parse_public(FORMATS[0], key).map(drop)
    }

    fn check_private(&'static self, _: Backend, key: &[u8]) -> Result<(), SchemeError> {
        self.key_pair(key).map(drop)
    }

    fn generate_without_seed(&self) -> Result<Secret<u8>, SchemeError> {
        let generate = || EcdsaKeyPair::generate(self.algorithm(FORMATS[0]));
        let scalar = wiping_stack(|| generate()?.private_key().as_be_bytes());
        Ok(Secret::copy_of(scalar.map_err(|_| SchemeError::Random)?.as_ref()))
    }

    fn expand_seed(&'static self, _: Backend, _: &[u8]) -> Secret<u8> {
        unreachable!("ECDSA has no seed")
    }

    fn precompute(&'static self, backend: Backend, key: KeyMaterial) -> Precomputed {
        let KeyMaterial::Expanded(key) = key else { unreachable!("ECDSA has no seed") };
        let pair = self.key_pair(key).expect(CHECKED);
        let by_format =
            FORMATS.map(|format| pair.with_algorithm(self.algorithm(format)).expect(CHECKED));
        precomputed(Pair { scheme: self, by_format }, pair.public_key().as_ref(), |key| {
            self.precompute_public(backend, key)
        })
    }

    fn precompute_public(&'static self, _: Backend, key: &[u8]) -> Arc<dyn PrecomputedPublic> {
        let by_format = FORMATS.map(|format| self.parse_public(format, key).expect(CHECKED));
        Arc::new(Public { scheme: self, by_format })
    }
}

impl Ecdsa {
    fn request<'a>(&self, input: Input<'a>) -> Result<Request<'a>, &'static str> {
        let request = Request::new(input, self.curve.hash)?;
        if request.options.padding.is_some() || request.options.salt_length.is_some() {
            return Err("take a padding or a salt, which are RSA's");
        }
        // Only P-521 reads more of a digest than its own hash gives, and AWS-LC takes no more.
        let longest = self.curve.hash.digest_len();
        if request.options.prehashed
            && request.data.len() > longest
            && self.curve.scalar_bytes > longest
        {
            return Err("take a digest of more than 64 bytes");
        }
        Ok(request)
    }

    fn hash(&self) -> &'static digest::Algorithm {
        aws_lc_hash(self.curve.hash).expect("AWS-LC has SHA-2")
    }

    fn algorithm(&self, format: EcdsaSignatureFormat) -> &'static EcdsaSigningAlgorithm {
        EcdsaSigningAlgorithm::get(self.id, self.hash(), format).expect("AWS-LC has this pair")
    }

    /// ECDSA reads a digest as a number, and cuts it to the size of the curve. So any digest can
    /// be passed as one of the curve's own hash that gives the same number.
    fn digest(&self, request: Request) -> Digest {
        let (digest, hash) = (request.digest(), self.hash());
        let kept = &digest[..digest.len().min(hash.output_len())];
        let padded = &mut [0; digest::MAX_OUTPUT_LEN][..hash.output_len()];
        padded[hash.output_len() - kept.len()..].copy_from_slice(kept);
        Digest::import_less_safe(padded, hash).expect("it has the hash's length")
    }

    fn key_pair(&self, scalar: &[u8]) -> Result<EcdsaKeyPair, SchemeError> {
        let scalar = for_aws_lc(scalar);
        let der = Secret::der_of(&EcPrivateKey {
            private_key: &scalar,
            parameters: None,
            public_key: None,
        });
        let pair =
            wiping_stack(|| EcdsaKeyPair::from_private_key_der(self.algorithm(FORMATS[0]), &der));
        let name = self.curve.name;
        pair.map_err(|_| SchemeError::malformed(format!("its scalar is out of range for {name}")))
    }

    fn parse_public(
        &self,
        format: EcdsaSignatureFormat,
        key: &[u8],
    ) -> Result<ParsedPublicKey, SchemeError> {
        let parsed = ParsedPublicKey::new(self.algorithm(format).verification_algorithm(), key);
        parsed.ok().filter(|_| key[0] == UNCOMPRESSED_POINT).ok_or_else(|| {
            SchemeError::malformed(format!("it is not a point on {}", self.curve.name))
        })
    }
}

fn format_index(request: Request) -> usize {
    usize::from(request.options.encoding == Some(EcdsaEncoding::Raw))
}

struct Pair {
    scheme: &'static Ecdsa,
    by_format: [EcdsaKeyPair; 2],
}

impl KeyPair for Pair {
    fn heap_bytes(&self) -> usize {
        HEAP_BYTES
    }

    fn sign(&self, input: Input) -> Option<Vec<u8>> {
        let request = self.scheme.request(input).ok()?;
        let signature =
            self.by_format[format_index(request)].sign_digest(&self.scheme.digest(request));
        Some(signature.ok()?.as_ref().to_vec())
    }
}

struct Public {
    scheme: &'static Ecdsa,
    by_format: [ParsedPublicKey; 2],
}

impl PrecomputedPublic for Public {
    fn heap_bytes(&self) -> usize {
        2 * HEAP_BYTES
    }

    fn verify(&self, _: Backend, input: Input, signature: &[u8]) -> bool {
        self.scheme.request(input).is_ok_and(|request| {
            let key = &self.by_format[format_index(request)];
            key.verify_digest_sig(&self.scheme.digest(request), signature).is_ok()
        })
    }
}
