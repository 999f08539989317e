//! AES-256 in counter mode, which replaces SHAKE in Dilithium-AES and Kyber-90s.

use aes::cipher::{BlockCipherEncrypt, KeyInit};
use aes::{Aes256Enc, Block};

/// The streams of one key. The key schedule is wiped when this is dropped.
pub(crate) struct AesStreams(Aes256Enc);

impl AesStreams {
    pub(crate) fn new(key: &[u8; 32]) -> Self {
        Self(Aes256Enc::new(key.into()))
    }

    /// Fills `out` from the stream `nonce`, starting at byte `offset`. Both `offset` and the length
    /// are multiples of 16.
    pub(crate) fn fill(&self, nonce: [u8; 2], offset: usize, out: &mut [u8]) {
        let (blocks, rest) = out.as_chunks_mut::<16>();
        debug_assert!(rest.is_empty() && offset.is_multiple_of(16));
        let nonce = u128::from(u16::from_le_bytes(nonce));
        for (block, counter) in blocks.iter_mut().zip(offset as u32 / 16..) {
            *block = (nonce | u128::from(counter.swap_bytes()) << 96).to_le_bytes();
        }
        self.0.encrypt_blocks(Block::cast_slice_from_core_mut(blocks));
    }
}
