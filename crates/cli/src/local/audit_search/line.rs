//! The members of an audit record that a search uses. The first release's records lack some.

use std::borrow::Cow;

use serde::Deserialize;

#[derive(Deserialize)]
pub(super) struct Line<'a> {
    pub(super) time: &'a str,
    #[serde(borrow)]
    pub(super) who: Cow<'a, str>,
    pub(super) action: &'a str,
    outcome: &'a str,
    #[serde(default, borrow)]
    pub(super) team: Cow<'a, str>,
    #[serde(default, borrow)]
    pub(super) caller_subject: Cow<'a, str>,
    #[serde(default)]
    address: &'a str,
    #[serde(default, borrow)]
    pub(super) key: Cow<'a, str>,
    version: Option<u32>,
    #[serde(default)]
    pub(super) input: &'a str,
    #[serde(default)]
    pub(super) signature: &'a str,
    #[serde(default, borrow)]
    pub(super) note: Cow<'a, str>,
    #[serde(default, borrow)]
    detail: Cow<'a, str>,
    pub(super) count: Option<u64>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Field {
    Who,
    Team,
    Subject,
    Address,
    Key,
    Action,
    Outcome,
    Day,
}

impl Line<'_> {
    pub(super) fn field(&self, field: Field) -> &str {
        match field {
            Field::Who => &self.who,
            Field::Team => &self.team,
            Field::Subject => &self.caller_subject,
            Field::Address => self.address,
            Field::Key => &self.key,
            Field::Action => self.action,
            Field::Outcome => self.outcome,
            Field::Day => self.time.split('T').next().unwrap_or_default(),
        }
    }

    pub(super) fn is_signature(&self) -> bool {
        self.action.starts_with("sign") && self.outcome == "OK"
    }

    /// `matched` names the member by which a file or signature was found, if one was sought.
    pub(super) fn describe(&self, matched: &str) -> String {
        let version = self.version.map(|number| number.to_string()).unwrap_or_default();
        let count = self.count.map(|count| count.to_string()).unwrap_or_default();
        let named = [
            ("key", &*self.key),
            ("version", &version),
            ("address", self.address),
            ("subject", &self.caller_subject),
            ("team", &self.team),
            ("count", &count),
            ("matched", matched),
            ("note", &self.note),
            ("detail", &self.detail),
        ];
        let named = named.into_iter().filter(|(_, value)| !value.is_empty());
        let first = [self.time, &self.who, self.action, self.outcome].map(shown).into_iter();
        let all = first.chain(named.map(|(name, value)| format!("{name}={}", shown(value))));
        all.collect::<Vec<_>>().join(" ")
    }
}

/// Quotes a caller's text unless it is one plain word, so that it cannot pass for another member.
pub(super) fn shown(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"\"=".contains(&byte);
    match text {
        "" => "-".into(),
        _ if text.bytes().all(is_plain) => text.into(),
        _ => format!("{text:?}"),
    }
}
