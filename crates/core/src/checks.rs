//! Checks a request against its algorithm before any scheme runs.

use crate::input::MU_BYTES;
use crate::{Algorithm, Error, Input, Randomness, StandIn};

impl Algorithm {
    /// Checks, without any cryptography, that the algorithm can sign or verify `input`.
    ///
    /// # Errors
    /// The error that signing or verifying would return for it.
    pub fn check_input(self, input: Input<'_>) -> Result<(), Error> {
        let kem = self.is_kem().then_some("sign or verify: it is a KEM");
        self.refuse(kem.or_else(|| self.scheme().refuses_input(input)))?;
        self.check_lengths(input)
    }

    /// Checks that the algorithm can sign a plain message with `randomness`.
    ///
    /// # Errors
    /// The error that signing would return for it.
    pub fn check_randomness(self, randomness: Randomness) -> Result<(), Error> {
        self.refuse(self.scheme().refuses_randomness(randomness))
    }

    /// Checks, without any cryptography, everything that signing would.
    #[doc(hidden)]
    pub fn check_signing(self, input: Input, randomness: Randomness) -> Result<(), Error> {
        self.check_input(input)?;
        self.refuse(self.scheme().refuses_signing(input, randomness))
    }

    /// Returns the length of a ciphertext, or an error if the algorithm is a signature scheme.
    pub(crate) fn check_kem(self) -> Result<usize, Error> {
        let what = "encapsulate or decapsulate: it is a signature scheme";
        self.ciphertext_len().ok_or(Error::Unsupported { algorithm: self, what })
    }

    fn refuse(self, what: Option<&'static str>) -> Result<(), Error> {
        what.map_or(Ok(()), |what| Err(Error::Unsupported { algorithm: self, what }))
    }

    fn check_lengths(self, input: Input) -> Result<(), Error> {
        match input {
            Input::Message { context, .. } => check_context(context),
            Input::Mu(mu) => Error::check_length("mu", MU_BYTES, mu),
            Input::Digest { hash, digest, context } => {
                Error::check_length("digest", hash.digest_len(), digest)?;
                check_context(context)
            }
            Input::Classical { data, options } => {
                let expected = match (options.hash, self.stand_in()) {
                    _ if !options.prehashed => None,
                    (Some(hash), _) => hash.digest_len(),
                    (None, Some(StandIn::Digest(hash))) => Some(hash.digest_len()),
                    (None, _) => None,
                };
                expected.map_or(Ok(()), |expected| Error::check_length("digest", expected, data))
            }
        }
    }
}

pub(crate) fn check_context(context: &[u8]) -> Result<(), Error> {
    match context.len() {
        ..=255 => Ok(()),
        actual => Err(Error::ContextTooLong { actual }),
    }
}
