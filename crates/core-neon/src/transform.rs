//! The number-theoretic transforms of both ML-DSA and ML-KEM.
//!
//! ML-KEM's transform stops at pairs of coefficients, so both work on 32-bit elements: 256 of them,
//! or 128. The outer pass has the three layers with the longest spans. The inner pass has the others,
//! on an eighth of the elements at a time. Its last two layers work on transposed vectors.

use core::arch::aarch64::*;

use crate::memory::{Plain, cast, load, load_transposed, store, store_transposed};

pub(crate) type Vector = int32x4_t;

/// The arithmetic of one scheme, on `LEN` elements.
pub(crate) trait Field<const LEN: usize> {
    const FORWARD: &Factors<LEN>;
    const INVERSE: &Factors<LEN>;

    fn add(a: Vector, b: Vector) -> Vector;
    fn subtract(a: Vector, b: Vector) -> Vector;

    /// Returns `a`·`value` − q·round(`a`·`quotient`), where the quotient is `value`/q as a fraction.
    fn multiply(a: Vector, value: Vector, quotient: Vector) -> Vector;

    /// Keeps the sums of three inverse layers from overflowing in the next three.
    fn shrink(a: Vector) -> Vector;

    /// Brings an entry of the forward transform into its stated range.
    fn finish_forward(a: Vector) -> Vector;
}

/// Entry 2ˢ + b of `all` is the value and the quotient for block b of layer s.
#[repr(C, align(16))]
pub(crate) struct Factors<const LEN: usize> {
    all: [[i32; 2]; LEN],
    /// For each sixteen elements, the values and then the quotients of three sets of butterflies:
    /// those of span 2, and the two of span 1. Only the first `LEN`/16 are used.
    transposed: [[[i32; 4]; 6]; 16],
}

impl<const LEN: usize> Factors<LEN> {
    pub(crate) const fn new(all: [[i32; 2]; LEN]) -> Self {
        let (mut transposed, mut block) = ([[[0; 4]; 6]; 16], 0);
        while block < LEN / 4 {
            let (sources, mut set) =
                ([LEN / 4 + block, LEN / 2 + 2 * block, LEN / 2 + 2 * block + 1], 0);
            while set < 3 {
                transposed[block / 4][2 * set][block % 4] = all[sources[set]][0];
                transposed[block / 4][2 * set + 1][block % 4] = all[sources[set]][1];
                set += 1;
            }
            block += 1;
        }
        Self { all, transposed }
    }

    /// Two factors share a load, and the multiplications then name a lane.
    #[inline(always)]
    fn splat(&self, first: usize, offset: usize) -> [Vector; 2] {
        let both: Vector = load(&self.all[first + offset / 2 * 2..]);
        neon! {
            match offset % 2 {
                0 => [vdupq_laneq_s32::<0>(both), vdupq_laneq_s32::<1>(both)],
                _ => [vdupq_laneq_s32::<2>(both), vdupq_laneq_s32::<3>(both)],
            }
        }
    }
}

/// `input` and `out` hold `LEN` elements.
#[inline(always)]
pub(crate) fn forward<F: Field<LEN>, const LEN: usize, T: Plain>(input: &[T], out: &mut [T]) {
    let (run, vector_len) = (input.len() / 8, 16 / size_of::<T>());
    for column in 0..LEN / 32 {
        let mut v = load_column(&input[column * vector_len..], run);
        layer::<F, LEN, true>(&mut v, 4, 1);
        layer::<F, LEN, true>(&mut v, 2, 2);
        layer::<F, LEN, true>(&mut v, 1, 4);
        store_column(v, &mut out[column * vector_len..], run);
    }
    for (index, values) in out.chunks_exact_mut(run).enumerate() {
        let mut all = [neon!(vdupq_n_s32(0)); 8];
        let v = &mut all[..LEN / 32];
        for (i, vector) in v.iter_mut().enumerate() {
            *vector = load(&values[i * vector_len..]);
        }
        if LEN == 256 {
            layer::<F, LEN, true>(v, 4, 8 + index);
        }
        layer::<F, LEN, true>(v, 2, (8 + index) * (LEN / 128));
        layer::<F, LEN, true>(v, 1, (8 + index) * (LEN / 64));
        for (i, four) in v.as_chunks().0.iter().enumerate() {
            let (mut four, factors) =
                (transpose(*four), &F::FORWARD.transposed[index * (LEN / 128) + i]);
            butterfly::<F, LEN, true>(&mut four, 0, 2, load(&factors[0..]));
            butterfly::<F, LEN, true>(&mut four, 1, 3, load(&factors[0..]));
            butterfly::<F, LEN, true>(&mut four, 0, 1, load(&factors[2..]));
            butterfly::<F, LEN, true>(&mut four, 2, 3, load(&factors[4..]));
            store_transposed(four.map(F::finish_forward), &mut values[4 * i * vector_len..]);
        }
    }
}

/// Applies all but the last layer to `values`. It passes each column of eight vectors, with its
/// number, to `finish`, which must join vector i with vector i + 4 and store them.
#[inline(always)]
pub(crate) fn inverse<F: Field<LEN>, const LEN: usize, T: Plain>(
    values: &mut [T],
    mut finish: impl FnMut([Vector; 8], usize, &mut [T]),
) {
    let (run, vector_len) = (values.len() / 8, 16 / size_of::<T>());
    for (index, values) in values.chunks_exact_mut(run).enumerate() {
        let mut all = [neon!(vdupq_n_s32(0)); 8];
        let v = &mut all[..LEN / 32];
        for (i, out) in v.as_chunks_mut().0.iter_mut().enumerate() {
            let mut four = load_transposed(&values[4 * i * vector_len..]);
            let factors = &F::INVERSE.transposed[index * (LEN / 128) + i];
            butterfly::<F, LEN, false>(&mut four, 0, 1, load(&factors[2..]));
            butterfly::<F, LEN, false>(&mut four, 2, 3, load(&factors[4..]));
            butterfly::<F, LEN, false>(&mut four, 0, 2, load(&factors[0..]));
            butterfly::<F, LEN, false>(&mut four, 1, 3, load(&factors[0..]));
            *out = transpose(four);
        }
        layer::<F, LEN, false>(v, 1, (8 + index) * (LEN / 64));
        v.iter_mut().for_each(|vector| *vector = F::shrink(*vector));
        layer::<F, LEN, false>(v, 2, (8 + index) * (LEN / 128));
        if LEN == 256 {
            layer::<F, LEN, false>(v, 4, 8 + index);
        }
        for (i, vector) in v.iter().enumerate() {
            store(*vector, &mut values[i * vector_len..]);
        }
    }
    for column in 0..LEN / 32 {
        let values = &mut values[column * vector_len..];
        let mut v = load_column(values, run);
        layer::<F, LEN, false>(&mut v, 1, 4);
        layer::<F, LEN, false>(&mut v, 2, 2);
        finish(v.map(F::shrink), column, values);
    }
}

#[inline(always)]
pub(crate) fn load_column<T: Plain>(values: &[T], stride: usize) -> [Vector; 8] {
    core::array::from_fn(|i| load(&values[i * stride..]))
}

#[inline(always)]
pub(crate) fn store_column<T: Plain>(v: [Vector; 8], values: &mut [T], stride: usize) {
    for (i, vector) in v.into_iter().enumerate() {
        store(vector, &mut values[i * stride..]);
    }
}

/// Applies a layer whose butterflies join vectors that are `gap` apart, with factors from `first` on.
#[inline(always)]
pub(crate) fn layer<F: Field<LEN>, const LEN: usize, const IS_FORWARD: bool>(
    v: &mut [Vector],
    gap: usize,
    first: usize,
) {
    let factors = if IS_FORWARD { F::FORWARD } else { F::INVERSE };
    for i in 0..v.len() / 2 {
        let low = i / gap * 2 * gap + i % gap;
        butterfly::<F, LEN, IS_FORWARD>(v, low, low + gap, factors.splat(first, i / gap));
    }
}

#[inline(always)]
fn butterfly<F: Field<LEN>, const LEN: usize, const IS_FORWARD: bool>(
    v: &mut [Vector],
    low: usize,
    high: usize,
    [value, quotient]: [Vector; 2],
) {
    let (a, b) = (v[low], v[high]);
    (v[low], v[high]) = if IS_FORWARD {
        let product = F::multiply(b, value, quotient);
        (F::add(a, product), F::subtract(a, product))
    } else {
        (F::add(a, b), F::multiply(F::subtract(a, b), value, quotient))
    };
}

#[inline(always)]
fn transpose([a, b, c, d]: [Vector; 4]) -> [Vector; 4] {
    neon! {
        let pairs = [vtrn1q_s32(a, b), vtrn2q_s32(a, b), vtrn1q_s32(c, d), vtrn2q_s32(c, d)];
        let [a, b, c, d]: [int64x2_t; 4] = cast(pairs);
        cast([vtrn1q_s64(a, c), vtrn1q_s64(b, d), vtrn2q_s64(a, c), vtrn2q_s64(b, d)])
    }
}
