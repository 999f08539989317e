//! The functions that derive a cipher's key from a password.

use anyhow::{Result, ensure};
use md5::Md5;
use pbkdf2::hmac::SimpleHmac;
use pbkdf2::pbkdf2_hmac;
use sha1::{Digest, Sha1};
use zeroize::Zeroizing;

// A file sets its own cost. These limits keep it to seconds.
const MAX_ITERATIONS: u64 = 10_000_000;
const MAX_SCRYPT_BYTES: u128 = 1 << 30;
/// The limit on r·p. scrypt hashes the salt four times for each block.
const MAX_SCRYPT_BLOCKS: u128 = 1 << 16;
const MAX_SALT_BYTES: usize = 1024;

/// PBKDF2 with one hash function. It takes the password, the salt, the iterations and the output.
pub(super) type Pbkdf2 = fn(&[u8], &[u8], u32, &mut [u8]);

/// PBKDF2 uses this function if a file names none.
pub(super) const HMAC_SHA1: &str = "1.2.840.113549.2.7";

pub(super) fn pbkdf2_with_oid(oid: &str) -> Option<Pbkdf2> {
    Some(match oid {
        "1.2.840.113549.2.6" | "1.3.6.1.5.5.8.1.1" => pbkdf2_hmac::<Md5>,
        HMAC_SHA1 | "1.3.6.1.5.5.8.1.2" => pbkdf2_hmac::<Sha1>,
        "1.2.840.113549.2.8" => pbkdf2_hmac::<sha2::Sha224>,
        "1.2.840.113549.2.9" => pbkdf2_hmac::<sha2::Sha256>,
        "1.2.840.113549.2.10" => pbkdf2_hmac::<sha2::Sha384>,
        "1.2.840.113549.2.11" => pbkdf2_hmac::<sha2::Sha512>,
        "1.2.840.113549.2.12" => pbkdf2_hmac::<sha2::Sha512_224>,
        "1.2.840.113549.2.13" => pbkdf2_hmac::<sha2::Sha512_256>,
        "2.16.840.1.101.3.4.2.13" => pbkdf2_simple::<sha3::Sha3_224>,
        "2.16.840.1.101.3.4.2.14" => pbkdf2_simple::<sha3::Sha3_256>,
        "2.16.840.1.101.3.4.2.15" => pbkdf2_simple::<sha3::Sha3_384>,
        "2.16.840.1.101.3.4.2.16" => pbkdf2_simple::<sha3::Sha3_512>,
        "1.2.156.10197.1.401.3.1" => pbkdf2_hmac::<sm3::Sm3>,
        _ => return None,
    })
}

/// Computes PBKDF2 for hashes that lack the block-level interface that `pbkdf2_hmac` needs.
fn pbkdf2_simple<D>(password: &[u8], salt: &[u8], iterations: u32, key: &mut [u8])
where
    D: Digest + sha1::digest::common::BlockSizeUser + Clone,
{
    pbkdf2::pbkdf2::<SimpleHmac<D>>(password, salt, iterations, key).expect("HMAC takes any key");
}

/// A function and its parameters, whose cost is within the limits.
pub(super) enum Kdf {
    Pbkdf2(Pbkdf2, u32),
    Scrypt(scrypt::Params),
    /// RFC 7292's function, with SHA-1 and this many iterations.
    Pkcs12(u32),
    /// OpenSSL's `EVP_BytesToKey` with MD5, which a `DEK-Info` header implies.
    DekInfo,
}

pub(super) fn check_iterations(count: u64) -> Result<u32> {
    ensure!(
        (1..=MAX_ITERATIONS).contains(&count),
        "it asks for {count} iterations of its key derivation, and the limit is 1 to {MAX_ITERATIONS}"
    );
    Ok(count as u32)
}

pub(super) fn check_salt(salt: &[u8]) -> Result<Vec<u8>> {
    let len = salt.len();
    ensure!(len <= MAX_SALT_BYTES, "its salt has {len} bytes, and the limit is {MAX_SALT_BYTES}");
    Ok(salt.to_vec())
}

pub(super) fn check_scrypt(n: u64, r: u64, p: u64) -> Result<scrypt::Params> {
    let blocks = u128::from(r) * u128::from(p);
    ensure!(
        n > 1
            && n.is_power_of_two()
            && (1..=MAX_SCRYPT_BLOCKS).contains(&blocks)
            && 128 * u128::from(n) * blocks <= MAX_SCRYPT_BYTES,
        "it asks for scrypt with N={n}, r={r}, p={p}; N must be a power of two, \
         r·p at most {MAX_SCRYPT_BLOCKS}, and 128·N·r·p at most 1 GiB"
    );
    Ok(scrypt::Params::new(n.ilog2() as u8, r as u32, p as u32)?)
}

impl Kdf {
    /// Returns the byte strings that the file's writer may have made of `password`.
    pub(super) fn encodings(&self, password: &str) -> Vec<Zeroizing<Vec<u8>>> {
        let collect = |bytes: &mut dyn Iterator<Item = u8>| {
            let mut all = Zeroizing::new(Vec::with_capacity(2 * password.len() + 2));
            all.extend(bytes);
            all
        };
        let units = password.encode_utf16();
        if matches!(self, Self::Pkcs12(_)) {
            return vec![collect(&mut units.chain([0]).flat_map(u16::to_be_bytes))];
        }
        let mut encodings = vec![collect(&mut password.bytes())];
        if !password.is_ascii() {
            // Bouncy Castle's writer of OpenSSL files takes the low byte of each character.
            encodings.push(collect(&mut units.map(|unit| unit as u8)));
        }
        encodings
    }

    /// Fills `key`. Returns the IV too, if this function derives one.
    pub(super) fn derive(&self, password: &[u8], salt: &[u8], key: &mut [u8]) -> Option<[u8; 8]> {
        match *self {
            Self::Pbkdf2(pbkdf2, iterations) => pbkdf2(password, salt, iterations, key),
            Self::Scrypt(ref params) => {
                scrypt::scrypt(password, salt, params, key).expect("a key is short");
            }
            Self::Pkcs12(iterations) => {
                let mut iv = [0; 8];
                pkcs12(password, salt, iterations, 1, key);
                pkcs12(password, salt, iterations, 2, &mut iv);
                return Some(iv);
            }
            Self::DekInfo => {
                let mut previous: &[u8] = &[];
                for part in key.chunks_mut(Md5::output_size()) {
                    let hash = Md5::new_with_prefix(previous).chain_update(password);
                    part.copy_from_slice(&hash.chain_update(salt).finalize()[..part.len()]);
                    previous = part;
                }
            }
        }
        None
    }
}

/// Computes RFC 7292, appendix B.2. `purpose` is 1 for a key and 2 for an IV. The `pkcs12` crate
/// has no stable release for our version of `der`.
fn pkcs12(password: &[u8], salt: &[u8], iterations: u32, purpose: u8, out: &mut [u8]) {
    const BLOCK: usize = 64;
    let mut input = Zeroizing::new(Vec::with_capacity(salt.len() + password.len() + 2 * BLOCK));
    for part in [salt, password] {
        input.extend(part.iter().cycle().take(part.len().next_multiple_of(BLOCK)));
    }
    for part in out.chunks_mut(Sha1::output_size()) {
        let first = Sha1::new_with_prefix([purpose; BLOCK]).chain_update(&*input).finalize();
        let hash = (1..iterations).fold(first, |hash, _| Sha1::digest(hash));
        part.copy_from_slice(&hash[..part.len()]);
        // Each block is a big-endian number, and grows by the repeated hash plus one.
        for block in input.chunks_mut(BLOCK) {
            let mut carry = 1;
            for (i, byte) in block.iter_mut().enumerate().rev() {
                let sum = u16::from(*byte) + u16::from(hash[i % hash.len()]) + carry;
                (*byte, carry) = (sum as u8, sum >> 8);
            }
        }
    }
}

#[test]
fn a_file_cannot_ask_for_endless_work() {
    assert!(check_iterations(MAX_ITERATIONS).is_ok());
    assert!(check_iterations(MAX_ITERATIONS + 1).is_err() && check_iterations(0).is_err());
    assert!(check_salt(&[0; MAX_SALT_BYTES]).is_ok());
    assert!(check_salt(&[0; MAX_SALT_BYTES + 1]).is_err());
    assert!(check_scrypt(1 << 20, 8, 1).is_ok() && check_scrypt(2, 1 << 16, 1).is_ok());
    let too_large = [(1 << 20, 8, 2), (1 << 63, 8, 1), (2, 1 << 16, 2), (2, u64::MAX, u64::MAX)];
    for (n, r, p) in too_large.into_iter().chain([(0, 8, 1), (6, 8, 1), (2, 0, 1)]) {
        assert!(check_scrypt(n, r, p).is_err(), "N={n}, r={r}, p={p}");
    }
}
