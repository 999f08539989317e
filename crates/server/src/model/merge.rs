//! Combining two records of one name, after the store has gone back in time.
//!
//! `held` is the record in memory, and `stored` the one in the store. The result has every version
//! of both, and permits nothing that either has withdrawn.

use super::certificates::Certificates;
use super::key::KeyRecord;
use super::token::{Credential, TokenRecord};
use super::version::{State, VersionRecord};

impl KeyRecord {
    /// Whether ordinary changes could have led from `held` to this record.
    pub(crate) fn can_follow(&self, held: &Self) -> bool {
        let has_lost_a_change = |(old, new): (&VersionRecord, &VersionRecord)| {
            (old.state == State::Destroyed && new.state != State::Destroyed)
                || (old.compromised && !new.compromised)
                || (!old.verify_only && new.verify_only)
                || (new.state != State::Destroyed && has_lost_certificates(old, new))
        };
        let mut pairs = held.versions.iter().zip(&self.versions);
        self.versions.len() >= held.versions.len()
            && !self.conflicts_with(held)
            && !pairs.any(has_lost_a_change)
    }

    /// Whether one version number stands for two different secrets. Equal secrets must be sealed
    /// alike in both records.
    pub(crate) fn conflicts_with(&self, other: &Self) -> bool {
        self.versions.iter().zip(&other.versions).any(|(ours, theirs)| {
            // A version that only verifies may since have been given its private half.
            let secrets = ours.secret.as_ref().zip(theirs.secret.as_ref());
            let secrets = secrets.filter(|_| ours.verify_only == theirs.verify_only);
            ours.created_at != theirs.created_at || secrets.is_some_and(|(a, b)| a != b)
        })
    }

    /// Settings come from the newer record. In a conflict, only the held versions remain.
    pub(crate) fn merge(held: &Self, stored: &Self, stored_is_newer: bool) -> Self {
        if held.conflicts_with(stored) {
            // The store's state is about other secrets, so it can disable ours but not erase them.
            let stored_state =
                if stored.state == State::Enabled { State::Enabled } else { State::Disabled };
            return Self { state: stricter(held.state, stored_state, false), ..held.clone() };
        }
        let mut merged = if stored_is_newer { stored.clone() } else { held.clone() };
        merged.state = stricter(held.state, stored.state, stored_is_newer);
        merged.protected = held.protected || stored.protected;
        merged.policy.min_signing_version =
            held.policy.min_signing_version.max(stored.policy.min_signing_version);
        let both = held.versions.iter().zip(&stored.versions);
        merged.versions =
            both.map(|(held, stored)| merge_version(held, stored, stored_is_newer)).collect();
        let longer = if held.versions.len() > stored.versions.len() { held } else { stored };
        merged.versions.extend_from_slice(&longer.versions[merged.versions.len()..]);
        merged
    }
}

fn has_lost_certificates(old: &VersionRecord, new: &VersionRecord) -> bool {
    match (&old.certificates, &new.certificates) {
        (Some(old), Some(new)) => new.lacking(old).next().is_some(),
        (old, _) => old.is_some(),
    }
}

fn merge_version(
    held: &VersionRecord,
    stored: &VersionRecord,
    stored_is_newer: bool,
) -> VersionRecord {
    let state = stricter(held.state, stored.state, stored_is_newer);
    let mut merged =
        VersionRecord { state, ..if state == held.state { held.clone() } else { stored.clone() } };
    merged.compromised = held.compromised || stored.compromised;
    let (newer, older) = if stored_is_newer { (stored, held) } else { (held, stored) };
    merged.certificates = match (&newer.certificates, &older.certificates) {
        _ if state == State::Destroyed => None,
        (Some(newer), Some(older)) => Some(Certificates::merge(newer, older).into()),
        (newer, older) => newer.clone().or(older.clone()),
    };
    if let State::PendingDestruction { was_enabled, .. } = &mut merged.state {
        *was_enabled &= !merged.compromised;
    }
    if let Some(signing) = [held, stored].into_iter().find(|version| !version.verify_only)
        && merged.verify_only
    {
        merged.verify_only = false;
        merged.secret = merged.secret.and(signing.secret.clone());
    }
    merged
}

fn stricter(held: State, stored: State, stored_is_newer: bool) -> State {
    let rank = |state| match state {
        State::Enabled => 0,
        State::Disabled => 1,
        State::PendingDestruction { .. } => 2,
        State::Destroyed => 3,
    };
    match stored {
        _ if rank(held) >= rank(stored) => held,
        // That destruction may since have been cancelled, so it must not erase anything.
        State::PendingDestruction { .. } if !stored_is_newer => State::Disabled,
        _ => stored,
    }
}

impl TokenRecord {
    /// Whether ordinary changes could have led from `held` to this record. A certificate's name
    /// may be given to a new token, but a bearer token's text and a binding's order never are.
    pub(crate) fn can_follow(&self, held: &Self) -> bool {
        let is_same = !matches!(self.credential, Credential::San(_))
            && self.credential.identity() == held.credential.identity();
        !(is_same && held.revoked_at.is_some() && self.revoked_at.is_none())
    }

    /// Of two different tokens, the later one has replaced the earlier.
    pub(crate) fn merge(held: &Self, stored: &Self, stored_is_newer: bool) -> Self {
        if (held.credential.identity(), held.created_at)
            == (stored.credential.identity(), stored.created_at)
        {
            return Self { revoked_at: stored.revoked_at.or(held.revoked_at), ..stored.clone() };
        }
        let stored_is_later = (stored.created_at, stored_is_newer) > (held.created_at, false);
        if stored_is_later { stored.clone() } else { held.clone() }
    }
}

#[cfg(test)]
mod tests {
    use lattisign_core::Algorithm;

    use super::*;
    use crate::model::{Revocation, SealedSecret, SecretForm, Transition, VersionKind};

    fn key(secrets: &[u8]) -> KeyRecord {
        let mut key = KeyRecord::new(Algorithm::default());
        for &secret in secrets {
            let sealed = SealedSecret { form: SecretForm::Seed, sealed: vec![secret] };
            key.add_version("k", VersionKind::of(Algorithm::default()), |_| Ok(sealed), 0, 0)
                .unwrap();
        }
        key
    }

    fn changed(mut key: KeyRecord, version: u32, transition: Transition) -> KeyRecord {
        key.apply("k", version, transition, 0).unwrap();
        key
    }

    #[test]
    fn a_merged_key_has_every_version_and_every_disabling() {
        let held = changed(key(&[1, 2, 3]), 1, Transition::Disable);
        let stored = changed(key(&[1, 2]), 2, Transition::Disable);
        let expected = changed(held.clone(), 2, Transition::Disable);
        assert!(!stored.can_follow(&held) && held.can_follow(&stored));
        for is_newer in [false, true] {
            assert!(KeyRecord::merge(&held, &stored, is_newer) == expected);
            assert!(KeyRecord::merge(&stored, &held, is_newer) == expected);
        }
    }

    #[test]
    fn a_cancelled_destruction_does_not_come_back() {
        let pending = changed(key(&[1]), 0, Transition::Destroy { at: 1 });
        assert!(KeyRecord::merge(&key(&[1]), &pending, false).state == State::Disabled);
        assert!(KeyRecord::merge(&key(&[1]), &pending, true) == pending);
    }

    #[test]
    fn a_compromise_and_a_protection_outlast_a_rollback() {
        let mut held = KeyRecord { protected: true, ..key(&[1, 2]) };
        held.mark_compromised("k", 1, 0).unwrap();
        let stored = changed(key(&[1, 2]), 1, Transition::Destroy { at: 1 });
        assert!(!stored.can_follow(&held));
        let merged = KeyRecord::merge(&held, &stored, true);
        let cancelled = changed(merged, 1, Transition::CancelDestruction);
        assert!(cancelled == held);
    }

    #[test]
    fn a_private_half_that_was_added_is_no_conflict_and_outlasts_a_rollback() {
        let (mut public, private) = (key(&[9]), key(&[1]));
        public.versions[0].verify_only = true;
        assert!(private.can_follow(&public) && !public.can_follow(&private));
        assert!(KeyRecord::merge(&public, &private, false) == private);
        assert!(KeyRecord::merge(&private, &public, true) == private);
    }

    #[test]
    fn a_chain_and_a_revocation_outlast_a_rollback() {
        let mut certified = key(&[1]);
        certified.set_chain("k", 1, Vec::new(), 9).unwrap();
        let mut revoked = certified.clone();
        revoked.revoke_certificate("k", 1, "01", Revocation { at: 1, expires_at: None }).unwrap();
        for stored in [key(&[1]), certified] {
            assert!(revoked.can_follow(&stored) && !stored.can_follow(&revoked));
            assert!(KeyRecord::merge(&revoked, &stored, true) == revoked);
        }
    }

    #[test]
    fn an_erased_secret_stays_erased() {
        let mut erased = changed(key(&[1, 2]), 1, Transition::Destroy { at: 1 });
        erased.erase_due_secrets(1);
        assert!(!key(&[1, 2]).can_follow(&erased));
        assert!(KeyRecord::merge(&erased, &key(&[1, 2]), true) == erased);
    }

    #[test]
    fn in_a_conflict_the_held_versions_stay_and_can_only_be_disabled() {
        let stored = changed(key(&[1, 9, 8]), 0, Transition::Destroy { at: 1 });
        let merged = KeyRecord::merge(&key(&[1, 2]), &stored, true);
        assert!(merged == changed(key(&[1, 2]), 0, Transition::Disable));
    }
}
