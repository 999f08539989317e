//! Signing and verification.

use super::coding::Signature;
use super::keys::{Private, Public};
use super::params::{Set, Variant};
use super::tag;
use crate::research::branchless::{Branchless, negate_if};
use crate::research::packing::pack;
use crate::research::stream::{Hasher, Stream256};
use crate::research::{MU_BYTES, NO_RANDOMNESS, first_accepted, message_of};
use crate::scheme::{PrecomputedPrivate, PrecomputedPublic};
use crate::scheme_error::SchemeError;
use crate::secret::Secret;
use crate::{Backend, Input, Rejection, Signed, declassify};

impl PrecomputedPrivate for Private {
    fn heap_bytes(&self) -> usize {
        self.s.heap_bytes() + self.encoded.len()
    }

    fn sign(
        &self,
        backend: Backend,
        input: Input,
        rnd: Option<&[u8; 32]>,
    ) -> Result<Signed, SchemeError> {
        let (set, rnd) = (self.params.set, rnd.unwrap_or(NO_RANDOMNESS));
        let hasher = set.hasher(backend);
        let (mu, variant) = (self.public.mu(hasher, input), [self.params.variant as u8]);
        let mask_seed: [u8; 64] = hasher.hash(tag::MASK_SEED, &[&variant, &self.encoded, rnd, &mu]);

        let streams = hasher.attempts(tag::ATTEMPT, &mask_seed, self.params.mask_bytes);
        first_accepted(streams.map(|stream| {
            let signature = self.attempt(hasher, &mu, stream).ok_or(Rejection::Bimodal)?;
            if !is_short(set, &signature) {
                return Err(Rejection::SignatureNorm);
            }
            set.code.encode(&signature).ok_or(Rejection::SignatureLength)
        }))
    }
}

impl Private {
    /// Makes one attempt. Returns `None` if it fails the bimodal test.
    fn attempt(
        &self,
        hasher: Hasher,
        mu: &[u8; MU_BYTES],
        mut stream: Stream256,
    ) -> Option<Signature> {
        let (set, masks, n) = (self.params.set, Branchless::new(), self.params.set.ring.n);
        let (coins, mut z) = (stream.word(), Secret::zeroed(2 * n));
        // z starts as the mask (y₁, y₂).
        set.gaussian.fill(stream, &mut z);

        let mut u = self.public.lift(masks, &z[..n]);
        u.iter_mut().zip(&z[n..]).for_each(|(u, &y2)| *u += i64::from(y2));
        let c = challenge(set, hasher, mu, u.iter().map(|&u| high_bits(set, masks, u)));

        let (v, flip) = (self.shift(masks, &c), masks.odd(coins as i64));
        let (mut slack, mut dot) = (self.params.shift_bound, 0);
        for (z, &v) in z.iter_mut().zip(&*v) {
            let v = i64::from(v);
            *z += negate_if(flip, v) as i32;
            (slack, dot) = (slack - v * v, dot + i64::from(*z) * v);
        }
        // This result is public: it is true for every key that passed its checks, unless the
        // hardware is faulty.
        assert!(declassify::public(slack >= 0), "the secret shift is past its bound");
        let accepted = set.gaussian.accepts(coins >> 1, slack, negate_if(masks.negative(dot), dot));
        // The verdict is public: for every key and challenge, it is true with probability
        // exp(−K/2σ²).
        if !declassify::public(accepted) {
            return None;
        }

        let (p, (z1, z2)) = (set.p(), z.split_at(n));
        let dagger = u.iter().zip(z2).map(|(&u, &z2)| {
            let change = high_bits(set, masks, u) - high_bits(set, masks, u - i64::from(z2));
            let change = masks.add_if_negative(change, p);
            (change - (masks.negative(p / 2 - change) & p)) as i32
        });
        let mut signature = Signature { z1: z1.to_vec(), dagger: dagger.collect(), c };
        // These values are public: after the bimodal test they are independent of the key, even if
        // the signature is then rejected as too long.
        declassify::public_bytes(&mut signature.z1);
        declassify::public_bytes(&mut signature.dagger);
        Some(signature)
    }

    /// Computes v = S·c. BLISS-B's GreedySC gives each term the sign that keeps the partial sum
    /// short. The verifier sees only c mod 2, so it does not notice. The signs are secret.
    fn shift(&self, masks: Branchless, c: &[bool]) -> Secret<i16> {
        let mut v = Secret::zeroed(2 * c.len());
        for power in (0..c.len()).filter(|&power| c[power]) {
            let negate = match self.params.variant {
                Variant::Original => 0,
                // The dot product is at most √κ·‖S‖², which is below 2¹⁴.
                Variant::Greedy => !masks.negative(self.s.dot(&v, power).into()),
            };
            self.s.add_to(&mut v, power, negate);
        }
        v
    }
}

impl PrecomputedPublic for Public {
    fn heap_bytes(&self) -> usize {
        size_of_val(&*self.minus_a_hat)
    }

    fn verify(&self, backend: Backend, input: Input, signature: &[u8]) -> bool {
        let (set, hasher, masks) = (self.set, self.set.hasher(backend), Branchless::new());
        let decoded = set.code.decode(set.ring.n, signature);
        let Some(Signature { z1, dagger, c }) = decoded.filter(|decoded| is_short(set, decoded))
        else {
            return false;
        };
        let lifted = self.lift(masks, &z1);
        let w = lifted.iter().zip(&c).zip(dagger).map(|((&lifted, &c), dagger)| {
            let high = high_bits(set, masks, lifted + set.ring.q * i64::from(c));
            masks.wrap(high + i64::from(dagger), set.p())
        });
        // The weight of c needs no check: a c without exactly κ ones cannot equal a challenge.
        challenge(set, hasher, &self.mu(hasher, input), w) == c
    }
}

impl Public {
    fn mu(&self, hasher: Hasher, input: Input) -> [u8; MU_BYTES] {
        let mut sponge = self.mu_prefix.clone();
        sponge.absorb(hasher.kernels, message_of(input));
        sponge.finish(hasher.kernels);
        *sponge.output()
    }

    /// Computes the papers' ζ·a₁·y mod 2q: the even values in \[0, 2q) that are −a·y mod q.
    fn lift(&self, masks: Branchless, y: &[i32]) -> Secret<i64> {
        let (ring, mut product) = (self.set.ring, Secret::zeroed(y.len()));
        ring.transform(y, &mut product);
        // Both factors are below 8·q, so `transform_back` can take the product as it is.
        product.iter_mut().zip(&self.minus_a_hat).for_each(|(y, a)| *y *= a);
        ring.transform_back(&mut product);
        product.iter_mut().for_each(|value| *value += masks.odd(*value) & ring.q);
        product
    }
}

/// Computes ⌊`u` mod 2q⌉_d mod p, for `u` in \[−2q, 4q).
#[inline]
fn high_bits(set: &Set, masks: Branchless, u: i64) -> i64 {
    let rounded =
        (masks.wrap(u, 2 * set.ring.q) + (1 << (set.dropped_bits - 1))) >> set.dropped_bits;
    masks.add_if_negative(rounded - set.p(), set.p())
}

/// Returns the polynomial with κ ones that μ and the commitment's high bits `w` hash to.
fn challenge(
    set: &Set,
    hasher: Hasher,
    mu: &[u8; MU_BYTES],
    w: impl Iterator<Item = i64>,
) -> Vec<bool> {
    let mut packed = Secret::zeroed(2 * set.ring.n);
    pack(w, 16, &mut packed);
    let mut stream: Stream256 = hasher.stream(tag::CHALLENGE, &[mu, &packed]);
    let (mut c, mut weight) = (vec![false; set.ring.n], 0);
    while weight < set.kappa {
        // The index is public: it is a hash of a commitment, and the commitment of a rejected
        // attempt is never revealed.
        let index = declassify::public(stream.index(set.ring.n));
        weight += usize::from(!std::mem::replace(&mut c[index], true));
    }
    c
}

/// Whether (z₁, 2^d·z†) is within B∞ and B₂.
fn is_short(set: &Set, signature: &Signature) -> bool {
    let scaled = signature.dagger.iter().map(|&value| value << set.dropped_bits);
    let squares = signature.z1.iter().copied().chain(scaled).map(|value| i64::from(value).pow(2));
    let (largest, sum) =
        squares.fold((0, 0), |(largest, sum), square| (square.max(largest), sum + square));
    largest <= set.value_bound.pow(2) && sum <= set.length_bound.pow(2)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::research::bliss::GREEDY;
    use crate::scheme::{KeyMaterial, Scheme};

    /// If verification did not enforce the bounds, anyone could forge a signature.
    #[test]
    fn a_signature_is_valid_at_each_bound_and_invalid_one_past_it() {
        let (backend, input) = (Backend::detect(), Input::message(b""));
        for params in &GREEDY {
            let (set, key) = (params.set, params.precompute(backend, KeyMaterial::Seed(&[1; 32])));
            let bytes = key.private.sign(backend, input, None).unwrap().signature;
            let Signature { z1, dagger, .. } = set.code.decode(set.ring.n, &bytes).unwrap();
            let values = dagger.iter().map(|value| value << set.dropped_bits).chain(z1);
            let largest = i64::from(values.clone().map(i32::abs).max().unwrap());
            let length = values.map(|value| f64::from(value).powi(2)).sum::<f64>().sqrt().ceil();

            let verify = |value_bound, length_bound| {
                let set = Box::leak(Box::new(Set { value_bound, length_bound, ..*set }));
                Public::decode(set, backend, &key.public_key).verify(backend, input, &bytes)
            };
            assert!(verify(largest, length as i64));
            assert!(!verify(largest - 1, length as i64) && !verify(largest, length as i64 - 1));
        }
    }
}
