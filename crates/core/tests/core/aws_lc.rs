//! Checks that aws-lc-rs accepts our keys and signatures, and that we accept its own.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::{self as aws, KeyPair, PqdsaKeyPair, PqdsaVerifier};
use lattisign_core::{Algorithm, Input, PublicKey, Randomness};

use crate::{combinations, random_bytes, random_key, seeded};

#[test]
fn keys_and_signatures_cross() {
    let rng = &mut seeded(1);
    for (algorithm, backend) in combinations() {
        let signing = match algorithm {
            Algorithm::ML_DSA_44 => &aws::ML_DSA_44_SIGNING,
            Algorithm::ML_DSA_65 => &aws::ML_DSA_65_SIGNING,
            _ => &aws::ML_DSA_87_SIGNING,
        };
        // With the 66 bytes that precede them, these inputs end on both sides of a SHAKE256 block
        // boundary.
        for (context_len, message_len) in [(0, 0), (0, 69), (0, 70), (70, 0), (9, 61), (255, 5000)]
        {
            let key = random_key(rng, algorithm);
            let ours = key.precompute(backend);
            let theirs = PqdsaKeyPair::from_seed(signing, key.seed().unwrap()).unwrap();
            let der = theirs.public_key().as_der().unwrap();
            assert_eq!(ours.public().public_key().to_der().unwrap(), der.as_ref());

            let (context, message) =
                (&random_bytes(rng, context_len), &random_bytes(rng, message_len));
            let input = Input::Message { message, context };
            let mut signature = ours.sign(input, Randomness::Hedged).unwrap().signature;
            PqdsaVerifier::from(&theirs).verify_with_context(message, context, &signature).unwrap();

            signature.fill(0);
            theirs.sign_with_context(message, context, &mut signature).unwrap();
            let public = PublicKey::from_der(der.as_ref()).unwrap();
            assert_eq!(public.verify(input, &signature, backend), Ok(()));
        }
    }
}
