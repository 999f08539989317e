//! Signatures and ciphertexts of every scheme: one that differs from the genuine one in any way
//! fails, on every back end.
//!
//! The input is an algorithm, and edits of its genuine signature or ciphertext.

use lattisign_core::{
    Algorithm, Backend, Error, Input, PrecomputedPrivateKey, Randomness, VerifyRequest,
    verify_batch,
};

use crate::Target;
use crate::input::{NO_EDIT, choose, edited, key_of, tagged};

const MESSAGE: Input = Input::Message { message: b"message", context: b"" };

/// A sample of each algorithm.
pub struct Signatures(Vec<Sample>);

struct Sample {
    /// One key, on each back end.
    keys: Vec<PrecomputedPrivateKey>,
    genuine: Vec<u8>,
    shared_secret: Option<Vec<u8>>,
}

impl Default for Signatures {
    fn default() -> Self {
        Self(Algorithm::all_quick().map(Sample::new).collect())
    }
}

impl Sample {
    fn new(algorithm: Algorithm) -> Self {
        let key = key_of(algorithm, b"seed");
        let keys: Vec<_> = Backend::available().into_iter().map(|it| key.precompute(it)).collect();
        if let Ok(made) = keys[0].public().encapsulate_with(&[1; 32]) {
            let shared_secret = Some(made.shared_secret.to_vec());
            return Self { keys, genuine: made.ciphertext, shared_secret };
        }
        // ECDSA cannot be deterministic.
        let signed = keys[0].sign(MESSAGE, Randomness::Deterministic);
        let signed = signed.or_else(|_| keys[0].sign(MESSAGE, Randomness::Hedged));
        Self { keys, genuine: signed.unwrap().signature, shared_secret: None }
    }

    fn check_signature(&self, signature: &[u8]) {
        let expected = (signature == self.genuine).then_some(()).ok_or(Error::InvalidSignature);
        for key in self.keys.iter().map(PrecomputedPrivateKey::public) {
            assert_eq!(key.verify(MESSAGE, signature), expected, "{key:?}");
            let batch = [signature, &self.genuine].map(|signature| VerifyRequest {
                key,
                input: MESSAGE,
                signature,
            });
            assert_eq!(verify_batch(&batch), [expected.clone(), Ok(())], "{key:?}");
        }
    }

    fn check_ciphertext(&self, ciphertext: &[u8]) {
        let open =
            |key: &PrecomputedPrivateKey| key.decapsulate(ciphertext).ok().map(|it| it.to_vec());
        let secret = open(&self.keys[0]);
        assert_eq!(secret.is_some(), ciphertext.len() == self.genuine.len());
        assert_eq!(secret == self.shared_secret, ciphertext == self.genuine);
        self.keys[1..].iter().for_each(|key| assert_eq!(open(key), secret, "{key:?}"));
    }
}

impl Target for Signatures {
    fn seeds(&self) -> Vec<Vec<u8>> {
        (0..self.0.len() as u8).map(|algorithm| tagged(&[algorithm], NO_EDIT)).collect()
    }

    fn check(&mut self, mut input: &[u8]) -> Option<()> {
        let sample = choose(&mut input, &self.0)?;
        let bytes = edited(&sample.genuine, input);
        match sample.shared_secret {
            None => sample.check_signature(&bytes),
            Some(_) => sample.check_ciphertext(&bytes),
        }
        (bytes == sample.genuine).then_some(())
    }
}
