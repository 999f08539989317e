//! Times each kernel that sees secrets, on zeros against random values.

use std::hint::black_box;

use lattisign_core_simd::field::Q;
use lattisign_core_simd::keccak::State;
use lattisign_core_simd::{Challenge, Encoding, Kernels, NttPoly, Poly, Rounding, SmallPoly};
use rand_chacha::ChaCha8Rng;
use rand_core::Rng;

use crate::report::Report;

pub(crate) fn test(report: &mut Report, kernels: &dyn Kernels) {
    let (rounding, z) = (Rounding::new(16), Encoding::below(1 << 19, 20));
    let (mut out, mut out_hat, mut bytes) = (Poly::ZERO, NttPoly::ZERO, [0; 640]);
    let row = [NttPoly([Q / 3; _])];
    let c = Challenge::new(&std::array::from_fn::<_, 49, _>(|n| 5 * n as u8), 0x5555);

    let mut on_poly = |name, limit, kernel: &mut dyn FnMut(&mut Poly)| {
        report.kernel(name, |rng, random| poly(rng, random, limit), kernel);
    };
    on_poly("ntt", Q, &mut |poly| kernels.ntt(poly, &mut out_hat));
    on_poly("center", Q, &mut |poly| kernels.center(poly));
    on_poly("norm_at_least", Q, &mut |poly| _ = black_box(kernels.norm_at_least(poly, Q / 2)));
    on_poly("power2round", Q, &mut |poly| kernels.power2round(13, &Poly::ZERO, poly, &mut out));
    on_poly("decompose", Q, &mut |poly| kernels.decompose(&rounding, poly, &mut bytes));
    on_poly("make_hints", rounding.gamma2, &mut |poly| {
        black_box(kernels.make_hints(&rounding, poly, poly, &Poly::ZERO));
    });
    on_poly("pack and unpack", 1 << 19, &mut |poly| {
        kernels.pack(z, poly, &mut bytes);
        kernels.unpack(z, &bytes, poly);
    });

    let column = |rng: &mut _, random| [NttPoly(poly(rng, random, Q).0)];
    report.kernel("row_product", column, |column| {
        kernels.row_product(&row, column, &mut out);
    });
    let small = |rng: &mut _, random| {
        let mut small = SmallPoly::ZERO;
        small.set(4, 1, &poly(rng, random, 5));
        (small, poly(rng, random, 1 << 19))
    };
    report.kernel("add_sparse_product", small, |(s, sum)| {
        _ = black_box(kernels.add_sparse_product(&c, s, 4, sum, 1 << 18));
    });
    // Neither class has a rejected candidate, because timing is allowed to reveal rejections.
    let nibbles = |rng: &mut _, random| poly(rng, random, 8).0.map(|nibble| 0x11 * nibble as u8);
    report.kernel("sample_small", nibbles, |bytes| {
        _ = black_box(kernels.sample_small(4, &bytes[..136], &mut out, 0));
    });
    let state = |rng: &mut _, random| {
        let values = poly(rng, random, 256);
        vec![State(std::array::from_fn(|i| values.0[i] as u8)); kernels.lanes()]
    };
    report.kernel("permute", state, |states| {
        kernels.permute(&mut states.iter_mut().collect::<Vec<_>>());
    });

    // The planted leak is one branch on one of the 256 coefficients.
    report.planted(
        |rng, random| poly(rng, random, Q),
        |poly| {
            if poly.0[0] > Q / 2 {
                kernels.center(poly);
            }
            kernels.ntt(poly, &mut out_hat);
        },
    );
}

/// Returns random values below `limit`, or zeros. Both classes do the same work.
fn poly(rng: &mut ChaCha8Rng, random: bool, limit: i32) -> Poly {
    Poly([(); _].map(|()| (rng.next_u32() % limit as u32) as i32 * i32::from(black_box(random))))
}
