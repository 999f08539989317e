//! Runs each timing test and prints its verdict.

use rand_chacha::ChaCha8Rng;

use crate::welch;

/// The largest |t| that passes. Random noise stays far below it.
const THRESHOLD: f64 = 10.0;

pub(crate) struct Report {
    pub(crate) rng: ChaCha8Rng,
    pub(crate) samples: usize,
    pub(crate) passed: bool,
}

impl Report {
    /// Checks that both classes take the same time. The number of samples is divided by
    /// `sample_divisor`, which keeps slow operations quick to test.
    pub(crate) fn test<T>(
        &mut self,
        name: &str,
        sample_divisor: usize,
        make: impl FnMut(&mut ChaCha8Rng, bool) -> T,
        run: impl FnMut(&mut T) -> bool,
    ) {
        let t = welch::largest_t(&mut self.rng, self.samples / sample_divisor, make, run);
        self.print(name, t, t < THRESHOLD);
    }

    pub(crate) fn kernel<T>(
        &mut self,
        name: &str,
        make: impl FnMut(&mut ChaCha8Rng, bool) -> T,
        run: impl FnMut(&mut T),
    ) {
        self.test(name, 1, make, keep_every_sample(run));
    }

    pub(crate) fn planted<T>(
        &mut self,
        make: impl FnMut(&mut ChaCha8Rng, bool) -> T,
        run: impl FnMut(&mut T),
    ) {
        let t = welch::largest_t(&mut self.rng, self.samples, make, keep_every_sample(run));
        self.print("a planted branch, which must show", t, t >= THRESHOLD);
    }

    fn print(&mut self, name: &str, t: f64, passed: bool) {
        println!("{name:44} |t| = {t:6.1}  {}", if passed { "ok" } else { "FAILED" });
        self.passed &= passed;
    }
}

fn keep_every_sample<T>(mut run: impl FnMut(&mut T)) -> impl FnMut(&mut T) -> bool {
    move |input| {
        run(input);
        true
    }
}
