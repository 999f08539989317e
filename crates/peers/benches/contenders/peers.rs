//! Registers the other libraries, each with the fastest calls of its public API.

use aws_lc_rs::signature as aws;
use lattisign_core::Algorithm;
use pqcrypto_traits::sign::{DetachedSignature, PublicKey, SecretKey};

use super::registry::Mode::{Cold, Held};
use super::registry::Operation::{Keygen, Sign, Verify};
use super::registry::{Library, Registry, random};

/// pqcrypto has no precomputed keys, and no key generation from a given seed.
macro_rules! pqcrypto {
    ($registry:ident, $name:literal, $set:path) => {{
        use $set as set;
        let library = Library::Peer($name);
        let private = set::SecretKey::from_bytes(&$registry.workload.private_key).unwrap();
        let public = set::PublicKey::from_bytes(&$registry.workload.public_key).unwrap();
        $registry.add((library, Keygen, Cold), |_| set::keypair());
        $registry
            .add((library, Sign, Cold), move |item| set::detached_sign(&item.message, &private));
        $registry.add((library, Verify, Cold), move |item| {
            let signature = set::DetachedSignature::from_bytes(&item.signature).unwrap();
            set::verify_detached_signature(&signature, &item.message, &public).unwrap();
        });
    }};
}

/// libcrux has no precomputed keys.
macro_rules! libcrux {
    ($registry:ident, $set:ident) => {{
        use libcrux_ml_dsa::{MLDSASignature, $set as set};
        let library = Library::Peer("libcrux-ml-dsa");
        let pair = set::generate_key_pair($registry.workload.seed);
        let (private, public) = (pair.signing_key, pair.verification_key);
        $registry.add((library, Keygen, Cold), |item| set::generate_key_pair(item.message));
        $registry.add((library, Sign, Cold), move |item| {
            set::sign(&private, &item.message, b"", random()).unwrap()
        });
        $registry.add((library, Verify, Cold), move |item| {
            let signature = MLDSASignature::new(item.signature[..].try_into().unwrap());
            set::verify(&public, &item.message, b"", &signature).unwrap();
        });
    }};
}

pub(super) fn register(registry: &mut Registry) {
    match registry.workload.algorithm {
        Algorithm::ML_DSA_44 => {
            pqcrypto!(registry, "pqcrypto-mldsa", pqcrypto_mldsa::mldsa44);
            libcrux!(registry, ml_dsa_44);
            aws_lc(registry, &aws::ML_DSA_44_SIGNING, &aws::ML_DSA_44);
            rust_crypto::<ml_dsa::MlDsa44>(registry);
        }
        Algorithm::ML_DSA_65 => {
            pqcrypto!(registry, "pqcrypto-mldsa", pqcrypto_mldsa::mldsa65);
            libcrux!(registry, ml_dsa_65);
            aws_lc(registry, &aws::ML_DSA_65_SIGNING, &aws::ML_DSA_65);
            rust_crypto::<ml_dsa::MlDsa65>(registry);
        }
        Algorithm::ML_DSA_87 => {
            pqcrypto!(registry, "pqcrypto-mldsa", pqcrypto_mldsa::mldsa87);
            libcrux!(registry, ml_dsa_87);
            aws_lc(registry, &aws::ML_DSA_87_SIGNING, &aws::ML_DSA_87);
            rust_crypto::<ml_dsa::MlDsa87>(registry);
        }
        other => match other.name() {
            "Dilithium2" => {
                pqcrypto!(registry, "pqcrypto-dilithium", pqcrypto_dilithium::dilithium2)
            }
            "Dilithium3" => {
                pqcrypto!(registry, "pqcrypto-dilithium", pqcrypto_dilithium::dilithium3)
            }
            "Dilithium5" => {
                pqcrypto!(registry, "pqcrypto-dilithium", pqcrypto_dilithium::dilithium5)
            }
            _ => {}
        },
    }
}

/// AWS-LC's parsed keys hold only the encoded key, so its operations count as cold.
fn aws_lc(
    registry: &mut Registry,
    signing: &'static aws::PqdsaSigningAlgorithm,
    verifying: &'static aws::PqdsaVerificationAlgorithm,
) {
    let library = Library::Peer("aws-lc-rs");
    let private = aws::PqdsaKeyPair::from_seed(signing, &registry.workload.seed).unwrap();
    let public = aws::ParsedPublicKey::new(verifying, &registry.workload.public_key).unwrap();
    let mut signature = vec![0; signing.signature_len()];
    registry.add((library, Keygen, Cold), move |item| {
        aws::PqdsaKeyPair::from_seed(signing, &item.message).unwrap()
    });
    registry.add((library, Sign, Cold), move |item| {
        private.sign(&item.message, &mut signature).unwrap()
    });
    registry.add((library, Verify, Cold), move |item| {
        public.verify_sig(&item.message, &item.signature).unwrap();
    });
}

/// RustCrypto's keys are precomputed, so its cold operations decode the key each time.
#[expect(deprecated, reason = "cold signing starts from the expanded key, as the others do")]
fn rust_crypto<P: ml_dsa::MlDsaParams + 'static>(registry: &mut Registry) {
    use ml_dsa::{ExpandedSigningKey, Signature, SigningKey, VerifyingKey};

    let library = Library::Peer("ml-dsa");
    let sign = |key: &ExpandedSigningKey<P>, message: &[u8]| {
        key.sign_internal(&[&[0, 0], message], &random().into()).encode()
    };
    let verify = |key: &VerifyingKey<P>, message: &[u8], signature: &[u8]| {
        assert!(key.verify_with_context(message, b"", &Signature::try_from(signature).unwrap()));
    };
    let private = ExpandedSigningKey::<P>::from_seed(&registry.workload.seed.into());
    let public = private.verifying_key();
    let (encoded_private, encoded_public) = (private.to_expanded(), public.encode());

    registry.add((library, Keygen, Cold), |item| SigningKey::<P>::from_seed(&item.message.into()));
    registry.add((library, Sign, Cold), move |item| {
        sign(&ExpandedSigningKey::from_expanded(&encoded_private), &item.message)
    });
    registry.add((library, Verify, Cold), move |item| {
        verify(&VerifyingKey::decode(&encoded_public), &item.message, &item.signature);
    });
    registry.add((library, Sign, Held), move |item| sign(&private, &item.message));
    registry
        .add((library, Verify, Held), move |item| verify(&public, &item.message, &item.signature));
}
