//! What became of each key.

use serde::Serialize;

use crate::output::table;

#[derive(Serialize)]
pub(super) struct Report {
    pub(super) dry_run: bool,
    pub(super) keys: Vec<Entry>,
}

#[derive(Default, Serialize)]
pub(super) struct Entry {
    pub(super) name: String,
    pub(super) outcome: Outcome,
    /// The key's algorithm in Vault, if it is supported.
    pub(super) algorithm: String,
    /// The versions that this run copied, or whose private halves it added.
    pub(super) copied_versions: Vec<u32>,
    /// The current version only verifies.
    pub(super) needs_rotation: bool,
    /// The cause of a failure, or what the operator should know.
    pub(super) notes: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Outcome {
    Copied,
    Updated,
    #[default]
    Unchanged,
    /// It is no signing key.
    Skipped,
    Failed,
}

impl Outcome {
    fn in_words(self, dry_run: bool) -> &'static str {
        match (self, dry_run) {
            (Self::Copied, false) => "copied",
            (Self::Copied, true) => "would be copied",
            (Self::Updated, false) => "updated",
            (Self::Updated, true) => "would be updated",
            (Self::Unchanged, _) => "up to date",
            (Self::Skipped, _) => "skipped",
            (Self::Failed, _) => "FAILED",
        }
    }
}

impl Entry {
    pub(super) fn summary(&self, dry_run: bool) -> String {
        format!("{}: {}", self.name.escape_debug(), self.outcome.in_words(dry_run))
    }

    fn versions(&self) -> String {
        match self.copied_versions[..] {
            [] => "-".into(),
            [only] => only.to_string(),
            [first, .., last] => format!("{first}-{last}"),
        }
    }
}

impl Report {
    pub(super) fn count(&self, outcome: Outcome) -> usize {
        self.keys.iter().filter(|entry| entry.outcome == outcome).count()
    }

    pub(super) fn for_people(&self) -> String {
        if self.keys.is_empty() {
            return "The mount has no keys.".into();
        }
        let name = |entry: &Entry| entry.name.escape_debug().to_string();
        let rows = self.keys.iter().map(|entry| {
            let algorithm = if entry.algorithm.is_empty() { "-" } else { &entry.algorithm };
            [
                name(entry),
                algorithm.into(),
                entry.versions(),
                entry.outcome.in_words(self.dry_run).into(),
            ]
        });
        let mut lines =
            vec![table(["KEY", "ALGORITHM", "NEW VERSIONS", "RESULT"], rows), String::new()];
        for entry in &self.keys {
            lines.extend(entry.notes.iter().map(|note| format!("{}: {note}", name(entry))));
        }
        let outcomes = [
            Outcome::Copied,
            Outcome::Updated,
            Outcome::Unchanged,
            Outcome::Skipped,
            Outcome::Failed,
        ];
        let counts = outcomes.into_iter().filter(|outcome| self.count(*outcome) > 0);
        let counts: Vec<_> = counts
            .map(|outcome| format!("{} {}", self.count(outcome), outcome.in_words(self.dry_run)))
            .collect();
        lines.push(format!("Keys: {}.", counts.join(", ")));
        lines.join("\n")
    }
}
