//! The generator behind the NIST competition's known-answer files: AES-256 CTR_DRBG with no
//! derivation function.

use aes::Aes256Enc;
use aes::cipher::{BlockCipherEncrypt, KeyInit};

pub(crate) struct Drbg {
    key: [u8; 32],
    counter: u128,
}

impl Drbg {
    pub(crate) fn new(seed: &[u8]) -> Self {
        let mut drbg = Self { key: [0; 32], counter: 0 };
        drbg.update(seed);
        drbg
    }

    /// The generator that gives each record its seed, and then its message.
    pub(crate) fn for_known_answer_file() -> Self {
        Self::new(&(0..48).collect::<Vec<_>>())
    }

    /// Returns the output of one call of the reference code's `randombytes`.
    pub(crate) fn bytes(&mut self, len: usize) -> Vec<u8> {
        let bytes = self.stream(len);
        self.update(&[]);
        bytes
    }

    fn update(&mut self, data: &[u8]) {
        let mut state = self.stream(48);
        state.iter_mut().zip(data).for_each(|(state, byte)| *state ^= byte);
        self.key = state[..32].try_into().unwrap();
        self.counter = u128::from_be_bytes(state[32..].try_into().unwrap());
    }

    fn stream(&mut self, len: usize) -> Vec<u8> {
        let cipher = Aes256Enc::new(&self.key.into());
        let blocks = (0..len.div_ceil(16)).flat_map(|_| {
            self.counter = self.counter.wrapping_add(1);
            let mut block = self.counter.to_be_bytes().into();
            cipher.encrypt_block(&mut block);
            block
        });
        blocks.take(len).collect()
    }
}

#[test]
fn the_first_seed_is_the_one_in_every_known_answer_file() {
    assert!(
        hex::encode_upper(Drbg::for_known_answer_file().bytes(48))
            .starts_with("061550234D158C5EC95595FE")
    );
}
