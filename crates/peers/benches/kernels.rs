//! Prints the time of each SIMD kernel, at the sizes of ML-DSA-65, and the lower bound that Keccak
//! sets on the time of a signature.

use std::hint::black_box;
use std::time::Instant;

use lattisign_core_simd::keccak::State;
use lattisign_core_simd::{Challenge, Encoding, Kernels, NttPoly, Poly, Rounding, SmallPoly};

/// A signature takes two permutations for μ and ρ″. Each of its 5.14 attempts takes 25 for the
/// mask, 7 for c̃ and 1 for c.
const PERMUTATIONS_PER_SIGNATURE: f64 = 2.0 + 5.14 * 33.0;

fn main() {
    #[cfg(target_arch = "x86_64")]
    {
        lattisign_core_avx2::Avx2::detect().inspect(|&kernels| report("avx2", kernels));
        lattisign_core_avx512::Avx512::detect().inspect(|&kernels| report("avx512", kernels));
    }
}

fn report(backend: &str, kernels: &dyn Kernels) {
    println!("\n| {backend} | ns |\n|---|---|");
    let mut states = vec![State::ZERO; kernels.lanes()];
    let mut states: Vec<_> = states.iter_mut().collect();
    let mut per_lane = f64::MAX;
    for lanes in [1, 4, 8].into_iter().filter(|&lanes| lanes <= kernels.lanes()) {
        let all = time(&format!("Keccak × {lanes}"), || kernels.permute(&mut states[..lanes]));
        per_lane = per_lane.min(all / lanes as f64);
    }

    let noise = states[0].0;
    let bytes: Vec<u8> = noise.iter().copied().cycle().take(640).collect();
    let (mut poly, mut ntt) = (Poly::ZERO, NttPoly::ZERO);
    let (row, mut packed) = (vec![NttPoly::ZERO; 10], [0; 640]);
    let (c, s) = (Challenge::new(&noise[..49], 0x5555_5555_5555), SmallPoly::ZERO);
    let (z, rounding) = (Encoding::below(1 << 19, 20), Rounding::new(16));

    time("NTT", || kernels.ntt(&poly, &mut ntt));
    time("row of 5, inverse NTT", || kernels.row_product(&row[..5], &row[5..], &mut poly));
    time("sparse product", || kernels.add_sparse_product(&c, &s, 4, &mut poly, 1));
    time("norm", || kernels.norm_at_least(&poly, 1));
    time("decompose", || kernels.decompose(&rounding, &mut poly, &mut packed));
    time("pack z", || kernels.pack(z, &poly, &mut packed));
    time("unpack z", || kernels.unpack(z, &bytes, &mut poly));
    time("sample a block of Â", || kernels.sample_uniform(&noise[..168], &mut ntt, 0));
    time("sample a block of s", || kernels.sample_small(4, &noise[..136], &mut poly, 0));
    println!("| Keccak floor of a signature | {:.0} |", per_lane * PERMUTATIONS_PER_SIGNATURE);
}

/// Prints and returns the median of many short runs, in nanoseconds a call.
fn time<R>(name: &str, mut kernel: impl FnMut() -> R) -> f64 {
    const CALLS: u32 = 500;
    let mut runs = [0.0; 201].map(|_| {
        let start = Instant::now();
        (0..CALLS).for_each(|_| drop(black_box(kernel())));
        start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS)
    });
    runs.sort_by(f64::total_cmp);
    let median = runs[runs.len() / 2];
    println!("| {name} | {median:.0} |");
    median
}
