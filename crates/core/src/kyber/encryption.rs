//! The inner encryption scheme, which is secure only inside the KEM.

use std::slice;

use lattisign_core_simd::kyber::{Multiplier, NttPoly};

use super::engine::Engine;
use super::sample::Columns;
use super::workspace::Workspace;
use crate::declassify;
use crate::shake::{self, Absorb};

impl Engine {
    /// Fills `matrix` with Âᵀ and t̂. `hash` runs in a parallel lane, and is finished too.
    pub(super) fn expand_public(
        self,
        key: &[u8],
        matrix: &mut [NttPoly],
        hash: Option<&mut Absorb>,
    ) {
        let k = self.params.k;
        let (a, t) = matrix.split_at_mut(k * k);
        self.unpack_vector(key, t);
        // ρ is part of the public key, even when it is read from the copy inside the private key.
        let rho = declassify::public(*key.last_chunk().expect("the length was checked"));
        let mut columns = Columns::new();
        self.start_columns(&rho, (0, k), a, &mut columns);
        self.run_interleaved(hash.map_or(&mut [][..], slice::from_mut), &mut columns);
    }

    pub(super) fn unpack_vector(self, bytes: &[u8], vector: &mut [NttPoly]) {
        for (bytes, entry) in bytes.as_chunks().0.iter().zip(vector) {
            self.kernels.unpack(bytes, entry);
        }
    }

    /// Unpacks ŝ into `s`, and also leaves it as [`NttPoly`] values in `work.transformed`.
    pub(super) fn expand_secret(self, work: &mut Workspace, bytes: &[u8], s: &mut [Multiplier]) {
        self.unpack_vector(bytes, &mut work.transformed);
        work.transformed.iter().zip(s).for_each(|(entry, s)| self.kernels.prepare(entry, s));
    }

    /// Encrypts `message`. Lanes that the noise sampling leaves idle run `spare`.
    pub(super) fn encrypt(
        self,
        work: &mut Workspace,
        matrix: &[NttPoly],
        [message, seed]: [&[u8; 32]; 2],
        spare: Option<&mut Absorb>,
        out: &mut [u8],
    ) {
        let (params, kernels, k) = (self.params, self.kernels, self.params.k);
        let Workspace { noise, poly, message: lifted, transformed: [transformed, ..], column } =
            work;
        let (noise, y) = (&mut noise[..2 * k + 1], &mut column[..k]);
        self.start_noise(seed, k, noise);
        shake::run(self.keccak, &mut *noise, spare);
        for (noise, y) in noise.iter().zip(&mut *y) {
            noise.read(kernels, poly);
            kernels.ntt(poly, transformed);
            kernels.prepare(transformed, y);
        }

        let (u, v) = out.split_at_mut(32 * k * params.du);
        for i in 0..k {
            noise[k + i].read(kernels, poly);
            kernels.add_row_product(&matrix[i * k..][..k], y, poly);
            kernels.compress(params.du, poly, &mut u[32 * i * params.du..][..32 * params.du]);
        }
        noise[2 * k].read(kernels, poly);
        kernels.decompress(1, message, lifted);
        poly.0.iter_mut().zip(&lifted.0).for_each(|(sum, &m)| *sum = sum.wrapping_add(m));
        kernels.add_row_product(&matrix[k * k..], y, poly);
        kernels.compress(params.dv, poly, v);
    }

    pub(super) fn decrypt(
        self,
        work: &mut Workspace,
        s: &[Multiplier],
        ciphertext: &[u8],
    ) -> [u8; 32] {
        let (params, kernels, k) = (self.params, self.kernels, self.params.k);
        let Workspace { poly, transformed, .. } = work;
        let (u, v) = ciphertext.split_at(32 * k * params.du);
        for (i, entry) in transformed[..k].iter_mut().enumerate() {
            kernels.decompress(params.du, &u[32 * i * params.du..][..32 * params.du], poly);
            kernels.ntt(poly, entry);
        }
        // This computes s·u − v rather than v − s·u. Rounding to one bit ignores the sign.
        kernels.decompress(params.dv, v, poly);
        poly.0.iter_mut().for_each(|v| *v = v.wrapping_neg());
        kernels.add_row_product(&transformed[..k], s, poly);
        let mut message = [0; 32];
        kernels.compress(1, poly, &mut message);
        message
    }
}
