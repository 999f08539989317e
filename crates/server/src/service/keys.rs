//! Creating and changing keys.

use std::sync::Arc;

use lattisign_proto::v1;

use super::algorithms::stated_algorithm;
use super::call::Call;
use super::import::Import;
use super::state::Service;
use super::transaction::{AuditNote, Change, EditContext};
use crate::auth::Action;
use crate::clock::unix_now;
use crate::error::{Error, Result};
use crate::model::{KeyRecord, Purpose, State, Transition, check_name};
use crate::store::SelfTestedKey;

/// A change becomes visible within this many seconds of its timestamp, which is rounded down and
/// taken before the commit.
const SECONDS_TO_PUBLISH: u32 = 2;

/// Defines the handlers that only change the state of a key or version.
macro_rules! transitions {
    ($($handler:ident($request:ident) => $transition:expr;)+) => {
        $(pub(crate) async fn $handler(
            self: &Arc<Self>,
            call: &Call,
            v1::$request { key, version }: v1::$request,
        ) -> Result<v1::Key> {
            self.transition(call, &key, version, $transition(&**self)).await
        })+
    };
}

impl Service {
    pub(crate) async fn create_key(
        self: &Arc<Self>,
        call: &Call,
        mut request: v1::CreateKeyRequest,
    ) -> Result<v1::Key> {
        let import = Import::take(&mut request);
        let v1::CreateKeyRequest { name, algorithm, purpose, published, .. } = request;
        let action = if published { Action::Administer } else { Action::Manage };
        self.authorize(call, action, &name).await?;
        check_name(&name)?;
        let (imported, stated) = (import.is_some(), stated_algorithm(&algorithm)?);
        let secret = self.new_secret(call.principal.id(), import, stated).await?;
        let algorithm = secret.algorithm();
        let mut key = KeyRecord {
            purpose: Purpose::choose(&purpose, algorithm)?,
            precompute: request.precompute.unwrap_or(true),
            published,
            exportable: request.exportable,
            imported,
            rotation_period_seconds: request.rotation_period_seconds,
            ..KeyRecord::new(algorithm)
        };
        let create =
            move |old: Option<KeyRecord>, EditContext { name, data_key, now }: EditContext<'_>| {
                match old.map(|old| old.state) {
                    Some(State::Destroyed) => return Err(Error::KeyDestroyed { key: name.into() }),
                    Some(_) => return Err(Error::KeyExists { key: name.into() }),
                    None => {}
                }
                let version = secret.add_to(&mut key, name, data_key, now, 0)?;
                let (purpose, settings) = (key.purpose.name(), settings(&key));
                let detail = format!(
                    "algorithm={algorithm} purpose={purpose} imported={imported} {settings}"
                );
                Ok((key, AuditNote { version, detail }))
            };
        let key = self.transact(Change::new(call, &name), Box::new(create)).await?;
        Ok(key.describe(&name, self.replica.activation_time()))
    }

    pub(crate) async fn rotate_key(
        self: &Arc<Self>,
        call: &Call,
        request: v1::RotateKeyRequest,
    ) -> Result<v1::Key> {
        // This also authorizes the caller.
        let algorithm = self.find_key(call, Action::Manage, &request.key).await?.algorithm;
        // The secret is made before the transaction, which holds up every other change.
        let secret =
            self.new_secret(call.principal.id(), Import::default(), Some(algorithm)).await?;
        let rotation = self.rotation(secret, request.activate_after_seconds);
        self.edit_and_describe(call, &request.key, move |key, context| rotation.apply(key, context))
            .await
    }

    pub(crate) async fn update_key(
        self: &Arc<Self>,
        call: &Call,
        request: v1::UpdateKeyRequest,
    ) -> Result<v1::Key> {
        let v1::UpdateKeyRequest { key, precompute, published, rotation_period_seconds } = request;
        let action = if published.is_some() { Action::Administer } else { Action::Manage };
        self.authorize(call, action, &key).await?;
        self.edit_and_describe(call, &key, move |key, context| {
            key.require_not_deleted(context.name)?;
            key.precompute = precompute.unwrap_or(key.precompute);
            key.published = published.unwrap_or(key.published);
            key.rotation_period_seconds =
                rotation_period_seconds.unwrap_or(key.rotation_period_seconds);
            Ok(AuditNote { version: 0, detail: settings(key) })
        })
        .await
    }

    transitions! {
        disable_key(DisableKeyRequest) => |_| Transition::Disable;
        enable_key(EnableKeyRequest) => |_| Transition::Enable;
        destroy_key(DestroyKeyRequest) => Self::destruction;
        cancel_destruction(CancelDestructionRequest) => |_| Transition::CancelDestruction;
    }

    /// A destruction whose waiting period starts now.
    pub(super) fn destruction(&self) -> Transition {
        let at = unix_now().saturating_add_unsigned(self.destruction_delay.as_secs());
        Transition::Destroy { at }
    }

    async fn transition(
        self: &Arc<Self>,
        call: &Call,
        name: &str,
        version: u32,
        transition: Transition,
    ) -> Result<v1::Key> {
        self.authorize(call, Action::Manage, name).await?;
        self.edit_and_describe(call, name, move |key, context| {
            key.apply(context.name, version, transition, context.now)?;
            let released = matches!(transition, Transition::Disable | Transition::Enable)
                && key.policy.release(version);
            let detail =
                if released { "min_decryption_version no longer decides its state" } else { "" };
            Ok(AuditNote { version, detail: detail.into() })
        })
        .await
    }

    /// Edits a key for a caller who is already authorized, and describes the result.
    async fn edit_and_describe(
        self: &Arc<Self>,
        call: &Call,
        name: &str,
        edit: impl FnOnce(&mut KeyRecord, EditContext<'_>) -> Result<AuditNote> + Send + 'static,
    ) -> Result<v1::Key> {
        let key = self.edit_key(Change::new(call, name), edit).await?;
        Ok(key.describe(name, self.replica.activation_time()))
    }

    pub(super) fn rotation(&self, secret: SelfTestedKey, requested_delay: Option<u32>) -> Rotation {
        Rotation {
            secret,
            requested_delay,
            replica_lag: self.replica.activation_delay(),
            jwks_cache_time: self.jwks_cache_seconds,
        }
    }
}

/// A new version, and the times in seconds that decide how long it waits before it signs.
pub(super) struct Rotation {
    secret: SelfTestedKey,
    requested_delay: Option<u32>,
    /// Every replica must know the version before it signs, or one would reject its signatures.
    replica_lag: u32,
    /// For a key in the shared JWK set, so must every verifier's cache.
    jwks_cache_time: u32,
}

impl Rotation {
    pub(super) fn apply(self, key: &mut KeyRecord, context: EditContext<'_>) -> Result<AuditNote> {
        let EditContext { name, data_key, now } = context;
        let default_delay = if key.is_in_shared_jwks() && self.jwks_cache_time > 0 {
            self.replica_lag.max(SECONDS_TO_PUBLISH).saturating_add(self.jwks_cache_time)
        } else {
            self.replica_lag
        };
        let delay = self.requested_delay.unwrap_or(default_delay);
        let version = self.secret.add_to(key, name, data_key, now, delay)?;
        Ok(AuditNote { version, detail: format!("activates_at={}", now + i64::from(delay)) })
    }
}

fn settings(key: &KeyRecord) -> String {
    let KeyRecord { precompute, published, exportable, rotation_period_seconds, .. } = key;
    format!(
        "precompute={precompute} published={published} exportable={exportable} \
         rotation_period_seconds={rotation_period_seconds}"
    )
}
