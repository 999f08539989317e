//! Tests each back end's kernels against their definitions, at the edges of their ranges.

use lattisign_core_simd::N;
use lattisign_core_simd::kyber::{Kernels, MAX_RANK, Multiplier, NttPoly, Poly};
use rand_chacha::ChaCha8Rng;
use rand_core::{Rng, SeedableRng};

use crate::Backend;

const Q: i64 = 3329;

fn each_backend(check: impl Fn(&dyn Kernels, &mut ChaCha8Rng)) {
    for backend in Backend::available() {
        check(backend.kyber_kernels(), &mut ChaCha8Rng::seed_from_u64(1));
    }
}

/// Returns g for each pair of entries, whose modulus is X² − g.
fn roots() -> Vec<i64> {
    let root = |i: u8| (0..=i.reverse_bits()).fold(1, |power, _| power * 17 % Q);
    (0..128).map(root).collect()
}

/// The remainders modulo each X² − g.
fn remainders(poly: &[i16; N]) -> [i16; N] {
    let roots = roots();
    std::array::from_fn(|n| {
        let terms = poly[n % 2..].iter().step_by(2).rev();
        terms.fold(0, |sum, &x| (sum * roots[n / 2] + i64::from(x)).rem_euclid(Q)) as i16
    })
}

/// `start` + Σ `row[j]` ∘ `column[j]`.
fn sum_of_products(start: &[i16; N], row: &[NttPoly], column: &[NttPoly]) -> [i16; N] {
    let roots = roots();
    std::array::from_fn(|n| {
        let terms = row.iter().zip(column).map(|(a, b)| {
            let [a0, a1, b0, b1] =
                [a.0[n & !1], a.0[n | 1], b.0[n & !1], b.0[n | 1]].map(i64::from);
            if n % 2 == 0 { a0 * b0 + roots[n / 2] * a1 * b1 } else { a0 * b1 + a1 * b0 }
        });
        (i64::from(start[n]) + terms.sum::<i64>()).rem_euclid(Q) as i16
    })
}

/// Returns polynomials with coefficients in `low..=high`: constants, square waves of each period,
/// random mixes of the two limits, and uniform values.
fn edges(rng: &mut ChaCha8Rng, low: i16, high: i16) -> Vec<[i16; N]> {
    let end = |is_high| if is_high { high } else { low };
    let mut polys = Vec::new();
    for bit in 0..9 {
        polys.push(std::array::from_fn(|i| end(i >> bit & 1 == 0)));
        polys.push(std::array::from_fn(|i| end(i >> bit & 1 == 1)));
        polys.push(std::array::from_fn(|_| end(rng.next_u32() & 1 == 0)));
        polys
            .push(std::array::from_fn(|_| low + (rng.next_u32() % (high - low + 1) as u32) as i16));
    }
    polys
}

fn packed(bits: usize, fields: &[i16; N]) -> Vec<u8> {
    let bit = |n: usize| (fields[n / bits] >> (n % bits) & 1) as u8;
    (0..32 * bits).map(|byte| (0..8).map(|n| bit(8 * byte + n) << n).sum()).collect()
}

/// Returns polynomials that together have each value below `end` in each position modulo 16.
fn every_value(end: usize) -> impl Iterator<Item = [i16; N]> {
    (0..end)
        .step_by(16)
        .map(move |start| std::array::from_fn(|i| ((start + i / 16 + i % 16 * 211) % end) as i16))
}

fn prepared(kernels: &dyn Kernels, poly: &NttPoly) -> Multiplier {
    let mut out = Multiplier::ZERO;
    kernels.prepare(poly, &mut out);
    assert!(out.even.iter().chain(&out.odd).all(|x| x.abs() <= 1769));
    out
}

fn check_row(kernels: &dyn Kernels, start: &[i16; N], row: &[NttPoly], column: &[NttPoly]) {
    let multipliers: Vec<_> = column.iter().map(|poly| prepared(kernels, poly)).collect();
    let mut sum = Poly(*start);
    kernels.add_row_product(row, &multipliers, &mut sum);
    assert!(sum.0.iter().all(|x| (0..Q as i16).contains(x)));
    assert_eq!(remainders(&sum.0), sum_of_products(&remainders(start), row, column));

    let mut sum = row[0].clone();
    kernels.add_transformed_row_product(row, &multipliers, &mut sum);
    assert_eq!(sum.0, sum_of_products(&row[0].0, row, column));
}

#[test]
fn the_transform_gives_the_remainders() {
    assert_eq!(roots()[..4], [17, 3312, 2761, 568]);
    each_backend(|kernels, rng| {
        for poly in edges(rng, -3328, 3328) {
            let mut out = NttPoly::ZERO;
            kernels.ntt(&Poly(poly), &mut out);
            assert_eq!(out.0, remainders(&poly));
        }
    });
}

#[test]
fn row_products_match_the_definition() {
    each_backend(|kernels, rng| {
        let entries: Vec<_> = edges(rng, 0, 4095).into_iter().map(NttPoly).collect();
        for (n, start) in edges(rng, -3328, 3328).iter().enumerate() {
            let mut pick = || entries[rng.next_u32() as usize % entries.len()].clone();
            let (row, column): (Vec<_>, Vec<_>) =
                (0..=n % MAX_RANK).map(|_| (pick(), pick())).unzip();
            check_row(kernels, start, &row, &column);
        }
    });
}

/// Equal products in every pair make each sum of the inverse transform as large as it can be.
#[test]
fn the_largest_sums_do_not_overflow() {
    each_backend(|kernels, _| {
        let scaled = |b: &i16| prepared(kernels, &NttPoly([*b; N])).odd[0];
        for b in [(0..4096).max_by_key(scaled).unwrap(), (0..4096).min_by_key(scaled).unwrap()] {
            for a in 4000..4096 {
                let [row, column] = [a, b].map(|x| vec![NttPoly([x; N]); MAX_RANK]);
                check_row(kernels, &[3328 * scaled(&b).signum(); N], &row, &column);
            }
        }
    });
}

#[test]
fn every_entry_is_packed_and_unpacked() {
    each_backend(|kernels, _| {
        for fields in every_value(4096) {
            let (mut bytes, mut back) = ([0xa5; NttPoly::BYTES], NttPoly::ZERO);
            kernels.pack(&NttPoly(fields), &mut bytes);
            kernels.unpack(&bytes, &mut back);
            assert_eq!((bytes.to_vec(), back.0), (packed(12, &fields), fields));
        }
    });
}

#[test]
fn every_coefficient_is_compressed_and_decompressed() {
    each_backend(|kernels, _| {
        for bits in [1, 4, 5, 10, 11] {
            for poly in every_value(Q as usize) {
                let mut bytes = vec![0xa5; 32 * bits];
                kernels.compress(bits, &Poly(poly), &mut bytes);
                let fields =
                    poly.map(|x| (((i64::from(x) << bits) + 1664) / Q % (1 << bits)) as i16);
                assert_eq!(bytes, packed(bits, &fields), "{bits} bits");

                let mut back = Poly::ZERO;
                kernels.decompress(bits, &bytes, &mut back);
                let expected =
                    fields.map(|y| ((Q * i64::from(y) + (1 << (bits - 1))) >> bits) as i16);
                assert_eq!(back.0, expected, "{bits} bits");
            }
        }
    });
}

#[test]
fn noise_counts_its_bits() {
    each_backend(|kernels, rng| {
        for eta in [2, 3] {
            for fields in every_value(1 << (2 * eta)).chain(edges(rng, 0, (1 << (2 * eta)) - 1)) {
                let mut out = Poly::ZERO;
                kernels.sample_noise(eta, &packed(2 * eta, &fields), &mut out);
                let ones = |x: i16| (x % (1 << eta)).count_ones() as i16;
                assert_eq!(out.0, fields.map(|x| ones(x) - ones(x >> eta)));
            }
        }
    });
}

#[test]
fn uniform_sampling_keeps_the_candidates_below_q_from_any_fill() {
    each_backend(|kernels, rng| {
        for candidates in [edges(rng, 3328, 3329), edges(rng, 0, 4095)].concat() {
            let bytes = packed(12, &candidates);
            for (filled, len) in (0..=N).flat_map(|filled| [(filled, 24), (filled, 168)]) {
                let kept = candidates[..len / 3 * 2].iter().copied().filter(|&x| x < 3329);
                let expected: Vec<_> = std::iter::repeat_n(7, filled).chain(kept).take(N).collect();
                let mut out = NttPoly([7; N]);
                let count = kernels.sample_uniform(&bytes[..len], &mut out, filled);
                assert_eq!(out.0[..count], expected);
            }
        }
    });
}
