//! The tokens in memory.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;

use super::bucket::Bucket;
use super::grant::{Action, Grant};
use super::sigv4::AccessSecret;
use crate::clock::unix_now;
use crate::error::{AuthFailure, Result};
use crate::model::{Credential, TokenRecord};
use crate::net::Account;
use crate::store::{DataKey, Row, Stamp, StoreError, TokenHasher};

pub(crate) struct Token {
    /// Unique within the process, and never 0.
    pub(super) number: u64,
    /// The same on every replica. It tells this token from others that have had its name.
    pub(crate) id: String,
    pub(crate) name: String,
    /// A prefix keeps this apart from the other names in the logs, such as `anonymous`.
    pub(crate) log_name: String,
    pub(crate) record: TokenRecord,
    pub(super) grants: Vec<Grant>,
    pub(super) bucket: Bucket,
    pub(super) access_secret: Option<Box<AccessSecret>>,
    /// Its share of the server's memory. The account is opened at the token's first call.
    pub(crate) account: OnceLock<Arc<Account>>,
    /// This is also set when the record is replaced or removed, for calls that still hold the token.
    is_revoked: AtomicBool,
    last_logged_refusal: AtomicI64,
}

impl Token {
    pub(crate) fn open(row: &Row, data_key: &DataKey) -> Result<Self, StoreError> {
        let token = Self::new(&row.name, row.open(data_key)?).map_err(|_| row.damaged())?;
        let secret =
            token.record.access_key().map(|key| key.open(&row.name, data_key)).transpose()?;
        Ok(Self { access_secret: secret.map(|secret| AccessSecret::new(&secret).into()), ..token })
    }

    /// Fails if a grant is malformed.
    pub(crate) fn new(name: &str, record: TokenRecord) -> Result<Self> {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
        Ok(Self {
            number: NEXT_NUMBER.fetch_add(1, Relaxed),
            id: record.id(name),
            name: name.into(),
            log_name: format!("token:{name}"),
            grants: record.grants.iter().map(|grant| grant.parse()).collect::<Result<_>>()?,
            bucket: Bucket::default(),
            access_secret: None,
            account: OnceLock::new(),
            is_revoked: record.revoked_at.is_some().into(),
            last_logged_refusal: 0.into(),
            record,
        })
    }

    pub(super) fn may(&self, action: Action, name: &str) -> bool {
        self.grants.iter().any(|grant| grant.allows(action, name))
    }

    pub(crate) fn require_active(&self) -> Result<()> {
        if self.is_revoked.load(Relaxed) {
            return Err(AuthFailure::Revoked.into());
        }
        if self.record.expires_at.is_some_and(|end| end <= unix_now()) {
            return Err(AuthFailure::Expired.into());
        }
        Ok(())
    }

    /// Returns true at most once a second, so that a leaked token cannot fill the audit log after its revocation.
    pub(crate) fn should_log_refusal(&self) -> bool {
        let now = unix_now();
        self.last_logged_refusal.swap(now, Relaxed) != now
    }
}

pub(crate) struct Tokens {
    pub(super) hasher: TokenHasher,
    index: RwLock<Index>,
}

#[derive(Default)]
struct Index {
    /// Each token comes with the stamp of its row.
    by_name: BTreeMap<String, (Stamp, Arc<Token>)>,
    /// The hash is keyed, so the time of a look-up says nothing about a token's text.
    by_hash: HashMap<Vec<u8>, Arc<Token>>,
    /// Expired and revoked tokens stay, so one name may have several.
    by_san: HashMap<String, Vec<Arc<Token>>>,
    by_issuer: HashMap<String, Vec<Arc<Token>>>,
    by_access_key: HashMap<String, Arc<Token>>,
}

impl Tokens {
    pub(crate) fn new(hasher: TokenHasher) -> Self {
        Self { hasher, index: RwLock::default() }
    }

    pub(super) fn by_hash(&self, hash: &[u8]) -> Option<Arc<Token>> {
        self.index.read().by_hash.get(hash).cloned()
    }

    pub(super) fn by_access_key(&self, id: &str) -> Option<Arc<Token>> {
        self.index.read().by_access_key.get(id).cloned()
    }

    /// Checks the names in order, and returns the first active token. If there is none, returns an
    /// expired or revoked one, so that the caller learns why it is refused.
    pub(crate) fn by_sans(&self, sans: &[String]) -> Option<Arc<Token>> {
        let index = self.index.read();
        let mut found = sans.iter().filter_map(|san| index.by_san.get(san)).flatten();
        let active = found.clone().filter(|token| token.require_active().is_ok());
        // Teams' tokens come last and by age, so that no team can take over another's certificate.
        let rank = |token: &&Arc<Token>| {
            (!token.record.team.is_empty()).then_some(token.record.created_at)
        };
        active.min_by_key(rank).or_else(|| found.next()).cloned()
    }

    /// The tokens that are bound to this issuer, expired and revoked ones too.
    pub(crate) fn by_issuer(&self, issuer: &str) -> Vec<Arc<Token>> {
        self.index.read().by_issuer.get(issuer).cloned().unwrap_or_default()
    }

    pub(crate) fn by_name(&self, name: &str) -> Option<(Stamp, Arc<Token>)> {
        self.index.read().by_name.get(name).cloned()
    }

    pub(crate) fn count(&self) -> usize {
        self.index.read().by_name.len()
    }

    /// The first `count` wanted tokens whose names sort after `after`.
    pub(crate) fn page(
        &self,
        after: &str,
        count: usize,
        wanted: impl Fn(&Token) -> bool,
    ) -> Vec<Arc<Token>> {
        let index = self.index.read();
        let rest = index.by_name.range::<str, _>((Bound::Excluded(after), Bound::Unbounded));
        let all: Vec<_> = rest.map(|(_, (_, token))| token.clone()).collect();
        // A slow filter under the lock would hold up a change, and with it every call.
        drop(index);
        all.into_iter().filter(|token| wanted(token)).take(count).collect()
    }

    /// Stores or removes the token of this name.
    pub(crate) fn replace(&self, name: &str, new: Option<(Stamp, Token)>) {
        let index = &mut *self.index.write();
        if let (Some((current, old)), Some((stamp, token))) = (index.by_name.get_mut(name), &new)
            && old.record == token.record
        {
            // Only the stamp is new, so the token's open streams may go on.
            return *current = *stamp;
        }
        if let Some((_, old)) = index.by_name.remove(name) {
            old.is_revoked.store(true, Relaxed);
            match &old.record.credential {
                Credential::Hash(hash) => _ = index.by_hash.remove(hash),
                Credential::Aws(key) => _ = index.by_access_key.remove(&key.id),
                Credential::San(san) => {
                    index.by_san.entry(san.clone()).or_default().retain(|token| token.name != name);
                }
                Credential::Oidc(binding) => {
                    let bound = index.by_issuer.entry(binding.issuer.clone()).or_default();
                    bound.retain(|token| token.name != name);
                }
            }
        }
        if let Some((stamp, token)) = new {
            let token = Arc::new(token);
            match token.record.credential.clone() {
                Credential::Hash(hash) => _ = index.by_hash.insert(hash, token.clone()),
                Credential::Aws(key) => _ = index.by_access_key.insert(key.id, token.clone()),
                Credential::San(san) => index.by_san.entry(san).or_default().push(token.clone()),
                Credential::Oidc(binding) => {
                    index.by_issuer.entry(binding.issuer).or_default().push(token.clone());
                }
            }
            index.by_name.insert(name.into(), (stamp, token));
        }
    }
}
