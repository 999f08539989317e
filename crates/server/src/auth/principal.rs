//! The identity of a caller, and how it is found from a request's credentials.

use std::{net::IpAddr, sync::Arc};

use super::grant::Action;
use super::tokens::{Token, Tokens};
use crate::clock::unix_now;
use crate::error::{AuthFailure, Error, Result};
use crate::net::ClientCertificate;

/// What a request presents to identify its sender.
#[derive(Clone, Copy)]
pub(crate) struct Credentials<'a> {
    pub(crate) authorization: Option<&'a [u8]>,
    pub(crate) certificate: Option<&'a ClientCertificate>,
    /// Whether a browser sent the request for a page of another origin. A browser presents its
    /// certificate for any page, so such a request must not act under it.
    pub(crate) is_cross_origin: bool,
}

/// The identity by which a call is authorized, rate-limited, scheduled and audited.
#[derive(Clone)]
pub(crate) enum Principal {
    Anonymous(IpAddr),
    Token {
        token: Arc<Token>,
        /// A certificate is checked only at the handshake, but a connection can outlast it.
        certificate_expires_at: Option<i64>,
    },
}

impl Credentials<'_> {
    /// An `Authorization` header takes precedence over a certificate. A caller with neither, or
    /// with a certificate that has no token, gets `None`.
    pub(crate) fn identify(self, tokens: &Tokens) -> Result<Option<Principal>> {
        let Some(header) = self.authorization else {
            return Ok(self.usable_certificate().and_then(|certificate| {
                let token = tokens.by_sans(&certificate.sans)?;
                Some(Principal::Token {
                    token,
                    certificate_expires_at: Some(certificate.expires_at),
                })
            }));
        };
        let (_, text) = header
            .split_at_checked("Bearer ".len())
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer "))
            .ok_or(AuthFailure::BadHeader)?;
        let token = tokens.by_text(text.trim_ascii()).ok_or(AuthFailure::UnknownToken)?;
        Ok(Some(Principal::Token { token, certificate_expires_at: None }))
    }

    /// Whether a token that another process has just made could change what was `found`.
    pub(crate) fn may_match_a_new_token(self, found: &Result<Option<Principal>>) -> bool {
        match found {
            Err(error) => matches!(error, Error::Unauthenticated(AuthFailure::UnknownToken)),
            Ok(_) if self.authorization.is_some() || self.usable_certificate().is_none() => false,
            // A certificate's token may be new, or may replace one that has expired or was revoked.
            Ok(found) => found.as_ref().is_none_or(|principal| principal.require_active().is_err()),
        }
    }

    /// Explains to a caller who was not identified why it cannot make a call that needs a token.
    pub(crate) fn why_anonymous(self) -> AuthFailure {
        if self.certificate.is_some() && self.is_cross_origin {
            return AuthFailure::CrossOrigin;
        }
        AuthFailure::TokenNeeded
    }

    fn usable_certificate(&self) -> Option<&ClientCertificate> {
        self.certificate.filter(|certificate| !self.is_cross_origin && !certificate.sans.is_empty())
    }
}

impl Principal {
    pub(crate) const ANONYMOUS_ID: u64 = 0;

    pub(crate) fn token(&self) -> Option<&Arc<Token>> {
        match self {
            Self::Anonymous(_) => None,
            Self::Token { token, .. } => Some(token),
        }
    }

    /// The `who` of the audit log.
    pub(crate) fn log_name(&self) -> &str {
        self.token().map_or("anonymous", |token| &token.log_name)
    }

    /// The worker pool is shared fairly between these ids. All anonymous callers have one id, so
    /// that many addresses do not get many shares.
    pub(crate) fn id(&self) -> u64 {
        self.token().map_or(Self::ANONYMOUS_ID, |token| token.id)
    }

    /// Fails if the caller's token or certificate has expired, or the token was revoked.
    pub(crate) fn require_active(&self) -> Result<()> {
        let Self::Token { token, certificate_expires_at } = self else { return Ok(()) };
        if certificate_expires_at.is_some_and(|last_second| last_second < unix_now()) {
            return Err(AuthFailure::CertificateExpired.into());
        }
        token.require_active()
    }

    pub(crate) fn may(&self, action: Action, key: &str) -> bool {
        self.token().is_some_and(|token| token.grants.iter().any(|grant| grant.allows(action, key)))
    }

    /// Succeeds if there is some name on which the caller may do this.
    pub(crate) fn authorize_on_any_key(&self, action: Action) -> Result<()> {
        if self.token().is_some_and(|token| token.grants.iter().any(|grant| grant.is_for(action))) {
            return Ok(());
        }
        self.authorize(action, "*")
    }

    /// Looks only at the key's name, so that a denial does not reveal whether the key exists.
    pub(crate) fn authorize(&self, action: Action, key: &str) -> Result<()> {
        let token = self.token().ok_or(AuthFailure::TokenNeeded)?;
        if !self.may(action, key) {
            let grant = match action {
                Action::Administer => "admin".into(),
                _ => format!("{}:{key:.128}", format!("{action:?}").to_lowercase()),
            };
            return Err(Error::PermissionDenied { token: token.name.clone(), grant });
        }
        // The token is checked again here, because a body may arrive long after its headers.
        self.require_active()
    }
}
