//! Tests the hybrids against the draft's examples, and with their halves separated.

use base64ct::{Base64, Encoding};
use lattisign_core::Randomness::{Deterministic, Hedged, Provided};
use lattisign_core::{Algorithm, Backend, Error, Input, PreHash, PrivateKey, PublicKey};
use serde_json::Value;
use sha2::{Digest, Sha512};

use crate::backends;
use crate::key_formats::signed_certificate;
use crate::nist_vectors::vector_file;

/// Each hybrid, with the algorithm of its first half.
fn hybrids() -> [(Algorithm, Algorithm); 4] {
    [
        ("MLDSA44-Ed25519-SHA512", Algorithm::ML_DSA_44),
        ("MLDSA65-Ed25519-SHA512", Algorithm::ML_DSA_65),
        ("MLDSA65-ECDSA-P256-SHA512", Algorithm::ML_DSA_65),
        ("MLDSA87-ECDSA-P384-SHA512", Algorithm::ML_DSA_87),
    ]
    .map(|(name, half)| (name.parse().unwrap(), half))
}

#[test]
fn both_halves_must_verify() {
    let (backend, input) = (Backend::detect(), Input::message(b"message"));
    for (algorithm, half) in hybrids() {
        let key = PrivateKey::generate(algorithm).unwrap().precompute(backend);
        let [good, other] = [input, Input::message(b"other")]
            .map(|input| key.sign(input, Hedged).unwrap().signature);
        let cut = half.max_signature_len().unwrap();
        let ((first, second), others) = (good.split_at(cut), other.split_at(cut));
        let verify =
            |halves: [&[u8]; 2]| crate::is_valid(key.public().verify(input, &halves.concat()));

        assert!(verify([first, second]));
        for halves in
            [[first, &[]], [&[], second], [second, first], [first, others.1], [others.0, second]]
        {
            assert!(!verify(halves), "{algorithm}");
        }
        // Without the classical half, the rest is not a valid plain signature of the message.
        let plain = &key.public().public_key().as_bytes()[..half.public_key_len()];
        assert_eq!(
            PublicKey::from_bytes(half, plain).unwrap().verify(input, first, backend),
            Err(Error::InvalidSignature)
        );
    }
}

#[test]
fn the_digest_stands_for_the_message_and_the_context_binds() {
    let (message, context) = (b"message", &[7; 255]);
    let digest = Input::Digest { hash: PreHash::Sha512, digest: &Sha512::digest(message), context };
    for (algorithm, _) in hybrids() {
        let key = PrivateKey::generate(algorithm).unwrap().precompute(Backend::detect());
        let signature = key.sign(digest, Hedged).unwrap().signature;
        let verify = |context| key.public().verify(Input::Message { message, context }, &signature);
        assert_eq!(
            [verify(context), verify(&context[1..])],
            [Ok(()), Err(Error::InvalidSignature)]
        );
        assert!(matches!(verify(&[7; 256]), Err(Error::ContextTooLong { .. })));
    }
}

#[test]
fn what_a_hybrid_cannot_honour_is_refused() {
    let refused = |error: Option<Error>| matches!(error, Some(Error::Unsupported { .. }));
    for (algorithm, _) in hybrids() {
        let key = PrivateKey::generate(algorithm).unwrap().precompute(Backend::detect());
        let sha3 = Input::Digest { hash: PreHash::Sha3_512, digest: &[0; 64], context: b"" };
        for input in [Input::Mu(&[0; 64]), sha3] {
            assert!(refused(key.sign(input, Hedged).err()));
            assert!(refused(key.public().verify(input, &[]).err()));
        }
        for randomness in [Deterministic, Provided([1; 32])] {
            let error = key.sign(Input::message(b""), randomness).err();
            assert_eq!(refused(error), algorithm.name().contains("ECDSA"));
        }
        assert!(refused(PrivateKey::from_seed(algorithm, &[0; 32]).err()));
    }
}

#[test]
fn an_ecdsa_half_that_is_no_key_is_refused() {
    let backend = Backend::detect();
    for (algorithm, half) in &hybrids()[2..] {
        let key = PrivateKey::generate(*algorithm).unwrap();
        let (private, public) = (key.to_bytes(backend), key.public_key(backend));
        let scalar = 39..39 + usize::from(private[38]);
        let curve = private.len() - 1..private.len();
        for (part, byte) in [(scalar.clone(), 0), (scalar, 0xff), (curve, 1), (36..37, 2)] {
            let mut damaged = private.to_vec();
            damaged[part].fill(byte);
            let error = PrivateKey::from_bytes(*algorithm, &damaged, backend).unwrap_err();
            assert!(error.to_string().contains("not a private key of P-"), "{error}");
        }
        // These changes give X9.62's two "hybrid" forms of the point, and a point off the curve.
        let point = half.public_key_len();
        for (at, change) in [(point, 2), (point, 3), (point + 9, 1)] {
            let mut damaged = public.as_bytes().to_vec();
            damaged[at] ^= change;
            assert!(PublicKey::from_bytes(*algorithm, &damaged).is_err());
        }
    }
}

#[test]
#[ignore = "needs the composite draft's examples in LATTISIGN_VECTORS"]
fn the_drafts_examples_pass() {
    let file: Value =
        serde_json::from_str(&vector_file("formats/composite/testvectors.json")).unwrap();
    let bytes = |value: &Value| Base64::decode_vec(value.as_str().unwrap()).unwrap();
    let (message, context) = (&bytes(&file["m"]), &bytes(&file["ctx"]));
    let inputs = [Input::message(message), Input::Message { message, context }];
    let mut high_s = 0;
    for (algorithm, half) in hybrids() {
        let mut tests = file["tests"].as_array().unwrap().iter();
        let test = tests.find(|test| test["tcId"] == format!("id-{algorithm}")).unwrap();
        let public = PublicKey::from_bytes(algorithm, &bytes(&test["pk"])).unwrap();
        assert_eq!(PublicKey::from_der(&bytes(&test["x5c"])).as_ref(), Ok(&public));
        assert!(signed_certificate(&public, &bytes(&test["x5c"])));

        for backend in backends() {
            let key = PrivateKey::from_der(&bytes(&test["sk_pkcs8"]), backend).unwrap();
            assert_eq!(*key.to_bytes(backend), bytes(&test["sk"]));
            assert_eq!(*key.to_der().unwrap(), bytes(&test["sk_pkcs8"]));
            assert_eq!(key.public_key(backend), public);

            for (made_for, field) in ["s", "sWithContext"].into_iter().enumerate() {
                let (theirs, input) = (bytes(&test[field]), inputs[made_for]);
                let verify = |input, signature: &[u8]| public.verify(input, signature, backend);
                assert_eq!(verify(input, &theirs), Ok(()), "{algorithm} {field}");
                assert_eq!(verify(inputs[1 - made_for], &theirs), Err(Error::InvalidSignature));

                let cut = half.max_signature_len().unwrap();
                for at in [0, cut + 9] {
                    let mut altered = theirs.clone();
                    altered[at] ^= 1;
                    assert_eq!(verify(input, &altered), Err(Error::InvalidSignature));
                }
                // Each of our halves verifies together with the other half of the example.
                let ours = key.sign(input, Hedged, backend).unwrap().signature;
                assert_eq!(verify(input, &[&ours[..cut], &theirs[cut..]].concat()), Ok(()));
                assert_eq!(verify(input, &[&theirs[..cut], &ours[cut..]].concat()), Ok(()));
                if algorithm.name().contains("Ed25519") {
                    assert_eq!(ours[cut..], theirs[cut..]);
                } else {
                    // DER puts a zero before an s whose top bit is set.
                    let s = cut + 4 + usize::from(theirs[cut + 3]);
                    high_s += usize::from(theirs[s + 1] % 16 == 1);
                }
            }
        }
    }
    assert!(high_s > 0, "no example has a high s");
}
