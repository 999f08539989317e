//! Generates keys, and validates imported ones.

use std::slice;

use lattisign_core_simd::kyber::field::Q;
use lattisign_core_simd::kyber::{Kernels, Multiplier, NttPoly, Poly};
use subtle::ConstantTimeEq;

use super::engine::Engine;
use super::params::Variant;
use super::sample::Columns;
use super::workspace::Workspace;
use crate::declassify;
use crate::scratch::Scratch;
use crate::secret::Secret;
use crate::shake::Shake256;

impl Engine {
    /// Returns the decapsulation key for the seed d ‖ z. Leaves Â by rows and t̂ in `matrix`, and ŝ
    /// in `work.column`.
    pub(super) fn generate(
        self,
        work: &mut Workspace,
        seed: &[u8],
        matrix: &mut [NttPoly],
    ) -> Secret<u8> {
        let (params, kernels, k) = (self.params, self.kernels, self.params.k);
        let Workspace { noise, poly, transformed: [transformed, ..], column, .. } = work;
        let (noise, s) = (&mut noise[..2 * k], &mut column[..k]);
        let mut key = Secret::zeroed(params.private_key_bytes());
        let (packed_s, rest) = key.split_at_mut(params.vector_bytes());
        let (public_key, rest) = rest.split_at_mut(params.public_key_bytes());

        let (d, z) = seed.split_at(32);
        let rank = [k as u8];
        let [rho, sigma] = self.g(d, if params.variant == Variant::MlKem { &rank } else { &[] });
        // ρ is part of the public key.
        let rho = declassify::public(rho);
        self.start_noise(&sigma, 2 * k, noise);

        // The rows are computed one at a time, so that hashing the finished part of the public key
        // overlaps with sampling the next row.
        let mut sponge = Shake256::EMPTY;
        let (a, t) = matrix.split_at_mut(k * k);
        for (i, t) in t.iter_mut().enumerate() {
            let row = &mut a[i * k..][..k];
            let mut entries = Columns::new();
            self.start_columns(&rho, (i, 1), row, &mut entries);
            let packed_t = public_key.as_chunks_mut().0;
            if i == 0 {
                self.run_interleaved(&mut entries, noise);
                for ((noise, s), packed) in
                    noise.iter().zip(&mut *s).zip(packed_s.as_chunks_mut().0)
                {
                    noise.read(kernels, poly);
                    kernels.ntt(poly, transformed);
                    kernels.pack(transformed, packed);
                    kernels.prepare(transformed, s);
                }
            } else {
                self.run_interleaved(
                    &mut [self.start_h_part(&mut sponge, &packed_t[i - 1])],
                    &mut entries,
                );
            }
            drop(entries);
            noise[k + i].read(kernels, poly);
            kernels.ntt(poly, t);
            kernels.add_transformed_row_product(row, s, t);
            kernels.pack(t, &mut packed_t[i]);
        }
        public_key[params.vector_bytes()..].copy_from_slice(&rho);
        let mut hash = self.start_h(&mut sponge, public_key, (k - 1) * NttPoly::BYTES);
        rest[..32].copy_from_slice(&self.digest(&mut hash));
        rest[32..].copy_from_slice(z);
        key
    }

    /// Turns Â into Âᵀ, or back.
    pub(super) fn transpose(self, matrix: &mut [NttPoly]) {
        let k = self.params.k;
        (0..k).for_each(|i| (0..i).for_each(|j| matrix.swap(i * k + j, j * k + i)));
    }

    /// Validates a private key. Besides FIPS 203's hash check, every entry must be reduced, and
    /// both s and e = t − A·s must be as small as key generation makes them. That is stricter than
    /// a trial decapsulation.
    pub(super) fn is_private_key(self, work: &mut Workspace, key: &[u8]) -> bool {
        let (params, kernels, k) = (self.params, self.kernels, self.params.k);
        let parts = params.split_private(key);
        let mut matrix = Scratch::<NttPoly>::take(params.matrix_entries());
        let mut s = Scratch::<Multiplier>::take(k);
        let mut sponge = Shake256::EMPTY;
        let mut hash = self.start_h(&mut sponge, parts.public_key, 0);
        self.expand_public(parts.public_key, &mut matrix, Some(&mut hash));
        self.transpose(&mut matrix);
        self.expand_secret(work, parts.s, &mut s);

        let Workspace { poly, transformed, column: [minus_one, ..], .. } = work;
        let (a, t) = matrix.split_at(k * k);
        let mut sign_bits = has_unreduced(t) | has_unreduced(&transformed[..k]);
        let constant = NttPoly(std::array::from_fn(|i| if i % 2 == 0 { Q - 1 } else { 0 }));
        kernels.prepare(&constant, minus_one);
        let negate = |entry: &NttPoly, out: &mut Poly| {
            *out = Poly::ZERO;
            kernels.add_row_product(slice::from_ref(entry), slice::from_ref(minus_one), out);
        };
        for i in 0..k {
            negate(&transformed[i], poly);
            sign_bits |= exceeds_eta(params.eta1 as i16, poly);
            negate(&t[i], poly);
            kernels.add_row_product(&a[i * k..][..k], &s, poly);
            sign_bits |= exceeds_eta(params.eta1 as i16, poly);
        }
        let valid = self.digest(&mut hash).ct_eq(parts.public_hash) & (sign_bits >> 15).ct_eq(&0);
        // Whether the key is valid is public. Which part of it is wrong stays secret.
        declassify::public(valid.unwrap_u8()) == 1
    }
}

/// Runs FIPS 203's modulus check.
pub(super) fn is_public_key(kernels: &dyn Kernels, key: &[u8]) -> bool {
    let mut entry = NttPoly::ZERO;
    key.as_chunks().0.iter().all(|bytes| {
        kernels.unpack(bytes, &mut entry);
        has_unreduced(slice::from_ref(&entry)) >= 0
    })
}

/// Returns a negative number if any entry is q or more.
fn has_unreduced(vector: &[NttPoly]) -> i16 {
    vector.iter().flat_map(|entry| &entry.0).fold(0, |signs, &x| signs | (Q - 1).wrapping_sub(x))
}

/// Returns a negative number if any coefficient, given in \[0, q), is further than `eta` from zero
/// modulo q.
fn exceeds_eta(eta: i16, poly: &Poly) -> i16 {
    poly.0.iter().fold(0, |signs, &x| signs | eta.wrapping_sub(x) & x.wrapping_sub(Q - eta))
}
