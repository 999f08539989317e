//! Many requests in one call, so that they share the Keccak lanes.

use lattisign_core_simd::Kernels;
use zeroize::Zeroizing;

use crate::dilithium::{self, SignTask, SigningKey, VerifyTask};
use crate::secret::{Secret, wiping_stack};
use crate::{Error, Input, PrecomputedPrivateKey, PrecomputedPublicKey, Randomness, Signed};

/// The arguments of [`PrecomputedPrivateKey::sign`], for [`sign_batch`].
#[derive(Clone, Copy, Debug)]
pub struct SignRequest<'a> {
    /// The key to sign with.
    pub key: &'a PrecomputedPrivateKey,
    /// What to sign.
    pub input: Input<'a>,
    /// Hedged or deterministic.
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

/// Returns what signing each request alone would, in order, but sooner.
///
/// Keys and algorithms may be mixed. All run on the back end of the first key.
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
/// assert_eq!(verify_batch(&requests), [Ok(true), Ok(false)]);
/// # Ok::<(), Error>(())
/// ```
pub fn sign_batch(requests: &[SignRequest<'_>]) -> Vec<Result<Signed, Error>> {
    let Some(first) = requests.first() else { return Vec::new() };
    let mut rnds = Secret::blank(32 * requests.len());
    let (rnds, _) = rnds.as_chunks_mut();
    // One system call serves the whole batch.
    let is_hedged = |request: &SignRequest| matches!(request.randomness, Randomness::Hedged);
    let drawn = match requests.iter().any(is_hedged) {
        true => getrandom::fill(rnds.as_flattened_mut()),
        false => Ok(()),
    };

    let mut results = Vec::with_capacity(requests.len());
    let (mut tasks, mut positions) = (Vec::with_capacity(requests.len()), Vec::new());
    for (&SignRequest { key, input, randomness }, rnd) in requests.iter().zip(rnds) {
        match input.check().and_then(|()| choose_rnd(randomness, rnd, |_| drawn)) {
            Ok(()) => {
                tasks.push(SignTask { key: key.signing_key(), input, rnd });
                positions.push(results.len());
                results.push(Err(Error::TooManyAttempts));
            }
            Err(error) => results.push(Err(error)),
        }
    }
    let kernels = first.key.public().backend.kernels();
    wiping_stack(|| dilithium::sign(kernels, &tasks, |i, result| results[positions[i]] = result));
    results
}

/// Returns what verifying each request alone would, in order, but sooner. See [`sign_batch`].
pub fn verify_batch(requests: &[VerifyRequest<'_>]) -> Vec<Result<bool, Error>> {
    let Some(first) = requests.first() else { return Vec::new() };
    let mut results: Vec<_> = requests.iter().map(|r| r.input.check().map(|()| false)).collect();
    let checked = requests.iter().enumerate().filter(|&(position, _)| results[position].is_ok());
    let (positions, tasks): (Vec<_>, Vec<_>) = checked
        .map(|(position, &VerifyRequest { key, input, signature })| {
            (position, VerifyTask { key: &key.expanded, input, signature })
        })
        .unzip();
    dilithium::verify(first.key.backend.kernels(), &tasks, |i| results[positions[i]] = Ok(true));
    results
}

pub(crate) fn sign_one(
    kernels: &dyn Kernels,
    key: SigningKey,
    input: Input,
    randomness: Randomness,
) -> Result<Signed, Error> {
    input.check()?;
    let mut rnd = Zeroizing::new([0; 32]);
    choose_rnd(randomness, &mut rnd, getrandom::fill)?;
    let mut signed = Err(Error::TooManyAttempts);
    dilithium::sign(kernels, &[SignTask { key, input, rnd: &rnd }], |_, result| signed = result);
    signed
}

fn choose_rnd(
    randomness: Randomness,
    rnd: &mut [u8; 32],
    draw: impl FnOnce(&mut [u8]) -> Result<(), getrandom::Error>,
) -> Result<(), Error> {
    match randomness {
        Randomness::Hedged => draw(rnd)?,
        Randomness::Deterministic => *rnd = [0; 32],
        Randomness::Provided(bytes) => *rnd = bytes,
    }
    Ok(())
}
