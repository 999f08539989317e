//! Key generation, and its second half alone for keys that arrive without their seed.

use lattisign_core_simd::{Kernels, NttPoly, Poly};
use zeroize::Zeroizing;

use super::keys::{EncodedPrivate, Matrix, Public, Secrets, pack_all};
use super::params::Params;
use super::sample::{Row, expand_a, expand_s};
use super::{SEED_BYTES, TR_BYTES};
use crate::secret::Secret;
use crate::shake::{self, Absorb, Shake256};

/// Every part of a key, on the way to one of its encodings or to its precomputed form.
pub(crate) struct KeyPair {
    params: &'static Params,
    matrix: Matrix,
    key: Secret<u8>,
    /// s₁ ‖ s₂.
    s: Secret<Poly>,
    t0: Secret<Poly>,
    public_key: Vec<u8>,
    tr: [u8; TR_BYTES],
}

impl KeyPair {
    pub(crate) fn from_seed(kernels: &dyn Kernels, params: &'static Params, seed: &[u8]) -> Self {
        let mut sponges = Secret::<Shake256>::blank(1 + params.l + params.k);
        let (seeds, streams) = sponges.split_first_mut().expect("there is one at least");
        seeds.start(&[seed, &[params.k as u8, params.l as u8]]);
        seeds.finish(kernels);
        let (rho, s_seed, key) = (seeds.output(), &seeds.block()[32..96], &seeds.block()[96..128]);

        let mut s = Secret::blank(params.l + params.k);
        shake::run_alone(kernels, &mut expand_s(params, s_seed, streams, &mut s));
        Self::derive(kernels, params, rho, key, s)
    }

    /// Recomputes t₀ and tr from an encoded private key of the right length, ignoring those that
    /// it holds. `None` if s₁ or s₂ is out of range.
    pub(crate) fn from_expanded(
        kernels: &dyn Kernels,
        params: &'static Params,
        encoded: &[u8],
    ) -> Option<Self> {
        let parts = EncodedPrivate::new(params, encoded);
        let s = parts.unpack_s(kernels);
        let out_of_range = s.iter().fold(false, |any, s| any | kernels.reaches(s, params.eta + 1));
        (!out_of_range).then(|| Self::derive(kernels, params, parts.rho, parts.key, s))
    }

    /// Computes t = A·s₁ + s₂, the public key and its hash.
    ///
    /// The hash is one long chain of permutations. Finishing the early rows first lets most of it
    /// take a lane beside the sampling of the late ones.
    fn derive(
        kernels: &dyn Kernels,
        params: &'static Params,
        rho: &[u8; SEED_BYTES],
        key: &[u8],
        s: Secret<Poly>,
    ) -> Self {
        let (s1, s2) = s.split_at(params.l);
        let mut s1_hat = Secret::<NttPoly>::blank(params.l);
        s1.iter().zip(s1_hat.iter_mut()).for_each(|(s1, out)| kernels.ntt(s1, out));

        let (mut t0, mut t1) = (Secret::<Poly>::blank(params.k), Poly::ZERO);
        let t1_bytes = params.t1().bytes();
        let mut compute_t = |rows: &[Row], public_key: &mut [u8]| {
            for &(i, ref row) in rows {
                kernels.row_product(&row[..params.l], &s1_hat, &mut t0[i]);
                kernels.power2round(params.d, &s2[i], &mut t0[i], &mut t1);
                kernels.pack(params.t1(), &t1, &mut public_key[SEED_BYTES + i * t1_bytes..]);
            }
        };

        let mut matrix = Matrix::zero(params);
        let mut rows = matrix.numbered_rows();
        let (early, late) = rows.split_at_mut(params.k * 2 / 3);
        let early_end = SEED_BYTES + early.len() * t1_bytes;
        let mut public_key = vec![0; params.public_key_bytes()];
        public_key[..SEED_BYTES].copy_from_slice(rho);
        let mut tr = Shake256::EMPTY;

        let mut late_entries = expand_a(params, rho, late);
        shake::run(kernels, &mut expand_a(params, rho, early), &mut late_entries);
        compute_t(early, &mut public_key);
        let mut hash = Absorb::prefix(&mut tr, &public_key[..early_end]);
        shake::run(kernels, [&mut hash], &mut late_entries);
        shake::run_alone(kernels, &mut late_entries);
        compute_t(late, &mut public_key);
        tr.absorb(kernels, &public_key[early_end..]);
        tr.finish(kernels);

        Self { params, matrix, key: Secret::copy_of(key), s, t0, public_key, tr: *tr.output() }
    }

    pub(crate) fn public_key(&self) -> &[u8] {
        &self.public_key
    }

    pub(crate) fn encode_private(&self, kernels: &dyn Kernels) -> Zeroizing<Vec<u8>> {
        let params = self.params;
        // Sized once, so that growing leaves no copy behind.
        let mut encoded = Zeroizing::new(Vec::with_capacity(params.private_key_bytes()));
        for part in [&self.public_key[..SEED_BYTES], &self.key, &self.tr] {
            encoded.extend_from_slice(part);
        }
        let header = encoded.len();
        encoded.resize(params.private_key_bytes(), 0);
        let (s, t0) = encoded[header..].split_at_mut(params.s_bytes());
        pack_all(kernels, params.s(), &self.s, s);
        pack_all(kernels, params.t0(), &self.t0, t0);
        encoded
    }

    /// The precomputed halves, and the encoded public key.
    pub(crate) fn precompute(self, kernels: &dyn Kernels) -> (Secrets, Public, Vec<u8>) {
        let Self { params, matrix, key, s, t0, public_key, tr } = self;
        let secrets = Secrets::new(kernels, params, &key, &s, &t0);
        (secrets, Public::complete(kernels, params, matrix, tr, &public_key), public_key)
    }
}
