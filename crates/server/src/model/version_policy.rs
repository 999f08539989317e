//! Vault's minimum versions, as changes to a key's record.
//!
//! The minimums for verifying and for keeping are not stored: they follow from the versions'
//! states. So every transport sees the same key, whichever of them changed it.

use super::key::KeyRecord;
use super::lifecycle::Transition;
use super::version::State;
use crate::error::{Error, Result};

/// Messages have the name of the API, and then that of Transit.
const VERIFYING: &str = "`min_verifying_version` (`min_decryption_version`)";
const SIGNING: &str = "`min_signing_version` (`min_encryption_version`)";

impl KeyRecord {
    /// Sets the minimums that are given. Neither may pass the current version.
    pub(crate) fn set_min_versions(
        &mut self,
        name: &str,
        verifying: Option<u32>,
        signing: Option<u32>,
        now: i64,
    ) -> Result<()> {
        let current = self.current_version(now);
        for (field, minimum) in [(VERIFYING, verifying), (SIGNING, signing)] {
            if minimum.is_some_and(|minimum| minimum > current) {
                let message = format!("{field} cannot pass the latest version, {current}");
                return Err(Error::Precondition(message));
            }
        }
        if let Some(minimum) = verifying {
            self.set_min_verifying_version(name, minimum.max(1), now)?;
        }
        self.policy.min_signing_version = signing.unwrap_or(self.policy.min_signing_version);
        let crossed = (1..self.min_verifying_version()).contains(&self.policy.min_signing_version);
        if crossed && verifying.or(signing).is_some() {
            return Err(Error::Precondition(format!(
                "{SIGNING} must be 0, or at least {VERIFYING}"
            )));
        }
        Ok(())
    }

    /// Disables the versions below `minimum`, and enables those above it that the policy disabled.
    fn set_min_verifying_version(&mut self, name: &str, minimum: u32, now: i64) -> Result<()> {
        let earlier = std::mem::take(&mut self.policy.disabled_by_policy);
        for number in 1..=self.versions.len() as u32 {
            let by_policy = earlier.binary_search(&number).is_ok();
            let version = self.version(name, number)?;
            match version.state {
                State::Enabled if number < minimum => {
                    self.apply(name, number, Transition::Disable, now)?;
                    self.policy.disabled_by_policy.push(number);
                }
                State::Enabled => {}
                _ if by_policy && number < minimum => self.policy.disabled_by_policy.push(number),
                State::Disabled if by_policy => {
                    self.apply(name, number, Transition::Enable, now)?
                }
                _ if number == minimum => return Err(self.version_unusable(name, version)),
                _ => {}
            }
        }
        Ok(())
    }

    /// Applies `destruction` to the versions below `minimum`, which must be out of use already.
    pub(crate) fn trim(
        &mut self,
        name: &str,
        minimum: u32,
        destruction: Transition,
        now: i64,
    ) -> Result<()> {
        let lowest = self.min_available_version();
        let highest = self.min_verifying_version().min(self.policy.min_signing_version);
        if highest == 0 {
            return Err(Error::precondition("set `min_encryption_version` before trimming"));
        }
        if !(lowest..=highest).contains(&minimum) {
            return Err(Error::Precondition(format!(
                "`min_available_version` cannot be less than {lowest}, nor pass \
                 `min_decryption_version` or `min_encryption_version`, the lower of which is \
                 {highest}"
            )));
        }
        for number in lowest..minimum {
            if !self.version(name, number)?.state.is_deleted() {
                self.apply(name, number, destruction, now)?;
            }
        }
        Ok(())
    }
}
