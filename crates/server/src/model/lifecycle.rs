//! The life cycle of a key: rotating, disabling and destroying, as changes to its record.

use super::key::{KeyRecord, MAX_VERSIONS};
use super::purpose::Purpose;
use super::version::{SealedSecret, State, VersionKind, VersionRecord};
use crate::error::{Error, Result};

/// A change of state that a caller may ask for.
#[derive(Clone, Copy)]
pub(crate) enum Transition {
    Disable,
    Enable,
    Destroy { at: i64 },
    CancelDestruction,
}

impl Transition {
    /// The next state, or `None` if this transition is not allowed from `state`.
    fn apply_to(self, state: State) -> Option<State> {
        use {State::*, Transition::*};
        Some(match (state, self) {
            (Enabled | Disabled, Disable) => Disabled,
            (Enabled | Disabled, Enable) => Enabled,
            (Enabled | Disabled, Destroy { at }) => {
                PendingDestruction { destroy_at: at, was_enabled: state == Enabled }
            }
            (PendingDestruction { .. }, Destroy { .. }) => state,
            (PendingDestruction { was_enabled: true, .. }, CancelDestruction) => Enabled,
            (PendingDestruction { was_enabled: false, .. }, CancelDestruction) => Disabled,
            (Enabled | Disabled, CancelDestruction) => state,
            (PendingDestruction { .. }, Disable | Enable) | (Destroyed, _) => return None,
        })
    }
}

impl KeyRecord {
    /// Makes the first version that is added get this number.
    pub(crate) fn skip_to(&mut self, first_version: u32, now: i64) -> Result<()> {
        if first_version as usize > MAX_VERSIONS {
            return Err(Error::invalid(format!("`first_version` is at most {MAX_VERSIONS}")));
        }
        self.versions.extend((1..first_version).map(|number| VersionRecord::skipped(number, now)));
        Ok(())
    }

    /// Checks a new version against the key's purpose, and applies a request's `jwt_algorithm`.
    pub(crate) fn admit(&self, kind: VersionKind, jwt_algorithm: &str) -> Result<VersionKind> {
        self.purpose.require_possible(kind.algorithm)?;
        if kind.verify_only && self.purpose == Purpose::Kem {
            return Err(Error::invalid("`public_key_pem` is for signing keys, and not for a KEM"));
        }
        if !jwt_algorithm.is_empty() && self.purpose != Purpose::Jwt {
            return Err(Error::invalid("`jwt_algorithm` is for a key whose purpose is `jwt`"));
        }
        kind.with_jwt_algorithm(jwt_algorithm, self.newest_kind().jwt_pss)
    }

    /// Adds a version that signs `delay` seconds from `now`, and returns its number. `seal` gets
    /// that number, because a secret is sealed to it.
    ///
    /// A disabled key may be rotated, so that it need not come back with the version for which it
    /// was disabled.
    pub(crate) fn add_version(
        &mut self,
        name: &str,
        kind: VersionKind,
        seal: impl FnOnce(u32) -> Result<SealedSecret>,
        now: i64,
        delay: u32,
    ) -> Result<u32> {
        self.require_not_deleted(name)?;
        if self.versions.len() >= MAX_VERSIONS {
            let message = format!("a key has at most {MAX_VERSIONS} versions; create another");
            return Err(Error::Precondition(message));
        }
        let version = self.versions.len() as u32 + 1;
        self.versions.push(VersionRecord {
            version,
            state: State::Enabled,
            created_at: now,
            activates_at: now + i64::from(delay),
            held_back: false,
            secret: Some(seal(version)?),
            algorithm: Some(kind.algorithm).filter(|algorithm| *algorithm != self.first_algorithm),
            verify_only: kind.verify_only,
            compromised: false,
            jwt_pss: kind.jwt_pss,
            certificates: None,
        });
        Ok(version)
    }

    pub(crate) fn require_not_deleted(&self, name: &str) -> Result<()> {
        if self.state.is_deleted() { Err(self.unusable(name)) } else { Ok(()) }
    }

    /// Changes the state of one version, or of the whole key if `number` is 0.
    pub(crate) fn apply(
        &mut self,
        name: &str,
        number: u32,
        transition: Transition,
        now: i64,
    ) -> Result<()> {
        match transition {
            Transition::CancelDestruction => self.require_cancellable(name, number)?,
            Transition::Enable => self.require_not_compromised(name, number)?,
            Transition::Destroy { .. } if self.protected => {
                return Err(Error::Precondition(format!(
                    "the key `{name}` is protected; an admin must clear `protected` before it or \
                     a version can be destroyed"
                )));
            }
            Transition::Destroy { .. } | Transition::Disable => {}
        }
        if number == 0 {
            self.state = transition.apply_to(self.state).ok_or_else(|| self.unusable(name))?;
            return Ok(());
        }
        let old = self.version(name, number)?;
        let state =
            transition.apply_to(old.state).ok_or_else(|| self.version_unusable(name, old))?;
        let version = &mut self.versions[number as usize - 1];
        version.state = state;
        version.held_back = state != State::Enabled && !version.is_active(now);
        Ok(())
    }

    /// Disables one version for good. For 0, it disables the key, and every version for good.
    pub(crate) fn mark_compromised(&mut self, name: &str, number: u32, now: i64) -> Result<()> {
        // A destruction that is cancelled must not bring the version back.
        let disabled = |state| match state {
            State::Enabled => State::Disabled,
            State::PendingDestruction { destroy_at, .. } => {
                State::PendingDestruction { destroy_at, was_enabled: false }
            }
            State::Disabled | State::Destroyed => state,
        };
        match number {
            0 => self.state = disabled(self.state),
            _ => _ = self.version(name, number)?,
        }
        for version in &mut self.versions {
            if [0, version.version].contains(&number) && version.state != State::Destroyed {
                version.held_back = !version.is_active(now);
                (version.state, version.compromised) = (disabled(version.state), true);
                self.policy.release(version.version);
            }
        }
        Ok(())
    }

    fn require_not_compromised(&self, name: &str, number: u32) -> Result<()> {
        let mut kept = self.versions.iter().filter(|version| version.state != State::Destroyed);
        let message = match number {
            0 if kept.clone().next().is_some() && kept.all(|version| version.compromised) => {
                format!("every version of the key `{name}` is compromised; rotate it first")
            }
            1.. if self.version(name, number)?.compromised => format!(
                "version {number} of the key `{name}` is compromised, and is never enabled again"
            ),
            _ => return Ok(()),
        };
        Err(Error::Precondition(message))
    }

    /// The mark must not promise to keep a secret that is about to be erased.
    pub(crate) fn set_protected(&mut self, protected: bool) -> Result<()> {
        if protected && self.next_destruction().is_some() {
            return Err(Error::precondition(
                "a version is waiting to be destroyed; cancel that, or wait, before `protected`",
            ));
        }
        self.protected = protected;
        Ok(())
    }

    /// Refuses to cancel for the whole key when only versions are pending, and the reverse. Such a
    /// call would succeed without saving the secret.
    fn require_cancellable(&self, name: &str, number: u32) -> Result<()> {
        const MAX_LISTED: usize = 20;
        let pending = self.versions.iter().filter(|version| version.state.destroy_at().is_some());
        let mut pending = pending.map(|version| version.version.to_string());
        let listed: Vec<_> = pending.by_ref().take(MAX_LISTED).collect();
        let message = match (number, self.state.destroy_at()) {
            (0, None) if !listed.is_empty() => format!(
                "only versions of the key `{name}` are waiting to be destroyed; cancel each by \
                 its `version`: {}{}",
                listed.join(", "),
                if pending.next().is_some() { " and more" } else { "" }
            ),
            (1.., Some(_)) => format!(
                "the whole key `{name}` is waiting to be destroyed; cancel that first, with no \
                 `version`"
            ),
            _ => return Ok(()),
        };
        Err(Error::Precondition(message))
    }

    /// Erases the secrets whose waiting period is over, and returns their version numbers. The
    /// record stays, so that the name is never given to another key.
    pub(crate) fn erase_due_secrets(&mut self, now: i64) -> Vec<u32> {
        let is_due = |state: State| state.destroy_at().is_some_and(|at| at <= now);
        let whole_key = is_due(self.state);
        if whole_key {
            self.state = State::Destroyed;
        }
        let due = self.versions.iter_mut().filter(|version| whole_key || is_due(version.state));
        due.filter_map(|version| {
            version.state = State::Destroyed;
            version.certificates = None;
            version.secret.take().map(|_| version.version)
        })
        .collect()
    }

    pub(crate) fn postpone_destruction(&mut self, until: i64) {
        let versions = self.versions.iter_mut().map(|version| &mut version.state);
        for state in versions.chain([&mut self.state]) {
            if let State::PendingDestruction { destroy_at, .. } = state {
                *destroy_at = until.max(*destroy_at);
            }
        }
    }
}
