//! The receiver type for the steps of the KEM, which the sibling modules implement.

use lattisign_core_simd::kyber;

use super::params::Params;
use crate::Backend;

/// A parameter set, together with the kernels that compute it.
#[derive(Clone, Copy)]
pub(super) struct Engine {
    pub(super) params: &'static Params,
    pub(super) keccak: &'static dyn lattisign_core_simd::Kernels,
    pub(super) kernels: &'static dyn kyber::Kernels,
}

impl Engine {
    pub(super) fn new(params: &'static Params, backend: Backend) -> Self {
        Self { params, keccak: backend.kernels(), kernels: backend.kyber_kernels() }
    }
}
