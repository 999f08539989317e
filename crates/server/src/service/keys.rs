//! Creating, describing and changing keys.

use std::sync::Arc;

use lattisign_proto::v1;

use super::change::{Change, Moment, Note};
use super::page::{Page, check_name};
use super::secrets::Import;
use super::{Call, Service, no_such_key};
use crate::access::Action;
use crate::clock::unix_now;
use crate::error::{Code, Error, Result};
use crate::keyring::{Key, is_key_name};
use crate::lifecycle::{Proven, Transition};
use crate::offer::stated_algorithm;
use crate::pool::Errand;
use crate::store::{KeyRecord, Purpose, State};

/// Keeps a page of keys with long histories within what gRPC clients accept by default.
const MOST_VERSIONS_IN_A_PAGE: usize = 20_000;

/// From a change's time until it is seen: that time is rounded down, and the commit follows it.
const SECONDS_TO_PUBLISH: u32 = 2;

macro_rules! transitions {
    ($($method:ident($request:ident) => $transition:expr;)+) => {
        $(pub(crate) async fn $method(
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
        let imported = import.is_some();
        let secret = self.prove(import, stated_algorithm(&algorithm)?).await?;
        let algorithm = secret.algorithm();
        let purpose = Purpose::choose(&purpose, algorithm)?;

        let create = move |old: Option<KeyRecord>, Moment { name, data_key, now }: Moment<'_>| {
            if let Some(old) = old {
                let message = match old.state {
                    State::Destroyed => {
                        format!("the key `{name}` was destroyed; choose a new name")
                    }
                    _ => format!("a key named `{name}` exists"),
                };
                return Err(Error::new(Code::AlreadyExists, message));
            }
            let key = KeyRecord {
                purpose,
                precompute: request.precompute.unwrap_or(true),
                published,
                exportable: request.exportable,
                imported,
                rotation_period_seconds: request.rotation_period_seconds,
                ..KeyRecord::new(name, &secret, data_key, now)?
            };
            let detail = format!(
                "algorithm={algorithm} purpose={} imported={imported} {}",
                purpose.name(),
                settings(&key)
            );
            Ok((key, Note { version: 1, detail }))
        };
        Ok(self.describe(&name, &self.change(Change::new(call, &name), create).await?))
    }

    pub(crate) async fn list_keys(
        &self,
        call: &Call,
        request: v1::ListKeysRequest,
    ) -> Result<v1::ListKeysResponse> {
        let mut page = Page::new(request.page_size, &request.page_token)?;
        self.catch_up_if_shared().await;
        let readable = |key: &Key| key.record.published || call.caller.may(Action::Read, &key.name);
        let mut keys = self.replica.keys.page(&page.after, page.size + 1, readable);
        let mut versions = 0;
        let fitting = keys.iter().take_while(|key| {
            versions += key.record.versions.len();
            versions <= MOST_VERSIONS_IN_A_PAGE
        });
        page.size = page.size.min(fitting.count().max(1));
        Ok(v1::ListKeysResponse {
            next_page_token: page.cut(&mut keys, |key| &key.name),
            keys: keys.iter().map(|key| self.describe(&key.name, &key.record)).collect(),
        })
    }

    pub(crate) async fn get_key(&self, call: &Call, request: v1::GetKeyRequest) -> Result<v1::Key> {
        // A client that verifies by mu takes the versions to try from here.
        self.catch_up_if_shared().await;
        let describe = |key: Arc<Key>| Ok(self.describe(&key.name, &key.record));
        self.find(call, Action::Read, &request.key, describe).await
    }

    pub(crate) async fn get_public_key(
        &self,
        call: &Call,
        request: v1::GetPublicKeyRequest,
    ) -> Result<v1::GetPublicKeyResponse> {
        let pick = |key: Arc<Key>| key.version(request.version).cloned();
        let version = self.find(call, Action::Read, &request.key, pick).await?;
        self.pool.run(Errand::public_key(version), call.deadline).await
    }

    pub(crate) async fn list_algorithms(
        &self,
        _: &Call,
        _: v1::ListAlgorithmsRequest,
    ) -> Result<v1::ListAlgorithmsResponse> {
        Ok(self.offer.describe())
    }

    pub(crate) async fn rotate_key(
        self: &Arc<Self>,
        call: &Call,
        request: v1::RotateKeyRequest,
    ) -> Result<v1::Key> {
        let algorithm =
            self.find(call, Action::Manage, &request.key, |key| Ok(key.algorithm)).await?;
        let secret = self.generate(algorithm).await?;
        let delay = self.activation(request.activate_after_seconds);
        let rotate = move |key: &mut KeyRecord, at: Moment<'_>| rotate(key, &secret, at, delay);
        self.edit_key(Change::new(call, &request.key), rotate).await
    }

    pub(crate) async fn update_key(
        self: &Arc<Self>,
        call: &Call,
        request: v1::UpdateKeyRequest,
    ) -> Result<v1::Key> {
        let v1::UpdateKeyRequest { key, precompute, published, rotation_period_seconds } = request;
        let action = if published.is_some() { Action::Administer } else { Action::Manage };
        self.authorize(call, action, &key).await?;
        let update = move |key: &mut KeyRecord, at: Moment<'_>| {
            key.require_changeable(at.name)?;
            key.precompute = precompute.unwrap_or(key.precompute);
            key.published = published.unwrap_or(key.published);
            key.rotation_period_seconds =
                rotation_period_seconds.unwrap_or(key.rotation_period_seconds);
            Ok(Note { version: 0, detail: settings(key) })
        };
        self.edit_key(Change::new(call, &key), update).await
    }

    transitions! {
        disable_key(DisableKeyRequest) => |_| Transition::Disable;
        enable_key(EnableKeyRequest) => |_| Transition::Enable;
        destroy_key(DestroyKeyRequest) => Self::destruction;
        cancel_destruction(CancelDestructionRequest) => |_| Transition::CancelDestruction;
    }

    pub(super) fn destruction(&self) -> Transition {
        Transition::Destroy {
            at: unix_now().saturating_add_unsigned(self.destruction_delay.as_secs()),
        }
    }

    async fn transition(
        self: &Arc<Self>,
        call: &Call,
        name: &str,
        version: u32,
        transition: Transition,
    ) -> Result<v1::Key> {
        self.authorize(call, Action::Manage, name).await?;
        let apply = move |key: &mut KeyRecord, at: Moment<'_>| {
            key.apply(at.name, version, transition, at.now)?;
            let released = matches!(transition, Transition::Disable | Transition::Enable)
                && key.bounds.release(version);
            let detail =
                if released { "min_decryption_version no longer decides its state" } else { "" };
            Ok(Note { version, detail: detail.into() })
        };
        self.edit_key(Change::new(call, name), apply).await
    }

    pub(super) async fn edit_key(
        self: &Arc<Self>,
        change: Change,
        edit: impl FnOnce(&mut KeyRecord, Moment<'_>) -> Result<Note> + Send + 'static,
    ) -> Result<v1::Key> {
        let name = change.name.clone();
        if !is_key_name(&name) {
            return Err(no_such_key(&name));
        }
        let edit = |old: Option<KeyRecord>, at: Moment<'_>| {
            let mut key = old.ok_or_else(|| no_such_key(at.name))?;
            edit(&mut key, at).map(|note| (key, note))
        };
        Ok(self.describe(&name, &self.change(change, edit).await?))
    }

    pub(super) fn activation(&self, asked: Option<u32>) -> Activation {
        Activation { asked, lag: self.replica.activation_delay(), jwks: self.jwks_cache_seconds }
    }

    pub(super) fn describe(&self, name: &str, key: &KeyRecord) -> v1::Key {
        key.describe(name, self.replica.activation_time())
    }
}

/// The seconds for which a new version may have to wait before it signs.
#[derive(Clone, Copy)]
pub(super) struct Activation {
    asked: Option<u32>,
    /// Until every replica knows it.
    lag: u32,
    /// From then until every cached JWK set has it.
    jwks: u32,
}

pub(super) fn rotate(
    key: &mut KeyRecord,
    secret: &Proven,
    at: Moment<'_>,
    Activation { asked, lag, jwks }: Activation,
) -> Result<Note> {
    let delay = asked.unwrap_or(match key.is_published_for_jwt() && jwks > 0 {
        true => lag.max(SECONDS_TO_PUBLISH).saturating_add(jwks),
        false => lag,
    });
    key.rotate(at.name, secret, at.data_key, at.now, delay)?;
    let detail = format!("activates_at={}", at.now + i64::from(delay));
    Ok(Note { version: key.versions.len() as u32, detail })
}

fn settings(key: &KeyRecord) -> String {
    let KeyRecord { precompute, published, exportable, rotation_period_seconds, .. } = key;
    format!(
        "precompute={precompute} published={published} exportable={exportable} \
         rotation_period_seconds={rotation_period_seconds}"
    )
}
