//! ML-DSA keys whose parameter set is part of their type, with the RustCrypto [`signature`] traits.
//!
//! These keys are always precomputed, on the fastest back end. The traits sign with the empty
//! context, hedged. For anything else, use the precomputed key inside:
//!
//! ```
//! use lattisign_core::ml_dsa::{MlDsa44, Signature, SigningKey, VerifyingKey};
//! use lattisign_core::signature::Verifier;
//! use lattisign_core::{Input, Randomness};
//!
//! let key = SigningKey::<MlDsa44>::from_seed(&[7; 32]);
//! let signed = key.precomputed().sign(Input::message(b"hello"), Randomness::Deterministic)?;
//!
//! let public = VerifyingKey::<MlDsa44>::from_bytes(key.public_key().as_bytes())?;
//! public.verify(b"hello", &Signature::try_from(&signed.signature[..])?)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Every encoding goes through [`PrivateKey`] and [`PublicKey`], which convert with `try_from`:
//!
//! ```
//! use lattisign_core::ml_dsa::{MlDsa65, SigningKey};
//! use lattisign_core::{Backend, PrivateKey};
//!
//! let pkcs8 = SigningKey::<MlDsa65>::generate()?.private_key().to_der().expect("ML-DSA has one");
//! let key = SigningKey::<MlDsa65>::try_from(PrivateKey::from_der(&pkcs8, Backend::detect())?)?;
//! # Ok::<(), lattisign_core::Error>(())
//! ```

use std::fmt::Debug;
use std::marker::PhantomData;

use signature::rand_core::TryCryptoRng;
use signature::{Keypair, RandomizedSigner, SignatureEncoding, Signer, Verifier};
use zeroize::{ZeroizeOnDrop, Zeroizing};

use crate::{
    Algorithm, Backend, Error, Input, PrecomputedPrivateKey, PrecomputedPublicKey, PrivateKey,
    PublicKey, Randomness,
};

/// One of [`MlDsa44`], [`MlDsa65`] and [`MlDsa87`].
pub trait ParameterSet: sealed::Sealed + Copy + Debug + Eq + Send + Sync + 'static {
    /// The parameter set as a run-time value.
    const ALGORITHM: Algorithm;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! parameter_sets {
    ($($name:ident = $algorithm:ident),*) => {$(
        #[doc = concat!("[`Algorithm::", stringify!($algorithm), "`] as a type.")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {}

        impl sealed::Sealed for $name {}

        impl ParameterSet for $name {
            const ALGORITHM: Algorithm = Algorithm::$algorithm;
        }
    )*};
}

parameter_sets!(MlDsa44 = ML_DSA_44, MlDsa65 = ML_DSA_65, MlDsa87 = ML_DSA_87);

fn check_set<P: ParameterSet>(actual: Algorithm) -> Result<(), Error> {
    let expected = P::ALGORITHM;
    (actual == expected).then_some(()).ok_or(Error::WrongAlgorithm { expected, actual })
}

/// A private key. It is erased when dropped.
#[derive(Debug)]
pub struct SigningKey<P> {
    compact: PrivateKey,
    precomputed: PrecomputedPrivateKey,
    set: PhantomData<P>,
}

impl<P: ParameterSet> SigningKey<P> {
    /// Makes a new key.
    ///
    /// # Errors
    /// If the system's generator fails.
    pub fn generate() -> Result<Self, Error> {
        PrivateKey::generate(P::ALGORITHM).map(Self::new)
    }

    /// The key that FIPS 204 derives from the seed ξ.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self::new(PrivateKey::from_seed(P::ALGORITHM, seed).expect("every set takes 32 bytes"))
    }

    /// The compact key, which gives the seed and the PKCS#8 encoding.
    pub fn private_key(&self) -> &PrivateKey {
        &self.compact
    }

    /// The encoded public key.
    pub fn public_key(&self) -> &PublicKey {
        self.precomputed.public().public_key()
    }

    /// The precomputed key, which supports contexts, external μ, digests, deterministic signing and
    /// batches.
    pub fn precomputed(&self) -> &PrecomputedPrivateKey {
        &self.precomputed
    }

    fn new(compact: PrivateKey) -> Self {
        Self { precomputed: compact.precompute(Backend::detect()), compact, set: PhantomData }
    }

    fn sign_with(&self, message: &[u8], randomness: Randomness) -> signature::Result<Signature<P>> {
        let signed = self.precomputed.sign(Input::message(message), randomness);
        let bytes = signed.map_err(signature::Error::from_source)?.signature;
        Ok(Signature { bytes, set: PhantomData })
    }
}

impl<P: ParameterSet> TryFrom<PrivateKey> for SigningKey<P> {
    type Error = Error;

    fn try_from(key: PrivateKey) -> Result<Self, Error> {
        check_set::<P>(key.algorithm())?;
        Ok(Self::new(key))
    }
}

impl<P: ParameterSet> Signer<Signature<P>> for SigningKey<P> {
    fn try_sign(&self, message: &[u8]) -> signature::Result<Signature<P>> {
        self.sign_with(message, Randomness::Hedged)
    }
}

impl<P: ParameterSet> RandomizedSigner<Signature<P>> for SigningKey<P> {
    fn try_sign_with_rng<R: TryCryptoRng + ?Sized>(
        &self,
        rng: &mut R,
        message: &[u8],
    ) -> signature::Result<Signature<P>> {
        let mut rnd = Zeroizing::new([0; 32]);
        rng.try_fill_bytes(&mut *rnd).map_err(|_| signature::Error::from_source(Error::Random))?;
        self.sign_with(message, Randomness::Provided(*rnd))
    }
}

impl<P: ParameterSet> Keypair for SigningKey<P> {
    type VerifyingKey = VerifyingKey<P>;

    fn verifying_key(&self) -> VerifyingKey<P> {
        VerifyingKey { precomputed: self.precomputed.public().clone(), set: PhantomData }
    }
}

impl<P> ZeroizeOnDrop for SigningKey<P> {}

/// A public key.
#[derive(Clone, Debug)]
pub struct VerifyingKey<P> {
    precomputed: PrecomputedPublicKey,
    set: PhantomData<P>,
}

impl<P: ParameterSet> VerifyingKey<P> {
    /// Takes the standard's raw bytes.
    ///
    /// # Errors
    /// If the length is wrong for the parameter set.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        PublicKey::from_bytes(P::ALGORITHM, bytes)?.try_into()
    }

    /// The encoded key.
    pub fn public_key(&self) -> &PublicKey {
        self.precomputed.public_key()
    }

    /// The precomputed key, which supports contexts, external μ, digests and batches.
    pub fn precomputed(&self) -> &PrecomputedPublicKey {
        &self.precomputed
    }
}

impl<P: ParameterSet> TryFrom<PublicKey> for VerifyingKey<P> {
    type Error = Error;

    fn try_from(key: PublicKey) -> Result<Self, Error> {
        check_set::<P>(key.algorithm())?;
        Ok(Self { precomputed: key.precompute(Backend::detect()), set: PhantomData })
    }
}

impl<P: ParameterSet> PartialEq for VerifyingKey<P> {
    fn eq(&self, other: &Self) -> bool {
        self.public_key() == other.public_key()
    }
}

impl<P: ParameterSet> Eq for VerifyingKey<P> {}

impl<P: ParameterSet> Verifier<Signature<P>> for VerifyingKey<P> {
    fn verify(&self, message: &[u8], signature: &Signature<P>) -> signature::Result<()> {
        let outcome = self.precomputed.verify(Input::message(message), &signature.bytes);
        outcome.map_err(|_| signature::Error::new())
    }
}

/// An encoded signature. Only its length has been checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature<P> {
    bytes: Vec<u8>,
    set: PhantomData<P>,
}

impl<P: ParameterSet> SignatureEncoding for Signature<P> {
    type Repr = Vec<u8>;
}

impl<P: ParameterSet> TryFrom<&[u8]> for Signature<P> {
    type Error = Error;

    fn try_from(bytes: &[u8]) -> Result<Self, Error> {
        let len = P::ALGORITHM.max_signature_len().expect("ML-DSA signs");
        Error::check_length("the signature", len, bytes)?;
        Ok(Self { bytes: bytes.to_vec(), set: PhantomData })
    }
}

impl<P> From<Signature<P>> for Vec<u8> {
    fn from(signature: Signature<P>) -> Self {
        signature.bytes
    }
}

impl<P> AsRef<[u8]> for Signature<P> {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
