//! Creating and changing keys.

use std::sync::Arc;

use lattisign_core::Algorithm;
use lattisign_proto::v1;

use super::algorithms::stated_algorithm;
use super::call::Call;
use super::import::{Import, take_import};
use super::state::Service;
use super::transaction::{AuditNote, Change};
use crate::auth::Action;
use crate::clock::unix_now;
use crate::error::{Error, Result};
use crate::model::{Ancestor, KeyRecord, Purpose, State, Transition, check_name};
use crate::store::EditContext;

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
        let import = take_import!(request)?;
        self.create_with(call, request, import).await
    }

    /// `import` takes the place of the request's own secret.
    pub(crate) async fn create_with(
        self: &Arc<Self>,
        call: &Call,
        request: v1::CreateKeyRequest,
        import: Import,
    ) -> Result<v1::Key> {
        let v1::CreateKeyRequest { name, algorithm, purpose, published, first_version, .. } =
            request;
        let action = match request.shared_jwks {
            Some(true) => Action::AdministerAll,
            _ if published || matches!(import, Import::PublicPem(_)) => Action::Administer,
            _ => Action::Manage,
        };
        self.authorize(call, action, &name).await?;
        check_name(&name)?;
        // Tools create a key again to be sure that it exists, and an RSA key takes seconds to make.
        require_unused(&name, self.replica.keys.get(&name).map(|key| key.record.state))?;
        let limits = call.principal.token().map(|token| token.key_limits()).unwrap_or_default();
        let change = Change { reads_others: !limits.is_empty(), ..Change::new(call, &name) };
        let (imported, stated) = (import.is_some(), stated_algorithm(&algorithm)?);
        let secret = self
            .new_secret(call.principal.id(), &call.timings, import, stated, Algorithm::default())
            .await?;
        let algorithm = secret.kind().algorithm;
        let mut key = KeyRecord {
            purpose: Purpose::choose(&purpose, algorithm)?,
            precompute: request.precompute.unwrap_or(true),
            exportable: request.exportable,
            imported,
            rotation_period_seconds: request.rotation_period_seconds,
            rotation_notice_seconds: request.rotation_notice_seconds,
            protected: request.protected,
            counts_against: limits.iter().map(|limit| limit.id.clone()).collect(),
            ..KeyRecord::new(algorithm)
        };
        let kind = key.admit(secret.kind(), &request.jwt_algorithm)?;
        Publication::of(call, Some(published), request.shared_jwks).apply(&mut key)?;
        let replica = self.replica.clone();
        let create = move |old: Option<KeyRecord>, context: EditContext<'_>| {
            require_unused(context.name, old.map(|old| old.state))?;
            let is_reached = |limit: &&Ancestor| replica.keys.made_by(&limit.id) >= limit.max_keys;
            if let Some(Ancestor { name, max_keys, .. }) = limits.iter().find(is_reached) {
                return Err(Error::Precondition(format!(
                    "the token `{name}` and its descendants have made {max_keys} keys, which is \
                     its `max_keys`"
                )));
            }
            key.skip_to(first_version, context.now)?;
            let version = secret.add_to(&mut key, kind, context, 0)?;
            let (purpose, settings, verify_only) =
                (key.purpose.name(), settings(&key), kind.verify_only);
            let detail = format!(
                "algorithm={algorithm} purpose={purpose} imported={imported} {settings} \
                 verify_only={verify_only}"
            );
            Ok((key, AuditNote::new(version, detail)))
        };
        let key = self.transact(change, Box::new(create)).await?;
        Ok(key.describe(&name, self.replica.activation_time()))
    }

    pub(crate) async fn update_key(
        self: &Arc<Self>,
        call: &Call,
        request: v1::UpdateKeyRequest,
    ) -> Result<v1::Key> {
        let action = match (request.published, request.shared_jwks) {
            (_, Some(true)) => Action::AdministerAll,
            _ if request.protected == Some(false) => Action::AdministerAll,
            (None, None) => Action::Manage,
            _ => Action::Administer,
        };
        let publication = Publication::of(call, request.published, request.shared_jwks);
        let name = request.key.clone();
        self.authorize(call, action, &name).await?;
        self.edit_and_describe(call, &name, move |key, EditContext { name, now, .. }| {
            key.require_not_deleted(name)?;
            key.set_min_versions(
                name,
                request.min_verifying_version,
                request.min_signing_version,
                now,
            )?;
            request.protected.map(|protected| key.set_protected(protected)).transpose()?;
            set(&mut key.precompute, request.precompute);
            publication.apply(key)?;
            set(&mut key.rotation_period_seconds, request.rotation_period_seconds);
            set(&mut key.rotation_notice_seconds, request.rotation_notice_seconds);
            set(&mut key.policy.deletion_allowed, request.deletion_allowed);
            let detail = format!(
                "{} min_decryption_version={} min_encryption_version={} deletion_allowed={}",
                settings(key),
                key.min_verifying_version(),
                key.policy.min_signing_version,
                key.policy.deletion_allowed,
            );
            Ok(AuditNote::new(0, detail))
        })
        .await
    }

    pub(crate) async fn disable_key(
        self: &Arc<Self>,
        call: &Call,
        v1::DisableKeyRequest { key, version, compromised }: v1::DisableKeyRequest,
    ) -> Result<v1::Key> {
        if !compromised {
            return self.transition(call, &key, version, Transition::Disable).await;
        }
        self.authorize(call, Action::Manage, &key).await?;
        self.edit_and_describe(call, &key, move |key, EditContext { name, now, .. }| {
            key.mark_compromised(name, version, now)?;
            Ok(AuditNote::new(version, "compromised=true"))
        })
        .await
    }

    transitions! {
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
            Ok(AuditNote::new(version, detail))
        })
        .await
    }

    /// Edits a key for a caller who is already authorized, and describes the result.
    pub(super) async fn edit_and_describe(
        self: &Arc<Self>,
        call: &Call,
        name: &str,
        edit: impl FnOnce(&mut KeyRecord, EditContext<'_>) -> Result<AuditNote> + Send + 'static,
    ) -> Result<v1::Key> {
        let key = self.edit_key(Change::new(call, name), edit).await?;
        Ok(key.describe(name, self.replica.activation_time()))
    }
}

/// What a request asks about who may see a key.
struct Publication {
    published: Option<bool>,
    shared_jwks: Option<bool>,
    is_by_admin: bool,
}

impl Publication {
    fn of(call: &Call, published: Option<bool>, shared_jwks: Option<bool>) -> Self {
        Self { published, shared_jwks, is_by_admin: call.principal.may(Action::AdministerAll, "") }
    }

    /// Verifiers trust every key of the shared JWK set, so no team may add one. A key that a team
    /// has unpublished stays out too, because the team could import a version meanwhile.
    fn apply(self, key: &mut KeyRecord) -> Result<()> {
        if self.shared_jwks.is_some() && key.purpose != Purpose::Jwt {
            return Err(Error::invalid("`shared_jwks` is only for a key whose purpose is `jwt`"));
        }
        let is_by_team = self.published == Some(!key.published) && !self.is_by_admin;
        key.shared_jwks = self.shared_jwks.or(is_by_team.then_some(false)).or(key.shared_jwks);
        set(&mut key.published, self.published);
        Ok(())
    }
}

fn require_unused(name: &str, state: Option<State>) -> Result<()> {
    match state {
        Some(State::Destroyed) => Err(Error::KeyDestroyed { key: name.into() }),
        Some(_) => Err(Error::KeyExists { key: name.into() }),
        None => Ok(()),
    }
}

fn set<T>(setting: &mut T, wanted: Option<T>) {
    if let Some(value) = wanted {
        *setting = value;
    }
}

fn settings(key: &KeyRecord) -> String {
    let KeyRecord { precompute, published, exportable, protected, .. } = key;
    format!(
        "precompute={precompute} published={published} exportable={exportable} \
         rotation_period_seconds={} rotation_notice_seconds={} protected={protected} shared_jwks={}",
        key.rotation_period_seconds,
        key.rotation_notice_seconds,
        key.is_in_shared_jwks()
    )
}
