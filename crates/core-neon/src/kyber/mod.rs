//! The kernels of ML-KEM and Kyber, in eight 16-bit lanes.

mod arithmetic;
mod encoding;

use lattisign_core_simd::kyber::{Kernels, Multiplier, NttPoly, Poly};

/// These kernels need only NEON.
pub struct Kyber;

impl Kernels for Kyber {
    fn ntt(&self, poly: &Poly, out: &mut NttPoly) {
        arithmetic::forward(poly, out);
    }

    fn prepare(&self, poly: &NttPoly, out: &mut Multiplier) {
        arithmetic::prepare(poly, out);
    }

    fn add_row_product(&self, row: &[NttPoly], column: &[Multiplier], sum: &mut Poly) {
        arithmetic::add_row_product(row, column, sum);
    }

    fn add_transformed_row_product(
        &self,
        row: &[NttPoly],
        column: &[Multiplier],
        sum: &mut NttPoly,
    ) {
        arithmetic::add_transformed_row_product(row, column, sum);
    }

    fn pack(&self, poly: &NttPoly, out: &mut [u8; NttPoly::BYTES]) {
        encoding::write::<12>(&poly.0, out, |entries| entries);
    }

    fn unpack(&self, bytes: &[u8; NttPoly::BYTES], out: &mut NttPoly) {
        encoding::read::<12>(bytes, &mut out.0, |fields| fields);
    }

    fn compress(&self, bits: usize, poly: &Poly, out: &mut [u8]) {
        match bits {
            1 => encoding::compress::<1>(poly, out),
            4 => encoding::compress::<4>(poly, out),
            5 => encoding::compress::<5>(poly, out),
            10 => encoding::compress::<10>(poly, out),
            _ => encoding::compress::<11>(poly, out),
        }
    }

    fn decompress(&self, bits: usize, bytes: &[u8], out: &mut Poly) {
        match bits {
            1 => encoding::decompress::<1>(bytes, out),
            4 => encoding::decompress::<4>(bytes, out),
            5 => encoding::decompress::<5>(bytes, out),
            10 => encoding::decompress::<10>(bytes, out),
            _ => encoding::decompress::<11>(bytes, out),
        }
    }

    fn sample_uniform(&self, bytes: &[u8], out: &mut NttPoly, filled: usize) -> usize {
        encoding::sample_uniform(bytes, out, filled)
    }

    fn sample_noise(&self, eta: usize, bytes: &[u8], out: &mut Poly) {
        match eta {
            2 => encoding::sample_noise::<4>(bytes, out),
            _ => encoding::sample_noise::<6>(bytes, out),
        }
    }
}
