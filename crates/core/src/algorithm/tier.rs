//! The tiers that algorithms are sorted into.

/// How far an algorithm is to be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Tier {
    /// The algorithm is standardized, and recommended for new keys.
    Standard,
    /// A standard has replaced the algorithm. It is kept for existing keys.
    Legacy,
    /// The algorithm is weak or leaks its key, and is for comparison only.
    Research,
    /// The algorithm is not post-quantum. It is for keys that have not moved on yet.
    Classical,
}

impl Tier {
    /// `standard`, `classical`, `legacy` or `research`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Standard => "standard",
            Self::Legacy => "legacy",
            Self::Research => "research",
            Self::Classical => "classical",
        }
    }
}
