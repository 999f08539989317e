//! The number-theoretic transform and the matrix product.
//!
//! A transform makes two passes over memory, each holding eight vectors in registers. The outer
//! pass has the three layers whose butterflies span 128, 64 and 32 coefficients, and the inner pass
//! has the other five. Nothing is reduced between layers.

use super::{Vector, add_if_negative, subtract_if_reached};
use crate::field::{FORWARD, Factor, INVERSE, INVERSE_LAST, Q, Q_INVERSE};
use crate::{N, NttPoly, Poly};

/// Vectors in registers at a time.
const HELD: usize = 8;

/// The distance between the vectors of the outer pass.
const STRIDE: usize = N / HELD;

#[inline(always)]
pub(super) fn forward<V: Vector>(cpu: V::Cpu, poly: &Poly, out: &mut NttPoly) {
    for column in 0..STRIDE / V::LANES {
        let start = column * V::LANES;
        let mut v = load::<V>(cpu, &poly.0, start, STRIDE);
        layer::<V, true>(cpu, &mut v, 4, 1);
        layer::<V, true>(cpu, &mut v, 2, 2);
        layer::<V, true>(cpu, &mut v, 1, 4);
        store(&v, &mut out.0, start, STRIDE);
    }
    for block in 0..N / (HELD * V::LANES) {
        let start = block * HELD * V::LANES;
        let mut v = load::<V>(cpu, &out.0, start, V::LANES);
        inner_layer::<V, true, 16>(cpu, &mut v, start);
        inner_layer::<V, true, 8>(cpu, &mut v, start);
        inner_layer::<V, true, 4>(cpu, &mut v, start);
        inner_layer::<V, true, 2>(cpu, &mut v, start);
        inner_layer::<V, true, 1>(cpu, &mut v, start);
        for i in 0..HELD / 2 {
            (v[2 * i], v[2 * i + 1]) = V::zip(v[2 * i], v[2 * i + 1]);
        }
        store(&v, &mut out.0, start, V::LANES);
    }
}

/// The reduced sums are below q, and each inverse layer at most doubles the bound: 256·q < 2³¹.
#[inline(always)]
pub(super) fn row_product<V: Vector>(
    cpu: V::Cpu,
    row: &[NttPoly],
    column: &[NttPoly],
    out: &mut Poly,
) {
    let q = V::splat(cpu, Q);
    for block in 0..N / (4 * V::LANES) {
        reduced_sums::<V>(cpu, row, column, block * 4 * V::LANES, out);
    }
    for block in 0..N / (HELD * V::LANES) {
        let start = block * HELD * V::LANES;
        let mut v = load::<V>(cpu, &out.0, start, V::LANES);
        for i in 0..HELD / 2 {
            (v[2 * i], v[2 * i + 1]) = V::unzip(v[2 * i], v[2 * i + 1]);
        }
        inner_layer::<V, false, 1>(cpu, &mut v, start);
        inner_layer::<V, false, 2>(cpu, &mut v, start);
        inner_layer::<V, false, 4>(cpu, &mut v, start);
        inner_layer::<V, false, 8>(cpu, &mut v, start);
        inner_layer::<V, false, 16>(cpu, &mut v, start);
        store(&v, &mut out.0, start, V::LANES);
    }
    for column in 0..STRIDE / V::LANES {
        let start = column * V::LANES;
        let mut v = load::<V>(cpu, &out.0, start, STRIDE);
        layer::<V, false>(cpu, &mut v, 1, 4);
        layer::<V, false>(cpu, &mut v, 2, 2);
        for i in 0..HELD / 2 {
            let (sum, difference) = (v[i] + v[i + 4], v[i] - v[i + 4]);
            v[i] = Factors::splat(cpu, INVERSE_LAST[0]).times(sum, q);
            v[i + 4] = Factors::splat(cpu, INVERSE_LAST[1]).times(difference, q);
        }
        for value in &mut v {
            *value = subtract_if_reached(add_if_negative(*value, q), q);
        }
        store(&v, &mut out.0, start, STRIDE);
    }
}

/// Four vectors of Σ row\[j\]·column\[j\]/2³²: summed in 64 bits, then one Montgomery reduction.
#[inline(always)]
fn reduced_sums<V: Vector>(
    cpu: V::Cpu,
    row: &[NttPoly],
    column: &[NttPoly],
    start: usize,
    out: &mut Poly,
) {
    let mut even = [V::splat(cpu, 0); 4];
    let mut odd = even;
    for (a, b) in row.iter().zip(column) {
        for i in 0..4 {
            let at = start + i * V::LANES;
            let (a, b) = (V::load(cpu, &a.0[at..]), V::load(cpu, &b.0[at..]));
            even[i] = even[i].add_wide(a.mul_wide(b));
            odd[i] = odd[i].add_wide(a.odd_lanes().mul_wide(b.odd_lanes()));
        }
    }
    let (q_inverse, minus_q) = (V::splat(cpu, Q_INVERSE), V::splat(cpu, -Q));
    for i in 0..4 {
        let even = even[i].add_wide(even[i].mul_wide(q_inverse).mul_wide(minus_q));
        let odd = odd[i].add_wide(odd[i].mul_wide(q_inverse).mul_wide(minus_q));
        V::high_halves(even, odd).store(&mut out.0[start + i * V::LANES..]);
    }
}

/// A layer whose butterflies join vectors that are `gap` apart, with factors from `first` on.
#[inline(always)]
fn layer<V: Vector, const IS_FORWARD: bool>(
    cpu: V::Cpu,
    v: &mut [V; HELD],
    gap: usize,
    first: usize,
) {
    let table = if IS_FORWARD { &FORWARD } else { &INVERSE };
    for pair in 0..HELD / 2 {
        let i = pair / gap * 2 * gap + pair % gap;
        let factors = Factors::splat(cpu, table[first + pair / gap]);
        (v[i], v[i + gap]) = factors.butterfly::<IS_FORWARD>(cpu, v[i], v[i + gap]);
    }
}

/// The layer whose butterflies span `SPAN` coefficients, on the run that begins at `start`.
///
/// Once both ends of a butterfly lie in one vector, neighbouring vectors swap blocks so that the
/// ends meet lane to lane. After the last swap one holds the even entries and the other the odd.
#[inline(always)]
fn inner_layer<V: Vector, const IS_FORWARD: bool, const SPAN: usize>(
    cpu: V::Cpu,
    v: &mut [V; HELD],
    start: usize,
) {
    if SPAN >= V::LANES {
        return layer::<V, IS_FORWARD>(cpu, v, SPAN / V::LANES, (N + start) / (2 * SPAN));
    }
    let table = const { &Spread::new(if IS_FORWARD { &FORWARD } else { &INVERSE }, SPAN) };
    for pair in 0..HELD / 2 {
        let at = start / 2 + pair * V::LANES;
        let quotient = V::load(cpu, &table.quotient[at..]);
        let factors = Factors {
            value: V::load(cpu, &table.value[at..]),
            even_quotient: quotient,
            odd_quotient: if SPAN == 1 { quotient.odd_lanes() } else { quotient },
        };
        let (mut a, mut b) = (v[2 * pair], v[2 * pair + 1]);
        if IS_FORWARD {
            (a, b) = V::swap_blocks(a, b, SPAN);
        }
        (a, b) = factors.butterfly::<IS_FORWARD>(cpu, a, b);
        if !IS_FORWARD {
            (a, b) = V::swap_blocks(a, b, SPAN);
        }
        (v[2 * pair], v[2 * pair + 1]) = (a, b);
    }
}

/// The factors of one layer, repeated so that each butterfly has its own.
#[repr(C, align(64))]
struct Spread {
    value: [i32; N / 2],
    quotient: [i32; N / 2],
}

impl Spread {
    const fn new(table: &[Factor; N], span: usize) -> Self {
        let mut spread = Self { value: [0; N / 2], quotient: [0; N / 2] };
        let mut i = 0;
        while i < N / 2 {
            let factor = table[(N / 2 + i) / span];
            (spread.value[i], spread.quotient[i]) = (factor.value, factor.quotient);
            i += 1;
        }
        spread
    }
}

/// A [`Factor`] for each lane.
#[derive(Clone, Copy)]
struct Factors<V> {
    value: V,
    even_quotient: V,
    odd_quotient: V,
}

impl<V: Vector> Factors<V> {
    #[inline(always)]
    fn splat(cpu: V::Cpu, factor: Factor) -> Self {
        let quotient = V::splat(cpu, factor.quotient);
        Self { value: V::splat(cpu, factor.value), even_quotient: quotient, odd_quotient: quotient }
    }

    /// [`Factor::times`] in each lane.
    #[inline(always)]
    fn times(self, a: V, q: V) -> V {
        let even = a.mul_wide(self.even_quotient);
        let odd = a.odd_lanes().mul_wide(self.odd_quotient);
        a * self.value - V::high_halves(even, odd) * q
    }

    #[inline(always)]
    fn butterfly<const IS_FORWARD: bool>(self, cpu: V::Cpu, u: V, v: V) -> (V, V) {
        let q = V::splat(cpu, Q);
        if IS_FORWARD {
            let product = self.times(v, q);
            (u + product, u - product)
        } else {
            (u + v, self.times(u - v, q))
        }
    }
}

#[inline(always)]
fn load<V: Vector>(cpu: V::Cpu, values: &[i32; N], start: usize, stride: usize) -> [V; HELD] {
    let mut v = [V::splat(cpu, 0); HELD];
    for (i, vector) in v.iter_mut().enumerate() {
        *vector = V::load(cpu, &values[start + i * stride..]);
    }
    v
}

#[inline(always)]
fn store<V: Vector>(v: &[V; HELD], values: &mut [i32; N], start: usize, stride: usize) {
    for (i, vector) in v.iter().enumerate() {
        vector.store(&mut values[start + i * stride..]);
    }
}
