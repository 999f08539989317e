//! Generates keys from a seed, and recomputes the derived parts of keys that have no seed.

use lattisign_core_simd::{Kernels, NttPoly, Poly};

use super::keys::{EncodedPrivate, Public, Secrets, pack_all};
use super::matrix::Matrix;
use super::params::{Params, Revision, SEED_BYTES, TR_BYTES};
use super::sample::{expand_a, expand_s};
use crate::declassify;
use crate::scratch::Scratch;
use crate::secret::Secret;
use crate::shake::{self, Absorb, Shake256};

/// All parts of a key, before they are encoded or precomputed.
pub(crate) struct KeyPair {
    params: &'static Params,
    matrix: Matrix,
    key: Secret<u8>,
    /// s₁ ‖ s₂.
    s: Scratch<Poly>,
    t0: Scratch<Poly>,
    public_key: Vec<u8>,
    tr: [u8; TR_BYTES],
}

impl KeyPair {
    pub(crate) fn from_seed(kernels: &dyn Kernels, params: &'static Params, seed: &[u8]) -> Self {
        let sponge = &mut Scratch::<Shake256>::take(1)[0];
        let seeds = match params.revision {
            Revision::Round2 => seed,
            revision => {
                let sizes = [params.k as u8, params.l as u8];
                sponge.start(&[seed, if revision == Revision::Fips204 { &sizes } else { &[] }]);
                sponge.finish(kernels);
                sponge.output::<128>()
            }
        };
        let (rho, rest) = seeds.split_first_chunk().expect("the length was checked");
        let (s_seed, key) = rest.split_at(rest.len() - SEED_BYTES);

        let mut s = Scratch::take(params.l + params.k);
        expand_s(kernels, params, s_seed, &mut s);
        // ρ is part of the public key.
        Self::derive(kernels, params, &declassify::public(*rho), key, s)
    }

    /// Recomputes t₀ and tr from an encoded private key of the right length, ignoring those that it
    /// holds. Returns `None` if s₁ or s₂ is out of range.
    pub(crate) fn from_expanded(
        kernels: &dyn Kernels,
        params: &'static Params,
        encoded: &[u8],
    ) -> Option<Self> {
        let parts = EncodedPrivate::new(params, encoded);
        let s = parts.unpack_s(kernels);
        let out_of_range =
            s.iter().fold(false, |any, s| any | kernels.norm_at_least(s, params.eta + 1));
        // Whether the key is refused is public.
        (!declassify::public(out_of_range))
            .then(|| Self::derive(kernels, params, &parts.rho, parts.key, s))
    }

    /// Computes t = A·s₁ + s₂, the public key and its hash.
    ///
    /// Hashing the public key is one long chain of permutations. To overlap it with other work, the
    /// rows are computed in stages, each with half of the remaining rows. The hash of one stage
    /// runs in one lane while the others sample the next stage.
    fn derive(
        kernels: &dyn Kernels,
        params: &'static Params,
        rho: &[u8; SEED_BYTES],
        key: &[u8],
        s: Scratch<Poly>,
    ) -> Self {
        let (s1, s2) = s.split_at(params.l);
        let mut s1_hat = Scratch::<NttPoly>::take(params.l);
        s1.iter().zip(s1_hat.iter_mut()).for_each(|(s1, out)| kernels.ntt(s1, out));

        let (mut t0, mut t1) = (Scratch::<Poly>::take(params.k), Poly::ZERO);
        let mut public_key = vec![0; params.public_key_bytes()];
        public_key[..SEED_BYTES].copy_from_slice(rho);
        let (mut tr, mut hashed) = (Shake256::EMPTY, 0);
        let mut matrix = Matrix::unfilled(params);

        let mut all_rows = matrix.numbered_rows();
        let mut rows = &mut all_rows[..];
        let mut written = SEED_BYTES;
        while let Some(stage) = rows.split_off_mut(..rows.len().div_ceil(2).max(1)) {
            let mut entries = expand_a(kernels, params, rho, stage);
            let mut hash = Absorb::prefix(&mut tr, &public_key[hashed..written]);
            shake::run(kernels, [&mut hash], &mut entries);
            shake::run_alone(kernels, &mut entries);
            hashed = written;
            for &mut (i, ref row) in stage {
                kernels.row_product(&row[..params.l], &s1_hat, &mut t0[i]);
                kernels.power2round(params.d, &s2[i], &mut t0[i], &mut t1);
                kernels.pack(params.t1(), &t1, &mut public_key[written..]);
                // t₁ is part of the public key.
                declassify::public_bytes(&mut public_key[written..]);
                written += params.t1().bytes();
            }
        }
        drop(all_rows);
        tr.absorb(kernels, &public_key[hashed..]);
        tr.finish(kernels);

        Self { params, matrix, key: Secret::copy_of(key), s, t0, public_key, tr: *tr.output() }
    }

    pub(crate) fn public_key(&self) -> &[u8] {
        &self.public_key
    }

    pub(crate) fn encode_private(&self, kernels: &dyn Kernels) -> Secret<u8> {
        let params = self.params;
        let mut encoded = Secret::zeroed(params.private_key_bytes());
        let mut rest = &mut encoded[..];
        for part in [&self.public_key[..SEED_BYTES], &self.key, &self.tr[..params.tr_bytes()]] {
            let field;
            (field, rest) = rest.split_at_mut(part.len());
            field.copy_from_slice(part);
        }
        let (s, t0) = rest.split_at_mut(params.s_bytes());
        pack_all(kernels, params.s(), &self.s, s);
        pack_all(kernels, params.t0(), &self.t0, t0);
        encoded
    }

    /// Returns the precomputed private and public keys, and the encoded public key.
    pub(crate) fn precompute(self, kernels: &dyn Kernels) -> (Secrets, Public, Vec<u8>) {
        let Self { params, matrix, key, s, t0, public_key, tr } = self;
        let secrets = Secrets::new(kernels, params, &key, &s, &t0);
        (secrets, Public::complete(kernels, params, matrix, tr, &public_key), public_key)
    }
}
