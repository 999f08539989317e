//! The steps of one signing attempt. The loop in `sign.rs` runs them in order.

use lattisign_core_simd::{Challenge, Hints, Kernels, NttPoly, Poly};

use super::challenge::{self, sample_in_ball};
use super::keys::SigningKey;
use super::mask::{Mask, Masks};
use super::params::{MAX_K, MAX_L, MAX_W1_BYTES, Params, Revision};
use super::{hints, keys};
use crate::input::MU_BYTES;
use crate::scratch::reusable;
use crate::secret::Zeroable;
use crate::shake::{Absorb, Shake256};
use crate::{Rejection, declassify};

/// The state that a signature in progress keeps between steps.
pub(super) struct Attempt {
    pub(super) masks: Masks,
    /// The mask y. `respond` turns it into z.
    y: [Poly; MAX_L],
    /// The low part w₀. `respond` subtracts c·s₂ from it.
    w0: [Poly; MAX_K],
    w1: [u8; MAX_W1_BYTES],
    /// The sponge that computes c̃.
    commitment: Shake256,
    /// The sponge whose output c is sampled from.
    challenge: Shake256,
}

/// Temporaries that hold nothing between steps, so all attempts can share them.
pub(super) struct Temporaries {
    transformed: [NttPoly; MAX_L],
    product: Poly,
    w1: Poly,
    hints: [Hints; MAX_K],
}

reusable!(Attempt, Temporaries);

impl Zeroable for Attempt {
    const ZEROED: Self = Self {
        masks: Masks::ZEROED,
        y: [Poly::ZERO; _],
        w0: [Poly::ZERO; _],
        w1: [0; _],
        commitment: Shake256::EMPTY,
        challenge: Shake256::EMPTY,
    };
}

impl Zeroable for Temporaries {
    const ZEROED: Self = Self {
        transformed: [NttPoly::ZERO; _],
        product: Poly::ZERO,
        w1: Poly::ZERO,
        hints: [[0; _]; _],
    };
}

impl Attempt {
    /// Computes y and w = A·y, and starts the masks of the next attempt.
    pub(super) fn commit(
        &mut self,
        kernels: &dyn Kernels,
        key: SigningKey,
        temp: &mut Temporaries,
    ) {
        let params = key.params;
        let y_hat = &mut temp.transformed[..params.l];
        for (j, (y, y_hat)) in self.y.iter_mut().zip(&mut *y_hat).enumerate() {
            self.masks.read(kernels, params, j, y);
            kernels.ntt(y, y_hat);
        }
        self.masks.advance(params);

        let outputs = self.w0.iter_mut().zip(self.w1.chunks_exact_mut(params.w1().bytes()));
        for (row, (w, packed)) in key.matrix.rows().zip(outputs) {
            kernels.row_product(&row[..params.l], y_hat, w);
            kernels.decompose(&params.rounding, w, packed);
        }
    }

    /// Returns the job that computes c̃ = H(μ ‖ w₁), and mask jobs to fill idle lanes with.
    pub(super) fn hash_commitment<'a>(
        &'a mut self,
        params: &Params,
        mu: &[u8; MU_BYTES],
    ) -> (Absorb<'a>, &'a mut [Mask]) {
        self.commitment.start(&[&mu[..params.mu_bytes()]]);
        let job = Absorb::last(&mut self.commitment, [&self.w1[..params.w1_bytes()], &[], &[]]);
        (job, self.masks.jobs(params))
    }

    /// Returns the job that expands c̃ for sampling c, and mask jobs to fill idle lanes with.
    pub(super) fn hash_challenge(&mut self, params: &Params) -> (Absorb<'_>, &mut [Mask]) {
        // c̃ and c are treated as public, even for rejected attempts, which is accepted practice.
        // They are hashes of w₁, which depends on no secret but the mask.
        declassify::public_bytes(&mut self.commitment.state().0);
        let job = if params.revision == Revision::Round2 {
            // Round 2 has no c̃, and samples c directly from the commitment hash.
            self.challenge.clone_from(&self.commitment);
            Absorb::prefix(&mut self.challenge, &[])
        } else {
            Absorb::hash(&mut self.challenge, &self.commitment.block()[..params.challenge_bytes])
        };
        (job, self.masks.jobs(params))
    }

    /// Runs the checks, the likeliest to fail first, and encodes the signature if all pass.
    pub(super) fn respond(
        &mut self,
        kernels: &dyn Kernels,
        key: SigningKey,
        temp: &mut Temporaries,
    ) -> Result<Vec<u8>, Rejection> {
        let params = key.params;
        let c = sample_in_ball(kernels, params, &mut self.challenge);
        let (s1, minus_s2) = key.secrets.s.split_at(params.l);

        // It is public that a polynomial is out of bounds. The attempt is then discarded, and the
        // probability of that is the same for every key.
        let norm_at_least = |s, sum: &mut Poly, limit: i32| {
            let bound = limit - params.beta;
            declassify::public(kernels.add_sparse_product(&c, s, params.eta, sum, bound))
        };
        if minus_s2
            .iter()
            .zip(&mut self.w0)
            .any(|(s, r0)| norm_at_least(s, r0, params.rounding.gamma2))
        {
            return Err(Rejection::R0Norm);
        }
        if s1.iter().zip(&mut self.y).any(|(s, z)| norm_at_least(s, z, params.gamma1)) {
            return Err(Rejection::ZNorm);
        }
        self.make_hints(kernels, key, &c, temp)?;

        let mut signature = vec![0; params.signature_bytes()];
        let [challenge, response] = params.challenge_and_response();
        match (params.revision, &mut signature[challenge]) {
            (Revision::Round2, out) => out.copy_from_slice(&challenge::encode(&c)),
            (_, out) => out.copy_from_slice(&self.commitment.block()[..params.challenge_bytes]),
        }
        let (z, h) = signature[response].split_at_mut(params.l * params.z().bytes());
        keys::pack_all(kernels, params.z(), &self.y, z);
        // z and the hints of the accepted attempt are public, as they form the signature.
        declassify::public_bytes(z);
        declassify::public_bytes(&mut temp.hints);
        hints::encode(params, &temp.hints, h);
        Ok(signature)
    }

    fn make_hints(
        &self,
        kernels: &dyn Kernels,
        key: SigningKey,
        c: &Challenge,
        temp: &mut Temporaries,
    ) -> Result<(), Rejection> {
        let params = key.params;
        c.expand(1, &mut temp.product);
        kernels.ntt(&temp.product, &mut temp.transformed[0]);
        let (c_hat, ct0) = (&temp.transformed[..1], &mut temp.product);

        let mut count = 0;
        for (i, w1) in self.w1[..params.w1_bytes()].chunks_exact(params.w1().bytes()).enumerate() {
            kernels.row_product(&key.secrets.t0[i..=i], c_hat, ct0);
            kernels.center(ct0);
            // This rejection and the next one are public, as the security proof treats t₀ as known.
            if declassify::public(kernels.norm_at_least(ct0, params.rounding.gamma2)) {
                return Err(Rejection::Ct0Norm);
            }
            kernels.unpack(params.w1(), w1, &mut temp.w1);
            temp.hints[i] = kernels.make_hints(&params.rounding, &self.w0[i], ct0, &temp.w1);
            count += temp.hints[i].iter().map(|word| word.count_ones() as usize).sum::<usize>();
        }
        if declassify::public(count > params.omega) { Err(Rejection::HintCount) } else { Ok(()) }
    }
}
