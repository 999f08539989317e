//! Creating and describing keys.

use std::sync::Arc;

use base64_simd::URL_SAFE_NO_PAD;
use lattisign_core::{Algorithm, PrivateKey};
use lattisign_proto::v1;
use zeroize::Zeroizing;

use super::{Call, Service};
use crate::access::Action;
use crate::error::{Error, Result};
use crate::keyring::{Key, is_key_name};
use crate::pool::PublicKeyTask;

const DEFAULT_PAGE_SIZE: usize = 100;
const MAX_PAGE_SIZE: usize = 1000;

impl Service {
    pub(crate) async fn create_key(
        self: &Arc<Self>,
        call: &Call,
        request: v1::CreateKeyRequest,
    ) -> Result<v1::Key> {
        let v1::CreateKeyRequest { name, algorithm, precompute, published, seed } = request;
        let seed = seed.map(|seed| Zeroizing::new(Vec::from(seed)));
        call.caller.authorize(Action::Manage, &name)?;
        if published {
            call.caller.authorize(Action::Publish, &name)?;
        }
        if !is_key_name(&name) {
            return Err(Error::invalid(
                "`name` must be 1 to 128 ASCII letters, digits, `.`, `_` or `-`, \
                 and begin with a letter or digit",
            ));
        }
        let algorithm =
            if algorithm.is_empty() { Algorithm::default() } else { algorithm.parse()? };
        let secret = match seed {
            Some(seed) => PrivateKey::from_seed(algorithm, &seed)?,
            None => PrivateKey::generate(algorithm)?,
        };
        let precompute = precompute.unwrap_or(true);
        let key = Arc::new(Key { precompute, published, ..Key::new(name, secret) });

        // A task of its own: a caller who hangs up must not leave a key on disk but not in memory.
        let (service, caller) = (self.clone(), call.caller.clone());
        let creation = tokio::spawn(async move {
            service.store.insert_key(&key).await?;
            service.keyring.put(key.clone());
            tracing::info!(key = key.name, %algorithm, caller = caller.name(), "key created");
            Ok(describe(&key))
        });
        creation.await.map_err(Error::internal)?
    }

    pub(crate) async fn list_keys(
        &self,
        call: &Call,
        request: v1::ListKeysRequest,
    ) -> Result<v1::ListKeysResponse> {
        let size = match request.page_size {
            0 => DEFAULT_PAGE_SIZE,
            size => MAX_PAGE_SIZE.min(size as usize),
        };
        let after = (URL_SAFE_NO_PAD.decode_to_vec(&request.page_token).ok())
            .and_then(|name| String::from_utf8(name).ok())
            .filter(|name| name.is_empty() || is_key_name(name))
            .ok_or_else(|| {
                Error::invalid("`page_token` is not a `next_page_token` of this list")
            })?;
        let readable = |key: &Key| key.published || call.caller.may(Action::Read, &key.name);
        let keys = self.keyring.page(&after, size + 1, readable);
        Ok(v1::ListKeysResponse {
            next_page_token: match keys.len() > size {
                true => URL_SAFE_NO_PAD.encode_to_string(&keys[size - 1].name),
                false => String::new(),
            },
            keys: keys.iter().take(size).map(|key| describe(key)).collect(),
        })
    }

    pub(crate) async fn get_key(&self, call: &Call, request: v1::GetKeyRequest) -> Result<v1::Key> {
        self.key_for(&call.caller, Action::Read, &request.key).map(|key| describe(&key))
    }

    pub(crate) async fn get_public_key(
        &self,
        call: &Call,
        request: v1::GetPublicKeyRequest,
    ) -> Result<v1::GetPublicKeyResponse> {
        let key = self.key_for(&call.caller, Action::Read, &request.key)?;
        self.pool.run(PublicKeyTask(key.version(request.version)?.clone()), call.deadline).await
    }
}

fn describe(key: &Key) -> v1::Key {
    v1::Key {
        name: key.name.clone(),
        algorithm: key.algorithm.name().into(),
        current_version: key.current_version,
        versions: (key.versions.iter())
            .map(|version| v1::KeyVersion {
                version: version.number,
                created_at: version.created_at,
            })
            .collect(),
        precompute: key.precompute,
        published: key.published,
    }
}
