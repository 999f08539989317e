//! The parameter sets, and the layout of their keys.

use lattisign_core_simd::kyber::NttPoly;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Variant {
    MlKem,
    Round3,
    /// Round 3 with AES and SHA-2 in place of Keccak.
    Nineties,
}

pub(crate) struct Params {
    pub(super) variant: Variant,
    pub(super) k: usize,
    pub(super) eta1: usize,
    pub(super) du: usize,
    pub(super) dv: usize,
}

pub(super) const ETA2: usize = 2;
pub(super) const MAX_CIPHERTEXT_BYTES: usize = Params::new(Variant::MlKem, 4).ciphertext_bytes();

pub(crate) static ML_KEM_512: Params = Params::new(Variant::MlKem, 2);
pub(crate) static ML_KEM_768: Params = Params::new(Variant::MlKem, 3);
pub(crate) static ML_KEM_1024: Params = Params::new(Variant::MlKem, 4);
pub(crate) static KYBER_512: Params = Params::new(Variant::Round3, 2);
pub(crate) static KYBER_768: Params = Params::new(Variant::Round3, 3);
pub(crate) static KYBER_1024: Params = Params::new(Variant::Round3, 4);
pub(crate) static KYBER_512_90S: Params = Params::new(Variant::Nineties, 2);
pub(crate) static KYBER_768_90S: Params = Params::new(Variant::Nineties, 3);
pub(crate) static KYBER_1024_90S: Params = Params::new(Variant::Nineties, 4);

impl Params {
    const fn new(variant: Variant, k: usize) -> Self {
        let (du, dv) = if k == 4 { (11, 5) } else { (10, 4) };
        Self { variant, k, eta1: if k == 2 { 3 } else { 2 }, du, dv }
    }

    /// The number of entries in Âᵀ with t̂ as one more row. That layout makes u and v one matrix
    /// product.
    pub(super) const fn matrix_entries(&self) -> usize {
        (self.k + 1) * self.k
    }

    pub(super) const fn vector_bytes(&self) -> usize {
        self.k * NttPoly::BYTES
    }

    pub(super) const fn public_key_bytes(&self) -> usize {
        self.vector_bytes() + 32
    }

    pub(super) const fn private_key_bytes(&self) -> usize {
        self.vector_bytes() + self.public_key_bytes() + 64
    }

    pub(super) const fn ciphertext_bytes(&self) -> usize {
        32 * (self.k * self.du + self.dv)
    }

    pub(super) fn split_private<'a>(&self, key: &'a [u8]) -> PrivateParts<'a> {
        let (s, rest) = key.split_at(self.vector_bytes());
        let (public_key, rest) = rest.split_at(self.public_key_bytes());
        let [public_hash, z] = rest.as_chunks().0 else { unreachable!("the length was checked") };
        PrivateParts { s, public_key, public_hash, z }
    }
}

/// The fields of a decapsulation key.
pub(super) struct PrivateParts<'a> {
    pub(super) s: &'a [u8],
    pub(super) public_key: &'a [u8],
    pub(super) public_hash: &'a [u8; 32],
    pub(super) z: &'a [u8; 32],
}
