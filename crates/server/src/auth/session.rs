//! Callers who came with an outside issuer's JWT, or with a login that was made from one.

use std::collections::HashMap;
use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use base64_simd::URL_SAFE_NO_PAD;
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::tokens::{Token, Tokens};
use crate::clock::unix_now;
use crate::error::{AuthFailure, Error, Result};
use crate::store::DataKey;

pub(super) const LOGIN_PREFIX: &str = "lsl_";
const MAX_LOGIN_SECONDS: i64 = 3600;
const MAX_SUBJECT_BYTES: usize = 1024;
/// The most checked JWTs, and the most ended logins, that a server remembers.
const MAX_REMEMBERED: usize = 16_384;

/// What a JWT or a login has proved, beyond its token.
#[derive(Serialize, Deserialize)]
pub(crate) struct Session {
    pub(crate) subject: String,
    pub(crate) expires_at: i64,
    /// It is random for a login, and `None` for a JWT.
    login: Option<u64>,
}

impl Session {
    pub(crate) fn of_jwt(subject: &str, expires_at: i64) -> Self {
        let subject = subject[..subject.floor_char_boundary(MAX_SUBJECT_BYTES)].into();
        Self { subject, expires_at, login: None }
    }
}

pub(crate) type Identity = (Arc<Token>, Arc<Session>);

/// A login holds all that is needed to check it, so it needs no row and works on every replica.
#[derive(Serialize, Deserialize)]
struct Login {
    role: String,
    role_id: String,
    session: Session,
}

#[derive(Default)]
pub(crate) struct Sessions {
    /// The JWTs whose signatures were checked, by the keyed hash of their text.
    checked: RwLock<HashMap<[u8; 32], Identity>>,
    /// The logins that revoked themselves here, and when each would have expired.
    ended: RwLock<HashMap<u64, i64>>,
}

impl Sessions {
    /// A JWT whose token has ended is not returned, because another token may match it now.
    pub(super) fn by_hash(&self, hash: &[u8; 32]) -> Option<Identity> {
        self.checked.read().get(hash).filter(|(token, _)| token.require_active().is_ok()).cloned()
    }

    pub(crate) fn remember(&self, tokens: &Tokens, jwt: &[u8], identity: Identity) {
        let (hash, now) = (tokens.hasher.hash(jwt), unix_now());
        let mut checked = self.checked.write();
        if checked.len() >= MAX_REMEMBERED {
            // The hash is random, so this keeps half. The others are only checked again.
            checked.retain(|old, (_, session)| now < session.expires_at && old[0] < 128);
        }
        checked.insert(hash, identity);
    }

    /// Makes every JWT be checked again.
    pub(crate) fn forget_jwts(&self) {
        self.checked.write().clear();
    }

    /// Returns the text of a new login, and when it expires.
    pub(crate) fn log_in(
        (role, jwt): &Identity,
        key: &DataKey,
    ) -> Result<(Zeroizing<String>, i64)> {
        let expires_at =
            (unix_now() + MAX_LOGIN_SECONDS).min(role.record.expires_at.unwrap_or(i64::MAX));
        let login = Some(getrandom::u64().map_err(Error::internal)?);
        let session = Session { subject: jwt.subject.clone(), expires_at, login };
        let login = Login { role: role.name.clone(), role_id: role.id.clone(), session };
        let mut bytes = serde_json::to_vec(&login).expect("it has a JSON form");
        bytes.extend(key.login_mac(&bytes).as_ref());
        let digits = Zeroizing::new(URL_SAFE_NO_PAD.encode_to_string(&*Zeroizing::new(bytes)));
        Ok((Zeroizing::new([LOGIN_PREFIX, &digits].concat()), expires_at))
    }

    /// `digits` is what follows the prefix.
    pub(super) fn open_login(
        &self,
        digits: &[u8],
        tokens: &Tokens,
        key: &DataKey,
    ) -> Result<Identity, AuthFailure> {
        let authentic = || {
            let bytes = Zeroizing::new(URL_SAFE_NO_PAD.decode_to_vec(digits).ok()?);
            let (login, mac) = bytes.split_last_chunk::<32>()?;
            verify_slices_are_equal(key.login_mac(login).as_ref(), mac).ok()?;
            serde_json::from_slice(login).ok()
        };
        let Login { role, role_id, session } = authentic().ok_or(AuthFailure::UnknownToken)?;
        // This replica may not have seen the role yet, so the failure is one that causes a sync.
        let role = tokens.by_name(&role).filter(|(_, role)| role.id == role_id);
        let (_, role) = role.ok_or(AuthFailure::UnknownToken)?;
        if session.login.is_some_and(|login| self.ended.read().contains_key(&login)) {
            return Err(AuthFailure::Revoked);
        }
        Ok((role, Arc::new(session)))
    }

    /// Refuses a login from now on, in this process.
    pub(crate) fn end(&self, session: &Session) -> Result<()> {
        let login = session.login.ok_or_else(|| {
            Error::precondition("a JWT cannot be revoked here; it ends when it expires")
        })?;
        let (mut ended, now) = (self.ended.write(), unix_now());
        if ended.len() >= MAX_REMEMBERED {
            ended.retain(|_, expires_at| now < *expires_at);
        }
        if ended.len() >= MAX_REMEMBERED {
            return Err(Error::precondition(format!(
                "{MAX_REMEMBERED} logins were revoked within an hour, which is the most; this one \
                 ends when it expires"
            )));
        }
        ended.insert(login, session.expires_at);
        Ok(())
    }
}
