//! The store's cryptography.
//!
//! The master key seals the data key and backups (AES-256-GCM). The data key is three random parts.
//! The first seals secrets and authenticates rows (HMAC-SHA-256), and is replaced whenever the
//! master key is. The others hash tokens and chain audit lines, and last as long as the store.

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, MAX_TAG_LEN, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::{hkdf, hmac};
use zeroize::Zeroizing;

use super::error::StoreError;

pub(crate) const MASTER_KEY_ID_LEN: usize = 16;
const PART_LEN: usize = 32;
pub(crate) const DATA_KEY_LEN: usize = 3 * PART_LEN;

/// One value of a row, or of what a secret is bound to.
#[derive(Clone, Copy)]
pub(crate) enum Field<'a> {
    Text(&'a str),
    Bytes(&'a [u8]),
    Number(i64),
}

/// Encodes each field with its type and length, so that no two lists have the same encoding.
fn encode(fields: &[Field<'_>]) -> Vec<u8> {
    let mut encoded = Vec::with_capacity(256);
    let mut put = |tag: u8, bytes: &[u8]| {
        encoded.push(tag);
        encoded.extend((bytes.len() as u64).to_be_bytes());
        encoded.extend(bytes);
    };
    for field in fields {
        match field {
            Field::Text(text) => put(b't', text.as_bytes()),
            Field::Bytes(bytes) => put(b'b', bytes),
            Field::Number(number) => put(b'n', &number.to_be_bytes()),
        }
    }
    encoded
}

pub(crate) struct MasterKey {
    /// The id names the key without revealing it. It tells a wrong key from a damaged store.
    pub(crate) id: Vec<u8>,
    wrapping: Cipher,
    pub(crate) backups: Cipher,
}

impl MasterKey {
    pub(crate) fn new(text: &str) -> Self {
        let root = Root::new("lattisign master key", text.as_bytes());
        let id = hmac::sign(&root.mac_key("id"), b"").as_ref()[..MASTER_KEY_ID_LEN].to_vec();
        Self { id, wrapping: root.cipher("wrap"), backups: root.cipher("backups") }
    }

    pub(super) fn wrap(&self, data_key: &DataKey) -> Result<Vec<u8>, StoreError> {
        self.wrapping.seal(&[Field::Text("data key")], &*data_key.material)
    }

    pub(super) fn unwrap(&self, wrapped: &[u8]) -> Option<DataKey> {
        let material = self.wrapping.open(&[Field::Text("data key")], wrapped)?;
        Some(DataKey::new(material.as_array()?))
    }
}

pub(crate) struct DataKey {
    pub(crate) material: Zeroizing<[u8; DATA_KEY_LEN]>,
    pub(super) secrets: Cipher,
    rows: hmac::Key,
    logins: hmac::Key,
    pub(crate) tokens: TokenHasher,
}

impl DataKey {
    pub(crate) fn generate() -> Result<Self, StoreError> {
        Ok(Self::new(&*random()?))
    }

    pub(crate) fn new(material: &[u8; DATA_KEY_LEN]) -> Self {
        let root = Root::new("lattisign data key", &material[..PART_LEN]);
        let tokens = hmac::Key::new(hmac::HMAC_SHA256, &material[PART_LEN..2 * PART_LEN]);
        Self {
            material: Zeroizing::new(*material),
            secrets: root.cipher("secrets"),
            rows: root.mac_key("rows"),
            logins: root.mac_key("logins"),
            tokens: TokenHasher(tokens),
        }
    }

    /// Replaces the first part, so that whoever knows this key can open or forge no later row.
    pub(crate) fn successor(&self) -> Result<Self, StoreError> {
        let mut material = random::<DATA_KEY_LEN>()?;
        material[PART_LEN..].copy_from_slice(&self.material[PART_LEN..]);
        Ok(Self::new(&material))
    }

    pub(super) fn is_of_same_store(&self, other: &Self) -> bool {
        verify_slices_are_equal(&self.material[PART_LEN..], &other.material[PART_LEN..]).is_ok()
    }

    pub(super) fn seals_like(&self, other: &Self) -> bool {
        verify_slices_are_equal(&self.material[..PART_LEN], &other.material[..PART_LEN]).is_ok()
    }

    /// A mark stays authentic across rotations of the master key.
    pub(super) fn mark_mac(&self, fields: &[Field<'_>]) -> Vec<u8> {
        let key = Root::new("lattisign marks", &self.material[PART_LEN..]).mac_key("marks");
        hmac::sign(&key, &encode(fields)).as_ref().to_vec()
    }

    pub(crate) fn audit_secret(&self) -> &[u8; PART_LEN] {
        self.material.last_chunk().expect("there are three parts")
    }

    /// The key of this MAC changes with the master key, so a rotation ends every login.
    pub(crate) fn login_mac(&self, login: &[u8]) -> hmac::Tag {
        hmac::sign(&self.logins, login)
    }

    pub(super) fn row_mac(&self, fields: &[Field<'_>]) -> Vec<u8> {
        hmac::sign(&self.rows, &encode(fields)).as_ref().to_vec()
    }

    pub(super) fn row_is_authentic(&self, fields: &[Field<'_>], mac: &[u8]) -> bool {
        hmac::verify(&self.rows, &encode(fields), mac).is_ok()
    }
}

/// The hash is keyed, so a copy of the database does not help to guess a weak token.
#[derive(Clone)]
pub(crate) struct TokenHasher(hmac::Key);

impl TokenHasher {
    pub(crate) fn hash(&self, token: &[u8]) -> [u8; 32] {
        hmac::sign(&self.0, token).as_ref().try_into().expect("SHA-256 gives 32 bytes")
    }
}

/// Seals as a random nonce, the ciphertext and the tag.
pub(crate) struct Cipher(LessSafeKey);

impl Cipher {
    /// What sealing adds to a secret.
    pub(crate) const OVERHEAD: usize = NONCE_LEN + MAX_TAG_LEN;

    pub(crate) fn seal(
        &self,
        bound_to: &[Field<'_>],
        secret: &[u8],
    ) -> Result<Vec<u8>, StoreError> {
        let nonce = *random::<NONCE_LEN>()?;
        let mut body = Zeroizing::new(secret.to_vec());
        let aad = Aad::from(encode(bound_to));
        let tag = (self.0)
            .seal_in_place_separate_tag(Nonce::assume_unique_for_key(nonce), aad, &mut body)
            .expect("a secret is far below GCM's limit");
        Ok([&nonce[..], &body[..], tag.as_ref()].concat())
    }

    pub(crate) fn open(&self, bound_to: &[Field<'_>], sealed: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
        let (nonce, body) = sealed.split_first_chunk::<NONCE_LEN>()?;
        let (nonce, aad) = (Nonce::assume_unique_for_key(*nonce), Aad::from(encode(bound_to)));
        let mut secret = Zeroizing::new(body.to_vec());
        let length = self.0.open_in_place(nonce, aad, &mut secret).ok()?.len();
        secret.truncate(length);
        Some(secret)
    }
}

/// HKDF-SHA-256 over one secret.
struct Root(hkdf::Prk);

impl Root {
    fn new(salt: &str, secret: &[u8]) -> Self {
        Self(hkdf::Salt::new(hkdf::HKDF_SHA256, salt.as_bytes()).extract(secret))
    }

    fn cipher(&self, purpose: &str) -> Cipher {
        let info = [purpose.as_bytes()];
        let key = self.0.expand(&info, &AES_256_GCM).expect("32 bytes is within HKDF's limit");
        Cipher(LessSafeKey::new(UnboundKey::from(key)))
    }

    fn mac_key(&self, purpose: &str) -> hmac::Key {
        let info = [purpose.as_bytes()];
        self.0.expand(&info, hmac::HMAC_SHA256).expect("32 bytes is within HKDF's limit").into()
    }
}

pub(super) fn random<const N: usize>() -> Result<Zeroizing<[u8; N]>, StoreError> {
    let mut bytes = Zeroizing::new([0; N]);
    getrandom::fill(&mut *bytes).map_err(StoreError::Random)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::Field::{Number, Text};
    use super::*;

    #[test]
    fn a_secret_opens_only_where_it_was_sealed() {
        let key = DataKey::generate().unwrap();
        let context = [Text("a"), Number(1), Text("b")];
        let sealed = key.secrets.seal(&context, b"seed").unwrap();
        assert_eq!(*key.secrets.open(&context, &sealed).unwrap(), b"seed");
        assert!(key.secrets.open(&[Text("a"), Number(2), Text("b")], &sealed).is_none());
        assert!(DataKey::generate().unwrap().secrets.open(&context, &sealed).is_none());
        assert!((0..sealed.len()).all(|cut| key.secrets.open(&context, &sealed[..cut]).is_none()));
    }

    #[test]
    fn text_cannot_move_between_the_fields_of_a_row() {
        let key = DataKey::generate().unwrap();
        let mac = key.row_mac(&[Text("ab"), Text("c")]);
        assert!(key.row_is_authentic(&[Text("ab"), Text("c")], &mac));
        assert!(!key.row_is_authentic(&[Text("a"), Text("bc")], &mac));
    }
}
