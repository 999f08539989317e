//! The Fujisaki–Okamoto transform, with implicit rejection.

use lattisign_core_simd::kyber::{Multiplier, NttPoly};
use subtle::{ConditionallySelectable, ConstantTimeEq};

use super::engine::Engine;
use super::params::{MAX_CIPHERTEXT_BYTES, Variant};
use super::workspace::Workspace;
use crate::secret::{Secret, wipe};
use crate::shake::{Absorb, Shake256};
use crate::{Encapsulated, SecretBytes, declassify};

/// A private key as decapsulation uses it.
pub(super) struct Decapsulator<'a> {
    pub(super) matrix: &'a [NttPoly],
    pub(super) s: &'a [Multiplier],
    pub(super) public_hash: &'a [u8; 32],
    pub(super) z: &'a [u8],
}

impl Engine {
    pub(super) fn encapsulate(
        self,
        work: &mut Workspace,
        matrix: &[NttPoly],
        public_hash: &[u8; 32],
        rnd: &[u8; 32],
    ) -> Encapsulated {
        let is_ml_kem = self.params.variant == Variant::MlKem;
        let message = if is_ml_kem { *rnd } else { self.h(rnd) };
        let [key, seed] = self.g(&message, public_hash);
        let mut ciphertext = vec![0; self.params.ciphertext_bytes()];
        self.encrypt(work, matrix, [&message, &seed], None, &mut ciphertext);
        // The ciphertext is public, as it is sent to the other party.
        declassify::public_bytes(&mut ciphertext);
        let secret = if is_ml_kem { key } else { self.j(&key, &self.h(&ciphertext)) };
        Encapsulated { ciphertext, shared_secret: SecretBytes(Secret::copy_of(&secret)) }
    }

    /// Returns the job for the one long hash of a decapsulation: J(z ‖ c) in ML-KEM, and H(c) in
    /// Kyber.
    pub(super) fn start_ciphertext_hash<'a>(
        self,
        sponge: &'a mut Shake256,
        z: &'a [u8],
        ciphertext: &'a [u8],
    ) -> Absorb<'a> {
        match self.params.variant {
            Variant::MlKem => self.start_j(sponge, z, ciphertext),
            _ => self.start_h(sponge, ciphertext, 0),
        }
    }

    /// Recovers the shared secret. `hash` comes from [`Self::start_ciphertext_hash`], and may be
    /// partly or fully done.
    pub(super) fn decapsulate(
        self,
        work: &mut Workspace,
        key: &Decapsulator,
        ciphertext: &[u8],
        hash: &mut Absorb,
    ) -> Secret<u8> {
        let message = self.decrypt(work, key.s, ciphertext);
        let [mut secret, seed] = self.g(&message, key.public_hash);
        let reencrypted = &mut [0; MAX_CIPHERTEXT_BYTES][..ciphertext.len()];
        self.encrypt(work, key.matrix, [&message, &seed], Some(hash), reencrypted);
        let difference = reencrypted.iter().zip(ciphertext).fold(0, |bits, (a, b)| bits | a ^ b);
        wipe(reencrypted);

        // Whether the ciphertext was altered stays secret.
        let altered = difference.ct_ne(&0);
        let (digest, is_ml_kem) = (self.digest(hash), self.params.variant == Variant::MlKem);
        for (byte, substitute) in secret.iter_mut().zip(if is_ml_kem { &digest } else { key.z }) {
            byte.conditional_assign(substitute, altered);
        }
        Secret::copy_of(&if is_ml_kem { secret } else { self.j(&secret, &digest) })
    }
}
