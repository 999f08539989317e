//! ML-DSA (FIPS 204), ML-KEM (FIPS 203), SLH-DSA (FIPS 205) and their relatives in constant time, with precomputed
//! keys, batches, and SIMD kernels that are chosen at run time.
//!
//! The crate has two APIs. [`ml_dsa`] has a key type for each parameter set, with the RustCrypto
//! [`signature`] traits:
//!
//! ```
//! use lattisign_core::ml_dsa::{MlDsa65, SigningKey};
//! use lattisign_core::signature::{Keypair, Signer, Verifier};
//!
//! let key = SigningKey::<MlDsa65>::generate()?;
//! let signature = key.try_sign(b"release 1.4")?;
//! key.verifying_key().verify(b"release 1.4", &signature)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The types at the crate's root take the [`Algorithm`] at run time, and let the caller decide when
//! to spend memory on precomputation:
//!
//! ```
//! use lattisign_core::{Backend, Input, PrivateKey, Randomness};
//!
//! let key = PrivateKey::generate("ml-dsa-44".parse()?)?; // 32 bytes
//! let precomputed = key.precompute(Backend::detect()); // tens of kilobytes, and much faster
//!
//! let input = Input::Message { message: b"release 1.4", context: b"releases" };
//! let signed = precomputed.sign(input, Randomness::Hedged)?;
//! precomputed.public().verify(input, &signed.signature)?;
//! assert!(precomputed.public().verify(Input::message(b"release 1.4"), &signed.signature).is_err());
//! # Ok::<(), lattisign_core::Error>(())
//! ```
//!
//! [`sign_batch`] and [`verify_batch`] let requests share SIMD lanes, and [`MuHasher`] hashes a
//! message of any size as a stream.
//!
//! With the default feature `classical`, the same types hold the Ed25519, ECDSA and RSA keys that a
//! program moves away from. See [`ClassicalOptions`].

#![forbid(unsafe_code)]

mod aes_stream;
mod algorithm;
mod backend;
mod batch;
mod checks;
#[cfg(feature = "classical")]
mod classical;
mod classical_options;
#[cfg(feature = "hybrid")]
mod composite;
mod dilithium;
mod encapsulated;
mod error;
mod family;
mod input;
mod keys;
mod kyber;
pub mod ml_dsa;
mod mu_hasher;
mod names;
mod prehash;
mod random;
mod research;
mod rsa_key;
mod scheme;
mod scheme_error;
mod scratch;
mod secret;
mod shake;
mod signed;
mod slh_dsa;

use lattisign_core_simd::declassify;
pub use signature;

pub use algorithm::{Algorithm, Tier};
pub use backend::Backend;
pub use batch::{SignRequest, VerifyRequest, sign_batch, verify_batch};
pub use classical_options::{ClassicalHash, ClassicalOptions, EcdsaEncoding, Padding, SaltLength};
pub use encapsulated::Encapsulated;
pub use error::Error;
#[doc(hidden)]
pub use family::{Curve, Family};
pub use input::{Input, StandIn};
pub use keys::{PrecomputedPrivateKey, PrecomputedPublicKey, PrivateKey, PublicKey};
#[doc(hidden)]
pub use keys::{PrivateKeyBlock, X509Signature};
pub use mu_hasher::MuHasher;
pub use prehash::PreHash;
pub use random::Randomness;
/// Internals for the fuzzers of this repository. They may change or be removed in any release.
#[cfg(feature = "unstable-fuzzing")]
#[doc(hidden)]
pub use research::bliss::fuzzing;
pub use secret::SecretBytes;
pub use signed::{Attempts, Rejection, Signed};
