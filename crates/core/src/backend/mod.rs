//! Chooses the kernels that suit the processor.

mod portable;
mod portable_kyber;
#[cfg(test)]
mod tests;

use std::fmt;

use lattisign_core_simd::Kernels;

/// A set of kernels that this processor can run. All give the same results.
///
/// It parses from `auto`, `portable`, `avx2`, `avx512`, `neon` or `neon-sha3`.
#[derive(Clone, Copy)]
pub struct Backend {
    name: &'static str,
    kernels: &'static dyn Kernels,
}

/// The names of the back ends, from the slowest to the fastest of each architecture.
pub(crate) const NAMES: [&str; 5] = ["portable", "avx2", "avx512", "neon", "neon-sha3"];

impl Backend {
    /// The fastest back end that this processor can run.
    pub fn detect() -> Self {
        NAMES.into_iter().rev().find_map(Self::supported).unwrap_or_else(Self::portable)
    }

    /// The back end in plain Rust, which runs on any processor.
    pub fn portable() -> Self {
        Self { name: NAMES[0], kernels: &portable::Portable }
    }

    /// Every back end that this processor can run, from the slowest to the fastest.
    pub fn available() -> Vec<Self> {
        NAMES.into_iter().filter_map(Self::supported).collect()
    }

    /// `portable`, `avx2`, `avx512`, `neon` or `neon-sha3`.
    pub fn name(self) -> &'static str {
        self.name
    }

    pub(crate) fn kernels(self) -> &'static dyn Kernels {
        self.kernels
    }

    /// Returns the kernels for ML-KEM and Kyber. The AVX-512 back end uses those of AVX2: a KEM
    /// spends most of its time in Keccak, where AVX-512 has its own kernels.
    pub(crate) fn kyber_kernels(self) -> &'static dyn lattisign_core_simd::kyber::Kernels {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = lattisign_core_avx2::Avx2::detect().filter(|_| self.name != NAMES[0]) {
            return avx2;
        }
        #[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
        if self.name != NAMES[0] {
            return &lattisign_core_neon::Kyber;
        }
        &portable_kyber::Portable
    }

    pub(crate) fn supported(name: &'static str) -> Option<Self> {
        let kernels: &'static dyn Kernels = match name {
            "portable" => &portable::Portable,
            #[cfg(target_arch = "x86_64")]
            "avx2" => lattisign_core_avx2::Avx2::detect()?,
            #[cfg(target_arch = "x86_64")]
            "avx512" => lattisign_core_avx512::Avx512::detect()?,
            #[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
            "neon" => lattisign_core_neon::Neon::<false>::detect()?,
            #[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
            "neon-sha3" => lattisign_core_neon::Neon::<true>::detect()?,
            _ => return None,
        };
        Some(Self { name, kernels })
    }
}

impl Default for Backend {
    fn default() -> Self {
        Self::detect()
    }
}

impl PartialEq for Backend {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Backend {}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl fmt::Debug for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}
