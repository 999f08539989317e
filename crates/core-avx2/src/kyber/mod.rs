//! The kernels of ML-KEM and Kyber, in sixteen 16-bit lanes. The AVX-512 back end uses them too.

mod encoding;
mod lanes;
mod ntt;
mod sampling;

use lattisign_core_simd::kyber::field::Q;
use lattisign_core_simd::kyber::{Kernels, MAX_RANK, Multiplier, NttPoly, Poly};

use crate::Avx2;

/// Calls a kernel from a method of the token.
macro_rules! enter {
    ($call:expr) => {
        // SAFETY: the token proves AVX2 and POPCNT, which is all that a kernel asks for.
        unsafe { $call }
    };
}

/// Calls the kernel with `$value` as its const parameter.
macro_rules! specialized {
    ($value:expr, [$($known:literal),*], $module:ident::$kernel:ident $arguments:tt) => {
        match $value {
            $($known => enter!($module::$kernel::<$known> $arguments),)*
            other => unreachable!("no parameter set has {other} here"),
        }
    };
}

impl Kernels for Avx2 {
    fn ntt(&self, poly: &Poly, out: &mut NttPoly) {
        debug_assert!(within(&poly.0, 1 - Q, Q));
        enter!(ntt::forward(poly, out));
    }

    fn prepare(&self, poly: &NttPoly, out: &mut Multiplier) {
        debug_assert!(within(&poly.0, 0, 1 << 12));
        enter!(ntt::prepare(poly, out));
    }

    fn add_row_product(&self, row: &[NttPoly], column: &[Multiplier], sum: &mut Poly) {
        debug_assert!(is_row(row, column) && within(&sum.0, 1 - Q, Q));
        enter!(ntt::add_row_product(row, column, sum));
    }

    fn add_transformed_row_product(
        &self,
        row: &[NttPoly],
        column: &[Multiplier],
        sum: &mut NttPoly,
    ) {
        debug_assert!(is_row(row, column) && within(&sum.0, 0, 1 << 12));
        enter!(ntt::add_transformed_row_product(row, column, sum));
    }

    fn pack(&self, poly: &NttPoly, out: &mut [u8; NttPoly::BYTES]) {
        debug_assert!(within(&poly.0, 0, 1 << 12));
        enter!(encoding::pack(poly, out));
    }

    fn unpack(&self, bytes: &[u8; NttPoly::BYTES], out: &mut NttPoly) {
        enter!(encoding::unpack(bytes, out));
    }

    fn compress(&self, bits: usize, poly: &Poly, out: &mut [u8]) {
        debug_assert!(within(&poly.0, 0, Q));
        specialized!(bits, [1, 4, 5, 10, 11], encoding::compress(poly, out));
    }

    fn decompress(&self, bits: usize, bytes: &[u8], out: &mut Poly) {
        specialized!(bits, [1, 4, 5, 10, 11], encoding::decompress(bytes, out));
    }

    fn sample_uniform(&self, bytes: &[u8], out: &mut NttPoly, filled: usize) -> usize {
        debug_assert!(bytes.len().is_multiple_of(24));
        enter!(sampling::uniform(bytes, out, filled))
    }

    fn sample_noise(&self, eta: usize, bytes: &[u8], out: &mut Poly) {
        specialized!(2 * eta, [4, 6], sampling::noise(bytes, out));
    }
}

fn within(values: &[i16], start: i16, end: i16) -> bool {
    values.iter().fold(true, |all, &value| all & (start <= value) & (value < end))
}

fn is_row(row: &[NttPoly], column: &[Multiplier]) -> bool {
    row.len() == column.len()
        && row.len() <= MAX_RANK
        && row.iter().all(|entry| within(&entry.0, 0, 1 << 12))
}
