//! Who is calling, what they may do, and how often.

mod grant;
mod rate;
mod tokens;

use std::time::{Duration, Instant};
use std::{net::IpAddr, num::NonZeroU32, sync::Arc};

use crate::config::Config;
use crate::error::{Code, Error, Refusal, Result};
use crate::operation::Operation;
pub(crate) use grant::{Action, Grant};
use rate::{Addresses, Limit};
pub(crate) use tokens::{Token, Tokens};

/// A request counts once more for each this many bytes of its body.
const BYTES_PER_REQUEST: usize = 16 << 10;

/// What a request shows of its sender.
#[derive(Clone, Copy)]
pub(crate) struct Credentials<'a> {
    pub(crate) authorization: Option<&'a [u8]>,
    /// The names in its verified client certificate.
    pub(crate) sans: &'a [String],
    pub(crate) address: IpAddr,
}

#[derive(Clone)]
pub(crate) enum Caller {
    Anonymous(IpAddr),
    Token(Arc<Token>),
}

impl Caller {
    /// An `Authorization` header counts before a certificate.
    pub(crate) fn identify(credentials: Credentials<'_>, tokens: &Tokens) -> Result<Self> {
        let refuse = |message| Error::refused(Refusal::Authentication, message);
        let token = match credentials {
            Credentials { authorization: Some(header), .. } => {
                let (_, text) = header
                    .split_at_checked("Bearer ".len())
                    .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer "))
                    .ok_or_else(|| refuse("the Authorization header must be `Bearer TOKEN`"))?;
                let token = tokens.by_text(text.trim_ascii());
                Some(token.ok_or_else(|| refuse("the token is not valid"))?)
            }
            Credentials { sans: [], .. } => None,
            Credentials { sans, .. } => tokens.by_sans(sans),
        };
        Ok(token.map_or(Self::Anonymous(credentials.address), Self::Token))
    }

    pub(crate) fn who(&self) -> &str {
        match self {
            Self::Anonymous(_) => "anonymous",
            Self::Token(token) => &token.who,
        }
    }

    /// Fails if the caller's token has expired or been revoked.
    pub(crate) fn require_active(&self) -> Result<()> {
        match self {
            Self::Anonymous(_) => Ok(()),
            Self::Token(token) => token.require_active(),
        }
    }

    pub(crate) fn may(&self, action: Action, key: &str) -> bool {
        match self {
            Self::Anonymous(_) => false,
            Self::Token(token) => token.grants.iter().any(|grant| grant.allows(action, key)),
        }
    }

    /// Judges by the name alone, so a denial cannot tell whether the key exists.
    pub(crate) fn authorize(&self, action: Action, key: &str) -> Result<()> {
        match self {
            Self::Anonymous(_) => Err(token_needed()),
            // Again, for a body may arrive long after its headers.
            Self::Token(token) if self.may(action, key) => token.require_active(),
            Self::Token(_) => {
                Err(Error::new(Code::PermissionDenied, "the token's grants do not allow this"))
            }
        }
    }
}

/// Lets callers in at their rates.
pub(crate) struct Gate {
    started: Instant,
    /// `None` closes the anonymous routes.
    anonymous_rate: Option<NonZeroU32>,
    addresses: Addresses,
    token_rate: Option<NonZeroU32>,
}

impl Gate {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            started: Instant::now(),
            anonymous_rate: NonZeroU32::new(config.anonymous_rate),
            addresses: Addresses::new(),
            token_rate: NonZeroU32::new(config.token_rate),
        }
    }

    /// Counts one request, if the caller may make it now.
    pub(crate) fn admit(&self, caller: &Caller, operation: Operation) -> Result<()> {
        caller.require_active()?;
        let is_open = self.anonymous_rate.is_some() && operation.admits_anonymous();
        if matches!(caller, Caller::Anonymous(_)) && !is_open {
            return Err(token_needed());
        }
        match self.limit(caller).is_none_or(|limit| limit.try_take()) {
            true => Ok(()),
            false => Err(too_many(caller)),
        }
    }

    /// For when a body has arrived. Otherwise a caller could be admitted many times over at its
    /// rate, hold the bodies back, and then send them all as batches.
    pub(crate) fn require_credit(&self, caller: &Caller) -> Result<()> {
        match self.limit(caller).is_some_and(|limit| limit.is_overdrawn()) {
            true => Err(too_many(caller)),
            false => Ok(()),
        }
    }

    /// Counts a large body against the caller's next requests.
    pub(crate) fn charge_bytes(&self, caller: &Caller, bytes: usize) {
        self.charge(caller, bytes / BYTES_PER_REQUEST);
    }

    pub(crate) fn charge(&self, caller: &Caller, requests: usize) {
        // An address may be shared by people who had no part in the request.
        let seconds = if matches!(caller, Caller::Anonymous(_)) { 10 } else { 600 };
        if requests > 0
            && let Some(limit) = self.limit(caller)
        {
            limit.charge(requests, Duration::from_secs(seconds));
        }
    }

    fn limit<'a>(&'a self, caller: &'a Caller) -> Option<Limit<'a>> {
        let (per_second, account) = match caller {
            Caller::Anonymous(address) => (self.anonymous_rate?, self.addresses.account(*address)),
            Caller::Token(token) => {
                (NonZeroU32::new(token.record.rate).or(self.token_rate)?, &token.account)
            }
        };
        Some(Limit { account, per_second, uptime: self.started.elapsed() })
    }
}

fn too_many(caller: &Caller) -> Error {
    let message = match caller {
        Caller::Token(_) => "too many requests for the token's rate; try again shortly",
        Caller::Anonymous(_) => {
            "too many requests without a token (--anonymous-rate); try again shortly"
        }
    };
    Error::refused(Refusal::Rate, message)
}

fn token_needed() -> Error {
    Error::refused(
        Refusal::Authentication,
        "this needs a token: send `Authorization: Bearer TOKEN`",
    )
}
