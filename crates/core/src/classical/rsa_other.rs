//! The RSA options that Vault offers and AWS-LC's binding does not, from RustCrypto's `rsa`.
//!
//! It signs only with SHA3-224 or an unnamed hash. It also verifies with SHA-1, and with a salt of
//! unknown length. Its private operation is blinded and written for constant time.

use std::sync::OnceLock;

use rsa::pss::Pss;
use rsa::{BoxedUint, Pkcs1v15Sign, PrivateKey, PublicKey};
use sha1::Sha1;
use sha2::{Sha224, Sha256, Sha384, Sha512, Sha512_256};
use sha3::{Sha3_224, Sha3_256, Sha3_384, Sha3_512};

use crate::rsa_key;
use crate::secret::Secret;
use crate::{ClassicalHash, PreHash};

pub(super) struct OtherPrivateKey {
    raw: Secret<u8>,
    modulus_bytes: usize,
    /// Few keys ever need this, so it is made at its first use.
    parsed: OnceLock<Option<PrivateKey>>,
}

impl OtherPrivateKey {
    pub(super) fn new(raw: &[u8], modulus_bytes: usize) -> Self {
        Self { raw: Secret::copy_of(raw), modulus_bytes, parsed: OnceLock::new() }
    }

    /// `pss_salt` is `None` for PKCS #1 v1.5.
    pub(super) fn sign(
        &self,
        hash: ClassicalHash,
        pss_salt: Option<u16>,
        digest: &[u8],
    ) -> Option<Vec<u8>> {
        let key = self.parsed.get_or_init(|| self.parse()).as_ref()?;
        let signed = match (hash, pss_salt) {
            (ClassicalHash::Unnamed, _) => key.sign(Pkcs1v15Sign::new_unprefixed(), digest),
            (_, None) => key.sign(Pkcs1v15Sign::new::<Sha3_224>(), digest),
            (_, Some(salt)) => key.sign(Pss::<Sha3_224>::new_with_salt(salt.into()), digest),
        };
        signed.ok()
    }

    fn parse(&self) -> Option<PrivateKey> {
        let [n, e] = rsa_key::public_numbers(&self.raw, self.modulus_bytes).map(number);
        let [d, p, q, ..] = rsa_key::secret_numbers(&self.raw, self.modulus_bytes);
        PrivateKey::from_components(n, e, number(d), vec![number(p), number(q)]).ok()
    }
}

/// `pss_salt` is `None` for PKCS #1 v1.5, and `Some(None)` for a salt of any length.
pub(super) fn verify(
    [n, e]: [&[u8]; 2],
    hash: ClassicalHash,
    pss_salt: Option<Option<u16>>,
    digest: &[u8],
    signature: &[u8],
) -> bool {
    use ClassicalHash::Function;

    let Ok(key) = PublicKey::new(number(n), number(e)) else { return false };
    let salt_len = pss_salt.flatten().map(usize::from);
    macro_rules! pss {
        ($hash:ty) => {
            key.verify(Pss::<$hash> { salt_len, ..Pss::new() }, digest, signature)
        };
    }
    let pkcs1 = |padding: Pkcs1v15Sign| key.verify(padding, digest, signature);
    let verified = match (hash, pss_salt.is_some()) {
        (ClassicalHash::Unnamed, false) => pkcs1(Pkcs1v15Sign::new_unprefixed()),
        (ClassicalHash::Sha1, false) => pkcs1(Pkcs1v15Sign::new::<Sha1>()),
        (Function(PreHash::Sha3_224), false) => pkcs1(Pkcs1v15Sign::new::<Sha3_224>()),
        (ClassicalHash::Sha1, true) => pss!(Sha1),
        (Function(PreHash::Sha224), true) => pss!(Sha224),
        (Function(PreHash::Sha256), true) => pss!(Sha256),
        (Function(PreHash::Sha384), true) => pss!(Sha384),
        (Function(PreHash::Sha512), true) => pss!(Sha512),
        (Function(PreHash::Sha512_256), true) => pss!(Sha512_256),
        (Function(PreHash::Sha3_224), true) => pss!(Sha3_224),
        (Function(PreHash::Sha3_256), true) => pss!(Sha3_256),
        (Function(PreHash::Sha3_384), true) => pss!(Sha3_384),
        (Function(PreHash::Sha3_512), true) => pss!(Sha3_512),
        _ => return false,
    };
    verified.is_ok()
}

/// The precision is that of the bytes, so it does not depend on the value.
fn number(bytes: &[u8]) -> BoxedUint {
    BoxedUint::from_be_slice(bytes, 8 * bytes.len() as u32).expect("the precision fits the bytes")
}
