//! ML-DSA's transform and matrix product.
//!
//! A product of any a with a constant is at most q/2 + |a|·q/2³² in magnitude. That is about half of
//! what the other back ends' products can reach, and their quotients have one bit more. So the
//! bounds that [`NTT_BOUND`](field::NTT_BOUND) and [`SLACK`](field::SLACK) state hold here too.

use core::arch::aarch64::*;

use lattisign_core_simd::field::{self, Factor, Q, Q_INVERSE, UNBOUNDED_ENTRIES};
use lattisign_core_simd::{N, NttPoly, Poly};

use crate::memory::{cast, load, store};
use crate::transform::{self, Factors, Field, Vector, store_column};

struct MlDsa;

impl Field<N> for MlDsa {
    const FORWARD: &Factors<N> = &factors(&field::FORWARD);
    const INVERSE: &Factors<N> = &factors(&field::INVERSE);

    #[inline(always)]
    fn add(a: Vector, b: Vector) -> Vector {
        neon!(vaddq_s32(a, b))
    }

    #[inline(always)]
    fn subtract(a: Vector, b: Vector) -> Vector {
        neon!(vsubq_s32(a, b))
    }

    #[inline(always)]
    fn multiply(a: Vector, value: Vector, quotient: Vector) -> Vector {
        neon!(vmlsq_n_s32(vmulq_s32(a, value), vqrdmulhq_s32(a, quotient), Q))
    }

    /// The reduced sums are below q, and 256·q < 2³¹.
    #[inline(always)]
    fn shrink(a: Vector) -> Vector {
        a
    }

    #[inline(always)]
    fn finish_forward(a: Vector) -> Vector {
        a
    }
}

const fn with_quotient(Factor { value, .. }: Factor) -> [i32; 2] {
    [value, (((value as i64) << 31) + Q as i64 / 2).div_euclid(Q as i64) as i32]
}

const fn factors(table: &[Factor; N]) -> Factors<N> {
    let (mut all, mut i) = ([[0; 2]; N], 0);
    while i < N {
        all[i] = with_quotient(table[i]);
        i += 1;
    }
    Factors::new(all)
}

pub(crate) fn forward(poly: &Poly, out: &mut NttPoly) {
    transform::forward::<MlDsa, N, _>(&poly.0, &mut out.0);
}

pub(crate) fn row_product(row: &[NttPoly], column: &[NttPoly], out: &mut Poly) {
    for (block, out) in out.0.as_chunks_mut::<32>().0.iter_mut().enumerate() {
        store(reduced_sums(row, column, 32 * block), out);
    }
    transform::inverse::<MlDsa, N, _>(
        &mut out.0,
        #[inline(always)]
        |mut v, column, out| {
            let [for_sums, for_differences] = const {
                [with_quotient(field::INVERSE_LAST[0]), with_quotient(field::INVERSE_LAST[1])]
            };
            for i in 0..4 {
                let (sum, difference) =
                    (MlDsa::add(v[i], v[i + 4]), MlDsa::subtract(v[i], v[i + 4]));
                (v[i], v[i + 4]) = (scale(sum, for_sums), scale(difference, for_differences));
            }
            if 4 * column < UNBOUNDED_ENTRIES {
                (v[0], v[4]) = (canonical(v[0]), canonical(v[4]));
            }
            store_column(v, out, N / 8);
        },
    );
}

/// Computes 32 entries of Σ row\[j\]·column\[j\]/2³², with one Montgomery reduction for each.
#[inline(always)]
fn reduced_sums(row: &[NttPoly], column: &[NttPoly], start: usize) -> [Vector; 8] {
    let entries = |poly: &NttPoly| -> [Vector; 8] { load(&poly.0[start..]) };
    let (a, b) = (entries(&row[0]), entries(&column[0]));
    neon! {
        let mut sums: [[int64x2_t; 2]; 8] = core::array::from_fn(|i| {
            [vmull_s32(vget_low_s32(a[i]), vget_low_s32(b[i])), vmull_high_s32(a[i], b[i])]
        });
        for (a, b) in row[1..].iter().zip(&column[1..]) {
            let (a, b) = (entries(a), entries(b));
            for (i, [low, high]) in sums.iter_mut().enumerate() {
                *low = vmlal_s32(*low, vget_low_s32(a[i]), vget_low_s32(b[i]));
                *high = vmlal_high_s32(*high, a[i], b[i]);
            }
        }
        let mut reduced = a;
        for (out, [low, high]) in reduced.iter_mut().zip(sums) {
            let multiple = vmulq_n_s32(vuzp1q_s32(cast(low), cast(high)), Q_INVERSE);
            let (low, high) = (vmlsl_n_s32(low, vget_low_s32(multiple), Q), vmlsl_high_n_s32(high, multiple, Q));
            *out = vuzp2q_s32(cast(low), cast(high));
        }
        reduced
    }
}

/// Multiplies with a quotient that is rounded down, so that the result lies in or near \[0, q).
#[inline(always)]
fn scale(a: Vector, [value, quotient]: [i32; 2]) -> Vector {
    neon!(vmlsq_n_s32(vmulq_n_s32(a, value), vqdmulhq_n_s32(a, quotient), Q))
}

/// Maps (−q, 2q) to \[0, q).
#[inline(always)]
fn canonical(a: Vector) -> Vector {
    neon! {
        let (a, q): (uint32x4_t, _) = (cast(a), vdupq_n_u32(Q as u32));
        cast(vminq_u32(vminq_u32(a, vaddq_u32(a, q)), vsubq_u32(a, q)))
    }
}

/// Follows the largest magnitude of every entry through the inverse layers.
const _: () = {
    const fn error(bound: i64) -> i64 {
        ((bound * Q as i64) >> 32) + 2
    }
    let (mut bounds, mut span) = ([Q as i64 - 1; N], 1);
    while span < N {
        let mut i = 0;
        while i < N {
            if i & span == 0 {
                let sum = bounds[i] + bounds[i + span];
                let limit = if i < UNBOUNDED_ENTRIES { Q } else { field::SLACK };
                assert!(sum < 1 << 31 && (span < N / 2 || error(sum) < limit as i64));
                (bounds[i], bounds[i + span]) = (sum, Q as i64 / 2 + error(sum));
            }
            i += 1;
        }
        span *= 2;
    }
};
