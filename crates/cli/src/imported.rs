//! A key as the fields of a request that imports it.

use anyhow::{Context, Result};
use bytes::Bytes;
use lattisign_core::{Algorithm, Backend, PrivateKey, PublicKey};
use lattisign_proto::v1::{CreateKeyRequest, RotateKeyRequest};
use zeroize::Zeroizing;

/// The secret's buffer is wiped when the request is dropped.
pub(crate) struct Imported {
    algorithm: Algorithm,
    seed: Option<Bytes>,
    private_key: Option<Bytes>,
    public_key_pem: Option<String>,
}

impl Imported {
    pub(crate) fn private(key: &PrivateKey) -> Self {
        let seed = key.seed().map(|seed| Bytes::from_owner(Zeroizing::new(seed.to_vec())));
        let private_key =
            seed.is_none().then(|| Bytes::from_owner(key.to_bytes(Backend::detect())));
        Self { algorithm: key.algorithm(), seed, private_key, public_key_pem: None }
    }

    pub(crate) fn public(key: &PublicKey) -> Result<Self> {
        let algorithm = key.algorithm();
        let pem =
            key.to_pem().with_context(|| format!("{algorithm} has no PEM, which that needs"))?;
        Ok(Self { algorithm, seed: None, private_key: None, public_key_pem: Some(pem) })
    }

    pub(crate) fn creation(self, settings: CreateKeyRequest) -> CreateKeyRequest {
        let Self { algorithm, seed, private_key, public_key_pem } = self;
        CreateKeyRequest {
            algorithm: algorithm.to_string(),
            seed,
            private_key,
            public_key_pem,
            ..settings
        }
    }

    pub(crate) fn rotation(self, settings: RotateKeyRequest) -> RotateKeyRequest {
        let Self { algorithm, seed, private_key, public_key_pem } = self;
        RotateKeyRequest {
            algorithm: algorithm.to_string(),
            seed,
            private_key,
            public_key_pem,
            ..settings
        }
    }
}
