//! Signs or verifies many requests in one call, so that they share the Keccak lanes.

use std::any::Any;

use crate::dilithium::{self, SignTask, VerifyTask};
use crate::secret::{Secret, wiping_stack};
use crate::{
    Error, Input, PrecomputedPrivateKey, PrecomputedPublicKey, Randomness, Signed, random,
};

/// The arguments of [`PrecomputedPrivateKey::sign`], for [`sign_batch`].
#[derive(Clone, Copy, Debug)]
pub struct SignRequest<'a> {
    /// The key to sign with.
    pub key: &'a PrecomputedPrivateKey,
    /// What to sign.
    pub input: Input<'a>,
    /// The source of the signature's randomness.
    pub randomness: Randomness,
}

/// The arguments of [`PrecomputedPublicKey::verify`], for [`verify_batch`].
#[derive(Clone, Copy, Debug)]
pub struct VerifyRequest<'a> {
    /// The key to verify with.
    pub key: &'a PrecomputedPublicKey,
    /// What was signed.
    pub input: Input<'a>,
    /// The signature to check.
    pub signature: &'a [u8],
}

/// Signs every request. The results are in order and equal those of single calls, but take less
/// time.
///
/// Keys and algorithms may be mixed. ML-DSA and Dilithium requests share SIMD lanes, and the others
/// run one after another. All run on the back end of the first key.
///
/// ```
/// use lattisign_core::*;
///
/// let key = PrivateKey::generate(Algorithm::ML_DSA_65)?.precompute(Backend::detect());
/// let inputs = [Input::message(b"one"), Input::message(b"two")];
///
/// let requests = inputs.map(|input| SignRequest { key: &key, input, randomness: Randomness::Hedged });
/// let signed = sign_batch(&requests).into_iter().collect::<Result<Vec<_>, _>>()?;
///
/// let signature = &signed[0].signature;
/// let requests = inputs.map(|input| VerifyRequest { key: key.public(), input, signature });
/// assert_eq!(verify_batch(&requests), [Ok(()), Err(Error::InvalidSignature)]);
/// # Ok::<(), Error>(())
/// ```
pub fn sign_batch(requests: &[SignRequest<'_>]) -> Vec<Result<Signed, Error>> {
    let Some(first) = requests.first() else { return Vec::new() };
    let mut rnds = Secret::zeroed(32 * requests.len());
    let (rnds, _) = rnds.as_chunks_mut();
    // One system call serves the whole batch.
    let is_hedged = |request: &SignRequest| matches!(request.randomness, Randomness::Hedged);
    let drawn =
        if requests.iter().any(is_hedged) { random::fill(rnds.as_flattened_mut()) } else { Ok(()) };

    let backend = first.key.public().backend;
    let mut results = Vec::with_capacity(requests.len());
    let (mut tasks, mut positions) = (Vec::with_capacity(requests.len()), Vec::new());
    wiping_stack(|| {
        for (&SignRequest { key, input, randomness }, rnd) in requests.iter().zip(rnds) {
            let checked = key.algorithm().check_signing(input, randomness);
            let rnd = checked.and_then(|()| Ok(randomness.resolve(rnd, |_| drawn.clone())?));
            let dilithium_key = (&*key.inner as &dyn Any).downcast_ref::<dilithium::Private>();
            let result = rnd.and_then(|rnd| match dilithium_key {
                Some(key) => {
                    tasks.push(SignTask { key: key.signing_key(), input, rnd });
                    positions.push(results.len());
                    // This placeholder is overwritten when the task reports its result.
                    Err(Error::TooManyAttempts)
                }
                None => Ok(key.inner.sign(backend, input, rnd)?),
            });
            results.push(result);
        }
        dilithium::sign(backend.kernels(), &tasks, |i, result| {
            results[positions[i]] = result.map_err(Error::from);
        });
    });
    results
}

/// Verifies every request. The results are in order and equal those of single calls, but take less
/// time. See [`sign_batch`].
pub fn verify_batch(requests: &[VerifyRequest<'_>]) -> Vec<Result<(), Error>> {
    let Some(first) = requests.first() else { return Vec::new() };
    let backend = first.key.backend;
    let mut results = Vec::with_capacity(requests.len());
    let (mut tasks, mut positions) = (Vec::with_capacity(requests.len()), Vec::new());
    for &VerifyRequest { key, input, signature } in requests {
        let dilithium_key = (&*key.inner as &dyn Any).downcast_ref::<dilithium::Public>();
        let result = key.algorithm().check_input(input).and_then(|()| match dilithium_key {
            Some(key) => {
                tasks.push(VerifyTask { key, input, signature });
                positions.push(results.len());
                Err(Error::InvalidSignature)
            }
            None => Error::check_verified(key.inner.verify(backend, input, signature)),
        });
        results.push(result);
    }
    dilithium::verify(backend.kernels(), &tasks, |i| results[positions[i]] = Ok(()));
    results
}
