//! Keys in their precomputed form, and the layout of their encodings.

use std::sync::Arc;

use lattisign_core_simd::{Encoding, Kernels, NttPoly, Poly, SmallPoly};

use super::matrix::Matrix;
use super::params::{Params, SEED_BYTES, TR_BYTES};
use super::sample::expand_a;
use crate::declassify;
use crate::scratch::Scratch;
use crate::secret::Secret;
use crate::shake::{self, Absorb, Shake256};

/// A precomputed public key, with everything that verification needs.
pub(crate) struct Public {
    pub(super) params: &'static Params,
    pub(super) matrix: Matrix,
    pub(super) tr: [u8; TR_BYTES],
}

impl Public {
    /// Expands an encoded public key of the right length.
    pub(crate) fn decode(kernels: &dyn Kernels, params: &'static Params, encoded: &[u8]) -> Self {
        let rho = encoded.first_chunk().expect("the length was checked");
        let mut matrix = Matrix::unfilled(params);
        let mut rows = matrix.numbered_rows();
        let mut entries = expand_a(kernels, params, rho, &mut rows);
        let mut tr = Shake256::EMPTY;
        shake::run(kernels, [&mut Absorb::hash(&mut tr, encoded)], &mut entries);
        shake::run_alone(kernels, &mut entries);
        drop(rows);
        Self::complete(kernels, params, matrix, *tr.output(), encoded)
    }

    /// Adds the column t̂₁ to a matrix that already holds Â.
    pub(super) fn complete(
        kernels: &dyn Kernels,
        params: &'static Params,
        mut matrix: Matrix,
        tr: [u8; TR_BYTES],
        encoded: &[u8],
    ) -> Self {
        let mut t1 = Poly::ZERO;
        let packed = encoded[SEED_BYTES..].chunks_exact(params.t1().bytes());
        for ((_, row), bytes) in matrix.numbered_rows().into_iter().zip(packed) {
            kernels.unpack(params.t1(), bytes, &mut t1);
            kernels.ntt(&t1, &mut row[params.l]);
        }
        Self { params, matrix, tr }
    }
}

/// A precomputed private key, with its public key.
pub(crate) struct Private {
    pub(super) secrets: Secrets,
    pub(super) public: Arc<Public>,
}

impl Private {
    pub(crate) fn signing_key(&self) -> SigningKey<'_> {
        let Public { params, matrix, tr } = &*self.public;
        SigningKey { params, matrix, tr, secrets: &self.secrets }
    }
}

/// The secret half of a key, ready to be multiplied by a challenge.
pub(crate) struct Secrets {
    /// K, which seeds the masks.
    pub(super) key: Secret<u8>,
    /// s₁ ‖ −s₂.
    pub(super) s: Secret<SmallPoly>,
    pub(super) t0: Secret<NttPoly>,
}

impl Secrets {
    pub(super) fn new(
        kernels: &dyn Kernels,
        params: &Params,
        key: &[u8],
        s: &[Poly],
        t0: &[Poly],
    ) -> Self {
        let mut secrets = Self {
            key: Secret::copy_of(key),
            s: Secret::zeroed(s.len()),
            t0: Secret::zeroed(t0.len()),
        };
        for (n, (small, s)) in secrets.s.iter_mut().zip(s).enumerate() {
            small.set(params.eta, if n < params.l { 1 } else { -1 }, s);
        }
        secrets.t0.iter_mut().zip(t0).for_each(|(out, t0)| kernels.ntt(t0, out));
        secrets
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.key.len() + size_of_val(&*self.s) + size_of_val(&*self.t0)
    }
}

/// A view of everything that signing needs. Signing does not read the column t̂₁.
#[derive(Clone, Copy)]
pub(crate) struct SigningKey<'a> {
    pub(super) params: &'static Params,
    pub(super) matrix: &'a Matrix,
    pub(super) tr: &'a [u8; TR_BYTES],
    pub(super) secrets: &'a Secrets,
}

/// Expands only the parts of a checked private key that signing needs, and passes them to `work`.
pub(crate) fn with_signing_key<R>(
    kernels: &dyn Kernels,
    params: &'static Params,
    encoded: &[u8],
    work: impl FnOnce(SigningKey<'_>) -> R,
) -> R {
    let parts = EncodedPrivate::new(params, encoded);
    let mut matrix = Matrix::unfilled(params);
    shake::run_alone(
        kernels,
        &mut expand_a(kernels, params, &parts.rho, &mut matrix.numbered_rows()),
    );
    let secrets = {
        let (s, t0) = (parts.unpack_s(kernels), parts.unpack_t0(kernels));
        Secrets::new(kernels, params, parts.key, &s, &t0)
    };
    work(SigningKey { params, matrix: &matrix, tr: &parts.tr, secrets: &secrets })
}

/// The fields of an encoded private key.
pub(super) struct EncodedPrivate<'a> {
    params: &'a Params,
    pub(super) rho: [u8; SEED_BYTES],
    pub(super) key: &'a [u8; SEED_BYTES],
    tr: [u8; TR_BYTES],
    s: &'a [u8],
    t0: &'a [u8],
}

impl<'a> EncodedPrivate<'a> {
    pub(super) fn new(params: &'a Params, encoded: &'a [u8]) -> Self {
        let split = || {
            let (rho, rest) = encoded.split_first_chunk()?;
            let (key, rest) = rest.split_first_chunk()?;
            let (stored_tr, rest) = rest.split_at_checked(params.tr_bytes())?;
            let mut tr = [0; TR_BYTES];
            tr[..stored_tr.len()].copy_from_slice(stored_tr);
            // ρ is part of the public key.
            let rho = declassify::public(*rho);
            let (s, t0) = rest.split_at_checked(params.s_bytes())?;
            Some(Self { params, rho, key, tr, s, t0 })
        };
        split().expect("the length was checked")
    }

    /// Returns s₁ ‖ s₂, without checking them against η.
    pub(super) fn unpack_s(&self, kernels: &dyn Kernels) -> Scratch<Poly> {
        unpack_all(kernels, self.params.s(), self.s)
    }

    fn unpack_t0(&self, kernels: &dyn Kernels) -> Scratch<Poly> {
        unpack_all(kernels, self.params.t0(), self.t0)
    }
}

fn unpack_all(kernels: &dyn Kernels, encoding: Encoding, bytes: &[u8]) -> Scratch<Poly> {
    let packed = bytes.chunks_exact(encoding.bytes());
    let mut polys = Scratch::take(packed.len());
    polys.iter_mut().zip(packed).for_each(|(out, bytes)| kernels.unpack(encoding, bytes, out));
    polys
}

pub(super) fn pack_all(kernels: &dyn Kernels, encoding: Encoding, polys: &[Poly], out: &mut [u8]) {
    for (poly, out) in polys.iter().zip(out.chunks_exact_mut(encoding.bytes())) {
        kernels.pack(encoding, poly, out);
    }
}
