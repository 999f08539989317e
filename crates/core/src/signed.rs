//! The result of signing.

/// A signature, and how many attempts it took.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Signed {
    /// The signature in the standard's encoding.
    pub signature: Vec<u8>,
    /// The attempts that rejection sampling needed.
    pub attempts: Attempts,
}

/// The number of attempts that one signature took, by reason for rejection.
///
/// Timing reveals these counts anyway. Even so, publish them only as totals over many keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attempts {
    rejected: [u16; Rejection::ALL.len()],
}

impl Attempts {
    pub(crate) const FIRST: Self = Self { rejected: [0; Rejection::ALL.len()] };

    /// The number of the accepted attempt, 1 for the first.
    pub fn total(self) -> u32 {
        1 + self.rejected.iter().copied().map(u32::from).sum::<u32>()
    }

    /// How many attempts failed `reason` before any other check. The order of the checks, and so
    /// this split, may change between releases.
    pub fn rejected(self, reason: Rejection) -> u32 {
        self.rejected[reason as usize].into()
    }

    pub(crate) fn reject(&mut self, reason: Rejection) {
        self.rejected[reason as usize] += 1;
    }
}

/// A check that discards a signing attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rejection {
    /// ‖z‖∞ ≥ γ₁ − β; in GCKSign, ‖z‖∞ > B − L.
    ZNorm,
    /// ‖r₀‖∞ ≥ γ₂ − β.
    R0Norm,
    /// ‖c·t₀‖∞ ≥ γ₂.
    Ct0Norm,
    /// The signature would have more than ω hints.
    HintCount,
    /// BLISS's test that makes a signature independent of the key.
    Bimodal,
    /// A BLISS signature is past the bound B₂ or B∞.
    SignatureNorm,
    /// A BLISS signature compresses to more than the maximum length.
    SignatureLength,
}

impl Rejection {
    pub(crate) const ALL: [Self; 7] = [
        Self::ZNorm,
        Self::R0Norm,
        Self::Ct0Norm,
        Self::HintCount,
        Self::Bimodal,
        Self::SignatureNorm,
        Self::SignatureLength,
    ];

    /// A name for metrics, such as `z_norm`.
    pub fn name(self) -> &'static str {
        match self {
            Self::ZNorm => "z_norm",
            Self::R0Norm => "r0_norm",
            Self::Ct0Norm => "ct0_norm",
            Self::HintCount => "hint_count",
            Self::Bimodal => "bimodal",
            Self::SignatureNorm => "signature_norm",
            Self::SignatureLength => "signature_length",
        }
    }
}
