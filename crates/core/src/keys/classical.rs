//! ECDSA and RSA keys in SEC 1 and PKCS #1, which stand alone or inside PKCS#8 and X.509.

use sec1::EcPrivateKey;
use spki::der::Decode;

use super::identifier::{curve_of, with_family};
use super::private::PrivateKey;
use super::public::PublicKey;
use crate::family::{Curve, Family, UNCOMPRESSED_POINT};
use crate::rsa_key::{self, EXPONENT_BYTES, SECRET_NUMBERS};
use crate::secret::Secret;
use crate::{Backend, Error};

impl PublicKey {
    pub(super) fn from_point(curve: Curve, point: &[u8]) -> Result<Self, Error> {
        if point.len() == 1 + curve.scalar_bytes {
            return Err(Error::malformed(
                "its point is compressed; `openssl ec -pubin -conv_form uncompressed` converts it",
            ));
        }
        Self::from_bytes(with_family(Family::Ecdsa(curve))?, point)
    }

    pub(super) fn from_pkcs1(der: &[u8]) -> Result<Self, Error> {
        Self::from_raw_rsa(&rsa_key::public_from_pkcs1(der)?)
    }

    pub(super) fn from_raw_rsa(key: &[u8]) -> Result<Self, Error> {
        Self::from_bytes(with_family(Family::Rsa(key.len() - EXPONENT_BYTES))?, key)
    }
}

impl PrivateKey {
    pub(super) fn from_pkcs1(der: &[u8], backend: Backend) -> Result<Self, Error> {
        let key = rsa_key::from_pkcs1(der)?;
        let modulus_bytes = (key.len() - EXPONENT_BYTES) / (1 + SECRET_NUMBERS);
        Self::from_bytes(with_family(Family::Rsa(modulus_bytes))?, &key, backend)
    }

    /// `outer` is the curve that the PKCS#8 around the key names.
    pub(super) fn from_sec1(
        der: &[u8],
        outer: Option<Curve>,
        backend: Backend,
    ) -> Result<Self, Error> {
        let parsed = EcPrivateKey::from_der(der).map_err(|_| {
            Error::malformed("it is a damaged elliptic-curve key, or does not name its curve")
        })?;
        let curve = match (outer, parsed.parameters.and_then(|named| named.named_curve())) {
            (Some(outer), None) => outer,
            (_, inner) => curve_of(inner)?,
        };
        if outer.is_some_and(|outer| outer != curve) {
            return Err(Error::malformed("it names two different curves"));
        }
        let key = Self::from_scalar(curve, parsed.private_key, backend)?;
        let public = key.public_key(backend);
        if parsed.public_key.is_some_and(|stated| !is_same_point(stated, public.as_bytes())) {
            return Err(Error::malformed(
                "the public key in it does not belong to its private key",
            ));
        }
        Ok(key)
    }

    /// Some programs drop a scalar's leading zeros.
    pub(super) fn from_scalar(
        curve: Curve,
        scalar: &[u8],
        backend: Backend,
    ) -> Result<Self, Error> {
        let mut padded = Secret::zeroed(curve.scalar_bytes.max(scalar.len()));
        let start = padded.len() - scalar.len();
        padded[start..].copy_from_slice(scalar);
        Self::from_bytes(with_family(Family::Ecdsa(curve))?, &padded, backend)
    }

    /// Some readers need the public key beside the scalar, so it is written too.
    pub(super) fn to_sec1(&self, scalar: &[u8]) -> Secret<u8> {
        let public = self.public_key(Backend::detect());
        let public_key = Some(public.as_bytes());
        Secret::der_of(&EcPrivateKey { private_key: scalar, parameters: None, public_key })
    }
}

/// `stated` may be compressed: its first byte then holds the parity of y, and y is left out.
fn is_same_point(stated: &[u8], uncompressed: &[u8]) -> bool {
    let (x, y) = uncompressed[1..].split_at(uncompressed.len() / 2);
    match stated.split_first() {
        Some((&UNCOMPRESSED_POINT, _)) => stated == uncompressed,
        Some((form, stated_x)) => stated_x == x && *form == 2 + y[y.len() - 1] % 2,
        None => false,
    }
}
