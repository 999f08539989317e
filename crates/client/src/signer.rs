//! Signs content of any size with a stored key.

use lattisign_core::{Padding, PublicKey, Randomness};
use lattisign_proto::v1;

use crate::client::Client;
use crate::content::{Content, run_blocking};
use crate::error::Error;
use crate::hashing;
use crate::versions::decode_public_key;

/// Signs with one version of a stored key. [`Client::signer`] makes one.
///
/// μ depends on the public key, so a signer stays with its version even if the key rotates. Make a
/// new signer for each job, and the next job uses the new version.
#[derive(Clone, Debug)]
pub struct Signer {
    client: Client,
    pub(crate) key: String,
    version: u32,
    public_key: PublicKey,
    pub(crate) chain_pem: String,
    deterministic: bool,
}

impl Client {
    /// Fetches the current version of the key with this name. The grant `sign` is enough.
    ///
    /// # Errors
    /// [`Error::Status`] if the key is missing, is disabled or may not be used.
    pub async fn signer(&self, key: &str) -> Result<Signer, Error> {
        let request = v1::GetPublicKeyRequest { key: key.into(), ..Default::default() };
        let current = self.call(request).await?;
        Ok(Signer {
            client: self.clone(),
            key: key.into(),
            version: current.version,
            public_key: decode_public_key(&current)?,
            chain_pem: current.chain_pem,
            deterministic: false,
        })
    }
}

impl Signer {
    /// The public key that verifies this signer's signatures.
    pub fn public_key(&self) -> &PublicKey {
        &self.public_key
    }

    /// The number of the version that signs.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// Chooses whether to sign without fresh randomness, so that equal content gets equal
    /// signatures. The default is hedged signing.
    #[must_use]
    pub fn deterministic(mut self, deterministic: bool) -> Self {
        self.deterministic = deterministic;
        self
    }

    /// Hashes the content, and has the server sign the result.
    ///
    /// # Errors
    /// [`Error::Algorithm`], before anything is read, if the key cannot honour the content's options
    /// or deterministic signing. [`Error::Read`], [`Error::TooLarge`], or an error of the call.
    pub async fn sign(&self, content: Content) -> Result<v1::SignResponse, Error> {
        self.sign_with_note(content, None).await
    }

    /// `note` takes the place of the content's own note for the audit log.
    pub(crate) async fn sign_with_note(
        &self,
        mut content: Content,
        note: Option<String>,
    ) -> Result<v1::SignResponse, Error> {
        let Self { version, deterministic, .. } = *self;
        let algorithm = self.public_key.algorithm();
        content.check(algorithm)?;
        // Without its usual padding, RSA is deterministic too.
        if deterministic && content.options.padding != Some(Padding::Pkcs1v15) {
            algorithm.check_randomness(Randomness::Deterministic)?;
        }
        let keys = [self.public_key.clone()];
        let hash = move || Ok((hashing::hash(&mut content, &keys)?.remove(0), content.into_note()));
        let (input, own_note) = run_blocking(hash).await?;
        let (key, note) = (self.key.clone(), note.unwrap_or(own_note));
        let request = v1::SignRequest { key, version, deterministic, note, ..input.into_request() };
        self.client.call(request).await
    }
}
