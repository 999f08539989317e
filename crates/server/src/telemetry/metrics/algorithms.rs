//! The series of each algorithm. They exist only for enabled algorithms, and only for what each
//! can do.

use std::time::Duration;

use lattisign_core::{Algorithm, Attempts, Randomness, Rejection};
use prometheus::{GaugeVec, Histogram, IntCounter, Opts};

use super::families::{Families, SECONDS};
use crate::config::EnabledAlgorithms;

const ATTEMPTS: &[f64] = &[1., 2., 3., 4., 5., 6., 8., 10., 12., 16., 24., 32., 48., 64.];

/// What the cryptographic core does with a key.
#[derive(Clone, Copy)]
pub(crate) enum CoreOperation {
    DerivePublicKey,
    Sign,
    Verify,
    Encapsulate,
    Decapsulate,
}

impl CoreOperation {
    pub(crate) const COUNT: usize = 5;
}

/// Has one entry for each of `Algorithm::all`.
pub(crate) struct AlgorithmMetrics(Vec<Series>);

#[derive(Default)]
struct Series {
    /// Indexed by [`CoreOperation`].
    durations: [Option<Histogram>; CoreOperation::COUNT],
    signing: Option<SigningSeries>,
}

struct SigningSeries {
    signatures: IntCounter,
    /// Invalid, then valid.
    verifications: [IntCounter; 2],
    /// Hedged, then deterministic.
    modes: [Option<ModeSeries>; 2],
}

struct ModeSeries {
    attempts: Histogram,
    rejections: Vec<(Rejection, IntCounter)>,
}

impl AlgorithmMetrics {
    pub(crate) fn observe(&self, operation: CoreOperation, algorithm: Algorithm, took: Duration) {
        if let Some(durations) = &self.0[algorithm.index()].durations[operation as usize] {
            durations.observe(took.as_secs_f64());
        }
    }

    pub(crate) fn signed(&self, algorithm: Algorithm, deterministic: bool, attempts: Attempts) {
        let Some(series) = &self.0[algorithm.index()].signing else { return };
        series.signatures.inc();
        let Some(mode) = &series.modes[usize::from(deterministic)] else { return };
        mode.attempts.observe(attempts.total().into());
        for (reason, counter) in &mode.rejections {
            counter.inc_by(attempts.rejected(*reason).into());
        }
    }

    pub(crate) fn verified(&self, algorithm: Algorithm, valid: bool) {
        if let Some(series) = &self.0[algorithm.index()].signing {
            series.verifications[usize::from(valid)].inc();
        }
    }

    pub(super) fn new(families: &Families, enabled: EnabledAlgorithms) -> Self {
        let durations = families.histograms(
            "lattisign_operation_duration_seconds",
            "Time in the cryptographic core. Items computed together share it equally.",
            &["operation", "algorithm"],
            SECONDS,
        );
        let signatures =
            families.counters("lattisign_signatures_total", "Signatures made.", &["algorithm"]);
        let verifications = families.counters(
            "lattisign_verifications_total",
            "Signatures checked.",
            &["algorithm", "result"],
        );
        let attempts = families.histograms(
            "lattisign_sign_attempts",
            "The number of the accepted attempt, 1 for the first.",
            &["algorithm", "mode"],
            ATTEMPTS,
        );
        let rejections = families.counters(
            "lattisign_sign_rejections_total",
            "Attempts discarded by rejection sampling, by the first check that failed.",
            &["algorithm", "mode", "reason"],
        );
        let expected = Opts::new(
            "lattisign_expected_sign_attempts",
            "The mean number of attempts that theory gives for hedged signing.",
        );
        let expected = families.register(GaugeVec::new(expected, &["algorithm"]));
        let series = |algorithm: Algorithm| {
            if !enabled.includes(algorithm) {
                return Series::default();
            }
            let (name, is_kem) = (algorithm.name(), algorithm.is_kem());
            let has_attempts = !algorithm.rejection_reasons().is_empty();
            if let Some(mean) = algorithm.expected_attempts().filter(|_| has_attempts) {
                expected.with_label_values(&[name]).set(mean);
            }
            let mode = |mode, randomness| {
                (has_attempts && algorithm.check_randomness(randomness).is_ok()).then(|| {
                    ModeSeries {
                        attempts: attempts.with_label_values(&[name, mode]),
                        rejections: (algorithm.rejection_reasons().iter())
                            .map(|&why| {
                                (why, rejections.with_label_values(&[name, mode, why.name()]))
                            })
                            .collect(),
                    }
                })
            };
            let operations = [
                ("public_key", true),
                ("sign", !is_kem),
                ("verify", !is_kem),
                ("encapsulate", is_kem),
                ("decapsulate", is_kem),
            ];
            Series {
                durations: operations.map(|(operation, is_supported)| {
                    is_supported.then(|| durations.with_label_values(&[operation, name]))
                }),
                signing: (!is_kem).then(|| SigningSeries {
                    signatures: signatures.with_label_values(&[name]),
                    verifications: ["invalid", "valid"]
                        .map(|result| verifications.with_label_values(&[name, result])),
                    modes: [
                        mode("hedged", Randomness::Hedged),
                        mode("deterministic", Randomness::Deterministic),
                    ],
                }),
            }
        };
        Self(Algorithm::all().map(series).collect())
    }
}
