//! What one token may do to others. A team's admin can hand on only what it holds.

use super::grant::{Action, Grant};
use super::tokens::Token;
use crate::error::{Error, Result};
use crate::model::{Ancestor, TokenRecord};

/// Every token stores its ancestors, so their number must be bounded.
const MAX_ANCESTORS: usize = 32;
/// A line of `admin` tokens may go on for ever, so only its end is kept.
const MAX_ADMIN_ANCESTORS: usize = 16;

impl Token {
    pub(crate) fn is_admin(&self) -> bool {
        self.grants.contains(&Grant::Admin)
    }

    /// Whether this token may see and revoke `other`.
    pub(crate) fn manages(&self, other: &Self) -> bool {
        self.may(Action::Administer, &other.name) && self.first_grant_beyond(other).is_none()
    }

    pub(crate) fn descends_from(&self, id: &str) -> bool {
        self.record.ancestors.iter().any(|ancestor| ancestor.id == id)
    }

    /// The tokens against whose `max_keys` a key counts if this one makes it.
    pub(crate) fn key_limits(&self) -> Vec<Ancestor> {
        self.lineage().into_iter().filter(|ancestor| ancestor.max_keys != 0).collect()
    }

    /// Completes the record of a token that this one makes, or refuses it. `default_rate` is the
    /// server's rate for a token without its own.
    pub(crate) fn make(&self, wanted: &Self, default_rate: u32) -> Result<TokenRecord> {
        let mut record = TokenRecord { ancestors: self.lineage(), ..wanted.record.clone() };
        if self.is_admin() {
            record.ancestors.drain(..record.ancestors.len().saturating_sub(MAX_ADMIN_ANCESTORS));
            if record.grants.iter().any(|grant| grant.starts_with("admin:")) {
                record.team.clone_from(&wanted.name);
            }
        } else {
            self.confine(wanted, &mut record, default_rate)?;
        }
        if wanted.is_admin() && record.max_keys != 0 {
            return Err(Error::invalid("`max_keys` cannot bind a token with the grant `admin`"));
        }
        Ok(record)
    }

    fn confine(&self, wanted: &Self, record: &mut TokenRecord, default_rate: u32) -> Result<()> {
        let lacks = |grant| Error::PermissionDenied { token: self.name.clone(), grant };
        let beyond = |what: String| Error::BeyondMaker { maker: self.name.clone(), what };
        let own = &self.record;
        if !self.may(Action::Administer, &wanted.name) {
            return Err(lacks(format!("admin:{}", wanted.name)));
        }
        if let Some(grant) = self.first_grant_beyond(wanted) {
            return Err(lacks(grant.into()));
        }
        record.expires_at = record.expires_at.or(own.expires_at);
        if let Some(end) = own.expires_at.filter(|end| record.expires_at > Some(*end)) {
            let left = end - record.created_at;
            return Err(beyond(format!(
                "expires in {left} s; lower `ttl_seconds`, or leave it out"
            )));
        }
        record.rate = if record.rate == 0 { own.rate } else { record.rate };
        let own_rate = if own.rate == 0 { default_rate } else { own.rate };
        if own_rate != 0 && record.rate > own_rate {
            return Err(beyond(format!("has a rate of {own_rate}; lower `rate`, or leave it out")));
        }
        if record.ancestors.len() > MAX_ANCESTORS {
            return Err(beyond(format!("has {MAX_ANCESTORS} ancestors, which is the most")));
        }
        record.team.clone_from(&own.team);
        Ok(())
    }

    fn first_grant_beyond<'a>(&self, other: &'a Self) -> Option<&'a str> {
        let is_held = |grant| self.grants.iter().any(|own| own.includes(grant));
        let index = other.grants.iter().position(|grant| !is_held(grant))?;
        Some(&other.record.grants[index])
    }

    /// Its ancestors, and then itself.
    fn lineage(&self) -> Vec<Ancestor> {
        let (name, id, max_keys) = (self.name.clone(), self.id.clone(), self.record.max_keys);
        [&self.record.ancestors[..], &[Ancestor { name, id, max_keys }]].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::Action::*;
    use super::*;
    use crate::model::Credential;

    const NAMES: [&str; 8] = ["a", "a-", "a-1", "a-1x", "a-2", "ab", "b", "admin"];
    const ACTIONS: [Action; 8] =
        [Sign, Verify, Read, Decapsulate, Manage, Export, Administer, AdministerAll];

    /// A linear congruential generator, so that every run is the same.
    struct Choices(u64);

    impl Choices {
        fn pick<T: Copy>(&mut self, options: &[T]) -> T {
            self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            options[(self.0 >> 33) as usize % options.len()]
        }

        fn grant(&mut self) -> String {
            let action =
                self.pick(&["admin", "admin", "admin", "sign", "read", "manage", "export"]);
            match self.pick(&[0, 1, 2, 2, 3, 3, 3, 3]) {
                0 => "admin".into(),
                1 => format!("{action}:*"),
                2 => format!("{action}:{}", self.pick(&NAMES)),
                _ => format!("{action}:{}*", self.pick(&NAMES)),
            }
        }

        fn token(&mut self) -> Token {
            let grants = (0..self.pick(&[1, 1, 2])).map(|_| self.grant()).collect();
            let credential = Credential::San(self.0.to_string());
            let record = TokenRecord {
                rate: self.pick(&[0, 0, 5, 50, 500]),
                expires_at: self.pick(&[None, None, Some(10), Some(20)]),
                max_keys: self.pick(&[0, 3]),
                ..TokenRecord::new(credential, grants, 0)
            };
            Token::new(self.pick(&NAMES), record).unwrap()
        }
    }

    #[test]
    fn no_descendant_of_a_teams_admin_can_do_more_than_it() {
        const DEFAULT_RATE: u32 = 100;
        let rate = |token: &Token| Some(token.record.rate).filter(|rate| *rate != 0);
        let rate = |token| rate(token).unwrap_or(DEFAULT_RATE);
        let end = |token: &Token| token.record.expires_at.unwrap_or(i64::MAX);
        let (mut choices, mut teams) = (Choices(17), Vec::new());
        for _ in 0..300 {
            let mut team = vec![choices.token()];
            for _ in 0..if team[0].is_admin() { 0 } else { 200 } {
                let (wanted, maker) = (choices.token(), choices.0 as usize % team.len());
                if let Ok(record) = team[maker].make(&wanted, DEFAULT_RATE) {
                    team.push(Token::new(&wanted.name, record).unwrap());
                }
            }
            teams.push(team);
        }
        for (first, descendants) in teams.iter().filter_map(|team| team.split_first()) {
            for token in descendants {
                for (action, name) in ACTIONS.iter().flat_map(|a| NAMES.map(|name| (*a, name))) {
                    assert!(!token.may(action, name) || first.may(action, name));
                }
                assert!(rate(token) <= rate(first) && end(token) <= end(first));
                assert!(first.manages(token) && token.descends_from(&first.id));
                assert!(token.key_limits().starts_with(&first.key_limits()));
            }
        }
        let grandchildren = teams.iter().flatten().filter(|token| token.record.ancestors.len() > 1);
        assert!(grandchildren.count() > 100);
    }
}
