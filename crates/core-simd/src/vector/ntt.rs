//! The number-theoretic transform and the matrix product, for x86.
//!
//! A transform makes two passes, on sets of eight vectors. The outer pass has the three layers
//! whose butterflies span 128, 64 and 32 coefficients, and the inner pass has the other five.
//! Nothing is reduced between layers. With AVX-512 the whole polynomial stays in registers.
//!
//! The butterflies multiply in 16-bit halves, which adds a known offset to each entry. A transform
//! subtracts those offsets once, at its end. `halves.rs` has the arithmetic.

use super::halves::{self, FORWARD, FORWARD_OFFSETS, INVERSE, INVERSE_OFFSETS, SplitFactor};
use super::{WideVector, add_if_negative, conditional_subtract};
use crate::field::{Factor, INVERSE_LAST, Q, Q_INVERSE, UNBOUNDED_ENTRIES};
use crate::{N, NttPoly, Poly};

/// The number of vectors in a set.
const SET_LEN: usize = 8;

/// The distance between the vectors of the outer pass.
const STRIDE: usize = N / SET_LEN;

/// Applies one step to four independent vectors. When the code goes step by step, the four long
/// dependency chains overlap. When it goes vector by vector, one chain fills the processor's
/// scheduler and it stalls.
macro_rules! four {
    (|$i:ident| $step:expr) => {
        [four!(0, $i, $step), four!(1, $i, $step), four!(2, $i, $step), four!(3, $i, $step)]
    };
    ($index:literal, $i:ident, $step:expr) => {{
        let $i: usize = $index;
        $step
    }};
}

/// Runs each step on every set before the next step, so that dependency chains overlap as in
/// `four!`.
macro_rules! for_sets {
    ($sets:ident, |$v:ident, $start:pat_param| $($step:expr),+ $(,)?) => {$(
        let (ref mut $v, $start) = $sets[0];
        $step;
        if set_count::<V>() == 2 {
            let (ref mut $v, $start) = $sets[1];
            $step;
        }
    )+};
}

/// Computes the forward transform.
#[cfg_attr(not(unoptimized), inline(always))]
pub fn forward<V: WideVector>(cpu: V::Cpu, poly: &Poly, out: &mut NttPoly) {
    for pass in 0..passes::<V>() {
        let mut sets = load::<V>(cpu, &poly.0, pass, V::LANES, STRIDE);
        for_sets!(
            sets,
            |v, _| layer::<V, true>(cpu, v, 4, 1),
            layer::<V, true>(cpu, v, 2, 2),
            layer::<V, true>(cpu, v, 1, 4),
        );
        store(&sets, &mut out.0, STRIDE);
    }
    for pass in 0..passes::<V>() {
        let mut sets = load::<V>(cpu, &out.0, pass, SET_LEN * V::LANES, V::LANES);
        for_sets!(
            sets,
            |v, start| inner_layer::<V, true, 16>(cpu, v, start),
            inner_layer::<V, true, 8>(cpu, v, start),
            inner_layer::<V, true, 4>(cpu, v, start),
            inner_layer::<V, true, 2>(cpu, v, start),
            inner_layer::<V, true, 1>(cpu, v, start),
        );
        for_sets!(sets, |v, _| set_neighbours(v, four!(|i| V::zip(v[2 * i], v[2 * i + 1]))));
        for_sets!(sets, |v, start| subtract(cpu, v, &FORWARD_OFFSETS.0[start..], V::LANES));
        store(&sets, &mut out.0, V::LANES);
    }
}

/// Computes a row product and its inverse transform. The reduced sums are below q, and each inverse
/// layer at most doubles that bound, so they fit: 256·q < 2³¹. Only entries that are never
/// multiplied grow that far, and they have no offset.
#[cfg_attr(not(unoptimized), inline(always))]
pub fn row_product<V: WideVector>(
    cpu: V::Cpu,
    row: &[NttPoly],
    column: &[NttPoly],
    out: &mut Poly,
) {
    for block in 0..N / (4 * V::LANES) {
        reduced_sums::<V>(cpu, row, column, block * 4 * V::LANES, out);
    }
    for pass in 0..passes::<V>() {
        let mut sets = load::<V>(cpu, &out.0, pass, SET_LEN * V::LANES, V::LANES);
        for_sets!(
            sets,
            |v, start| inner_layer::<V, false, 1>(cpu, v, start),
            inner_layer::<V, false, 2>(cpu, v, start),
            inner_layer::<V, false, 4>(cpu, v, start),
            inner_layer::<V, false, 8>(cpu, v, start),
            inner_layer::<V, false, 16>(cpu, v, start),
        );
        store(&sets, &mut out.0, V::LANES);
    }
    for pass in 0..passes::<V>() {
        let mut sets = load::<V>(cpu, &out.0, pass, V::LANES, STRIDE);
        for_sets!(sets, |v, _| layer::<V, false>(cpu, v, 1, 4), layer::<V, false>(cpu, v, 2, 2),);
        for_sets!(sets, |v, start| subtract(cpu, v, &INVERSE_OFFSETS.0[start..], STRIDE));
        for_sets!(sets, |v, start| last_inverse_layer(cpu, v, start));
        store(&sets, &mut out.0, STRIDE);
    }
}

/// Subtracts the vectors that lie `stride` apart in `offsets`.
#[cfg_attr(not(unoptimized), inline(always))]
fn subtract<V: WideVector>(cpu: V::Cpu, v: &mut [V; SET_LEN], offsets: &[i32], stride: usize) {
    let offsets = &offsets[..extent::<V>(stride)];
    let first = four!(|i| v[2 * i] - V::load(cpu, &offsets[2 * i * stride..]));
    let second = four!(|i| v[2 * i + 1] - V::load(cpu, &offsets[(2 * i + 1) * stride..]));
    set_neighbours(v, four!(|i| (first[i], second[i])));
}

/// Applies the last inverse layer, which also scales the result.
#[cfg_attr(not(unoptimized), inline(always))]
fn last_inverse_layer<V: WideVector>(cpu: V::Cpu, v: &mut [V; SET_LEN], start: usize) {
    let q = V::splat(cpu, Q);
    let (sums, differences) = (four!(|i| v[i] + v[i + 4]), four!(|i| v[i] - v[i + 4]));
    let sums = scale(cpu, sums, INVERSE_LAST[0]);
    let differences = scale(cpu, differences, INVERSE_LAST[1]);
    for i in 0..4 {
        (v[i], v[i + 4]) = (sums[i], differences[i]);
    }
    if start < UNBOUNDED_ENTRIES {
        for i in [0, 4] {
            v[i] = conditional_subtract(add_if_negative(v[i], q), q);
        }
    }
}

/// Computes four vectors of Σ row\[j\]·column\[j\]/2³². The products are summed in 64 bits and
/// share one Montgomery reduction. Each pair of vectors is stored with its even and odd entries
/// apart, as the first inverse layer needs them.
#[cfg_attr(not(unoptimized), inline(always))]
fn reduced_sums<V: WideVector>(
    cpu: V::Cpu,
    row: &[NttPoly],
    column: &[NttPoly],
    start: usize,
    out: &mut Poly,
) {
    let mut sums = four!(|i| products::<V>(cpu, &row[0], &column[0], start + i * V::LANES));
    for j in 1..row.len().min(column.len()) {
        sums = four!(|i| {
            let (even, odd) = products::<V>(cpu, &row[j], &column[j], start + i * V::LANES);
            (sums[i].0.add_wide(even).in_order(), sums[i].1.add_wide(odd).in_order())
        });
    }
    let (even, odd) = (four!(|i| sums[i].0), four!(|i| sums[i].1));
    let (q_inverse, minus_q) = (V::splat(cpu, Q_INVERSE), V::splat(cpu, -Q));
    let multiples = four!(|i| (even[i] * q_inverse, odd[i] * q_inverse));
    let even = four!(|i| even[i].add_wide(multiples[i].0.mul_wide(minus_q)));
    let odd = four!(|i| odd[i].add_wide(multiples[i].1.mul_wide(minus_q)));
    for i in [0, 2] {
        V::all_high_halves(even[i], even[i + 1]).store(&mut out.0[start + i * V::LANES..]);
        V::all_high_halves(odd[i], odd[i + 1]).store(&mut out.0[start + (i + 1) * V::LANES..]);
    }
}

/// Returns the 64-bit products of one vector's even lanes, and those of its odd lanes.
#[cfg_attr(not(unoptimized), inline(always))]
fn products<V: WideVector>(cpu: V::Cpu, a: &NttPoly, b: &NttPoly, at: usize) -> (V, V) {
    let (a, b) = (V::load(cpu, &a.0[at..]), V::load(cpu, &b.0[at..]));
    (a.mul_wide(b), a.odd_lanes().mul_wide(b.odd_lanes()))
}

/// Applies a layer whose butterflies join vectors that are `gap` apart, with factors from `first`
/// on.
#[cfg_attr(not(unoptimized), inline(always))]
fn layer<V: WideVector, const IS_FORWARD: bool>(
    cpu: V::Cpu,
    v: &mut [V; SET_LEN],
    gap: usize,
    first: usize,
) {
    let table = if IS_FORWARD { &FORWARD } else { &INVERSE };
    let factors = four!(|i| Factors::splat(cpu, table[first + i / gap]));
    let ends = four!(|i| i / gap * 2 * gap + i % gap);
    let pairs =
        butterflies::<V, IS_FORWARD>(cpu, four!(|i| (v[ends[i]], v[ends[i] + gap])), factors);
    for i in 0..4 {
        (v[ends[i]], v[ends[i] + gap]) = pairs[i];
    }
}

/// Applies the layer whose butterflies span `SPAN` coefficients, on the run that begins at `start`.
///
/// Once both inputs of a butterfly lie in one vector, neighbouring vectors swap blocks so that the
/// two inputs are in the same lane of two vectors. After the last swap, one vector holds the even
/// entries and the other the odd ones.
#[cfg_attr(not(unoptimized), inline(always))]
fn inner_layer<V: WideVector, const IS_FORWARD: bool, const SPAN: usize>(
    cpu: V::Cpu,
    v: &mut [V; SET_LEN],
    start: usize,
) {
    if SPAN >= V::LANES {
        return layer::<V, IS_FORWARD>(cpu, v, SPAN / V::LANES, (N + start) / (2 * SPAN));
    }
    let table = const { &LayerFactors::new(if IS_FORWARD { &FORWARD } else { &INVERSE }, SPAN) };
    let high = &table.high[start / 2..][..4 * V::LANES];
    let low = &table.low[start / 2..][..4 * V::LANES];
    let factors = four!(|i| Factors {
        high: V::load(cpu, &high[i * V::LANES..]),
        low: V::load(cpu, &low[i * V::LANES..]),
    });
    let mut pairs = four!(|i| (v[2 * i], v[2 * i + 1]));
    if IS_FORWARD {
        pairs = four!(|i| V::swap_blocks::<SPAN>(pairs[i].0, pairs[i].1));
    }
    pairs = butterflies::<V, IS_FORWARD>(cpu, pairs, factors);
    if !IS_FORWARD {
        pairs = four!(|i| V::swap_blocks::<SPAN>(pairs[i].0, pairs[i].1));
    }
    set_neighbours(v, pairs);
}

#[cfg_attr(not(unoptimized), inline(always))]
fn set_neighbours<V: WideVector>(v: &mut [V; SET_LEN], pairs: [(V, V); 4]) {
    for i in 0..4 {
        (v[2 * i], v[2 * i + 1]) = pairs[i];
    }
}

#[cfg_attr(not(unoptimized), inline(always))]
fn butterflies<V: WideVector, const IS_FORWARD: bool>(
    cpu: V::Cpu,
    pairs: [(V, V); 4],
    factors: [Factors<V>; 4],
) -> [(V, V); 4] {
    if IS_FORWARD {
        let products = multiply(cpu, four!(|i| pairs[i].1), factors);
        four!(|i| (pairs[i].0 + products[i], pairs[i].0 - products[i]))
    } else {
        let differences = four!(|i| pairs[i].0 - pairs[i].1);
        let sums = four!(|i| pairs[i].0 + pairs[i].1);
        let products = multiply(cpu, differences, factors);
        four!(|i| (sums[i], products[i]))
    }
}

/// Computes [`SplitFactor::times`] in each lane.
#[cfg_attr(not(unoptimized), inline(always))]
fn multiply<V: WideVector>(cpu: V::Cpu, a: [V; 4], factors: [Factors<V>; 4]) -> [V; 4] {
    let (sign, fold) = (V::splat(cpu, halves::SIGN), V::splat(cpu, halves::FOLD));
    let a = four!(|i| (a[i] ^ sign).in_order());
    let high = four!(|i| a[i].dot_halves(factors[i].high).in_order());
    let low = four!(|i| a[i].dot_halves(factors[i].low));
    let high = four!(|i| (high[i] ^ sign).in_order());
    four!(|i| low[i].add_dot_halves(high[i], fold).in_order())
}

/// Computes [`Factor::times`] in each lane. It costs more than [`multiply`], and its result is
/// nearly reduced.
#[cfg_attr(not(unoptimized), inline(always))]
fn scale<V: WideVector>(cpu: V::Cpu, a: [V; 4], factor: Factor) -> [V; 4] {
    let (value, quotient) = (V::splat(cpu, factor.value), V::splat(cpu, factor.quotient));
    let odd = four!(|i| a[i].odd_lanes());
    let even = four!(|i| a[i].mul_wide(quotient));
    let odd = four!(|i| odd[i].mul_wide(quotient));
    let low = four!(|i| a[i] * value);
    let estimates = four!(|i| V::high_halves(even[i], odd[i]));
    let multiples = four!(|i| estimates[i] * V::splat(cpu, Q));
    four!(|i| low[i] - multiples[i])
}

/// The factors of one layer, repeated so that each butterfly has its own.
#[repr(C, align(64))]
struct LayerFactors {
    high: [i32; N / 2],
    low: [i32; N / 2],
}

impl LayerFactors {
    const fn new(table: &[SplitFactor; N], span: usize) -> Self {
        let mut factors = Self { high: [0; N / 2], low: [0; N / 2] };
        let mut i = 0;
        while i < N / 2 {
            let factor = table[(N / 2 + i) / span];
            (factors.high[i], factors.low[i]) = (factor.high, factor.low);
            i += 1;
        }
        factors
    }
}

/// A [`SplitFactor`] for each lane.
#[derive(Clone, Copy)]
struct Factors<V> {
    high: V,
    low: V,
}

impl<V: WideVector> Factors<V> {
    #[inline(always)]
    fn splat(cpu: V::Cpu, factor: SplitFactor) -> Self {
        Self { high: V::splat(cpu, factor.high), low: V::splat(cpu, factor.low) }
    }
}

/// Sets of vectors, each with the index of its first coefficient.
type Sets<V> = [([V; SET_LEN], usize); 2];

/// Returns how many sets are processed together: as many as fill half the registers.
const fn set_count<V: WideVector>() -> usize {
    V::LANES / 8
}

const fn passes<V: WideVector>() -> usize {
    N / (set_count::<V>() * SET_LEN * V::LANES)
}

/// Returns how many entries a set covers. Cutting a slice to that leaves one bounds check for the
/// set, in place of two for each vector.
const fn extent<V: WideVector>(stride: usize) -> usize {
    (SET_LEN - 1) * stride + V::LANES
}

/// Loads the sets of one pass. Sets begin `spacing` coefficients apart, and the vectors within a
/// set lie `stride` apart.
#[cfg_attr(not(unoptimized), inline(always))]
fn load<V: WideVector>(
    cpu: V::Cpu,
    values: &[i32; N],
    pass: usize,
    spacing: usize,
    stride: usize,
) -> Sets<V> {
    let mut sets = [([V::splat(cpu, 0); SET_LEN], 0); 2];
    for (set, (v, start)) in sets[..set_count::<V>()].iter_mut().enumerate() {
        *start = (set_count::<V>() * pass + set) * spacing;
        let values = &values[*start..][..extent::<V>(stride)];
        for (i, vector) in v.iter_mut().enumerate() {
            *vector = V::load(cpu, &values[i * stride..]);
        }
    }
    sets
}

#[cfg_attr(not(unoptimized), inline(always))]
fn store<V: WideVector>(sets: &Sets<V>, values: &mut [i32; N], stride: usize) {
    for (v, start) in &sets[..set_count::<V>()] {
        let values = &mut values[*start..][..extent::<V>(stride)];
        for (i, vector) in v.iter().enumerate() {
            vector.store(&mut values[i * stride..]);
        }
    }
}
