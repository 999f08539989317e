//! RSA keys as raw bytes and as PKCS #1. Every algorithm's raw keys have one length, so each number is big-endian
//! and padded to a fixed width.
//!
//! A public key is n, then e in four bytes. A private key goes on with d, p, q, d mod (p − 1),
//! d mod (q − 1) and q⁻¹ mod p. Each is as wide as n, because some programs make primes of
//! unequal lengths.

use pkcs1::{RsaPrivateKeyRef, RsaPublicKeyRef};
use spki::der::{Decode, asn1::UintRef};

use crate::scheme_error::SchemeError;
use crate::secret::Secret;

pub(crate) const EXPONENT_BYTES: usize = 4;
pub(crate) const SECRET_NUMBERS: usize = 6;

/// Returns n and e without leading zeros. `key` may be public or private.
pub(crate) fn public_numbers(key: &[u8], modulus_bytes: usize) -> [&[u8]; 2] {
    let (n, e) = key[..modulus_bytes + EXPONENT_BYTES].split_at(modulus_bytes);
    [n, e].map(without_leading_zeros)
}

pub(crate) fn secret_numbers(key: &[u8], modulus_bytes: usize) -> [&[u8]; SECRET_NUMBERS] {
    let secrets = &key[modulus_bytes + EXPONENT_BYTES..];
    std::array::from_fn(|index| &secrets[index * modulus_bytes..][..modulus_bytes])
}

/// Returns the length of the modulus in bytes, if a supported algorithm has its size.
pub(crate) fn modulus_bytes(n: &[u8]) -> Result<usize, SchemeError> {
    let n = without_leading_zeros(n);
    let bits = n.first().map_or(0, |first| 8 * n.len() - first.leading_zeros() as usize);
    let fault = match bits {
        2048 | 3072 | 4096 => return Ok(n.len()),
        ..2048 => "too weak",
        _ => "not supported",
    };
    Err(SchemeError::malformed(format!(
        "it is an RSA key of {bits} bits, which is {fault}; the sizes are 2048, 3072 and 4096"
    )))
}

/// Makes a raw key. A public key has no `secrets`.
pub(crate) fn join([n, e]: [&[u8]; 2], secrets: &[&[u8]]) -> Result<Secret<u8>, SchemeError> {
    let width = modulus_bytes(n)?;
    let mut key = Secret::zeroed(width + EXPONENT_BYTES + secrets.len() * width);
    let (modulus, rest) = key.split_at_mut(width);
    let (exponent, rest) = rest.split_at_mut(EXPONENT_BYTES);
    modulus.copy_from_slice(without_leading_zeros(n));
    copy_to_end(without_leading_zeros(e), exponent)
        .ok_or_else(|| SchemeError::malformed("its public exponent has more than 32 bits"))?;
    for (number, field) in secrets.iter().zip(rest.chunks_mut(width)) {
        copy_to_end(number, field).ok_or(SchemeError::InconsistentKey)?;
    }
    Ok(key)
}

pub(crate) fn from_pkcs1(der: &[u8]) -> Result<Secret<u8>, SchemeError> {
    let key = RsaPrivateKeyRef::from_der(der).map_err(|_| {
        SchemeError::malformed("it is a damaged RSA private key, or has more than two primes")
    })?;
    if key.other_prime_infos.is_some() {
        return Err(SchemeError::malformed("it is an RSA key with more than two primes"));
    }
    let secrets = [
        key.private_exponent,
        key.prime1,
        key.prime2,
        key.exponent1,
        key.exponent2,
        key.coefficient,
    ];
    join(
        [key.modulus.as_bytes(), key.public_exponent.as_bytes()],
        &secrets.map(|number| number.as_bytes()),
    )
}

pub(crate) fn to_pkcs1(key: &[u8], modulus_bytes: usize) -> Secret<u8> {
    let [modulus, public_exponent] = public_numbers(key, modulus_bytes).map(integer);
    let [private_exponent, prime1, prime2, exponent1, exponent2, coefficient] =
        secret_numbers(key, modulus_bytes).map(integer);
    Secret::der_of(&RsaPrivateKeyRef {
        modulus,
        public_exponent,
        private_exponent,
        prime1,
        prime2,
        exponent1,
        exponent2,
        coefficient,
        other_prime_infos: None,
    })
}

pub(crate) fn public_from_pkcs1(der: &[u8]) -> Result<Secret<u8>, SchemeError> {
    let key = RsaPublicKeyRef::from_der(der)
        .map_err(|_| SchemeError::malformed("it is a damaged RSA public key"))?;
    join([key.modulus.as_bytes(), key.public_exponent.as_bytes()], &[])
}

pub(crate) fn public_to_pkcs1(key: &[u8], modulus_bytes: usize) -> Vec<u8> {
    let [modulus, public_exponent] = public_numbers(key, modulus_bytes).map(integer);
    Secret::der_of(&RsaPublicKeyRef { modulus, public_exponent }).to_vec()
}

fn integer(bytes: &[u8]) -> UintRef<'_> {
    UintRef::new(bytes).expect("a key is far below DER's size limit")
}

fn copy_to_end(number: &[u8], field: &mut [u8]) -> Option<()> {
    let start = field.len().checked_sub(number.len())?;
    field[start..].copy_from_slice(number);
    Some(())
}

/// The time depends on the value, so this is only for public numbers.
fn without_leading_zeros(number: &[u8]) -> &[u8] {
    &number[number.iter().take_while(|byte| **byte == 0).count()..]
}
