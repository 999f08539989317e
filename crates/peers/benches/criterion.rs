//! Benchmarks every library with criterion, under the name `ALGORITHM/OPERATION/LIBRARY/MODE`.
//! Times are for one operation.

mod contenders;

use std::time::{Duration, Instant};

use criterion::{BenchmarkId, Criterion, SamplingMode};
use lattisign_core::Algorithm;

use contenders::ROUND;

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    for algorithm in Algorithm::all().filter(|algorithm| algorithm.is_ml_dsa()) {
        for mut contender in contenders::all(algorithm) {
            let name = format!("{}/{:?}", contender.algorithm, contender.operation);
            let mut group = criterion.benchmark_group(name.to_lowercase());
            group.sampling_mode(SamplingMode::Flat);
            let mode = format!("{:?}", contender.mode).to_lowercase();
            group.bench_function(
                BenchmarkId::new(contender.library.to_string(), mode),
                |bencher| {
                    bencher.iter_custom(|operations| {
                        let rounds = operations.div_ceil(ROUND as u64);
                        let start = Instant::now();
                        (0..rounds).for_each(|_| (contender.run)());
                        start.elapsed().mul_f64(operations as f64 / (rounds * ROUND as u64) as f64)
                    });
                },
            );
        }
    }
    criterion.final_summary();
}
