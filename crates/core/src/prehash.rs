//! The hash functions of HashML-DSA.

use std::fmt;

/// The function that made the digest of an [`Input::Digest`](crate::Input::Digest).
///
/// It parses from NIST's name (`SHA2-256`, `SHA3-512`, `SHAKE-128`) and from the usual spellings
/// (`SHA-256`, `sha256`, `sha512-256`). To keep an algorithm's strength, choose a digest of at least
/// 32 bytes for ML-DSA-44, 48 for ML-DSA-65 and 64 for ML-DSA-87.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names say it all")]
pub enum PreHash {
    Sha256,
    Sha384,
    Sha512,
    Sha224,
    Sha512_224,
    Sha512_256,
    Sha3_224,
    Sha3_256,
    Sha3_384,
    Sha3_512,
    Shake128,
    Shake256,
}

struct Row {
    hash: PreHash,
    name: &'static str,
    digest_len: usize,
    oid: [u8; 11],
}

const fn row(hash: PreHash, name: &'static str, digest_len: usize, arc: u8) -> Row {
    Row { hash, name, digest_len, oid: [6, 9, 0x60, 0x86, 0x48, 1, 0x65, 3, 4, 2, arc] }
}

/// One row for each variant of [`PreHash`], in the same order.
static TABLE: [Row; 12] = [
    row(PreHash::Sha256, "SHA2-256", 32, 1),
    row(PreHash::Sha384, "SHA2-384", 48, 2),
    row(PreHash::Sha512, "SHA2-512", 64, 3),
    row(PreHash::Sha224, "SHA2-224", 28, 4),
    row(PreHash::Sha512_224, "SHA2-512/224", 28, 5),
    row(PreHash::Sha512_256, "SHA2-512/256", 32, 6),
    row(PreHash::Sha3_224, "SHA3-224", 28, 7),
    row(PreHash::Sha3_256, "SHA3-256", 32, 8),
    row(PreHash::Sha3_384, "SHA3-384", 48, 9),
    row(PreHash::Sha3_512, "SHA3-512", 64, 10),
    row(PreHash::Shake128, "SHAKE-128", 32, 11),
    row(PreHash::Shake256, "SHAKE-256", 64, 12),
];

impl PreHash {
    /// The length of a digest in bytes.
    pub fn digest_len(self) -> usize {
        TABLE[self as usize].digest_len
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().map(|row| row.hash)
    }

    /// NIST's name, such as `SHA2-256`.
    pub(crate) fn name(self) -> &'static str {
        TABLE[self as usize].name
    }

    /// The object identifier in DER, with its tag and length.
    pub(crate) fn oid(self) -> &'static [u8] {
        &TABLE[self as usize].oid
    }
}

impl fmt::Display for PreHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
