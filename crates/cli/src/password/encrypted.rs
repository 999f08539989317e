//! Reads how a private key was encrypted, and decrypts it.
//!
//! The `pkcs5` crate is not used to read, because it refuses salts above 32 bytes, which Bouncy
//! Castle writes, and knows few of OpenSSL's ciphers.

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use pkcs8::ObjectIdentifier;
use pkcs8::der::{AnyRef, Decode, Reader, SliceReader, Tag, Tagged};
use zeroize::Zeroizing;

use super::cipher::{Cipher, Mode};
use super::kdf::{self, Kdf};

const PBES2: &str = "1.2.840.113549.1.5.13";
const PBKDF2: &str = "1.2.840.113549.1.5.12";
const SCRYPT: &str = "1.3.6.1.4.1.11591.4.11";
const PBE_SHA1_3DES: &str = "1.2.840.113549.1.12.1.3";
const PBE_SHA1_2DES: &str = "1.2.840.113549.1.12.1.4";

const DAMAGED: &str = "the parameters of its encryption are damaged";
const CONVERT: &str = "`openssl pkcs8 -topk8 -provider legacy -provider default` converts it";

pub(crate) struct EncryptedKey<'a> {
    kdf: Kdf,
    salt: Vec<u8>,
    cipher: Cipher,
    iv: Vec<u8>,
    ciphertext: &'a [u8],
}

impl<'a> EncryptedKey<'a> {
    /// Reads an EncryptedPrivateKeyInfo. Returns `None` if `der` is something else.
    pub(crate) fn from_der(der: &'a [u8]) -> Result<Option<Self>> {
        let outer = AnyRef::from_der(der).map(fields).unwrap_or_default();
        let [scheme, data] = outer[..] else { return Ok(None) };
        let (Ok((oid, parameters)), Ok(ciphertext)) = (algorithm(scheme), octets(data)) else {
            return Ok(None);
        };
        let key = match (oid.as_str(), &parameters.map(fields).unwrap_or_default()[..]) {
            (PBES2, &[kdf, cipher]) => {
                let ((kdf, salt), (cipher, iv)) = (read_kdf(kdf)?, read_cipher(cipher)?);
                Self { kdf, salt, cipher, iv, ciphertext }
            }
            (PBE_SHA1_3DES | PBE_SHA1_2DES, &[salt, iterations]) => {
                let name = if oid == PBE_SHA1_3DES { "DES-EDE3-CBC" } else { "DES-EDE-CBC" };
                Self {
                    kdf: Kdf::Pkcs12(kdf::check_iterations(integer(iterations)?)?),
                    salt: kdf::check_salt(octets(salt)?)?,
                    cipher: Cipher::with_name(name).expect("the table has Triple DES"),
                    iv: Vec::new(),
                    ciphertext,
                }
            }
            (PBES2 | PBE_SHA1_3DES | PBE_SHA1_2DES, _) => bail!(DAMAGED),
            _ => return Err(unsupported("a scheme", &oid)),
        };
        Ok(Some(key))
    }

    /// Reads the `DEK-Info` header of a PEM block, which has the cipher's name and the IV.
    pub(crate) fn from_dek_info(header: &str, ciphertext: &'a [u8]) -> Result<Self> {
        let (name, iv) = header.split_once(',').context(DAMAGED)?;
        let cipher = Cipher::with_name(name).with_context(|| {
            format!("the cipher in its DEK-Info header is not supported; {CONVERT}")
        })?;
        let iv = hex::decode(iv).ok().context(DAMAGED)?;
        let salt = iv.get(..8).context(DAMAGED)?.to_vec();
        Ok(Self { kdf: Kdf::DekInfo, salt, cipher, iv, ciphertext })
    }

    /// Returns the plaintext, or `None` if the password is wrong or the key is damaged.
    pub(super) fn decrypt(&self, password: &str) -> Option<Zeroizing<Vec<u8>>> {
        self.kdf.encodings(password).iter().find_map(|password| self.decrypt_with(password))
    }

    fn decrypt_with(&self, password: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
        let mut key = Zeroizing::new(vec![0; self.cipher.key_len()]);
        let derived_iv = self.kdf.derive(password, &self.salt, &mut key);
        let iv = derived_iv.as_ref().map_or(&self.iv[..], |iv| iv);
        // Some modes have no padding, and in the others one wrong password in 256 passes its check.
        let is_der = |plaintext: &Zeroizing<Vec<u8>>| {
            AnyRef::from_der(plaintext).is_ok_and(|value| value.tag() == Tag::Sequence)
        };
        self.cipher.decrypt(&key, iv, self.ciphertext).filter(is_der)
    }
}

/// Returns the function and its salt.
fn read_kdf(identifier: AnyRef) -> Result<(Kdf, Vec<u8>)> {
    let (oid, parameters) = algorithm(identifier)?;
    // The optional key length is not read, as each supported cipher has only one.
    let (kdf, salt) = match (oid.as_str(), &parameters.map(fields).unwrap_or_default()[..]) {
        (PBKDF2, &[salt, iterations, ref optional @ ..]) => {
            let oid = match optional.last().filter(|field| field.tag() == Tag::Sequence) {
                Some(&prf) => algorithm(prf)?.0,
                None => kdf::HMAC_SHA1.into(),
            };
            let pbkdf2 = kdf::pbkdf2_with_oid(&oid).ok_or_else(|| unsupported("a hash", &oid))?;
            (Kdf::Pbkdf2(pbkdf2, kdf::check_iterations(integer(iterations)?)?), salt)
        }
        (SCRYPT, &[salt, n, r, p, ..]) => {
            (Kdf::Scrypt(kdf::check_scrypt(integer(n)?, integer(r)?, integer(p)?)?), salt)
        }
        (PBKDF2 | SCRYPT, _) => bail!(DAMAGED),
        _ => return Err(unsupported("a key derivation", &oid)),
    };
    Ok((kdf, kdf::check_salt(octets(salt)?)?))
}

/// Returns the cipher and its IV.
fn read_cipher(identifier: AnyRef) -> Result<(Cipher, Vec<u8>)> {
    let (oid, parameters) = algorithm(identifier)?;
    let cipher = Cipher::with_oid(&oid).ok_or_else(|| unsupported("a cipher", &oid))?;
    let iv = match cipher.mode {
        Mode::Ecb | Mode::KeyWrap | Mode::KeyWrapPadded => &[],
        Mode::Gcm => {
            let parameters = fields(parameters.context(DAMAGED)?);
            let nonce = octets(*parameters.first().context(DAMAGED)?)?;
            let tag_len = parameters.get(1).map(|&field| integer(field)).transpose()?;
            ensure!(
                nonce.len() == 12 && tag_len == Some(16),
                "it is encrypted with AES-GCM, but not with a nonce of 12 bytes and a tag of 16"
            );
            nonce
        }
        _ => octets(parameters.context(DAMAGED)?)?,
    };
    Ok((cipher, iv.to_vec()))
}

fn unsupported(what: &str, oid: &str) -> Error {
    anyhow!("it is encrypted with {what} that is not supported ({oid}); {CONVERT}")
}

/// Returns the fields of a SEQUENCE, up to the first that is malformed. OpenSSL 3.5 writes
/// malformed parameters for the key wrap modes, which have none.
fn fields(sequence: AnyRef<'_>) -> Vec<AnyRef<'_>> {
    match SliceReader::new(sequence.value()) {
        Ok(mut reader) if sequence.tag() == Tag::Sequence => {
            std::iter::from_fn(|| reader.decode().ok()).collect()
        }
        _ => Vec::new(),
    }
}

/// Splits an AlgorithmIdentifier into its dotted identifier and its parameters.
fn algorithm(identifier: AnyRef<'_>) -> Result<(String, Option<AnyRef<'_>>)> {
    let fields = fields(identifier);
    let oid = fields.first().and_then(|oid| oid.decode_as::<ObjectIdentifier>().ok());
    Ok((oid.context(DAMAGED)?.to_string(), fields.get(1).copied()))
}

fn octets(field: AnyRef<'_>) -> Result<&[u8]> {
    ensure!(field.tag() == Tag::OctetString, DAMAGED);
    Ok(field.value())
}

fn integer(field: AnyRef) -> Result<u64> {
    field.decode_as().ok().context(DAMAGED)
}
