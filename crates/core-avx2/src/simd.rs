//! Plugs the vectors and the Keccak kernels into the shared vector kernels.

use lattisign_core_simd::keccak::{Block, Blocks, RowBlock, RowDigest, State, permute_one};
use lattisign_core_simd::{NttPoly, Poly, Simd, ntt};

use crate::interleaved::Interleave;
use crate::{Avx2, align_stack, vector};

impl Simd for Avx2 {
    type Vector = vector::I32x8;

    const KECCAK_LANES: usize = 4;

    #[inline(always)]
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn with_features<R>(kernel: impl FnOnce() -> R) -> R {
            align_stack();
            kernel()
        }
        // SAFETY: the token proves these features.
        unsafe { with_features(kernel) }
    }

    fn keccak(self, states: &mut [&mut State]) {
        match states {
            [state] => self.enter(
                #[inline(always)]
                || permute_one(state),
            ),
            _ => self.enter(
                #[inline(always)]
                || self.permute_states(states),
            ),
        }
    }

    fn keccak_absorb(self, states: &mut [&mut State], inputs: &[&[Block]]) {
        self.enter(
            #[inline(always)]
            || self.absorb_into_states(states, inputs),
        );
    }

    fn keccak_squeeze(self, states: &mut [&mut State], outputs: &mut [&mut Blocks]) {
        self.enter(
            #[inline(always)]
            || self.squeeze_states(states, outputs),
        );
    }

    fn keccak_rows(self, lanes: usize, blocks: &[RowBlock], out: &mut RowDigest) {
        self.enter(
            #[inline(always)]
            || self.hash_in_rows(lanes, blocks, out),
        );
    }

    fn forward(self, poly: &Poly, out: &mut NttPoly) {
        self.enter(
            #[inline(always)]
            || ntt::forward::<Self::Vector>(self, poly, out),
        );
    }

    fn product(self, row: &[NttPoly], column: &[NttPoly], out: &mut Poly) {
        self.enter(
            #[inline(always)]
            || ntt::row_product::<Self::Vector>(self, row, column, out),
        );
    }
}
