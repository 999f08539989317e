//! How far the keys have come from classical to post-quantum.

use prometheus::{IntCounter, IntGauge, IntGaugeVec, Opts};

use super::families::Families;

pub(crate) struct MigrationMetrics {
    /// Classical, hybrid, then post-quantum.
    pub(crate) keys_by_stage: [IntGauge; 3],
    pub(crate) keys_with_classical_version: IntGauge,
    pub(crate) old_signatures: OldVersionUses,
    pub(crate) old_verifications: OldVersionUses,
}

/// Other versions, then classical ones.
pub(crate) struct OldVersionUses([IntCounter; 2]);

impl OldVersionUses {
    pub(crate) fn count(&self, is_classical: bool) {
        self.0[usize::from(is_classical)].inc();
    }
}

impl MigrationMetrics {
    pub(super) fn new(families: &Families) -> Self {
        let stages = Opts::new(
            "lattisign_signing_keys",
            "Enabled signing keys, by the kind of their current version.",
        );
        let stages = families.register(IntGaugeVec::new(stages, &["stage"]));
        let uses = families.counters(
            "lattisign_old_version_uses_total",
            "Signatures made or found valid under a version that is older than its key's current one.",
            &["operation", "kind"],
        );
        let uses_of = |operation| {
            OldVersionUses(
                ["post_quantum", "classical"]
                    .map(|kind| uses.with_label_values(&[operation, kind])),
            )
        };
        Self {
            keys_by_stage: ["classical", "hybrid", "post_quantum"]
                .map(|stage| stages.with_label_values(&[stage])),
            keys_with_classical_version: families.gauge(
                "lattisign_keys_with_classical_version",
                "Signing keys with an enabled version that a quantum computer could forge.",
            ),
            old_signatures: uses_of("sign"),
            old_verifications: uses_of("verify"),
        }
    }
}
