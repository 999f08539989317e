//! A key's public halves as one PEM file, for verifiers that work offline.

use std::{fmt::Write, sync::Arc};

use lattisign_proto::v1;

use super::call::Call;
use super::state::Service;
use crate::error::{Error, Result};

/// A bundle of this many of the largest keys stays within what gRPC clients accept by default.
const MAX_BUNDLE_VERSIONS: usize = 1000;

/// A reply that is the file itself on HTTP, and a message that holds it on gRPC.
pub(crate) struct PemFile<M> {
    pub(crate) pem: Arc<str>,
    pub(crate) message: fn(String) -> M,
}

impl Service {
    pub(crate) async fn get_bundle(
        &self,
        call: &Call,
        request: v1::GetBundleRequest,
    ) -> Result<PemFile<v1::GetBundleResponse>> {
        let key = self.read_key(call, &request.key).await?;
        let (name, count) = (&key.name, key.versions.len());
        if count == 0 {
            return Err(key.why_unusable());
        } else if count > MAX_BUNDLE_VERSIONS {
            return Err(Error::Precondition(format!(
                "the key `{name}` has {count} enabled versions, and a bundle holds at most \
                 {MAX_BUNDLE_VERSIONS}; disable old versions"
            )));
        }
        if let Some(version) =
            key.versions.iter().find(|version| version.algorithm().oid().is_none())
        {
            let (number, algorithm) = (version.number, version.algorithm());
            return Err(Error::Precondition(format!(
                "version {number} of the key `{name}` is {algorithm}, which has no PEM"
            )));
        }
        let engine = self.pool.engine.clone();
        let cost = engine.cost_of_deriving(key.versions.iter());
        self.offload(call, cost, move || {
            let mut pem = String::new();
            for version in key.versions.iter().rev() {
                let block = engine.public_key(version).to_pem().unwrap_or_default();
                _ = write!(pem, "# {}, version {}\n{block}", key.name, version.number);
            }
            PemFile { pem: pem.into(), message: |pem| v1::GetBundleResponse { pem } }
        })
        .await
    }
}
