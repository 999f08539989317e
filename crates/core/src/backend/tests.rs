//! Tests the portable kernels against their definitions, and every other back end against the
//! portable one.

use std::fmt::Debug;

use lattisign_core_simd::field::{NTT_BOUND, Q, SLACK, UNBOUNDED_ENTRIES};
use lattisign_core_simd::keccak::State;
use lattisign_core_simd::{Challenge, Encoding, Kernels, N, NttPoly, Poly, Rounding, SmallPoly};
use rand_chacha::ChaCha8Rng;
use rand_core::{Rng, SeedableRng};

use super::Backend;

const ROUNDINGS: [Rounding; 2] = [Rounding::new(16), Rounding::new(44)];

/// Returns the result of `kernel`, after checking that every back end gives it.
fn same_on_all_backends<R: PartialEq + Debug>(kernel: impl Fn(&dyn Kernels) -> R) -> R {
    let portable = kernel(Backend::portable().kernels());
    for backend in &Backend::available()[1..] {
        assert_eq!(kernel(backend.kernels()), portable, "on {backend}");
    }
    portable
}

/// Returns polynomials with coefficients in `low..=high`. The first two are constant at each limit.
/// The rest alternate between uniform values and random mixes of the two limits.
fn polys(seed: u64, low: i32, high: i32) -> impl Iterator<Item = Poly> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let random = (0..60).map(move |n| {
        Poly(std::array::from_fn(|_| match rng.next_u32() {
            x if n % 2 == 0 => low + (x % (high - low + 1) as u32) as i32,
            x => [low, high][x as usize % 2],
        }))
    });
    [Poly([low; N]), Poly([high; N])].into_iter().chain(random)
}

/// Returns every nearly reduced value, 256 at a time.
fn all_residues() -> impl Iterator<Item = Poly> {
    let run_from =
        |start: i32| Poly(std::array::from_fn(|i| (start + i as i32).min(Q + SLACK - 1)));
    (1 - SLACK..Q + SLACK).step_by(N).map(run_from)
}

fn modulo(value: i64) -> i32 {
    value.rem_euclid(Q.into()) as i32
}

/// `r` mod± `m`.
fn centered(r: i32, m: i32) -> i32 {
    let low = r.rem_euclid(m);
    if low > m / 2 { low - m } else { low }
}

fn decompose(r: i32, gamma2: i32) -> (i32, i32) {
    let r = r.rem_euclid(Q);
    let low = centered(r, 2 * gamma2);
    if r - low == Q - 1 { (0, low - 1) } else { ((r - low) / (2 * gamma2), low) }
}

/// The product in Z[X]/(X²⁵⁶ + 1).
fn schoolbook(a: &Poly, b: &Poly) -> [i64; N] {
    let mut product = [0; N];
    for (i, j) in (0..N).flat_map(|i| (0..N).map(move |j| (i, j))) {
        let sign = if i + j < N { 1 } else { -1 };
        product[(i + j) % N] += sign * i64::from(a.0[i]) * i64::from(b.0[j]);
    }
    product
}

/// Returns the fully reduced transform, after checking each back end's bound.
fn ntt(poly: &Poly) -> NttPoly {
    NttPoly(same_on_all_backends(|kernels| {
        let mut out = NttPoly::ZERO;
        kernels.ntt(poly, &mut out);
        assert!(out.0.iter().all(|value| value.abs() < NTT_BOUND));
        out.0.map(|value| value.rem_euclid(Q))
    }))
}

/// Returns the fully reduced row product, after checking that each back end's result was nearly
/// reduced.
fn row_product(row: &[NttPoly], column: &[NttPoly]) -> Poly {
    Poly(same_on_all_backends(|kernels| {
        let mut out = Poly::ZERO;
        kernels.row_product(row, column, &mut out);
        assert!(out.0.iter().all(|value| (1 - SLACK..Q + SLACK).contains(value)));
        out.0.map(|value| value.rem_euclid(Q))
    }))
}

#[test]
fn each_lane_of_rows_is_its_own_shake256() {
    use lattisign_core_simd::keccak::{BLOCK_WORDS, ROW_LANES, Row, RowDigest};
    use sha3::digest::{ExtendableOutput, Update};

    let mut rng = ChaCha8Rng::seed_from_u64(21);
    for (lanes, words) in (1..=ROW_LANES).zip([0, 8, 16, 17, 18, 33, 34, 100]) {
        let mut blocks = vec![[Row::default(); BLOCK_WORDS]; words / BLOCK_WORDS + 1];
        let rows = blocks.as_flattened_mut();
        rows[..words].fill_with(|| Row(std::array::from_fn(|_| rng.next_u64())));
        rows[words] = Row([0x1f; ROW_LANES]);
        rows[rows.len() - 1].0.iter_mut().for_each(|word| *word |= 1 << 63);
        let bytes_of = |rows: &[Row], lane: usize| {
            Vec::from_iter(rows.iter().flat_map(|row| row.0[lane].to_le_bytes()))
        };
        let digests = same_on_all_backends(|kernels| {
            let mut out = RowDigest::default();
            kernels.hash_rows(lanes, &blocks, &mut out);
            Vec::from_iter((0..lanes).map(|lane| bytes_of(&out, lane)))
        });
        for (lane, digest) in digests.iter().enumerate() {
            let (input, mut expected) = (bytes_of(&blocks.as_flattened()[..words], lane), [0; 32]);
            sha3::Shake256::default().chain(input).finalize_xof_into(&mut expected);
            assert_eq!(*digest, expected);
        }
    }
}

#[test]
fn keccak_permutes_any_number_of_lanes() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut states = vec![State::ZERO; 8];
    states[1..].iter_mut().for_each(|state| rng.fill_bytes(&mut state.0));
    for lanes in 1..=8 {
        let permuted = same_on_all_backends(|kernels| {
            let mut states = states.clone();
            for group in states[..lanes].chunks_mut(kernels.lanes()) {
                kernels.permute(&mut group.iter_mut().collect::<Vec<_>>());
            }
            states.iter().map(|state| state.0).collect::<Vec<_>>()
        });
        // This is the first word of the permuted zero state, as the Keccak team publishes it.
        assert_eq!(permuted[0][..8], 0xf125_8f79_40e1_dde7_u64.to_le_bytes());
    }
}

#[test]
fn absorbing_permutes_and_then_adds_each_block() {
    let (mut states, mut inputs) = (vec![State::ZERO; 8], [[[0; 136]; 3]; 8]);
    let mut rng = ChaCha8Rng::seed_from_u64(20);
    states.iter_mut().for_each(|state| rng.fill_bytes(&mut state.0));
    rng.fill_bytes(inputs.as_flattened_mut().as_flattened_mut());
    let absorbed = same_on_all_backends(|kernels| {
        let (mut states, lanes) = (states.clone(), kernels.lanes());
        for (states, inputs) in states.chunks_mut(lanes).zip(inputs.chunks(lanes)) {
            let inputs: Vec<_> = inputs.iter().map(|input| &input[..]).collect();
            kernels.absorb(&mut states.iter_mut().collect::<Vec<_>>(), &inputs);
        }
        states.iter().map(|state| state.0).collect::<Vec<_>>()
    });
    for ((state, input), absorbed) in states.iter_mut().zip(inputs).zip(absorbed) {
        for block in input {
            Backend::portable().kernels().permute(&mut [state]);
            (0..136).for_each(|i| state.0[i] ^= block[i]);
        }
        assert_eq!(absorbed, state.0);
    }
}

#[test]
fn squeezing_is_five_permutations() {
    let mut states = vec![State::ZERO; 8];
    let mut rng = ChaCha8Rng::seed_from_u64(19);
    states.iter_mut().for_each(|state| rng.fill_bytes(&mut state.0));
    let squeezed = same_on_all_backends(|kernels| {
        let (mut states, mut outputs) = (states.clone(), [[[0; 136]; 5]; 8]);
        let mut states: Vec<_> = states.iter_mut().collect();
        let groups = states.chunks_mut(kernels.lanes()).zip(outputs.chunks_mut(kernels.lanes()));
        for (states, outputs) in groups {
            kernels.squeeze(states, &mut outputs.iter_mut().collect::<Vec<_>>());
        }
        outputs
    });
    for (state, blocks) in states.iter_mut().zip(squeezed) {
        for block in blocks {
            Backend::portable().kernels().permute(&mut [state]);
            assert_eq!(block, state.0[..136]);
        }
    }
}

#[test]
fn ntt_evaluates_at_the_roots_and_keeps_its_bound() {
    let power = |exponent| (0..exponent).fold(1, |x: i32, _| modulo(i64::from(x) * 1753));
    let roots: Vec<_> = (0..=255u8).map(|i| power(2 * u32::from(i.reverse_bits()) + 1)).collect();
    for poly in polys(2, 1 - Q, Q - 1) {
        for (&value, &root) in ntt(&poly).0.iter().zip(&roots) {
            let horner = |sum, &c| modulo(i64::from(sum) * i64::from(root) + i64::from(c));
            assert_eq!(modulo(value.into()), poly.0.iter().rev().fold(0, horner));
        }
    }
}

#[test]
fn row_product_multiplies_polynomials() {
    for (a, b) in polys(3, 1 - Q, Q - 1).zip(polys(4, 1 - Q, Q - 1)) {
        assert_eq!(row_product(&[ntt(&a)], &[ntt(&b)]).0, schoolbook(&a, &b).map(modulo));
    }
}

#[test]
fn row_product_holds_at_the_largest_sums() {
    // The magnitudes of the eight products sum to just under 255·q², with equal or mixed signs.
    let (a_max, b_max) = (NTT_BOUND - 1, 3 * Q + Q / 6);
    for (a, b) in polys(5, -a_max, a_max).zip(polys(6, -b_max, b_max).skip(1).step_by(2)) {
        let (row, column) = (vec![NttPoly(a.0); 8], vec![NttPoly(b.0); 8]);
        let expected = (0..N).map(|i| modulo(8 * i64::from(a.0[i]) * i64::from(b.0[i])));
        let transformed = ntt(&row_product(&row, &column)).0.map(|value| modulo(value.into()));
        assert!(transformed.into_iter().eq(expected));
    }
}

/// Follows the largest magnitude of every entry through the inverse layers.
#[test]
fn slack_covers_the_worst_row_product() {
    let error = |bound: i64| ((bound * i64::from(Q)) >> 33) + 2;
    let mut bounds = [i64::from(Q) - 1; N];
    for span in (0..7).map(|layer| 1 << layer) {
        for i in (0..N).filter(|i| i & span == 0) {
            let sum = bounds[i] + bounds[i + span];
            (bounds[i], bounds[i + span]) = (sum, i64::from(Q) + error(sum));
        }
    }
    for i in 0..N / 2 {
        let limit = if i < UNBOUNDED_ENTRIES { Q } else { SLACK };
        let sum = bounds[i] + bounds[i + N / 2];
        assert!(sum < 1 << 31 && error(sum) < limit.into(), "entry {i}");
    }
}

#[test]
fn sparse_product_is_exact_for_every_size() {
    let mut rng = ChaCha8Rng::seed_from_u64(7);
    for (eta, tau) in [(2, 39), (2, 60), (2, 64), (4, 31), (4, 49), (4, 62), (4, 63), (7, 64)] {
        for (n, (s, start)) in polys(8, -eta, eta).zip(polys(9, -Q / 2, Q / 2)).enumerate() {
            // An odd step visits distinct positions. Equal signs drive the sums to their limits.
            let (first, step) = (rng.next_u32() as u8, rng.next_u32() as u8 | 1);
            let positions: Vec<_> =
                (0..tau).map(|i: u8| first.wrapping_add(i.wrapping_mul(step))).collect();
            let c = Challenge::new(&positions, if n < 8 { 0 } else { rng.next_u64() });
            let (mut dense, mut small) = (Poly::ZERO, SmallPoly::ZERO);
            let sign = if n % 3 == 0 { -1 } else { 1 };
            c.expand(sign.into(), &mut dense);
            small.set(eta, sign, &s);

            let product = schoolbook(&dense, &s);
            let expected: [i32; N] = std::array::from_fn(|i| start.0[i] + product[i] as i32);
            let largest = expected.iter().map(|value| value.abs()).max().unwrap();
            for bound in [largest, largest + 1] {
                let result = same_on_all_backends(|kernels| {
                    let mut sum = start.clone();
                    (kernels.add_sparse_product(&c, &small, eta, &mut sum, bound), sum.0)
                });
                assert_eq!(result, (bound == largest, expected));
            }
        }
    }
}

#[test]
fn norm_sees_each_position_and_sign() {
    for (position, value) in (0..N).flat_map(|i| [(i, 1000), (i, -1000), (i, Q - 1), (i, 1 - Q)]) {
        let mut poly = Poly([999; N]);
        poly.0[position] = value;
        assert!(same_on_all_backends(|kernels| kernels.norm_at_least(&poly, value.abs())));
        assert!(!same_on_all_backends(|kernels| kernels.norm_at_least(&poly, value.abs() + 1)));
    }
}

#[test]
fn center_is_right_for_every_residue() {
    for poly in all_residues() {
        let result = same_on_all_backends(|kernels| {
            let mut poly = poly.clone();
            kernels.center(&mut poly);
            poly.0
        });
        assert_eq!(result, poly.0.map(|r| centered(r, Q)));
    }
}

#[test]
fn power2round_is_right_for_every_residue() {
    let addends: Vec<_> = polys(10, -4, 4).chain(polys(11, -Q / 2, Q / 2)).collect();
    let with_zero = all_residues().map(|poly| (poly, &Poly::ZERO));
    for (poly, addend) in with_zero.chain(
        [12, 13].into_iter().flat_map(|seed| polys(seed, 1 - SLACK, Q + SLACK - 1)).zip(&addends),
    ) {
        let (high, low) = same_on_all_backends(|kernels| {
            let (mut low, mut high) = (poly.clone(), Poly::ZERO);
            kernels.power2round(13, addend, &mut low, &mut high);
            (high.0, low.0)
        });
        for i in 0..N {
            let t = (poly.0[i] + addend.0[i]).rem_euclid(Q);
            assert_eq!((low[i], (high[i] << 13) + low[i]), (centered(t, 1 << 13), t));
        }
    }
}

#[test]
fn decompose_is_right_for_every_residue() {
    for (rounding, poly) in ROUNDINGS.iter().flat_map(|r| all_residues().map(move |p| (r, p))) {
        let (high, low) = same_on_all_backends(|kernels| {
            let (mut low, mut high) = (poly.clone(), Poly::ZERO);
            let mut packed = vec![0; rounding.encoding().bytes()];
            kernels.decompose(rounding, &mut low, &mut packed);
            kernels.unpack(rounding.encoding(), &packed, &mut high);
            (high.0, low.0)
        });
        assert!(high.into_iter().zip(low).eq(poly.0.map(|r| decompose(r, rounding.gamma2))));
    }
}

#[test]
fn hints_mark_where_the_high_part_changes() {
    for rounding in &ROUNDINGS {
        let gamma2 = rounding.gamma2;
        for (n, (low, high)) in
            polys(14, 1 - gamma2, gamma2 - 1).zip(polys(15, 0, rounding.steps - 1)).enumerate()
        {
            // The shifts move each low part to ±γ₂ or one off it, if a shift in range can.
            let shift = Poly(std::array::from_fn(|i| {
                let target = gamma2 * low.0[i].signum() + ((i + n) % 3) as i32 - 1;
                (target - low.0[i]).clamp(1 - gamma2, gamma2 - 1)
            }));
            let hints =
                same_on_all_backends(|kernels| kernels.make_hints(rounding, &low, &shift, &high));
            for i in 0..N {
                let moved = (high.0[i] * 2 * gamma2 + low.0[i] + shift.0[i]).rem_euclid(Q);
                let changes = decompose(moved, gamma2).0 != high.0[i];
                assert_eq!(hints[i / 64] >> (i % 64) & 1 == 1, changes);
            }
        }
    }
}

#[test]
fn packing_writes_little_endian_fields_and_nothing_more() {
    for (bits, flipped) in Encoding::WIDTHS.into_iter().flat_map(|b| [(b, false), (b, true)]) {
        let top = 1 << (bits - 1);
        let encoding = if flipped { Encoding::below(top, bits) } else { Encoding::unsigned(bits) };
        for fields in polys(16, 0, (1 << bits) - 1) {
            let poly = Poly(fields.0.map(|field| if flipped { top - field } else { field }));
            let mut expected = vec![0; encoding.bytes()];
            for bit in 0..N * bits {
                expected[bit / 8] |=
                    ((fields.0[bit / bits] >> (bit % bits)) as u8 & 1) << (bit % 8);
            }
            let (packed, unpacked) = same_on_all_backends(|kernels| {
                let (mut packed, mut unpacked) = (vec![0xa5; expected.len() + 64], Poly::ZERO);
                kernels.pack(encoding, &poly, &mut packed);
                kernels.unpack(encoding, &expected, &mut unpacked);
                (packed, unpacked.0)
            });
            assert_eq!(unpacked, poly.0);
            assert_eq!(packed, [&expected[..], &[0xa5; 64]].concat());
        }
    }
}

#[test]
fn uniform_sampling_keeps_what_is_below_q() {
    let mut rng = ChaCha8Rng::seed_from_u64(17);
    for (filled, rarity) in (0..=N).flat_map(|filled| [1, 2, 30, u32::MAX].map(|r| (filled, r))) {
        let candidates: [u32; 56] = std::array::from_fn(|_| match rng.next_u32() {
            x if x % rarity == 0 => [Q as u32 - 1, Q as u32, 0xff_ffff][(x >> 8) as usize % 3],
            x => x >> 8,
        });
        let bytes: Vec<u8> =
            candidates.iter().flat_map(|x| x.to_le_bytes()[..3].to_vec()).collect();
        let kept = candidates.iter().map(|&x| x as i32 & 0x7f_ffff).filter(|&x| x < Q);
        let expected: Vec<_> = std::iter::repeat_n(-1, filled).chain(kept).take(N).collect();
        let sampled = same_on_all_backends(|kernels| {
            let mut out = NttPoly([-1; N]);
            let filled = kernels.sample_uniform(&bytes, &mut out, filled);
            out.0[..filled].to_vec()
        });
        assert_eq!(sampled, expected);
    }
}

#[test]
fn small_sampling_follows_the_standard() {
    let mut rng = ChaCha8Rng::seed_from_u64(18);
    for (filled, (eta, limit)) in (0..=N).flat_map(|filled| [(filled, (2, 15)), (filled, (4, 9))]) {
        let mut bytes = [0; 136];
        rng.fill_bytes(&mut bytes);
        let nibbles = bytes.iter().flat_map(|byte| [byte % 16, byte / 16]).map(i32::from);
        let kept = nibbles.filter(|&v| v < limit).map(|v| eta - v % (2 * eta + 1));
        let expected: Vec<_> = std::iter::repeat_n(9, filled).chain(kept).take(N).collect();
        let sampled = same_on_all_backends(|kernels| {
            let mut out = Poly([9; N]);
            let filled = kernels.sample_small(eta, &bytes, &mut out, filled);
            out.0[..filled].to_vec()
        });
        assert_eq!(sampled, expected);
    }
}
