//! The identity of a caller, and how it is found from a request's credentials.

use std::{net::IpAddr, sync::Arc};

use super::grant::Action;
use super::session::{Identity, LOGIN_PREFIX, Session, Sessions};
use super::sigv4::SignedRequest;
use super::tokens::{Token, Tokens};
use crate::clock::unix_now;
use crate::error::{AuthFailure, Error, Result};
use crate::model::Credential;
use crate::net::ClientCertificate;
use crate::store::Store;

/// What a request presents to identify its sender.
#[derive(Clone, Copy)]
pub(crate) struct Credentials<'a> {
    pub(crate) authorization: Option<&'a [u8]>,
    /// What `authorization` claims, if it is AWS's Signature Version 4.
    pub(crate) signed_request: Option<&'a SignedRequest>,
    pub(crate) certificate: Option<&'a ClientCertificate>,
    /// Whether a browser sent the request for a page of another origin. A browser presents its
    /// certificate for any page, so such a request must not act under it.
    pub(crate) is_cross_origin: bool,
}

/// The identity by which a call is authorized, rate-limited, scheduled and audited.
#[derive(Clone)]
pub(crate) enum Principal {
    Anonymous(IpAddr),
    Token { token: Arc<Token>, proof: Proof },
}

/// How a caller showed that it may act as its token.
#[derive(Clone)]
pub(crate) enum Proof {
    Secret,
    /// A certificate is checked only at the handshake, but a connection can outlast it.
    Certificate {
        expires_at: i64,
    },
    Session(Arc<Session>),
}

/// Where credentials are looked up.
#[derive(Clone, Copy)]
pub(crate) struct Directory<'a> {
    pub(crate) tokens: &'a Tokens,
    pub(crate) sessions: &'a Sessions,
    pub(crate) store: &'a Store,
}

impl<'a> Credentials<'a> {
    /// An `Authorization` header takes precedence over a certificate. A caller with neither, or
    /// with a certificate that has no token, gets `None`. A JWT is unknown until it was checked.
    pub(crate) fn identify(self, directory: Directory<'_>) -> Result<Option<Principal>> {
        let Directory { tokens, sessions, store } = directory;
        if let Some(request) = self.signed_request {
            let token =
                tokens.by_access_key(&request.access_key_id).ok_or(AuthFailure::UnknownToken)?;
            token.access_secret.as_ref().ok_or(AuthFailure::UnknownToken)?.check(request)?;
            return Ok(Some(Principal::Token { token, proof: Proof::Secret }));
        }
        if self.authorization.is_none() {
            return Ok(self.usable_certificate().and_then(|certificate| {
                let proof = Proof::Certificate { expires_at: certificate.expires_at };
                Some(Principal::Token { token: tokens.by_sans(&certificate.sans)?, proof })
            }));
        }
        let text = self.bearer_token().ok_or(AuthFailure::BadHeader)?;
        let hash = tokens.hasher.hash(text);
        if let Some(token) = tokens.by_hash(&hash) {
            return Ok(Some(Principal::Token { token, proof: Proof::Secret }));
        }
        let identity = match text.strip_prefix(LOGIN_PREFIX.as_bytes()) {
            Some(digits) => sessions.open_login(digits, tokens, &store.unlocked().data_key)?,
            None => sessions.by_hash(&hash).ok_or(AuthFailure::UnknownToken)?,
        };
        Ok(Some(identity.into()))
    }

    pub(crate) fn bearer_token(self) -> Option<&'a [u8]> {
        let (scheme, text) = self.authorization?.split_at_checked("Bearer ".len())?;
        scheme.eq_ignore_ascii_case(b"Bearer ").then(|| text.trim_ascii())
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

impl From<Identity> for Principal {
    fn from((token, session): Identity) -> Self {
        Self::Token { token, proof: Proof::Session(session) }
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

    pub(crate) fn session(&self) -> Option<&Session> {
        match self {
            Self::Token { proof: Proof::Session(session), .. } => Some(session),
            _ => None,
        }
    }

    /// The `sub` or the certificate's name with which the caller came, or nothing.
    pub(crate) fn subject(&self) -> &str {
        match self.token().map(|token| &token.record.credential) {
            Some(Credential::San(san)) => san,
            _ => self.session().map_or("", |session| &session.subject),
        }
    }

    /// The `who` of the audit log.
    pub(crate) fn log_name(&self) -> &str {
        self.token().map_or("anonymous", |token| &token.log_name)
    }

    /// The worker pool is shared fairly between these ids. All anonymous callers have one id, so
    /// that many addresses do not get many shares.
    pub(crate) fn id(&self) -> u64 {
        self.token().map_or(Self::ANONYMOUS_ID, |token| token.number)
    }

    /// Fails if the caller's token, certificate or JWT has expired, or the token was revoked.
    pub(crate) fn require_active(&self) -> Result<()> {
        let Self::Token { token, proof } = self else { return Ok(()) };
        match proof {
            Proof::Certificate { expires_at } if *expires_at < unix_now() => {
                Err(AuthFailure::CertificateExpired.into())
            }
            Proof::Session(session) if session.expires_at <= unix_now() => {
                Err(AuthFailure::Expired.into())
            }
            _ => token.require_active(),
        }
    }

    pub(crate) fn may(&self, action: Action, key: &str) -> bool {
        self.token().is_some_and(|token| token.may(action, key))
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
                Action::Administer if !token.record.team.is_empty() => format!("admin:{key:.128}"),
                Action::Administer | Action::AdministerAll => "admin".into(),
                _ => format!("{}:{key:.128}", action.name()),
            };
            return Err(Error::PermissionDenied { token: token.name.clone(), grant });
        }
        // The token is checked again here, because a body may arrive long after its headers.
        self.require_active()
    }
}
