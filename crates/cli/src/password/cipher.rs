//! The ciphers that OpenSSL and Bouncy Castle encrypt keys with. They are only used to decrypt.

use aes::{Aes128, Aes192, Aes256};
use aes_gcm::aead::Aead;
use aria::{Aria128, Aria192, Aria256};
use camellia::{Camellia128, Camellia192, Camellia256};
use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::consts::{U12, U16};
use cbc::cipher::{
    BlockCipherDecrypt, BlockCipherEncrypt, BlockModeDecrypt, KeyInit, KeyIvInit, StreamCipher,
};
use sha2::digest::block_buffer::BlockSizes;
use zeroize::Zeroizing;

use self::Mode::{Cbc, Cfb, Ctr, Ecb, Gcm, KeyWrap, KeyWrapPadded, Ofb};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Ecb,
    Cbc,
    Cfb,
    Ofb,
    Ctr,
    Gcm,
    KeyWrap,
    KeyWrapPadded,
}

type Plaintext = Option<Zeroizing<Vec<u8>>>;

/// Decrypts with a mode, a key, an IV and a ciphertext.
type Decrypt = fn(Mode, &[u8], &[u8], &[u8]) -> Plaintext;

struct BlockCipher {
    /// The name in a `DEK-Info` header.
    name: &'static str,
    key_len: usize,
    decrypt: Decrypt,
    /// The prefix of its object identifiers.
    arc: &'static str,
    /// The last number of each identifier, and the mode that it stands for.
    modes: &'static [(u8, Mode)],
}

const fn row(
    name: &'static str,
    key_len: usize,
    decrypt: Decrypt,
    arc: &'static str,
    modes: &'static [(u8, Mode)],
) -> BlockCipher {
    BlockCipher { name, key_len, decrypt, arc, modes }
}

const AES: &str = "2.16.840.1.101.3.4.1";
const ARIA: &str = "1.2.410.200046.1.1";
const CAMELLIA: &str = "0.3.4401.5.3.1.9";
const CAMELLIA_CBC: &str = "1.2.392.200011.61.1.1.1";

#[rustfmt::skip]
static TABLE: &[BlockCipher] = &[
    row("AES-128", 16, aes_modes::<Aes128>, AES, &[(1, Ecb), (2, Cbc), (3, Ofb), (4, Cfb), (5, KeyWrap), (6, Gcm), (8, KeyWrapPadded)]),
    row("AES-192", 24, aes_modes::<Aes192>, AES, &[(21, Ecb), (22, Cbc), (23, Ofb), (24, Cfb), (25, KeyWrap), (26, Gcm), (28, KeyWrapPadded)]),
    row("AES-256", 32, aes_modes::<Aes256>, AES, &[(41, Ecb), (42, Cbc), (43, Ofb), (44, Cfb), (45, KeyWrap), (46, Gcm), (48, KeyWrapPadded)]),
    row("ARIA-128", 16, with_ctr::<Aria128>, ARIA, &[(1, Ecb), (2, Cbc), (3, Cfb), (4, Ofb), (5, Ctr)]),
    row("ARIA-192", 24, with_ctr::<Aria192>, ARIA, &[(6, Ecb), (7, Cbc), (8, Cfb), (9, Ofb), (10, Ctr)]),
    row("ARIA-256", 32, with_ctr::<Aria256>, ARIA, &[(11, Ecb), (12, Cbc), (13, Cfb), (14, Ofb), (15, Ctr)]),
    row("CAMELLIA-128", 16, with_ctr::<Camellia128>, CAMELLIA, &[(1, Ecb), (3, Ofb), (4, Cfb), (9, Ctr)]),
    row("CAMELLIA-192", 24, with_ctr::<Camellia192>, CAMELLIA, &[(21, Ecb), (23, Ofb), (24, Cfb), (29, Ctr)]),
    row("CAMELLIA-256", 32, with_ctr::<Camellia256>, CAMELLIA, &[(41, Ecb), (43, Ofb), (44, Cfb), (49, Ctr)]),
    row("CAMELLIA-128", 16, with_ctr::<Camellia128>, CAMELLIA_CBC, &[(2, Cbc)]),
    row("CAMELLIA-192", 24, with_ctr::<Camellia192>, CAMELLIA_CBC, &[(3, Cbc)]),
    row("CAMELLIA-256", 32, with_ctr::<Camellia256>, CAMELLIA_CBC, &[(4, Cbc)]),
    row("SM4", 16, with_ctr::<sm4::Sm4>, "1.2.156.10197.1.104", &[(1, Ecb), (2, Cbc), (3, Ofb), (4, Cfb), (7, Ctr)]),
    row("DES-EDE3", 24, basic_modes::<des::TdesEde3>, "1.2.840.113549.3", &[(7, Cbc)]),
    row("DES-EDE", 16, basic_modes::<des::TdesEde2>, "1.3.14.3.2", &[(17, Ecb)]),
];

/// A block cipher in one of its modes.
#[derive(Clone, Copy)]
pub(super) struct Cipher {
    block_cipher: &'static BlockCipher,
    pub(super) mode: Mode,
}

impl Cipher {
    pub(super) fn with_oid(oid: &str) -> Option<Self> {
        let (arc, last) = oid.rsplit_once('.')?;
        TABLE.iter().filter(|row| row.arc == arc).find_map(|block_cipher| {
            let &(_, mode) = block_cipher.modes.iter().find(|row| last.parse() == Ok(row.0))?;
            Some(Self { block_cipher, mode })
        })
    }

    /// Finds a cipher by a name such as `AES-256-CBC`.
    pub(super) fn with_name(name: &str) -> Option<Self> {
        let (name, mode) = name.rsplit_once('-')?;
        let modes = [("ECB", Ecb), ("CBC", Cbc), ("CFB", Cfb), ("OFB", Ofb)];
        let (_, mode) = modes.into_iter().find(|row| row.0 == mode)?;
        Some(Self { block_cipher: TABLE.iter().find(|row| row.name == name)?, mode })
    }

    pub(super) fn key_len(self) -> usize {
        self.block_cipher.key_len
    }

    /// Returns `None` if the padding or the tag is wrong, or `iv` has the wrong length.
    pub(super) fn decrypt(self, key: &[u8], iv: &[u8], ciphertext: &[u8]) -> Plaintext {
        (self.block_cipher.decrypt)(self.mode, key, iv, ciphertext)
    }
}

fn basic_modes<C>(mode: Mode, key: &[u8], iv: &[u8], ciphertext: &[u8]) -> Plaintext
where
    C: BlockCipherDecrypt + BlockCipherEncrypt + KeyInit,
    C::BlockSize: BlockSizes,
{
    in_place(ciphertext, |buffer| {
        match mode {
            Ecb => {
                let cipher = ecb::Decryptor::<C>::new_from_slice(key).ok()?;
                return cipher.decrypt_padded::<Pkcs7>(buffer).ok();
            }
            Cbc => {
                let cipher = cbc::Decryptor::<C>::new_from_slices(key, iv).ok()?;
                return cipher.decrypt_padded::<Pkcs7>(buffer).ok();
            }
            Cfb => cfb_mode::Decryptor::<C>::new_from_slices(key, iv).ok()?.decrypt(buffer),
            Ofb => ofb::Ofb::<C>::new_from_slices(key, iv).ok()?.apply_keystream(buffer),
            _ => return None,
        }
        Some(buffer)
    })
}

fn with_ctr<C>(mode: Mode, key: &[u8], iv: &[u8], ciphertext: &[u8]) -> Plaintext
where
    C: BlockCipherDecrypt + BlockCipherEncrypt<BlockSize = U16> + KeyInit,
{
    if mode != Ctr {
        return basic_modes::<C>(mode, key, iv, ciphertext);
    }
    in_place(ciphertext, |buffer| {
        ctr::Ctr128BE::<C>::new_from_slices(key, iv).ok()?.apply_keystream(buffer);
        Some(buffer)
    })
}

fn aes_modes<C>(mode: Mode, key: &[u8], iv: &[u8], ciphertext: &[u8]) -> Plaintext
where
    C: BlockCipherDecrypt + BlockCipherEncrypt<BlockSize = U16> + KeyInit,
{
    match mode {
        Gcm => {
            let cipher = aes_gcm::AesGcm::<C, U12>::new_from_slice(key).ok()?;
            cipher.decrypt(iv.try_into().ok()?, ciphertext).ok().map(Zeroizing::new)
        }
        KeyWrap => in_place(ciphertext, |buffer| {
            aes_kw::AesKw::<C>::new_from_slice(key).ok()?.unwrap_key(ciphertext, buffer).ok()
        }),
        KeyWrapPadded => in_place(ciphertext, |buffer| {
            aes_kw::AesKwp::<C>::new_from_slice(key).ok()?.unwrap_key(ciphertext, buffer).ok()
        }),
        _ => basic_modes::<C>(mode, key, iv, ciphertext),
    }
}

/// Runs `decrypt` on a copy of `ciphertext`. It returns the start of the copy as the plaintext.
fn in_place(ciphertext: &[u8], decrypt: impl FnOnce(&mut [u8]) -> Option<&[u8]>) -> Plaintext {
    let mut buffer = Zeroizing::new(ciphertext.to_vec());
    let len = decrypt(&mut buffer)?.len();
    buffer.truncate(len);
    Some(buffer)
}
