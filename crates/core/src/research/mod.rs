//! GCKSign and BLISS, which are included for study and comparison, and the code that they share.
//!
//! Their moduli differ from ML-DSA's, so Keccak is the only kernel of a back end that they use.
//! Polynomials are slices: `i32` for coefficients and `i64` for transforms. Secrets on the heap are
//! in buffers that are wiped on drop, and the key types wipe the stack.

pub(crate) mod bliss;
mod branchless;
pub(crate) mod gcksign;
mod packing;
mod ring;
mod rotations;
mod stream;

use crate::scheme_error::SchemeError;
use crate::{Attempts, Input, Rejection, Signed};

const SEED_BYTES: usize = 32;
const MU_BYTES: usize = 64;

/// The bytes that deterministic signing uses in place of random ones.
const NO_RANDOMNESS: &[u8; 32] = &[0; 32];

fn message_of(input: Input<'_>) -> &[u8] {
    match input {
        Input::Message { message, context: [] } => message,
        _ => unreachable!("the scheme refuses all but a plain message"),
    }
}

/// Returns the first signature among `outcomes`, with a count of the rejections before it.
fn first_accepted(
    outcomes: impl Iterator<Item = Result<Vec<u8>, Rejection>>,
) -> Result<Signed, SchemeError> {
    let mut attempts = Attempts::FIRST;
    for outcome in outcomes {
        match outcome {
            Ok(signature) => return Ok(Signed { signature, attempts }),
            Err(reason) => attempts.reject(reason),
        }
    }
    Err(SchemeError::TooManyAttempts)
}
