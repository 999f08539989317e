//! The hash functions of HashML-DSA and of the hybrids.

use aws_lc_rs::digest as aws_lc;
use lattisign_core::PreHash;
use sha3::digest::{ExtendableOutput, FixedOutput, Update};

use crate::error::Error;

/// Every function that the client can compute, the most common first.
pub const PRE_HASHES: [PreHash; 12] = {
    use PreHash::*;
    [
        Sha256, Sha512, Sha384, Shake256, Shake128, Sha3_256, Sha3_512, Sha3_384, Sha512_256,
        Sha224, Sha512_224, Sha3_224,
    ]
};

/// AWS-LC is the fastest, and the other crates supply the functions that it lacks.
pub(crate) enum PreHasher {
    AwsLc(aws_lc::Context),
    Sha512_224(sha2::Sha512_224),
    Sha3_224(sha3::Sha3_224),
    Shake128(sha3::Shake128),
    Shake256(sha3::Shake256),
}

impl PreHasher {
    pub(crate) fn new(hash: PreHash) -> Result<Self, Error> {
        let algorithm = match hash {
            PreHash::Sha224 => &aws_lc::SHA224,
            PreHash::Sha256 => &aws_lc::SHA256,
            PreHash::Sha384 => &aws_lc::SHA384,
            PreHash::Sha512 => &aws_lc::SHA512,
            PreHash::Sha512_256 => &aws_lc::SHA512_256,
            PreHash::Sha3_256 => &aws_lc::SHA3_256,
            PreHash::Sha3_384 => &aws_lc::SHA3_384,
            PreHash::Sha3_512 => &aws_lc::SHA3_512,
            PreHash::Sha512_224 => return Ok(Self::Sha512_224(Default::default())),
            PreHash::Sha3_224 => return Ok(Self::Sha3_224(Default::default())),
            PreHash::Shake128 => return Ok(Self::Shake128(Default::default())),
            PreHash::Shake256 => return Ok(Self::Shake256(Default::default())),
            _ => return Err(Error::settings(format_args!("this client cannot compute {hash}"))),
        };
        Ok(Self::AwsLc(aws_lc::Context::new(algorithm)))
    }

    pub(crate) fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::AwsLc(hasher) => hasher.update(bytes),
            Self::Sha512_224(hasher) => hasher.update(bytes),
            Self::Sha3_224(hasher) => hasher.update(bytes),
            Self::Shake128(hasher) => hasher.update(bytes),
            Self::Shake256(hasher) => hasher.update(bytes),
        }
    }

    pub(crate) fn finish(self) -> Vec<u8> {
        match self {
            Self::AwsLc(hasher) => hasher.finish().as_ref().to_vec(),
            Self::Sha512_224(hasher) => hasher.finalize_fixed().to_vec(),
            Self::Sha3_224(hasher) => hasher.finalize_fixed().to_vec(),
            Self::Shake128(hasher) => squeeze(hasher, PreHash::Shake128),
            Self::Shake256(hasher) => squeeze(hasher, PreHash::Shake256),
        }
    }
}

fn squeeze(hasher: impl ExtendableOutput, hash: PreHash) -> Vec<u8> {
    let mut digest = vec![0; hash.digest_len()];
    hasher.finalize_xof_into(&mut digest);
    digest
}

#[test]
fn each_name_computes_its_own_function() {
    // The first bytes of each digest of "abc", as Python's hashlib computes it.
    for (name, start) in [
        ("SHA2-224", "23097d223405d822"),
        ("SHA2-256", "ba7816bf8f01cfea"),
        ("SHA2-384", "cb00753f45a35e8b"),
        ("SHA2-512", "ddaf35a193617aba"),
        ("SHA2-512/224", "4634270f707b6a54"),
        ("SHA2-512/256", "53048e2681941ef9"),
        ("SHA3-224", "e642824c3f8cf24a"),
        ("SHA3-256", "3a985da74fe225b2"),
        ("SHA3-384", "ec01498288516fc9"),
        ("SHA3-512", "b751850b1a57168a"),
        ("SHAKE-128", "5881092dd818bf5c"),
        ("SHAKE-256", "483366601360a877"),
    ] {
        let hash: PreHash = name.parse().unwrap();
        let mut hasher = PreHasher::new(hash).unwrap();
        hasher.update(b"a");
        hasher.update(b"bc");
        let digest = hasher.finish();
        assert_eq!((hex::encode(&digest[..8]), digest.len()), (start.into(), hash.digest_len()));
    }
}
