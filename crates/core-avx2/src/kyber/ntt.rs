//! The transforms and the products.
//!
//! Layers 0 to 3 pair whole vectors. Layers 4 to 6 work on two neighbouring vectors, which are
//! interleaved once before each layer. A fourth interleaving restores the standard's order, so
//! that sampling and encoding need no shuffles of their own.

use core::arch::x86_64::*;

use lattisign_core_simd::kyber::field::{
    FORWARD, Factor, INVERSE, Q, Q_INVERSE, SCALE, SCALED_ROOTS, UNSCALE,
};
use lattisign_core_simd::kyber::{Multiplier, NttPoly, Poly};

use super::lanes::{Factors, VECTORS, canonical, load, reduce, store};

/// Half a polynomial, which is as much as fits in the registers.
type Half = [__m256i; VECTORS / 2];

/// Computes the forward transform. Each layer adds less than 0.75·q, so no value exceeds 6.25·q
/// before the final reduction.
#[target_feature(enable = "avx2")]
pub(super) fn forward(poly: &Poly, out: &mut NttPoly) {
    let twiddles = &FORWARD_TWIDDLES;
    for i in 0..8 {
        let (u, v) = forward_butterfly(load(&poly.0, i), load(&poly.0, i + 8), &twiddles.outer[1]);
        store(&mut out.0, i, u);
        store(&mut out.0, i + 8, v);
    }
    for (half, out) in out.0.as_chunks_mut::<128>().0.iter_mut().enumerate() {
        let mut x: Half = [_mm256_setzero_si256(); _];
        for (i, x) in x.iter_mut().enumerate() {
            *x = load(out, i);
        }
        outer_layer::<1, true>(&mut x, half);
        outer_layer::<2, true>(&mut x, half);
        outer_layer::<3, true>(&mut x, half);
        exchange_halves(&mut x);
        inner_layer::<4, true>(&mut x, half);
        inner_layer::<5, true>(&mut x, half);
        inner_layer::<6, true>(&mut x, half);
        exchange_halves(&mut x);
        for (i, &x) in x.iter().enumerate() {
            store(out, i, canonical(x));
        }
    }
}

#[target_feature(enable = "avx2")]
pub(super) fn prepare(poly: &NttPoly, out: &mut Multiplier) {
    for (i, roots) in EVEN_FACTORS.iter().enumerate() {
        let b = load(&poly.0, i);
        let swapped = _mm256_or_si256(_mm256_slli_epi32::<16>(b), _mm256_srli_epi32::<16>(b));
        store(&mut out.even, i, roots.times(b));
        store(&mut out.odd, i, const { Factors::splat(SCALE) }.times(swapped));
    }
}

#[target_feature(enable = "avx2")]
pub(super) fn add_row_product(row: &[NttPoly], column: &[Multiplier], sum: &mut Poly) {
    let mut halves: [Half; 2] = [[_mm256_setzero_si256(); _]; _];
    for (half, out) in halves.iter_mut().enumerate() {
        let mut x: Half = [_mm256_setzero_si256(); _];
        x[..4].copy_from_slice(&products(row, column, 2 * half));
        x[4..].copy_from_slice(&products(row, column, 2 * half + 1));
        // Each layer at most doubles the sums, so three layers take their bound from 2,550 to
        // 20,400.
        exchange_halves(&mut x);
        inner_layer::<6, false>(&mut x, half);
        inner_layer::<5, false>(&mut x, half);
        inner_layer::<4, false>(&mut x, half);
        for [sums, _] in x.as_chunks_mut().0 {
            *sums = reduce(*sums);
        }
        exchange_halves(&mut x);
        // The next three layers take the first vector's bound from 2,200 to 17,600. The other
        // vectors pass through a multiplication, and stay below 7,200.
        outer_layer::<3, false>(&mut x, half);
        outer_layer::<2, false>(&mut x, half);
        outer_layer::<1, false>(&mut x, half);
        x[0] = reduce(x[0]);
        *out = x;
    }
    for (i, (&u, &v)) in halves[0].iter().zip(&halves[1]).enumerate() {
        let (u, v) = inverse_butterfly(u, v, &INVERSE_TWIDDLES.outer[1]);
        accumulate(&mut sum.0, i, u);
        accumulate(&mut sum.0, i + 8, v);
    }
}

#[target_feature(enable = "avx2")]
pub(super) fn add_transformed_row_product(
    row: &[NttPoly],
    column: &[Multiplier],
    sum: &mut NttPoly,
) {
    for quarter in 0..4 {
        for (i, &x) in products(row, column, quarter).iter().enumerate() {
            accumulate(&mut sum.0, 4 * quarter + i, const { Factors::splat(UNSCALE) }.times(x));
        }
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn accumulate(sum: &mut [i16], index: usize, x: __m256i) {
    store(sum, index, canonical(_mm256_add_epi16(load(sum, index), x)));
}

/// Computes a quarter of Σ `row[j]` ∘ `column[j]`, with one reduction for the whole sum. The result
/// is at most 8·4095·1769/2¹⁶ + 1665 < 2,550 in magnitude.
#[inline]
#[target_feature(enable = "avx2")]
fn products(row: &[NttPoly], column: &[Multiplier], quarter: usize) -> [__m256i; 4] {
    let (mut even, mut odd) = ([_mm256_setzero_si256(); 4], [_mm256_setzero_si256(); 4]);
    for (a, b) in row.iter().zip(column) {
        for i in 0..4 {
            let index = 4 * quarter + i;
            let a = load(&a.0, index);
            even[i] = _mm256_add_epi32(even[i], _mm256_madd_epi16(a, load(&b.even, index)));
            odd[i] = _mm256_add_epi32(odd[i], _mm256_madd_epi16(a, load(&b.odd, index)));
        }
    }
    for (even, &odd) in even.iter_mut().zip(&odd) {
        let low = _mm256_blend_epi16::<0xaa>(*even, _mm256_slli_epi32::<16>(odd));
        let high = _mm256_blend_epi16::<0xaa>(_mm256_srli_epi32::<16>(*even), odd);
        let multiple = _mm256_mullo_epi16(low, _mm256_set1_epi16(Q_INVERSE));
        *even = _mm256_sub_epi16(high, _mm256_mulhi_epi16(multiple, _mm256_set1_epi16(Q)));
    }
    even
}

/// Applies layer 1, 2 or 3.
#[inline]
#[target_feature(enable = "avx2")]
fn outer_layer<const LAYER: usize, const IS_FORWARD: bool>(x: &mut Half, half: usize) {
    let distance = 8 >> LAYER;
    for n in 0..4 {
        let (block, i) = (n / distance, n / distance * distance + n);
        let index = ((2 + half) << (LAYER - 1)) + block;
        (x[i], x[i + distance]) = if IS_FORWARD {
            forward_butterfly(x[i], x[i + distance], &FORWARD_TWIDDLES.outer[index])
        } else {
            inverse_butterfly(x[i], x[i + distance], &INVERSE_TWIDDLES.outer[index])
        };
    }
}

/// Applies layer 4, 5 or 6, with the interleaving that follows it in the forward direction.
#[inline]
#[target_feature(enable = "avx2")]
fn inner_layer<const LAYER: usize, const IS_FORWARD: bool>(x: &mut Half, half: usize) {
    for (n, [a, b]) in x.as_chunks_mut().0.iter_mut().enumerate() {
        (*a, *b) = if IS_FORWARD {
            let (u, v) =
                forward_butterfly(*a, *b, &FORWARD_TWIDDLES.inner[LAYER - 4][4 * half + n]);
            (_mm256_unpacklo_epi32(u, v), _mm256_unpackhi_epi32(u, v))
        } else {
            let (a, b) = (_mm256_castsi256_ps(*a), _mm256_castsi256_ps(*b));
            let u = _mm256_castps_si256(_mm256_shuffle_ps::<0b10_00_10_00>(a, b));
            let v = _mm256_castps_si256(_mm256_shuffle_ps::<0b11_01_11_01>(a, b));
            inverse_butterfly(u, v, &INVERSE_TWIDDLES.inner[LAYER - 4][4 * half + n])
        };
    }
}

/// Regroups each pair of vectors: the first gets both low halves, and the second both high halves.
#[inline]
#[target_feature(enable = "avx2")]
fn exchange_halves(x: &mut Half) {
    for [a, b] in x.as_chunks_mut().0 {
        (*a, *b) =
            (_mm256_permute2x128_si256::<0x20>(*a, *b), _mm256_permute2x128_si256::<0x31>(*a, *b));
    }
}

/// Computes a Cooley–Tukey butterfly.
#[inline]
#[target_feature(enable = "avx2")]
fn forward_butterfly(u: __m256i, v: __m256i, factors: &Factors) -> (__m256i, __m256i) {
    let product = factors.times(v);
    (_mm256_add_epi16(u, product), _mm256_sub_epi16(u, product))
}

/// Computes a Gentleman–Sande butterfly.
#[inline]
#[target_feature(enable = "avx2")]
fn inverse_butterfly(u: __m256i, v: __m256i, factors: &Factors) -> (__m256i, __m256i) {
    (_mm256_add_epi16(u, v), factors.times(_mm256_sub_epi16(u, v)))
}

struct Twiddles {
    /// The factors of layers 0 to 3, numbered as in [`FORWARD`].
    outer: [Factors; 16],
    /// The factors of layers 4 to 6, for each pair of vectors.
    inner: [[Factors; VECTORS / 2]; 3],
}

static FORWARD_TWIDDLES: Twiddles = Twiddles::new(&FORWARD);
static INVERSE_TWIDDLES: Twiddles = Twiddles::new(&INVERSE);

impl Twiddles {
    const fn new(factors: &[Factor; 128]) -> Self {
        let blank = Factors::splat(SCALE);
        let mut twiddles = Self { outer: [blank; _], inner: [[blank; _]; _] };
        let mut n = 0;
        while n < 16 {
            twiddles.outer[n] = Factors::splat(factors[n]);
            n += 1;
        }
        n = 0;
        while n < 3 * 128 {
            // Each group of eight lanes comes from one vector, and cycles through that vector's
            // blocks two lanes at a time.
            let (depth, vector, lane) = (n / 128, n % 128 / 8, n % 16);
            let block = (vector << depth) + lane / 2 % (1 << depth);
            twiddles.inner[depth][vector / 2].set(lane, factors[(16 << depth) + block]);
            n += 1;
        }
        twiddles
    }
}

/// The factors that turn the pairs (b₀, b₁) into [`Multiplier::even`].
static EVEN_FACTORS: [Factors; VECTORS] = {
    let mut factors = [Factors::splat(SCALE); VECTORS];
    let mut pair = 0;
    while pair < SCALED_ROOTS.len() {
        factors[pair / 8].set(pair % 8 * 2 + 1, SCALED_ROOTS[pair]);
        pair += 1;
    }
    factors
};
