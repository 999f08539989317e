//! Who is calling, and what they may do.

mod rate;

use std::{collections::HashMap, sync::Arc, time::Instant};

use crate::error::{Code, Error, Refusal, Result};
use crate::operation::Operation;
use crate::store::TokenHasher;
use rate::RateLimit;

/// An anonymous request counts once more for each this many bytes of its body.
const BYTES_PER_REQUEST: usize = 16 << 10;

/// What a caller wants of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Sign,
    Verify,
    Read,
    Manage,
    Publish,
}

impl Action {
    /// Whether a published key allows this to everyone.
    pub(crate) fn is_public(self) -> bool {
        matches!(self, Self::Verify | Self::Read)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Grant {
    Admin,
}

impl Grant {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        (text == "admin").then_some(Self::Admin)
    }

    pub(crate) fn text(self) -> &'static str {
        match self {
            Self::Admin => "admin",
        }
    }

    fn allows(self, _action: Action, _key: &str) -> bool {
        match self {
            Self::Admin => true,
        }
    }
}

/// What is known of a token. Its text is not kept.
pub(crate) struct Token {
    pub(crate) name: String,
    pub(crate) hash: TokenHash,
    pub(crate) grants: Vec<Grant>,
    pub(crate) created_at: i64,
}

pub(crate) type TokenHash = [u8; 32];

#[derive(Clone)]
pub(crate) enum Caller {
    Anonymous,
    Token(Arc<Token>),
}

impl Caller {
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Anonymous => "anonymous",
            Self::Token(token) => &token.name,
        }
    }

    pub(crate) fn may(&self, action: Action, key: &str) -> bool {
        match self {
            Self::Anonymous => false,
            Self::Token(token) => token.grants.iter().any(|grant| grant.allows(action, key)),
        }
    }

    /// Judges by the name alone, so a denial cannot tell whether the key exists.
    pub(crate) fn authorize(&self, action: Action, key: &str) -> Result<()> {
        match self {
            _ if self.may(action, key) => Ok(()),
            Self::Anonymous => Err(token_needed()),
            Self::Token(_) => {
                Err(Error::new(Code::PermissionDenied, "the token's grants do not allow this"))
            }
        }
    }
}

/// Turns credentials into a [`Caller`], and holds callers to their rates.
pub(crate) struct Gate {
    hasher: TokenHasher,
    /// Looked up by keyed hash, so the time of a look-up says nothing about a token's text.
    tokens: HashMap<TokenHash, Arc<Token>>,
    /// `None` closes the anonymous routes.
    anonymous: Option<RateLimit>,
}

impl Gate {
    pub(crate) fn new(hasher: TokenHasher, tokens: Vec<Token>, anonymous_rate: u32) -> Self {
        Self {
            hasher,
            tokens: tokens.into_iter().map(|token| (token.hash, Arc::new(token))).collect(),
            anonymous: anonymous_rate.try_into().ok().map(RateLimit::new),
        }
    }

    /// Decides from the `Authorization` header alone, before a body is read.
    pub(crate) fn admit(
        &self,
        operation: Operation,
        authorization: Option<&[u8]>,
    ) -> Result<Caller> {
        if let Some(header) = authorization {
            return self.authenticate(header);
        }
        match &self.anonymous {
            Some(limit) if operation.admits_anonymous() => match limit.try_take(Instant::now()) {
                true => Ok(Caller::Anonymous),
                false => Err(Error::refused(
                    Refusal::Rate,
                    "too many requests without a token (--anonymous-rate); try again shortly",
                )),
            },
            _ => Err(token_needed()),
        }
    }

    /// Counts a large body against the caller's next requests.
    pub(crate) fn charge(&self, caller: &Caller, body_bytes: usize) {
        if let (Caller::Anonymous, Some(limit)) = (caller, &self.anonymous) {
            let extra = u32::try_from(body_bytes / BYTES_PER_REQUEST).unwrap_or(u32::MAX);
            limit.charge(Instant::now(), extra);
        }
    }

    fn authenticate(&self, header: &[u8]) -> Result<Caller> {
        let refuse = |message| Error::refused(Refusal::Authentication, message);
        let (_, text) = header
            .split_at_checked("Bearer ".len())
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer "))
            .ok_or_else(|| refuse("the Authorization header must be `Bearer TOKEN`"))?;
        let token = self.tokens.get(&self.hasher.hash(text.trim_ascii()));
        token.cloned().map(Caller::Token).ok_or_else(|| refuse("the token is not valid"))
    }
}

fn token_needed() -> Error {
    Error::refused(
        Refusal::Authentication,
        "this needs a token: send `Authorization: Bearer TOKEN`",
    )
}
