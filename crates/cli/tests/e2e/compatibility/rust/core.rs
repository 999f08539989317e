//! The public items of lattisign-core. Lines are only ever added.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::Deref;
use std::str::FromStr;

use lattisign_core::ml_dsa::{
    MlDsa44, MlDsa65, MlDsa87, ParameterSet, Signature, SigningKey, VerifyingKey,
};
use lattisign_core::signature::{Keypair, RandomizedSigner, SignatureEncoding, Signer, Verifier};
use lattisign_core::{
    Algorithm, Attempts, Backend, Encapsulated, Error, Input, MuHasher, PreHash,
    PrecomputedPrivateKey, PrecomputedPublicKey, PrivateKey, PublicKey, Randomness, Rejection,
    SecretBytes, SignRequest, Signed, StandIn, Tier, VerifyRequest, sign_batch, verify_batch,
};
use zeroize::ZeroizeOnDrop;

use super::pin::{fields, signatures, traits};

type Result<T> = std::result::Result<T, Error>;

signatures! {
    Algorithm::ML_DSA_44: Algorithm;
    Algorithm::ML_DSA_65: Algorithm;
    Algorithm::ML_DSA_87: Algorithm;
    Algorithm::ML_KEM_512: Algorithm;
    Algorithm::ML_KEM_768: Algorithm;
    Algorithm::ML_KEM_1024: Algorithm;
    Algorithm::name: fn(Algorithm) -> &'static str;
    Algorithm::tier: fn(Algorithm) -> Tier;
    Algorithm::warning: fn(Algorithm) -> Option<&'static str>;
    Algorithm::is_ml_dsa: fn(Algorithm) -> bool;
    Algorithm::is_kem: fn(Algorithm) -> bool;
    Algorithm::oid: fn(Algorithm) -> Option<&'static str>;
    Algorithm::seed_len: fn(Algorithm) -> Option<usize>;
    Algorithm::public_key_len: fn(Algorithm) -> usize;
    Algorithm::private_key_len: fn(Algorithm) -> usize;
    Algorithm::max_signature_len: fn(Algorithm) -> Option<usize>;
    Algorithm::ciphertext_len: fn(Algorithm) -> Option<usize>;
    Algorithm::expected_attempts: fn(Algorithm) -> Option<f64>;
    Algorithm::rejection_reasons: fn(Algorithm) -> &'static [Rejection];
    Algorithm::stand_in: fn(Algorithm) -> Option<StandIn>;
    Algorithm::check_input: fn(Algorithm, Input) -> Result<()>;
    Algorithm::check_randomness: fn(Algorithm, Randomness) -> Result<()>;
    Tier::name: fn(Tier) -> &'static str;

    Backend::detect: fn() -> Backend;
    Backend::portable: fn() -> Backend;
    Backend::available: fn() -> Vec<Backend>;
    Backend::name: fn(Backend) -> &'static str;

    PrivateKey::generate: fn(Algorithm) -> Result<PrivateKey>;
    PrivateKey::from_seed: fn(Algorithm, &[u8]) -> Result<PrivateKey>;
    PrivateKey::from_bytes: fn(Algorithm, &[u8], Backend) -> Result<PrivateKey>;
    PrivateKey::from_der: fn(&[u8], Backend) -> Result<PrivateKey>;
    PrivateKey::from_pem: fn(&str, Backend) -> Result<PrivateKey>;
    PrivateKey::from_jwk: fn(&str, Backend) -> Result<PrivateKey>;
    PrivateKey::algorithm: fn(&PrivateKey) -> Algorithm;
    PrivateKey::seed: fn(&PrivateKey) -> Option<&[u8]>;
    PrivateKey::to_bytes: fn(&PrivateKey, Backend) -> SecretBytes;
    PrivateKey::to_der: fn(&PrivateKey) -> Option<SecretBytes>;
    PrivateKey::to_pem: fn(&PrivateKey) -> Option<SecretBytes>;
    PrivateKey::public_key: fn(&PrivateKey, Backend) -> PublicKey;
    PrivateKey::precompute: fn(&PrivateKey, Backend) -> PrecomputedPrivateKey;
    PrivateKey::sign: fn(&PrivateKey, Input, Randomness, Backend) -> Result<Signed>;
    PrivateKey::decapsulate: fn(&PrivateKey, &[u8], Backend) -> Result<SecretBytes>;

    PublicKey::from_bytes: fn(Algorithm, &[u8]) -> Result<PublicKey>;
    PublicKey::from_der: fn(&[u8]) -> Result<PublicKey>;
    PublicKey::from_pem: fn(&str) -> Result<PublicKey>;
    PublicKey::all_from_pem: fn(&str) -> Result<Vec<PublicKey>>;
    PublicKey::from_jwk: fn(&str) -> Result<PublicKey>;
    PublicKey::algorithm: fn(&PublicKey) -> Algorithm;
    PublicKey::as_bytes: fn(&PublicKey) -> &[u8];
    PublicKey::to_der: fn(&PublicKey) -> Option<Vec<u8>>;
    PublicKey::to_pem: fn(&PublicKey) -> Option<String>;
    PublicKey::to_jwk: fn(&PublicKey) -> Option<String>;
    PublicKey::jwk_thumbprint: fn(&PublicKey) -> Option<String>;
    PublicKey::precompute: fn(&PublicKey, Backend) -> PrecomputedPublicKey;
    PublicKey::verify: fn(&PublicKey, Input, &[u8], Backend) -> Result<()>;
    PublicKey::encapsulate: fn(&PublicKey, Backend) -> Result<Encapsulated>;

    PrecomputedPrivateKey::sign: fn(&PrecomputedPrivateKey, Input, Randomness) -> Result<Signed>;
    PrecomputedPrivateKey::decapsulate: fn(&PrecomputedPrivateKey, &[u8]) -> Result<SecretBytes>;
    PrecomputedPrivateKey::public: fn(&PrecomputedPrivateKey) -> &PrecomputedPublicKey;
    PrecomputedPrivateKey::algorithm: fn(&PrecomputedPrivateKey) -> Algorithm;
    PrecomputedPrivateKey::memory_bytes: fn(&PrecomputedPrivateKey) -> usize;

    PrecomputedPublicKey::verify: fn(&PrecomputedPublicKey, Input, &[u8]) -> Result<()>;
    PrecomputedPublicKey::encapsulate: fn(&PrecomputedPublicKey) -> Result<Encapsulated>;
    PrecomputedPublicKey::public_key: fn(&PrecomputedPublicKey) -> &PublicKey;
    PrecomputedPublicKey::algorithm: fn(&PrecomputedPublicKey) -> Algorithm;
    PrecomputedPublicKey::memory_bytes: fn(&PrecomputedPublicKey) -> usize;

    sign_batch: fn(&[SignRequest]) -> Vec<Result<Signed>>;
    verify_batch: fn(&[VerifyRequest]) -> Vec<Result<()>>;

    Input::message: fn(&'static [u8]) -> Input<'static>;
    Input::Mu: fn(&'static [u8]) -> Input<'static>;
    Randomness::Provided: fn([u8; 32]) -> Randomness;
    StandIn::Digest: fn(PreHash) -> StandIn;
    PreHash::digest_len: fn(PreHash) -> usize;
    MuHasher::new: fn(&PublicKey, &[u8], Backend) -> Result<MuHasher>;
    MuHasher::update: fn(&mut MuHasher, &[u8]);
    MuHasher::finish: fn(MuHasher) -> [u8; 64];
    Attempts::total: fn(Attempts) -> u32;
    Attempts::rejected: fn(Attempts, Rejection) -> u32;
    Rejection::name: fn(Rejection) -> &'static str;

    Error::UnknownAlgorithm: fn(String) -> Error;
    Error::UnknownHash: fn(String) -> Error;
    Error::UnknownBackend: fn(String) -> Error;
    Error::UnsupportedBackend: fn(&'static str) -> Error;
    Error::MalformedKey: fn(String) -> Error;

    MlDsa65::ALGORITHM: Algorithm;
    SigningKey::generate: fn() -> Result<SigningKey<MlDsa65>>;
    SigningKey::from_seed: fn(&[u8; 32]) -> SigningKey<MlDsa65>;
    SigningKey::private_key: fn(&SigningKey<MlDsa65>) -> &PrivateKey;
    SigningKey::public_key: fn(&SigningKey<MlDsa65>) -> &PublicKey;
    SigningKey::precomputed: fn(&SigningKey<MlDsa65>) -> &PrecomputedPrivateKey;
    VerifyingKey::from_bytes: fn(&[u8]) -> Result<VerifyingKey<MlDsa65>>;
    VerifyingKey::public_key: fn(&VerifyingKey<MlDsa65>) -> &PublicKey;
    VerifyingKey::precomputed: fn(&VerifyingKey<MlDsa65>) -> &PrecomputedPublicKey;
}

traits! {
    Algorithm => [Copy + Debug + Display + Default + Eq + Hash + FromStr<Err = Error>];
    Backend => [Copy + Debug + Display + Default + Eq + FromStr<Err = Error>];
    PreHash => [Copy + Debug + Display + Eq + Hash + FromStr<Err = Error>];
    Tier, Rejection, StandIn => [Copy + Debug + Eq + Hash];
    Attempts => [Copy + Debug + Eq];
    Randomness => [Copy + Debug + Default];
    Input, SignRequest, VerifyRequest => [Copy + Debug];
    PrivateKey => [Clone + Debug + ZeroizeOnDrop];
    PublicKey => [Clone + Debug + Eq + Hash];
    PrecomputedPrivateKey => [Debug + ZeroizeOnDrop];
    PrecomputedPublicKey, MuHasher, Signed, Encapsulated => [Clone + Debug];
    SecretBytes => [Clone + Debug + Eq + Deref<Target = [u8]> + AsRef<[u8]> + ZeroizeOnDrop];
    Error => [Clone + Eq + std::error::Error];

    MlDsa44, MlDsa65, MlDsa87 => [ParameterSet];
    SigningKey<MlDsa65> => [Debug + ZeroizeOnDrop + TryFrom<PrivateKey, Error = Error>];
    SigningKey<MlDsa65> => [Signer<Signature<MlDsa65>> + RandomizedSigner<Signature<MlDsa65>>];
    SigningKey<MlDsa65> => [Keypair<VerifyingKey = VerifyingKey<MlDsa65>>];
    VerifyingKey<MlDsa65> => [Clone + Debug + Eq + TryFrom<PublicKey, Error = Error>];
    VerifyingKey<MlDsa65> => [Verifier<Signature<MlDsa65>>];
    Signature<MlDsa65> => [Debug + Eq + AsRef<[u8]> + Into<Vec<u8>>];
    Signature<MlDsa65> => [SignatureEncoding<Repr = Vec<u8>>];
}

fields! {
    Signed { signature: Vec<u8>, attempts: Attempts }
    Encapsulated { ciphertext: Vec<u8>, shared_secret: SecretBytes }
}

// Callers build these structs with every field named, so they can never gain one.
const _: fn(&PrecomputedPrivateKey, &[u8], PreHash, Randomness) = |key, bytes, hash, randomness| {
    let input = Input::Message { message: bytes, context: bytes };
    _ = SignRequest { key, input, randomness };
    let input = Input::Digest { hash, digest: bytes, context: bytes };
    _ = VerifyRequest { key: key.public(), input, signature: bytes };
};

const _: fn(Error) = |error| match error {
    Error::WrongLength { what, expected, actual, .. } => {
        let _: (&'static str, usize, usize) = (what, expected, actual);
    }
    Error::Unsupported { algorithm, what, .. } => {
        let _: (Algorithm, &'static str) = (algorithm, what);
    }
    Error::WrongAlgorithm { expected, actual, .. } => {
        let _: [Algorithm; 2] = [expected, actual];
    }
    Error::ContextTooLong { actual, .. } => {
        let _: usize = actual;
    }
    Error::InvalidSignature | Error::InconsistentKey | Error::Random | Error::TooManyAttempts => {}
    _ => {}
};

const _: fn() = || {
    use PreHash::{Sha3_224, Sha3_256, Sha3_384, Sha3_512, Shake128, Shake256};
    use PreHash::{Sha224, Sha256, Sha384, Sha512, Sha512_224, Sha512_256};
    use Rejection::{Bimodal, Ct0Norm, HintCount, R0Norm, SignatureLength, SignatureNorm, ZNorm};
    _ = [Sha224, Sha256, Sha384, Sha512, Sha512_224, Sha512_256];
    _ = [Sha3_224, Sha3_256, Sha3_384, Sha3_512, Shake128, Shake256];
    _ = [ZNorm, R0Norm, Ct0Norm, HintCount, Bimodal, SignatureNorm, SignatureLength];
    _ = [Tier::Standard, Tier::Legacy, Tier::Research];
    _ = [Randomness::Hedged, Randomness::Deterministic];
    _ = StandIn::Mu;
    let _: &dyn ExactSizeIterator<Item = Algorithm> = &Algorithm::all();
};

traits! {
    lattisign_core::ClassicalOptions => [Copy + Debug + Default + Eq];
    lattisign_core::ClassicalHash, lattisign_core::Padding, lattisign_core::SaltLength,
    lattisign_core::EcdsaEncoding => [Copy + Debug + Eq];
}

const _: fn(&[u8]) -> Input<'_> = |data| {
    use lattisign_core::{ClassicalHash, ClassicalOptions, EcdsaEncoding, Padding, SaltLength};

    let mut options = ClassicalOptions::default();
    let _: Tier = Tier::Classical;
    options.prehashed = true;
    options.hash =
        [ClassicalHash::Function(PreHash::Sha256), ClassicalHash::Sha1, ClassicalHash::Unnamed]
            .first()
            .copied();
    options.padding = [Padding::Pss, Padding::Pkcs1v15].first().copied();
    options.salt_length =
        [SaltLength::Hash, SaltLength::Longest, SaltLength::Bytes(0u16)].first().copied();
    options.encoding = [EcdsaEncoding::Der, EcdsaEncoding::Raw].first().copied();
    Input::Classical { data, options }
};
