//! Adding a version to a key, which may change its algorithm.

use std::sync::Arc;

use lattisign_core::{Algorithm, Tier};
use lattisign_proto::v1;

use super::algorithms::stated_algorithm;
use super::call::Call;
use super::import::{Import, take_import};
use super::state::Service;
use super::transaction::AuditNote;
use crate::auth::Action;
use crate::error::{Error, Result};
use crate::model::KeyRecord;
use crate::store::{EditContext, SelfTestedKey};

/// A change becomes visible within this many seconds of its timestamp, which is rounded down and
/// taken before the commit.
const SECONDS_TO_PUBLISH: u32 = 2;

impl Service {
    pub(crate) async fn rotate_key(
        self: &Arc<Self>,
        call: &Call,
        mut request: v1::RotateKeyRequest,
    ) -> Result<v1::Key> {
        let import = take_import!(request)?;
        self.rotate_with(call, request, import).await
    }

    /// `import` takes the place of the request's own secret.
    pub(crate) async fn rotate_with(
        self: &Arc<Self>,
        call: &Call,
        request: v1::RotateKeyRequest,
        import: Import,
    ) -> Result<v1::Key> {
        // Whoever imports a version can forge under the key's name.
        if import.is_some() {
            self.authorize(call, Action::Administer, &request.key).await?;
        }
        match self.try_rotating(call, &request, import.clone()).await {
            // The failed transaction has brought memory up to date.
            Err(Error::AlgorithmChanged) => self.try_rotating(call, &request, import).await,
            outcome => outcome,
        }
    }

    async fn try_rotating(
        self: &Arc<Self>,
        call: &Call,
        request: &v1::RotateKeyRequest,
        import: Import,
    ) -> Result<v1::Key> {
        let name = &request.key;
        let previous =
            self.find_key(call, Action::Manage, name).await?.record.newest_kind().algorithm;
        let stated = stated_algorithm(&request.algorithm)?;
        self.authorize_algorithm(call, name, previous, stated.unwrap_or(previous)).await?;
        // The secret is made before the transaction, which holds up every other change.
        let imported = import.is_some();
        let secret =
            self.new_secret(call.principal.id(), &call.timings, import, stated, previous).await?;
        // An imported PEM names its own algorithm.
        self.authorize_algorithm(call, name, previous, secret.kind().algorithm).await?;
        let rotation = Rotation {
            imported,
            jwt_algorithm: request.jwt_algorithm.clone(),
            number: request.version,
            requested_delay: request.activate_after_seconds,
            ..self.rotation(secret, previous)
        };
        // Every verifier of the shared JWK set would trust an imported version.
        let if_shared =
            if imported { call.principal.authorize(Action::AdministerAll, name) } else { Ok(()) };
        let rotate = move |key: &mut KeyRecord, context: EditContext<'_>| {
            if key.is_in_shared_jwks() || key.shared_jwks == Some(true) {
                if_shared?;
            }
            rotation.apply(key, context)
        };
        let rotated = self.edit_and_describe(call, name, rotate).await;
        self.audit_if_denied(call, name, rotated).await
    }

    /// Only `admin` may change a key to an algorithm outside the standard tier.
    async fn authorize_algorithm(
        &self,
        call: &Call,
        name: &str,
        previous: Algorithm,
        next: Algorithm,
    ) -> Result<()> {
        if next == previous || next.tier() == Tier::Standard {
            return Ok(());
        }
        self.authorize(call, Action::AdministerAll, name).await
    }

    /// A rotation with the default settings.
    pub(super) fn rotation(&self, secret: SelfTestedKey, previous: Algorithm) -> Rotation {
        Rotation {
            secret,
            previous,
            imported: false,
            jwt_algorithm: String::new(),
            number: 0,
            requested_delay: None,
            notice: 0,
            replica_lag: self.replica.activation_delay(),
            jwks_cache_time: self.jwks_cache_seconds,
        }
    }
}

/// A new version, and the times in seconds that decide how long it waits before it signs.
pub(super) struct Rotation {
    secret: SelfTestedKey,
    /// The key's algorithm when the secret was made and the caller authorized. If it has changed
    /// since, this rotation could take the key back to a classical one.
    previous: Algorithm,
    imported: bool,
    jwt_algorithm: String,
    /// The number that the caller expects the version to have, or 0.
    number: u32,
    requested_delay: Option<u32>,
    /// Verifiers with a saved bundle need this long to fetch it again.
    pub(super) notice: u32,
    /// Every replica must know the version before it signs, or one would reject its signatures.
    replica_lag: u32,
    /// For a published `jwt` key, so must every verifier's cache.
    jwks_cache_time: u32,
}

impl Rotation {
    pub(super) fn apply(self, key: &mut KeyRecord, context: EditContext<'_>) -> Result<AuditNote> {
        key.require_not_deleted(context.name)?;
        if key.newest_kind().algorithm != self.previous {
            return Err(Error::AlgorithmChanged);
        }
        let kind = key.admit(self.secret.kind(), &self.jwt_algorithm)?;
        self.require_not_compromised(key, context)?;
        if ![0, key.versions.len() as u32 + 1].contains(&self.number) {
            return self.add_private_half(key, context);
        }
        let delay = self.requested_delay.unwrap_or_else(|| self.default_delay(key));
        let version = self.secret.add_to(key, kind, context, delay)?;
        let detail = format!(
            "activates_at={} algorithm={} imported={} verify_only={}",
            context.now + i64::from(delay),
            kind.algorithm,
            self.imported,
            kind.verify_only
        );
        Ok(AuditNote::new(version, detail))
    }

    fn default_delay(&self, key: &KeyRecord) -> u32 {
        let until_known = if key.has_public_jwks() && self.jwks_cache_time > 0 {
            self.replica_lag.max(SECONDS_TO_PUBLISH).saturating_add(self.jwks_cache_time)
        } else {
            self.replica_lag
        };
        until_known.max(self.notice)
    }

    /// Importing a compromised key again would undo its mark.
    fn require_not_compromised(&self, key: &KeyRecord, context: EditContext<'_>) -> Result<()> {
        for version in key.versions.iter().filter(|version| self.imported && version.compromised) {
            if self.secret.is_same_as(key, version, context)? {
                let number = version.version;
                let message = format!("this is the key of version {number}, which is compromised");
                return Err(Error::Precondition(message));
            }
        }
        Ok(())
    }

    /// Lets a version that only verifies sign, once its key could leave its old home after all.
    fn add_private_half(self, key: &mut KeyRecord, context: EditContext<'_>) -> Result<AuditNote> {
        let (number, next) = (self.number, key.versions.len() + 1);
        let refuse = |why: &str| Err(Error::Precondition(format!("`version` is {number}, {why}")));
        let Ok(version) = key.version(context.name, number) else {
            return refuse(&format!("and the next one is {next}"));
        };
        if !self.imported || self.secret.kind().verify_only || !version.verify_only {
            return refuse(&format!("which exists; the next one is {next}"));
        }
        if version.state.is_deleted() || !self.secret.is_same_as(key, version, context)? {
            return refuse("and this is not the private half of its public key");
        }
        if self.requested_delay.is_some_and(|delay| delay > 0) || !self.jwt_algorithm.is_empty() {
            return refuse("which keeps its time of activation and its `jwt_algorithm`");
        }
        let secret = Some(self.secret.seal(context.name, number, context.data_key)?);
        let version = &mut key.versions[number as usize - 1];
        (version.secret, version.verify_only) = (secret, false);
        Ok(AuditNote::new(number, "imported its private half"))
    }
}
