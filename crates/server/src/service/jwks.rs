//! JWK sets: that of one key, and the shared one of all published `jwt` keys.

use std::sync::Arc;

use lattisign_proto::v1;

use super::call::Call;
use super::state::Service;
use crate::auth::Action;
use crate::error::{Error, Result};
use crate::formats::jwks::JwkSet;
use crate::keyring::{Key, KeySet};
use crate::model::Purpose;
use crate::pool::Cost;
use crate::replica::Consistency;

/// The most versions in one set. Only the shared set can reach this.
const MAX_JWKS_VERSIONS: usize = 20_000;

pub(crate) struct Jwks {
    pub(crate) set: Arc<JwkSet>,
    pub(crate) max_age_seconds: u32,
    pub(crate) is_published: bool,
}

impl Service {
    pub(crate) async fn get_jwks(&self, call: &Call, request: v1::GetJwksRequest) -> Result<Jwks> {
        let is_current = self.replica.sync_if_shared().await == Consistency::Confirmed;
        let (set, is_published) = if request.key.is_empty() {
            let shared = self.replica.keys.shared_jwks();
            let KeySet { keys, jwks } = &*shared;
            (jwks.get_or_try_init(|| self.build_jwks(call, keys)).await?.clone(), true)
        } else {
            let key = self.find_key(call, Action::Read, &request.key).await?;
            key.record.purpose.require(Purpose::Jwt, &key.name)?;
            let build = || self.build_jwks(call, std::slice::from_ref(&key));
            let set = key.jwks.get_or_init(Box::default).get_or_try_init(build).await?;
            (set.clone(), key.record.published)
        };
        // A cached set that lacks a version would be believed for a long time. Only published keys
        // make their new versions wait for caches.
        let max_age_seconds = if is_current && is_published { self.jwks_cache_seconds } else { 0 };
        Ok(Jwks { set, max_age_seconds, is_published })
    }

    async fn build_jwks(&self, call: &Call, keys: &[Arc<Key>]) -> Result<Arc<JwkSet>> {
        let count: usize = keys.iter().map(|key| key.versions.len()).sum();
        if count > MAX_JWKS_VERSIONS {
            return Err(Error::Precondition(format!(
                "the published `jwt` keys have {count} enabled versions, and a JWK set holds at \
                 most {MAX_JWKS_VERSIONS}; disable old versions, or use each key's own set"
            )));
        }
        let versions: Vec<_> = keys.iter().flat_map(|key| &key.versions).cloned().collect();
        let engine = self.pool.engine.clone();
        let cost = engine.cost_of_jwks(&versions).and_then(Cost::new(count, 0));
        self.offload(call, cost, move || {
            let jwks: Result<_> =
                versions.iter().map(|version| engine.jwk(version).cloned()).collect();
            Ok(Arc::new(JwkSet::new(jwks?)))
        })
        .await?
    }
}
