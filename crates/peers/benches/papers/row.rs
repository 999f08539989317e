//! One algorithm's measured figures beside the published ones.

use lattisign_core::Algorithm;

use crate::measure::{Outputs, Times};
use crate::published::{Family, Set};

const ATTEMPTS_TOLERANCE: f64 = 0.05;
const MEAN_SIZE_TOLERANCE: f64 = 0.005;

pub(crate) struct Row {
    pub(crate) algorithm: Algorithm,
    pub(crate) family: &'static Family,
    pub(crate) published: &'static Set,
    pub(crate) times: Times,
    pub(crate) outputs: Outputs,
}

impl Row {
    pub(crate) fn agrees(&self) -> bool {
        let (ours, theirs) = (&self.outputs, self.published);
        let near = |ours: f64, theirs: f64, tolerance| (ours / theirs - 1.0).abs() <= tolerance;
        let output_agrees = match theirs.mean_bytes {
            Some(mean) => near(ours.mean_bytes, mean as f64, MEAN_SIZE_TOLERANCE),
            None => ours.mean_bytes == theirs.bytes[2] as f64,
        };
        let attempts_agree = match (ours.attempts, theirs.attempts) {
            (Some(ours), Some(theirs)) => near(ours, theirs, ATTEMPTS_TOLERANCE),
            (ours, theirs) => ours == theirs,
        };
        let keys_agree = ours.bytes[..2] == theirs.bytes[..2];
        keys_agree && ours.bytes[2] <= theirs.bytes[2] && output_agrees && attempts_agree
    }

    pub(crate) fn size_cells(&self) -> String {
        let ([public, private, _], mean) = (self.outputs.bytes, self.outputs.mean_bytes);
        let varies = self.published.mean_bytes.is_some();
        let ours = format!("{public} / {private} / {mean:.0$}", usize::from(varies));
        let [public, private, output] = self.published.bytes;
        match self.published.printed {
            Some(printed) => format!("{ours} | {printed}"),
            None if varies => format!("{ours} | {public} / {private} / ≤ {output}"),
            None => format!("{ours} | {public} / {private} / {output}"),
        }
    }

    pub(crate) fn time_cells(&self) -> [String; 2] {
        let Times { keygen, cold, held } = self.times;
        let cell = |times: &[f64]| {
            let times = times.iter().map(|&time| format!("{time:.0$}", usize::from(time < 99.95)));
            times.collect::<Vec<_>>().join(" / ")
        };
        [cell(&[keygen, cold[0], cold[1]]), cell(&held)]
    }
}
