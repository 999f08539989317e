//! Checks that a batch gives the same results as single calls.

use lattisign_core::{
    Algorithm, Backend, Input, PreHash, Randomness, SignRequest, VerifyRequest, sign_batch,
    verify_batch,
};
use rand_core::Rng;

use crate::{backends, ml_dsa, random_bytes, random_key, seeded};

#[test]
fn mixed_batches_match_single_calls() {
    let rng = &mut seeded(1);
    let bytes = random_bytes(rng, 3000);
    for backend in backends() {
        let algorithms = ml_dsa().chain(ml_dsa());
        let keys: Vec<_> = algorithms.map(|a| random_key(rng, a).precompute(backend)).collect();
        for size in [0, 1, 2, 3, 4, 5, 7, 8, 9, 17, 70] {
            let requests: Vec<_> = (0..size)
                .map(|n| {
                    let [key, kind, len] = [(); 3].map(|()| rng.next_u32() as usize);
                    let (context, rest) = (&bytes[..len % 256], &bytes[n..]);
                    let input = match kind % 6 {
                        0 => Input::Mu(&rest[..64]),
                        1 => Input::Mu(&rest[..63]),
                        2 => Input::Digest { hash: PreHash::Sha384, digest: &rest[..48], context },
                        _ => Input::Message { message: &rest[..len % 2000], context },
                    };
                    let randomness =
                        [Randomness::Deterministic, Randomness::Provided([n as u8; 32])];
                    SignRequest {
                        key: &keys[key % keys.len()],
                        input,
                        randomness: randomness[n % 2],
                    }
                })
                .collect();

            let results = sign_batch(&requests);
            assert_eq!(results.len(), size);
            let mut signatures = Vec::new();
            for (n, (request, result)) in requests.iter().zip(results).enumerate() {
                let result = result.map(|signed| (signed.signature, signed.attempts));
                let alone = request.key.sign(request.input, request.randomness);
                assert_eq!(result, alone.map(|signed| (signed.signature, signed.attempts)));

                let mut signature = result.map_or(vec![0; 100], |(signature, _)| signature);
                match n % 5 {
                    1 => signature[0] ^= 1,
                    2 => signature[64..70].fill(0),
                    3 => signature.truncate(99),
                    _ => {}
                }
                signatures.push(signature);
            }

            let checks = requests.iter().zip(&signatures).map(|(request, signature)| {
                VerifyRequest { key: request.key.public(), input: request.input, signature }
            });
            let expected = requests.iter().enumerate().map(|(n, request)| {
                request
                    .key
                    .algorithm()
                    .check_input(request.input)
                    .and(crate::verdict(matches!(n % 5, 0 | 4)))
            });
            assert_eq!(verify_batch(&checks.collect::<Vec<_>>()), expected.collect::<Vec<_>>());
        }
    }
}

#[test]
fn each_hedged_request_gets_its_own_randomness() {
    let key = random_key(&mut seeded(2), Algorithm::ML_DSA_44).precompute(Backend::detect());
    let hedged =
        SignRequest { key: &key, input: Input::message(b""), randomness: Randomness::Hedged };
    let deterministic = SignRequest { randomness: Randomness::Deterministic, ..hedged };
    let signed = sign_batch(&[hedged, deterministic, hedged]).into_iter();
    let signatures: Vec<_> = signed.map(|signed| signed.unwrap().signature).collect();

    assert!(signatures[0] != signatures[1] && signatures[0] != signatures[2]);
    assert_eq!(signatures[1], key.sign(hedged.input, Randomness::Deterministic).unwrap().signature);
}
