//! Times two classes of input, and compares them.

use std::hint::black_box;
use std::time::Instant;

use rand_chacha::ChaCha8Rng;
use rand_core::Rng;

/// The number of inputs that are created before any is timed, so that creating an input cannot
/// affect its timing.
const GROUP: usize = 64;

/// Returns the largest |t| after cropping the samples at several percentiles. Cropping removes the
/// slow tail, which is mostly noise from interrupts.
///
/// `make` creates an input of the given class. `run` returns `false` for a sample that must be
/// discarded.
pub(crate) fn largest_t<T>(
    rng: &mut ChaCha8Rng,
    samples: usize,
    mut make: impl FnMut(&mut ChaCha8Rng, bool) -> T,
    mut run: impl FnMut(&mut T) -> bool,
) -> f64 {
    let mut times = Vec::with_capacity(samples + GROUP);
    while times.len() < samples {
        let classes = [(); GROUP].map(|()| rng.next_u32() & 1 == 1);
        let mut inputs: Vec<_> = classes.iter().map(|&class| make(rng, class)).collect();
        let measured: Vec<_> = (inputs.iter_mut())
            .map(|input| {
                let start = Instant::now();
                let counts = black_box(run(black_box(input)));
                (start.elapsed(), counts)
            })
            .collect();
        let counted = measured.into_iter().zip(classes).filter(|((_, counts), _)| *counts);
        times.extend(counted.map(|((time, _), class)| (time.as_nanos() as f64, class)));
    }
    times.sort_by(|a, b| a.0.total_cmp(&b.0));
    [50, 75, 90, 99]
        .map(|percent| t(&times[..times.len() * percent / 100]).abs())
        .into_iter()
        .fold(0.0, f64::max)
}

fn t(times: &[(f64, bool)]) -> f64 {
    let [(mean_a, error_a), (mean_b, error_b)] = [false, true].map(|class| {
        let times = || times.iter().filter(|time| time.1 == class).map(|time| time.0);
        let count = times().count() as f64;
        let mean = times().sum::<f64>() / count;
        (mean, times().map(|time| (time - mean).powi(2)).sum::<f64>() / (count - 1.0) / count)
    });
    let t = (mean_a - mean_b) / (error_a + error_b).sqrt();
    // If the cropped samples all belong to one class, the leak is obvious.
    if mean_a.is_nan() || mean_b.is_nan() { f64::INFINITY } else { t }
}

#[test]
fn t_is_the_textbook_value() {
    let times = [(1.0, false), (2.0, false), (3.0, false), (4.0, true), (6.0, true), (8.0, true)];
    assert!((t(&times) + 4.0 / (5.0f64 / 3.0).sqrt()).abs() < 1e-12);
}
