//! Grants: `admin`, `admin:PATTERN`, or `ACTION:KEY-PATTERN`.

use std::str::FromStr;

use crate::error::{Error, Result};
use crate::model::is_valid_name;

/// What a caller wants to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Sign,
    Verify,
    Read,
    Decapsulate,
    Manage,
    Export,
    /// Issue and revoke certificates.
    Issue,
    /// Manage a token, publish a key or import a version. A team's admin may, within its pattern.
    Administer,
    /// Change what reaches beyond one team. Only `admin` allows it.
    AdministerAll,
}

impl Action {
    const IN_GRANTS: [Self; 8] = {
        use Action::*;
        [Sign, Verify, Read, Decapsulate, Manage, Export, Issue, Administer]
    };

    /// The word for it in a grant.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Sign => "sign",
            Self::Verify => "verify",
            Self::Read => "read",
            Self::Decapsulate => "decapsulate",
            Self::Manage => "manage",
            Self::Export => "export",
            Self::Issue => "issue",
            Self::Administer | Self::AdministerAll => "admin",
        }
    }

    /// Whether a published key allows this to everyone.
    pub(crate) const fn is_public(self) -> bool {
        matches!(self, Self::Verify | Self::Read)
    }

    fn includes(self, wanted: Self) -> bool {
        self == wanted
            || wanted == Self::Read
            || (self == Self::Administer && wanted != Self::AdministerAll)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Grant {
    Admin,
    Key(Action, String),
    Prefix(Action, String),
}

impl Grant {
    pub(super) fn is_for(&self, wanted: Action) -> bool {
        match self {
            Self::Admin => true,
            Self::Key(action, _) | Self::Prefix(action, _) => action.includes(wanted),
        }
    }

    pub(super) fn allows(&self, wanted: Action, key: &str) -> bool {
        match self {
            Self::Admin => true,
            Self::Key(action, name) => action.includes(wanted) && key == name,
            Self::Prefix(action, prefix) => action.includes(wanted) && key.starts_with(prefix),
        }
    }

    /// Whether this grant allows everything that `other` does.
    pub(super) fn includes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Admin, _) => true,
            (_, Self::Admin) | (Self::Key(..), Self::Prefix(..)) => false,
            (_, Self::Key(action, name) | Self::Prefix(action, name)) => self.allows(*action, name),
        }
    }
}

impl FromStr for Grant {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let bad = |why: &str| Error::invalid(format!("bad grant `{text:.160}`: {why}"));
        if text == "admin" {
            return Ok(Self::Admin);
        }
        let (action, pattern) = (text.split_once(':'))
            .ok_or_else(|| bad("write `admin`, or ACTION:KEY-PATTERN such as `sign:release-*`"))?;
        let mut all = Action::IN_GRANTS.into_iter();
        let action = all.find(|known| known.name() == action).ok_or_else(|| {
            bad(&format!("the actions are {}", Action::IN_GRANTS.map(Action::name).join(", ")))
        })?;
        match pattern.strip_suffix('*') {
            Some(prefix) if prefix.is_empty() || is_valid_name(prefix) => {
                Ok(Self::Prefix(action, prefix.into()))
            }
            None if is_valid_name(pattern) => Ok(Self::Key(action, pattern.into())),
            _ => Err(bad("a pattern is a key's name, or the start of one and a final `*`")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Action::*, *};

    #[test]
    fn a_grant_allows_its_action_and_reading_on_its_keys_alone() {
        let allows = |grant: &str, action, key| grant.parse::<Grant>().unwrap().allows(action, key);
        let keys = ["app", "app-1", "App", "ap", ""];
        assert_eq!(
            keys.map(|key| allows("sign:app", Sign, key)),
            [true, false, false, false, false]
        );
        assert_eq!(
            keys.map(|key| allows("sign:app*", Sign, key)),
            [true, true, false, false, false]
        );
        let actions = [Manage, Read, Sign, Verify, Decapsulate, Export, Administer];
        let allowed = actions.map(|action| allows("manage:*", action, "app"));
        assert_eq!(allowed, [true, true, false, false, false, false, false]);
        assert_eq!(actions.map(|action| allows("admin", action, "app")), [true; 7]);
        assert_eq!(actions.map(|action| allows("admin:ap*", action, "app")), [true; 7]);
        assert_eq!(
            ["admin", "admin:*"].map(|grant| allows(grant, AdministerAll, "")),
            [true, false]
        );
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "sign", "sign:", "Sign:a", "admin:", "sign:*a", "sign:a**", "sign:a b"] {
            assert!(text.parse::<Grant>().is_err(), "{text}");
        }
    }
}
