use super::*;
use crate::Backend;
use crate::research::bliss::ORIGINAL;
use crate::shake::Shake256;

fn gaussians() -> impl Iterator<Item = &'static Gaussian> {
    ORIGINAL.iter().map(|params| &params.set.gaussian)
}

fn samples(gaussian: &Gaussian, backend: Backend, count: usize) -> Vec<i32> {
    let mut samples = vec![0; count];
    gaussian.fill(Stream256::new(backend.kernels(), Shake256::EMPTY, 0), &mut samples);
    samples
}

fn weight(gaussian: &Gaussian, square: f64) -> f64 {
    (-square / (2.0 * (gaussian.sigma as f64).powi(2))).exp()
}

#[test]
fn the_stream_of_the_empty_input_gives_the_check_values() {
    let expected = [
        [-5, -14, -65, -138, -188, -182, 19, -76],
        [-5, -14, -394, -316, -566, 19, -115, -204],
        [-5, -14, -65, -138, -188, -310, 19, -76],
        [-319, -5, -14, -394, -316, -566, 19, -115],
        [-319, -5, -14, -394, 348, -316, -566, 275],
    ];
    for backend in Backend::available() {
        assert_eq!(
            gaussians().map(|gaussian| samples(gaussian, backend, 8)).collect::<Vec<_>>(),
            expected
        );
    }
}

/// Returns Pearson's χ² against the ideal distribution, in standard deviations above its mean. Each
/// value out to 3.5 σ has a bin of its own, and each tail has one.
fn chi_squared_score(ideal: &Gaussian, samples: impl Iterator<Item = i32>) -> f64 {
    let edge = 7 * ideal.sigma as i32 / 2;
    let bin = |z: i32| (z.clamp(-edge, edge) + edge) as usize;
    let (mut weights, mut counts) = (vec![0.0; bin(edge) + 1], vec![0.0; bin(edge) + 1]);
    (-5 * edge..=5 * edge).for_each(|z| weights[bin(z)] += weight(ideal, f64::from(z * z)));
    samples.for_each(|z| counts[bin(z)] += 1.0);

    let scale = counts.iter().sum::<f64>() / weights.iter().sum::<f64>();
    let terms =
        weights.iter().zip(counts).map(|(w, count)| (count - w * scale).powi(2) / w / scale);
    let freedom = weights.len() as f64 - 1.0;
    (terms.sum::<f64>() - freedom) / (2.0 * freedom).sqrt()
}

#[test]
fn samples_fit_the_gaussian_and_wrong_distributions_do_not() {
    const COUNT: usize = 1_000_000;
    const LIMIT: f64 = 4.0;
    for gaussian in gaussians() {
        let right = samples(gaussian, Backend::detect(), COUNT);
        let fit = chi_squared_score(gaussian, right.iter().copied());
        assert!(fit.abs() < LIMIT, "σ = {}: {fit}", gaussian.sigma);

        let wider = Gaussian { sigma: gaussian.sigma * 102 / 100, ..*gaussian };
        let zero_twice = right.iter().chain(right.iter().filter(|&&z| z == 0)).copied();
        let off_center = right.iter().map(|z| z + gaussian.sigma as i32 / 32);
        let short_table = Gaussian { tail: &gaussian.tail[..1], ..*gaussian };
        let wrong = [
            chi_squared_score(&wider, right.iter().copied()),
            chi_squared_score(gaussian, zero_twice),
            chi_squared_score(gaussian, off_center),
            chi_squared_score(
                gaussian,
                samples(&short_table, Backend::detect(), COUNT / 4).into_iter(),
            ),
        ];
        assert!(wrong.iter().all(|&fit| fit > LIMIT), "σ = {}: {wrong:?}", gaussian.sigma);
    }
}

#[test]
fn the_tables_are_what_they_are_said_to_be() {
    let is_near = |entry: f64, exact: f64| (entry - exact).abs() <= 1.0 + exact * 1e-13;
    for gaussian in gaussians() {
        for (i, &entry) in gaussian.exp.iter().chain(&[0]).enumerate() {
            assert!(is_near(entry as f64, ONE as f64 * weight(gaussian, 2f64.powi(i as i32))));
        }
        let from = |j| (j..40).map(|x| weight(gaussian, (gaussian.step * x).pow(2) as f64));
        for (j, &entry) in gaussian.tail.iter().chain(&[0]).enumerate() {
            let beyond = from(j + 1).sum::<f64>() / from(0).sum::<f64>();
            assert!(is_near(entry as f64, 2f64.powi(128) * beyond));
        }
    }
}

#[test]
fn the_bimodal_test_passes_with_the_papers_probability() {
    for gaussian in gaussians() {
        let variance = (gaussian.sigma as f64).powi(2);
        for slack in [0, 1, 4321, 242_780] {
            for dot in [0, 1, 999, 54_321, 1 << 18, 1 << 21, 1 << 23, 1 << 30] {
                let odds = weight(gaussian, slack as f64) / (dot as f64 / variance).cosh();
                let threshold = (odds * ONE as f64) as u64;
                let margin = 128 + (threshold >> 40);
                let (below, above) = (threshold.checked_sub(margin), threshold + margin);
                assert!(below.is_none_or(|coin| gaussian.accepts(coin, slack, dot)));
                assert!(above >= ONE || !gaussian.accepts(above, slack, dot));
            }
        }
    }
}
