//! The key under which Vault's clients wrap what they import, and the unwrapping.
//!
//! It is stored as any other key, so that replicas share it and backups hold it. Its name is not a
//! valid one, so no call can reach it.

use std::sync::Arc;

use aws_lc_rs::key_wrap::{AES_128, AES_256, AesKek, KeyWrapPadded};
use aws_lc_rs::rsa::{OaepAlgorithm, OaepPrivateDecryptingKey, PrivateDecryptingKey};
use lattisign_core::{Algorithm, PrivateKey};
use zeroize::Zeroizing;

use super::call::Call;
use super::import::{Import, KEY_GENERATION_MICROS};
use super::state::Service;
use super::transaction::{AuditNote, Change};
use crate::auth::Action;
use crate::error::{Error, Result};
use crate::keyring::Version;
use crate::model::{KeyRecord, Purpose};
use crate::pool::Cost;
use crate::store::EditContext;

const NAME: &str = ".wrapping";
const MODULUS_BYTES: usize = 512;

/// An AES key under RSA-OAEP, followed by PKCS#8 under that key with AES-KWP (RFC 5649).
pub(crate) struct WrappedKey {
    pub(crate) ciphertext: Vec<u8>,
    pub(crate) oaep: &'static OaepAlgorithm,
}

impl Service {
    /// Returns the public half as PEM. The first call makes the key.
    pub(crate) async fn wrapping_key(self: &Arc<Self>, call: &Call) -> Result<String> {
        self.audit_if_denied(call, "", call.principal.authorize_on_any_key(Action::Manage)).await?;
        let _making = self.making_wrapping_key.lock().await;
        if self.find_wrapping_key().await.is_none() {
            self.make_wrapping_key(call).await?;
        }
        let version = self.find_wrapping_key().await.ok_or(Error::StoreUnwritable)?;
        Ok(self.pool.engine.public_key(&version).to_pem().unwrap_or_default())
    }

    /// The caller must be allowed `action` on the key `name`, so that no other can test ciphertexts.
    pub(crate) async fn unwrap_key(
        &self,
        call: &Call,
        (action, name): (Action, &str),
        wrapped: WrappedKey,
    ) -> Result<Import> {
        self.authorize(call, action, name).await?;
        let version = self.find_wrapping_key().await.ok_or_else(|| {
            Error::precondition("there is no wrapping key yet; read `wrapping_key` first")
        })?;
        let unwrap = move || {
            wrapped.unwrap(version.private_key()?).map(Import::Der).ok_or_else(|| {
                // One message covers every step, so that it tells nothing about the padding.
                Error::invalid(
                    "cannot unwrap `ciphertext`: it is damaged, or was made for another wrapping \
                     key or `hash_function`",
                )
            })
        };
        self.offload(call, Cost::new(KEY_GENERATION_MICROS, 0), unwrap).await?
    }

    async fn find_wrapping_key(&self) -> Option<Arc<Version>> {
        self.replica.sync_if_shared().await;
        self.replica.keys.get(NAME)?.versions.last().cloned()
    }

    async fn make_wrapping_key(self: &Arc<Self>, call: &Call) -> Result<()> {
        let algorithm: Algorithm = "RSA-4096".parse()?;
        let secret = self
            .new_secret(call.principal.id(), &call.timings, Import::Nothing, None, algorithm)
            .await?;
        let create = move |old: Option<KeyRecord>, context: EditContext<'_>| {
            // Another replica may have made one meanwhile.
            if let Some(old) = old {
                return Ok((old, AuditNote::default()));
            }
            let mut key = KeyRecord { purpose: Purpose::Wrapping, ..KeyRecord::new(algorithm) };
            let version = secret.add_to(&mut key, secret.kind(), context, 0)?;
            Ok((key, AuditNote::new(version, "made the wrapping key")))
        };
        self.transact(Change::new(call, NAME), Box::new(create)).await.map(drop)
    }
}

impl WrappedKey {
    fn unwrap(&self, with: &PrivateKey) -> Option<Zeroizing<Vec<u8>>> {
        let (wrapped_aes_key, wrapped) = self.ciphertext.split_at_checked(MODULUS_BYTES)?;
        let rsa = PrivateDecryptingKey::from_pkcs8(&with.to_der()?).ok()?;
        let mut buffer = Zeroizing::new([0; MODULUS_BYTES]);
        let aes_key = (OaepPrivateDecryptingKey::new(rsa).ok()?)
            .decrypt(self.oaep, wrapped_aes_key, &mut *buffer, None)
            .ok()?;
        let cipher = if aes_key.len() == 16 { &AES_128 } else { &AES_256 };
        let mut der = Zeroizing::new(vec![0; wrapped.len()]);
        let length =
            AesKek::new(cipher, aes_key).ok()?.unwrap_with_padding(wrapped, &mut der).ok()?.len();
        der.truncate(length);
        Some(der)
    }
}
