//! The life cycle of a key: rotating, disabling and destroying, as changes to its record.

use super::key::{KeyRecord, MAX_VERSIONS, SealedSecret, State, VersionRecord};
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
    /// Adds a version that signs `delay` seconds from `now`, and returns its number. `seal` gets
    /// that number, because a secret is sealed to it.
    ///
    /// A disabled key may be rotated, so that it need not come back with the version for which it
    /// was disabled.
    pub(crate) fn add_version(
        &mut self,
        name: &str,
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
        if matches!(transition, Transition::CancelDestruction) {
            self.require_cancellable(name, number)?;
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
