//! RSA with PSS or PKCS #1 v1.5 (RFC 8017). `rsa_key.rs` has the layout of its raw keys.

use std::sync::Arc;

use aws_lc_rs::digest::{self, Digest};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{self, KeyPairComponents, KeySize, PublicKeyComponents};
use aws_lc_rs::signature::{
    RSA_PSS_2048_8192_SHA256, RsaParameters, RsaPssSaltLength, RsaSignatureEncoding,
    RsaSignaturePadding, VerificationAlgorithm,
};
use pkcs8::PrivateKeyInfoRef;
use spki::der::Decode;

use super::hashing::Request;
use super::rsa_other::{self, OtherPrivateKey};
use super::{CHECKED, KeyPair, NO_PROVIDED_RANDOMNESS, for_aws_lc, precomputed, wiping_stack};
use crate::family::Family;
use crate::rsa_key::{self, EXPONENT_BYTES, SECRET_NUMBERS};
use crate::scheme::{KeyMaterial, Precomputed, PrecomputedPublic, Scheme, Sizes};
use crate::scheme_error::SchemeError;
use crate::secret::Secret;
use crate::{Backend, Input, Padding, PreHash, Randomness, SaltLength, StandIn};

const DEFAULT_HASH: PreHash = PreHash::Sha256;
/// The least that PKCS #1 v1.5 adds to what it signs.
const PKCS1_OVERHEAD: usize = 11;

pub(crate) struct Rsa {
    /// The length of the modulus.
    bytes: usize,
    size: KeySize,
}

pub(crate) static RSA_2048: Rsa = Rsa { bytes: 256, size: KeySize::Rsa2048 };
pub(crate) static RSA_3072: Rsa = Rsa { bytes: 384, size: KeySize::Rsa3072 };
pub(crate) static RSA_4096: Rsa = Rsa { bytes: 512, size: KeySize::Rsa4096 };

impl Scheme for Rsa {
    fn sizes(&self) -> Sizes {
        let public_key = self.bytes + EXPONENT_BYTES;
        Sizes {
            seed: None,
            public_key,
            private_key: public_key + SECRET_NUMBERS * self.bytes,
            signature: Some(self.bytes),
            ciphertext: None,
        }
    }

    fn family(&self) -> Option<Family> {
        Some(Family::Rsa(self.bytes))
    }

    fn refuses_input(&self, input: Input) -> Option<&'static str> {
        self.request(input).err()
    }

    fn refuses_signing(&self, input: Input, randomness: Randomness) -> Option<&'static str> {
        let request = self.request(input).ok()?;
        match randomness {
            Randomness::Deterministic if !is_pss(request) => request.refuses_signing(),
            _ => self.refuses_randomness(randomness).or(request.refuses_signing()),
        }
    }

    fn stand_in(&self) -> Option<StandIn> {
        Some(StandIn::Digest(DEFAULT_HASH))
    }

    fn refuses_randomness(&self, randomness: Randomness) -> Option<&'static str> {
        match randomness {
            Randomness::Hedged => None,
            Randomness::Deterministic => {
                Some("sign deterministically with PSS: choose the padding pkcs1v15")
            }
            Randomness::Provided(_) => Some(NO_PROVIDED_RANDOMNESS),
        }
    }

    fn check_public(&self, key: &[u8]) -> Result<(), SchemeError> {
        let [n, e] = rsa_key::public_numbers(key, self.bytes);
        let is_odd = |number: &[u8]| number.last().is_some_and(|last| last % 2 == 1);
        if rsa_key::modulus_bytes(n)? != self.bytes || !is_odd(n) {
            return Err(SchemeError::malformed("its modulus is even, or of another size"));
        }
        if !is_odd(e) || e == [1] {
            return Err(SchemeError::malformed("its public exponent is 1 or even"));
        }
        let parsed = PublicKeyComponents { n, e }.to_parsed_public_key(&RSA_PSS_2048_8192_SHA256);
        parsed.map(drop).map_err(|_| SchemeError::malformed("it is not an RSA public key"))
    }

    fn check_private(&'static self, _: Backend, key: &[u8]) -> Result<(), SchemeError> {
        self.check_public(key)?;
        self.key_pair(key).map(drop)
    }

    fn generate_without_seed(&self) -> Result<Secret<u8>, SchemeError> {
        let der = wiping_stack(|| rsa::KeyPair::generate(self.size)?.as_der());
        let der = der.map_err(|_| SchemeError::Random)?;
        let info = PrivateKeyInfoRef::from_der(der.as_ref()).expect("AWS-LC writes PKCS#8");
        rsa_key::from_pkcs1(info.private_key.as_bytes())
    }

    fn expand_seed(&'static self, _: Backend, _: &[u8]) -> Secret<u8> {
        unreachable!("RSA has no seed")
    }

    fn precompute(&'static self, backend: Backend, key: KeyMaterial) -> Precomputed {
        let KeyMaterial::Expanded(raw) = key else { unreachable!("RSA has no seed") };
        let other = OtherPrivateKey::new(raw, self.bytes);
        let pair = Pair { scheme: self, pair: self.key_pair(raw).expect(CHECKED), other };
        precomputed(pair, &self.public_key(backend, key), |key| {
            self.precompute_public(backend, key)
        })
    }

    fn precompute_public(&'static self, _: Backend, key: &[u8]) -> Arc<dyn PrecomputedPublic> {
        let der = rsa_key::public_to_pkcs1(key, self.bytes);
        Arc::new(Public { scheme: self, raw: key.into(), der })
    }

    fn public_key(&'static self, _: Backend, key: KeyMaterial) -> Box<[u8]> {
        let KeyMaterial::Expanded(key) = key else { unreachable!("RSA has no seed") };
        key[..self.sizes().public_key].into()
    }
}

impl Rsa {
    fn request<'a>(&self, input: Input<'a>) -> Result<Request<'a>, &'static str> {
        let request = Request::new(input, DEFAULT_HASH)?;
        let salt = request.options.salt_length;
        Err(match (is_pss(request), request.hash.digest_len()) {
            _ if request.options.encoding.is_some() => "take an encoding, which is ECDSA's",
            (false, _) if salt.is_some() => "take a salt with the padding pkcs1v15",
            (false, None) if request.data.len() + PKCS1_OVERHEAD > self.bytes => {
                "take a digest that is this long"
            }
            (true, None) => "use PSS without a hash",
            (true, _)
                if salt.is_some_and(|salt| {
                    self.salt_bytes(request, salt) > self.salt_bytes(request, SaltLength::Longest)
                }) =>
            {
                "take a salt that is this long"
            }
            _ => return Ok(request),
        })
    }

    fn salt_bytes(&self, request: Request, salt: SaltLength) -> u16 {
        let digest_bytes = request.hash.digest_len().unwrap_or(0);
        match salt {
            SaltLength::Hash => digest_bytes as u16,
            SaltLength::Longest => (self.bytes - digest_bytes - 2) as u16,
            SaltLength::Bytes(bytes) => bytes,
        }
    }

    #[expect(non_snake_case, reason = "the names are those of RFC 8017")]
    fn key_pair(&self, key: &[u8]) -> Result<rsa::KeyPair, SchemeError> {
        let key = for_aws_lc(key);
        let [n, e] = rsa_key::public_numbers(&key, self.bytes);
        let [d, p, q, dP, dQ, qInv] = rsa_key::secret_numbers(&key, self.bytes);
        let public_key = PublicKeyComponents { n, e };
        let components = KeyPairComponents { public_key, d, p, q, dP, dQ, qInv };
        wiping_stack(|| rsa::KeyPair::from_components(&components))
            .map_err(|_| SchemeError::InconsistentKey)
    }
}

fn is_pss(request: Request) -> bool {
    request.options.padding != Some(Padding::Pkcs1v15)
}

fn padding(request: Request) -> RsaSignaturePadding {
    if is_pss(request) { RsaSignaturePadding::PSS } else { RsaSignaturePadding::PKCS1 }
}

fn imported(digest: &[u8], hash: &'static digest::Algorithm) -> Digest {
    Digest::import_less_safe(digest, hash).expect("the digest's length was checked")
}

struct Pair {
    scheme: &'static Rsa,
    pair: rsa::KeyPair,
    other: OtherPrivateKey,
}

impl KeyPair for Pair {
    fn heap_bytes(&self) -> usize {
        32 * self.scheme.bytes
    }

    fn sign(&self, input: Input) -> Option<Vec<u8>> {
        let request = self.scheme.request(input).ok()?;
        let salt = request.options.salt_length.unwrap_or(SaltLength::Hash);
        let (digest, salt) = (request.digest(), self.scheme.salt_bytes(request, salt));
        let Some(hash) = request.aws_lc_hash() else {
            return self.other.sign(request.hash, is_pss(request).then_some(salt), &digest);
        };
        let encoding = RsaSignatureEncoding::get(padding(request), hash)?
            .copy_with_pss_salt_length(RsaPssSaltLength::Custom(salt));
        let mut signature = vec![0; self.scheme.bytes];
        self.pair.sign_digest(&encoding, &imported(&digest, hash), &mut signature).ok()?;
        Some(signature)
    }
}

struct Public {
    scheme: &'static Rsa,
    raw: Box<[u8]>,
    /// AWS-LC's parsed keys are each tied to one hash and salt, so this is parsed for each use.
    der: Vec<u8>,
}

impl PrecomputedPublic for Public {
    fn heap_bytes(&self) -> usize {
        self.raw.len() + self.der.len()
    }

    fn verify(&self, _: Backend, input: Input, signature: &[u8]) -> bool {
        let scheme = self.scheme;
        let request = scheme.request(input).ok().filter(|_| signature.len() == scheme.bytes);
        let Some(request) = request else { return false };
        let (digest, stated_salt) = (request.digest(), request.options.salt_length);
        let by_other = || {
            let salt = stated_salt.map(|salt| scheme.salt_bytes(request, salt));
            let key = rsa_key::public_numbers(&self.raw, scheme.bytes);
            rsa_other::verify(
                key,
                request.hash,
                is_pss(request).then_some(salt),
                &digest,
                signature,
            )
        };
        let Some(hash) = request.aws_lc_hash() else { return by_other() };
        let with_salt = |salt| {
            let salt = RsaPssSaltLength::Custom(scheme.salt_bytes(request, salt));
            RsaParameters::get(padding(request), hash, scheme.size).is_some_and(|parameters| {
                (parameters.copy_with_pss_salt_length(salt))
                    .verify_digest_sig(&self.der, &imported(&digest, hash), signature)
                    .is_ok()
            })
        };
        match stated_salt {
            // AWS-LC needs the salt's length. It is faster, so it gets the two usual ones first.
            None if is_pss(request) => {
                with_salt(SaltLength::Hash) || with_salt(SaltLength::Longest) || by_other()
            }
            salt => with_salt(salt.unwrap_or(SaltLength::Hash)),
        }
    }
}
