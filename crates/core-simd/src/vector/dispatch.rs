//! Implements [`Kernels`] for every instruction set, and checks the documented ranges in debug
//! builds.

use core::ops::Range;

use super::{Simd, packing, rounding, sampling, sparse};
use crate::field::{NTT_BOUND, Q, SLACK};
use crate::keccak::{Block, Blocks, RowBlock, RowDigest, State};
use crate::{Challenge, Encoding, Hints, Kernels, N, NttPoly, Poly, Rounding, SmallPoly};

const NEARLY_REDUCED: Range<i32> = 1 - SLACK..Q + SLACK;

/// Calls a generic kernel with the token `$cpu`, compiled for its instruction set.
macro_rules! enter {
    ($cpu:ident, $module:ident::$kernel:ident($($argument:expr),*)) => {{
        let cpu = *$cpu;
        cpu.enter(
            #[inline(always)]
            move || $module::$kernel::<S::Vector>(cpu, $($argument),*),
        )
    }};
}

impl<S: Simd> Kernels for S {
    fn lanes(&self) -> usize {
        S::KECCAK_LANES
    }

    fn idle_lanes_are_free(&self) -> bool {
        self.has_full_width_units()
    }

    fn permute(&self, states: &mut [&mut State]) {
        debug_assert!((1..=S::KECCAK_LANES).contains(&states.len()));
        self.keccak(states);
    }

    fn absorb(&self, states: &mut [&mut State], inputs: &[&[Block]]) {
        debug_assert!(inputs.iter().all(|input| input.len() == inputs[0].len()));
        self.keccak_absorb(states, inputs);
    }

    fn squeeze(&self, states: &mut [&mut State], outputs: &mut [&mut Blocks]) {
        debug_assert!(states.len() == S::KECCAK_LANES && outputs.len() == S::KECCAK_LANES);
        self.keccak_squeeze(states, outputs);
    }

    fn hash_rows(&self, lanes: usize, blocks: &[RowBlock], out: &mut RowDigest) {
        self.keccak_rows(lanes, blocks, out);
    }

    fn ntt(&self, poly: &Poly, out: &mut NttPoly) {
        debug_assert!(within(&poly.0, 1 - Q..Q));
        self.forward(poly, out);
        debug_assert!(within(&out.0, 1 - NTT_BOUND..NTT_BOUND));
    }

    fn row_product(&self, row: &[NttPoly], column: &[NttPoly], out: &mut Poly) {
        debug_assert!(row.len() == column.len() && products_fit(row, column));
        self.product(row, column, out);
        debug_assert!(within(&out.0, NEARLY_REDUCED));
    }

    fn add_sparse_product(
        &self,
        c: &Challenge,
        s: &SmallPoly,
        eta: i32,
        sum: &mut Poly,
        bound: i32,
    ) -> bool {
        debug_assert!(within(&sum.0, 1 - Q..Q));
        enter!(self, sparse::add_product(c, s, eta, sum, bound))
    }

    fn center(&self, poly: &mut Poly) {
        debug_assert!(within(&poly.0, NEARLY_REDUCED));
        enter!(self, rounding::center(poly));
    }

    fn norm_at_least(&self, poly: &Poly, bound: i32) -> bool {
        debug_assert!(within(&poly.0, 1 - Q..Q));
        enter!(self, rounding::norm_at_least(poly, bound))
    }

    fn power2round(&self, dropped_bits: u32, addend: &Poly, low: &mut Poly, high: &mut Poly) {
        debug_assert!(within(&low.0, NEARLY_REDUCED) && within(&addend.0, -Q / 2..Q / 2 + 1));
        enter!(self, rounding::power2round(dropped_bits, addend, low, high));
    }

    fn decompose(&self, rounding: &Rounding, low: &mut Poly, high: &mut [u8]) {
        debug_assert!(within(&low.0, NEARLY_REDUCED));
        enter!(self, rounding::decompose(rounding, low, high));
    }

    fn make_hints(&self, rounding: &Rounding, low: &Poly, shift: &Poly, high: &Poly) -> Hints {
        let gamma2 = rounding.gamma2;
        debug_assert!(within(&low.0, 1 - gamma2..gamma2) && within(&shift.0, 1 - gamma2..gamma2));
        enter!(self, rounding::make_hints(gamma2, low, shift, high))
    }

    fn pack(&self, encoding: Encoding, poly: &Poly, out: &mut [u8]) {
        debug_assert!(poly.0.iter().all(|&value| encoding.convert(value) >> encoding.bits() == 0));
        enter!(self, packing::pack(encoding, poly, out));
    }

    fn unpack(&self, encoding: Encoding, bytes: &[u8], out: &mut Poly) {
        enter!(self, packing::unpack(encoding, bytes, out));
    }

    fn sample_uniform(&self, bytes: &[u8], out: &mut NttPoly, filled: usize) -> usize {
        debug_assert!(bytes.len().is_multiple_of(24));
        enter!(self, sampling::uniform(bytes, out, filled))
    }

    fn sample_small(&self, eta: i32, bytes: &[u8], out: &mut Poly, filled: usize) -> usize {
        debug_assert!(bytes.len().is_multiple_of(8));
        enter!(self, sampling::small(eta, bytes, out, filled))
    }
}

fn within(values: &[i32; N], range: Range<i32>) -> bool {
    values.iter().fold(true, |all, value| all & range.contains(value))
}

fn products_fit(row: &[NttPoly], column: &[NttPoly]) -> bool {
    (0..N).all(|i| {
        let products = row.iter().zip(column).map(|(a, b)| i64::from(a.0[i]) * i64::from(b.0[i]));
        products.map(i64::abs).sum::<i64>() < 255 * i64::from(Q).pow(2)
    })
}
