//! Compares digests of many seeded operations with those of RustCrypto's `ml-dsa` and `ml-kem`.
//!
//! NIST's vectors need outside files. These tests need none, so a plain `cargo test` checks the
//! exact bytes of every key, signature and ciphertext, on every back end.

use lattisign_core::{
    Algorithm, Input, MuHasher, PrivateKey, Randomness, SignRequest, VerifyRequest, sign_batch,
    verify_batch,
};
use ml_kem::{Decapsulate, KeyExport};
use rand_chacha::ChaCha8Rng;
use rand_core::Rng;
use sha2::{Digest, Sha256};

use crate::{backends, random_bytes, seeded};

/// The number of cases for each parameter set. ML-DSA uses each length of context once.
const CASES: usize = 256;

fn digest(values: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    hex::encode(values.into_iter().fold(Sha256::new(), Sha256::chain_update).finalize())
}

fn random_array<const LEN: usize>(rng: &mut ChaCha8Rng) -> [u8; LEN] {
    let mut bytes = [0; LEN];
    rng.fill_bytes(&mut bytes);
    bytes
}

struct SigningCase {
    seed: [u8; 32],
    context: Vec<u8>,
    message: Vec<u8>,
    /// The signer's randomness, or `None` for a deterministic signature.
    rnd: Option<[u8; 32]>,
}

impl SigningCase {
    fn new(rng: &mut ChaCha8Rng, number: usize) -> Self {
        let message_len =
            if number.is_multiple_of(32) { 0 } else { rng.next_u32() as usize % 2000 };
        Self {
            seed: random_array(rng),
            context: random_bytes(rng, number % 256),
            message: random_bytes(rng, message_len),
            rnd: (number % 4 == 3).then(|| random_array(rng)),
        }
    }

    fn input(&self) -> Input<'_> {
        Input::Message { message: &self.message, context: &self.context }
    }

    fn randomness(&self) -> Randomness {
        self.rnd.map_or(Randomness::Deterministic, Randomness::Provided)
    }

    /// Returns the peer's public key, private key and signature.
    #[expect(deprecated, reason = "the expanded key is one of the values to compare")]
    fn run_peer<P: ml_dsa::MlDsaParams>(&self) -> [Vec<u8>; 3] {
        let Self { seed, context, message, rnd } = self;
        let key = ml_dsa::ExpandedSigningKey::<P>::from_seed(seed.into());
        let signature = match rnd {
            None => key.sign_deterministic(message, context).unwrap(),
            Some(rnd) => {
                key.sign_internal(&[&[0, context.len() as u8], context, message], rnd.into())
            }
        };
        let public_key = key.verifying_key().encode();
        [public_key.to_vec(), key.to_expanded().to_vec(), signature.encode().to_vec()]
    }
}

fn check_ml_dsa<P: ml_dsa::MlDsaParams>(algorithm: Algorithm) {
    let rng = &mut seeded(algorithm.public_key_len() as u64);
    let cases: Vec<_> = (0..CASES).map(|number| SigningCase::new(rng, number)).collect();
    let peer: Vec<_> = cases.iter().map(SigningCase::run_peer::<P>).collect();
    let [public_keys, private_keys, signatures] =
        [0, 1, 2].map(|column| digest(peer.iter().map(|values| &values[column])));

    let keys: Vec<_> =
        cases.iter().map(|case| PrivateKey::from_seed(algorithm, &case.seed).unwrap()).collect();
    for backend in backends() {
        let public: Vec<_> = keys.iter().map(|key| key.public_key(backend)).collect();
        let raw: Vec<_> = keys.iter().map(|key| key.to_bytes(backend)).collect();
        assert_eq!(digest(public.iter().map(|key| key.as_bytes())), public_keys, "{backend}");
        assert_eq!(digest(&raw), private_keys, "{backend}");

        let precomputed: Vec<_> = keys.iter().map(|key| key.precompute(backend)).collect();
        let requests: Vec<_> = (cases.iter().zip(&precomputed))
            .map(|(case, key)| SignRequest {
                key,
                input: case.input(),
                randomness: case.randomness(),
            })
            .collect();
        let cold = requests.iter().zip(&raw).map(|(request, raw)| {
            let key = PrivateKey::from_bytes(algorithm, raw, backend)?;
            key.sign(request.input, request.randomness, backend)
        });
        let held =
            requests.iter().map(|request| request.key.sign(request.input, request.randomness));
        let by_mu = cases.iter().zip(&precomputed).map(|(case, key)| {
            let mut hasher = MuHasher::new(key.public().public_key(), &case.context, backend)?;
            hasher.update(&case.message);
            key.sign(Input::Mu(&hasher.finish()), case.randomness())
        });
        for (path, results) in [
            ("cold", cold.collect()),
            ("precomputed", held.collect()),
            ("external mu", by_mu.collect()),
            ("batch", sign_batch(&requests)),
        ] {
            let ours = digest(results.into_iter().map(|signed| signed.unwrap().signature));
            assert_eq!(ours, signatures, "{path} signing on {backend}");
        }

        let checks: Vec<_> = (requests.iter().zip(&peer))
            .map(|(request, [.., signature])| VerifyRequest {
                key: request.key.public(),
                input: request.input,
                signature,
            })
            .collect();
        assert_eq!(verify_batch(&checks), vec![Ok(()); CASES], "{backend}");
        for (VerifyRequest { key, input, signature }, public) in checks.into_iter().zip(&public) {
            assert_eq!(key.verify(input, signature), Ok(()), "{backend}");
            assert_eq!(public.verify(input, signature, backend), Ok(()), "{backend}");
        }
    }
}

#[test]
fn ml_dsa_44_has_the_peers_digests() {
    check_ml_dsa::<ml_dsa::MlDsa44>(Algorithm::ML_DSA_44);
}

#[test]
fn ml_dsa_65_has_the_peers_digests() {
    check_ml_dsa::<ml_dsa::MlDsa65>(Algorithm::ML_DSA_65);
}

#[test]
fn ml_dsa_87_has_the_peers_digests() {
    check_ml_dsa::<ml_dsa::MlDsa87>(Algorithm::ML_DSA_87);
}

struct KemCase {
    seed: [u8; 64],
    randomness: [u8; 32],
    /// Random bytes in place of a ciphertext, which decapsulation must reject implicitly.
    invalid: Vec<u8>,
}

/// Returns the peer's public key, private key, ciphertext, shared secret and rejection secret.
macro_rules! run_kem_peer {
    ($key:ty) => {
        #[expect(deprecated, reason = "the expanded key is one of the values to compare")]
        |case: &KemCase| {
            let key = <$key>::from_seed(case.seed.into());
            let public = key.encapsulation_key();
            let (ciphertext, secret) = public.encapsulate_deterministic(&case.randomness.into());
            [
                public.to_bytes().to_vec(),
                ml_kem::ExpandedKeyEncoding::to_expanded_bytes(&key).to_vec(),
                ciphertext.to_vec(),
                secret.to_vec(),
                key.decapsulate(case.invalid[..].try_into().unwrap()).to_vec(),
            ]
        }
    };
}

fn check_ml_kem(algorithm: Algorithm, run_peer: fn(&KemCase) -> [Vec<u8>; 5]) {
    let rng = &mut seeded(algorithm.public_key_len() as u64);
    let new_case = |_| KemCase {
        seed: random_array(rng),
        randomness: random_array(rng),
        invalid: random_bytes(rng, algorithm.ciphertext_len().unwrap()),
    };
    let cases: Vec<_> = (0..CASES).map(new_case).collect();
    let digests = |rows: Vec<[Vec<u8>; 5]>| {
        [0, 1, 2, 3, 4].map(|column| digest(rows.iter().map(|values| &values[column])))
    };
    let expected = digests(cases.iter().map(run_peer).collect());

    for backend in backends() {
        let run_ours = |case: &KemCase| {
            let key = PrivateKey::from_seed(algorithm, &case.seed).unwrap();
            let (public, raw) = (key.public_key(backend), key.to_bytes(backend));
            let imported = PrivateKey::from_bytes(algorithm, &raw, backend).unwrap();
            let precomputed = key.precompute(backend);
            let sent = public.precompute(backend).encapsulate_with(&case.randomness).unwrap();
            let [secret, rejection] = [&sent.ciphertext, &case.invalid].map(|ciphertext| {
                let secret = precomputed.decapsulate(ciphertext).unwrap();
                for cold in [&key, &imported] {
                    assert_eq!(cold.decapsulate(ciphertext, backend).unwrap(), secret);
                }
                secret.to_vec()
            });
            assert_eq!(secret, *sent.shared_secret);
            [public.as_bytes().to_vec(), raw.to_vec(), sent.ciphertext, secret, rejection]
        };
        let ours = digests(cases.iter().map(run_ours).collect());
        assert_eq!(ours, expected, "{algorithm} on {backend}");
    }
}

#[test]
fn ml_kem_has_the_peers_digests() {
    check_ml_kem(Algorithm::ML_KEM_512, run_kem_peer!(ml_kem::DecapsulationKey512));
    check_ml_kem(Algorithm::ML_KEM_768, run_kem_peer!(ml_kem::DecapsulationKey768));
    check_ml_kem(Algorithm::ML_KEM_1024, run_kem_peer!(ml_kem::DecapsulationKey1024));
}
