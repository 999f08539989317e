//! The rules of a key's life, as changes to its record.

use lattisign_core::{Algorithm, Backend, Input, PrivateKey, Randomness};
use lattisign_proto::v1;

use crate::error::{Code, Error, Result};
use crate::store::{DataKey, KeyRecord, Place, Purpose, State, VersionRecord};

/// A key is one record, and its description one reply.
const MAX_VERSIONS: usize = 10_000;

/// A secret that has been seen to work with its public key. No other is stored.
pub(crate) struct Proven(PrivateKey, Backend);

impl Proven {
    pub(crate) fn new(secret: PrivateKey, backend: Backend) -> Result<Self> {
        let public = secret.public_key(backend);
        let works = if secret.algorithm().is_kem() {
            let sent = public.encapsulate(backend)?;
            let received = secret.decapsulate(&sent.ciphertext, backend)?;
            received == sent.shared_secret
        } else {
            let input = Input::message(b"lattisign self-test");
            let signature = secret.sign(input, Randomness::Hedged, backend)?.signature;
            public.verify(input, &signature, backend).is_ok()
        };
        works
            .then_some(Self(secret, backend))
            .ok_or_else(|| Error::internal("a new key failed its test"))
    }

    pub(crate) fn algorithm(&self) -> Algorithm {
        self.0.algorithm()
    }
}

/// A change of state that a caller may ask for.
#[derive(Clone, Copy)]
pub(crate) enum Transition {
    Disable,
    Enable,
    Destroy { at: i64 },
    CancelDestruction,
}

impl State {
    fn after(self, transition: Transition) -> Option<Self> {
        use {State::*, Transition::*};
        Some(match (self, transition) {
            (Enabled | Disabled, Disable) => Disabled,
            (Enabled | Disabled, Enable) => Enabled,
            (Enabled | Disabled, Destroy { at }) => {
                PendingDestruction { destroy_at: at, was_enabled: self == Enabled }
            }
            (PendingDestruction { .. }, Destroy { .. }) => self,
            (PendingDestruction { was_enabled: true, .. }, CancelDestruction) => Enabled,
            (PendingDestruction { was_enabled: false, .. }, CancelDestruction) => Disabled,
            (Enabled | Disabled, CancelDestruction) => self,
            (PendingDestruction { .. }, Disable | Enable) | (Destroyed, _) => return None,
        })
    }

    fn destroy_at(self) -> Option<i64> {
        match self {
            Self::PendingDestruction { destroy_at, .. } => Some(destroy_at),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Enabled => "enabled",
            Self::Disabled => "disabled",
            Self::PendingDestruction { .. } => "pending_destruction",
            Self::Destroyed => "destroyed",
        }
    }

    /// The error for a call that this state stands in the way of. Version 0 is the whole key.
    pub(crate) fn obstacle(self, key: &str, version: u32) -> Error {
        let condition = match self {
            Self::PendingDestruction { .. } => "waiting to be destroyed, which can be cancelled",
            _ => self.name(),
        };
        let message = match version {
            0 => format!("the key `{key}` is {condition}"),
            _ => format!("version {version} of the key `{key}` is {condition}"),
        };
        Error::new(Code::FailedPrecondition, message)
    }
}

impl KeyRecord {
    /// A key with the default settings, whose first version signs at once.
    pub(crate) fn new(name: &str, secret: &Proven, data_key: &DataKey, now: i64) -> Result<Self> {
        let mut key = Self::blank(secret.0.algorithm());
        key.rotate(name, secret, data_key, now, 0)?;
        Ok(key)
    }

    pub(crate) fn blank(algorithm: Algorithm) -> Self {
        Self {
            algorithm: algorithm.name().into(),
            purpose: Purpose::all_of(algorithm)[0],
            state: State::Enabled,
            precompute: true,
            published: false,
            exportable: false,
            imported: false,
            rotation_period_seconds: 0,
            versions: Vec::new(),
            bounds: Default::default(),
        }
    }

    /// Adds a version that signs `delay` seconds from now. A disabled key may be rotated, so that
    /// it need not come back with the version that it was disabled for.
    pub(crate) fn rotate(
        &mut self,
        name: &str,
        Proven(secret, backend): &Proven,
        data_key: &DataKey,
        now: i64,
        delay: u32,
    ) -> Result<()> {
        self.require_changeable(name)?;
        if self.versions.len() >= MAX_VERSIONS {
            let message = format!("a key has at most {MAX_VERSIONS} versions; create another");
            return Err(Error::new(Code::FailedPrecondition, message));
        }
        let version = self.versions.len() as u32 + 1;
        let place = Place { key: name, version, algorithm: secret.algorithm() };
        self.versions.push(VersionRecord {
            version,
            state: State::Enabled,
            created_at: now,
            activates_at: now + i64::from(delay),
            held_back: false,
            secret: Some(place.seal(secret, data_key, *backend)?),
        });
        Ok(())
    }

    /// Whether its versions are in the server's JWK set.
    pub(crate) fn is_published_for_jwt(&self) -> bool {
        self.published && self.purpose == Purpose::Jwt
    }

    pub(crate) fn require_changeable(&self, name: &str) -> Result<()> {
        match self.state {
            State::Enabled | State::Disabled => Ok(()),
            state => Err(state.obstacle(name, 0)),
        }
    }

    /// Changes the state of one version, or for 0 that of the whole key.
    pub(crate) fn apply(
        &mut self,
        name: &str,
        number: u32,
        transition: Transition,
        now: i64,
    ) -> Result<()> {
        let next =
            |state: State| state.after(transition).ok_or_else(|| state.obstacle(name, number));
        if matches!(transition, Transition::CancelDestruction) {
            self.require_cancellable(name, number)?;
        }
        if number == 0 {
            self.state = next(self.state)?;
            return Ok(());
        }
        self.version(name, number)?;
        let version = &mut self.versions[number as usize - 1];
        version.state = next(version.state)?;
        version.held_back = version.state != State::Enabled && !version.is_active(now);
        Ok(())
    }

    /// A cancellation aimed beside the destruction must not look as if it had saved the secret.
    fn require_cancellable(&self, name: &str, number: u32) -> Result<()> {
        const MOST_NAMED: usize = 20;
        let pending = self.versions.iter().filter(|it| it.state.destroy_at().is_some());
        let mut pending = pending.map(|it| it.version.to_string());
        let named: Vec<_> = pending.by_ref().take(MOST_NAMED).collect();
        let message = match (number, self.state.destroy_at()) {
            (0, None) if !named.is_empty() => format!(
                "only versions of the key `{name}` are waiting to be destroyed; cancel each by \
                 its `version`: {}{}",
                named.join(", "),
                if pending.next().is_some() { " and more" } else { "" }
            ),
            (1.., Some(_)) => format!(
                "the whole key `{name}` is waiting to be destroyed; cancel that first, with no \
                 `version`"
            ),
            _ => return Ok(()),
        };
        Err(Error::new(Code::FailedPrecondition, message))
    }

    pub(crate) fn version(&self, name: &str, number: u32) -> Result<&VersionRecord> {
        self.versions.get((number as usize).wrapping_sub(1)).ok_or_else(|| {
            Error::new(Code::NotFound, format!("the key `{name}` has no version {number}"))
        })
    }

    /// The newest version whose time has come. If it is withdrawn, no older one takes its place:
    /// that may be the very one that the key was rotated away from.
    pub(crate) fn current_version(&self, now: i64) -> u32 {
        self.versions.iter().rfind(|it| it.is_active(now)).map_or(1, |it| it.version)
    }

    /// When the current version may next change by itself.
    pub(crate) fn next_activation(&self, now: i64) -> Option<i64> {
        let waiting = self.versions.iter().rev().take_while(|it| !it.is_active(now));
        waiting.filter(|it| !it.held_back).map(|it| it.activates_at).min()
    }

    /// When its schedule asks for a new version, whether or not there is room for one.
    pub(crate) fn rotation_due(&self) -> Option<i64> {
        let period = i64::from(self.rotation_period_seconds);
        let newest = self.versions.last().filter(|_| period > 0 && self.state == State::Enabled)?;
        Some(newest.created_at.saturating_add(period))
    }

    pub(crate) fn next_rotation(&self) -> Option<i64> {
        self.rotation_due().filter(|_| self.versions.len() < MAX_VERSIONS)
    }

    pub(crate) fn next_destruction(&self) -> Option<i64> {
        let versions = self.versions.iter().filter_map(|version| version.state.destroy_at());
        versions.chain(self.state.destroy_at()).min()
    }

    /// Erases the secrets whose waiting period is over, and returns their numbers. The record
    /// stays, so that the name is never given to another key.
    pub(crate) fn destroy_what_is_due(&mut self, now: i64) -> Vec<u32> {
        let due = |state: State| state.destroy_at().is_some_and(|at| at <= now);
        let whole_key = due(self.state);
        if whole_key {
            self.state = State::Destroyed;
        }
        let doomed = self.versions.iter_mut().filter(|version| whole_key || due(version.state));
        doomed
            .filter_map(|version| {
                version.state = State::Destroyed;
                version.secret.take().map(|_| version.version)
            })
            .collect()
    }

    pub(crate) fn postpone_destruction(&mut self, until: i64) {
        for state in self.versions.iter_mut().map(|it| &mut it.state).chain([&mut self.state]) {
            if let State::PendingDestruction { destroy_at, .. } = state {
                *destroy_at = until.max(*destroy_at);
            }
        }
    }

    pub(crate) fn describe(&self, name: &str, now: i64) -> v1::Key {
        let describe = |version: &VersionRecord| v1::KeyVersion {
            version: version.version,
            created_at: version.created_at,
            activates_at: version.activates_at,
            state: version.state.name().into(),
            destroy_at: version.state.destroy_at().unwrap_or(0),
        };
        v1::Key {
            name: name.into(),
            algorithm: self.algorithm.clone(),
            current_version: self.current_version(now),
            versions: self.versions.iter().map(describe).collect(),
            precompute: self.precompute,
            published: self.published,
            exportable: self.exportable,
            state: self.state.name().into(),
            destroy_at: self.state.destroy_at().unwrap_or(0),
            rotation_period_seconds: self.rotation_period_seconds,
            next_rotation_at: self.next_rotation().unwrap_or(0),
            min_signing_version: self.bounds.oldest_signing,
            purpose: self.purpose.name().into(),
            warning: self.algorithm().ok().and_then(Algorithm::warning).unwrap_or("").into(),
        }
    }
}

impl VersionRecord {
    /// One that was to sign at once does so even where the clock is behind its maker's.
    fn is_active(&self, now: i64) -> bool {
        !self.held_back && self.activates_at <= now.max(self.created_at)
    }
}
