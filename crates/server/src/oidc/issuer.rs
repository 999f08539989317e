//! Keeping each issuer's keys current. Only a caller whose key is not known ever waits for a fetch.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use super::fetch::{check_settings, fetch_keys};
use super::keys::{KeySet, OutsideJwt};
use crate::config::OidcIssuer;
use crate::error::{AuthFailure, Error, Result, SetupError};

/// While an issuer can be reached, a key that it withdraws is accepted for at most this long.
const REFRESH_INTERVAL: Duration = Duration::from_secs(300);
const RETRY_INTERVAL: Duration = Duration::from_secs(30);
/// Bounds the fetches that callers can cause with key ids that do not exist.
const MIN_INTERVAL: Duration = Duration::from_secs(3);
const MAX_WAIT: Duration = Duration::from_secs(5);
const NO_KEYS: &str = "its key set has no signing key of a kind that this server knows";

pub(crate) struct Issuers(Vec<Issuer>);

struct Issuer {
    settings: OidcIssuer,
    state: watch::Sender<State>,
    fetch_wanted: Notify,
}

#[derive(Default)]
struct State {
    /// The last good keys, which stay in use while fetches fail.
    keys: Arc<KeySet>,
    is_failing: bool,
}

impl Issuers {
    pub(crate) fn new(settings: &[OidcIssuer]) -> Result<Self, SetupError> {
        let mut issuers = Self(Vec::new());
        for (number, settings) in (1..).zip(settings) {
            let checked = match issuers.find(&settings.url) {
                Some(_) => Err("it is given twice".into()),
                None => check_settings(settings),
            };
            checked
                .map_err(|why| SetupError(format!("bad --oidc-issuer number {number}: {why}")))?;
            let (state, fetch_wanted) = Default::default();
            issuers.0.push(Issuer { settings: settings.clone(), state, fetch_wanted });
        }
        Ok(issuers)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn trusts(&self, url: &str) -> bool {
        self.find(url).is_some()
    }

    pub(crate) fn failing(&self) -> usize {
        self.0.iter().filter(|issuer| issuer.state.borrow().is_failing).count()
    }

    /// Runs until it is dropped. It calls `on_withdrawal` when an issuer has dropped a key.
    pub(crate) async fn follow(&self, on_withdrawal: impl Fn()) {
        join_all(self.0.iter().map(|issuer| issuer.follow(&on_withdrawal))).await;
    }

    /// The keys of the JWT's issuer. If they lack its key, they are fetched first.
    pub(crate) async fn keys_for(&self, jwt: &OutsideJwt) -> Result<Arc<KeySet>> {
        let issuer = (self.find(jwt.issuer()))
            .ok_or(AuthFailure::Jwt("its `iss` is not one of the server's --oidc-issuer"))?;
        let mut state = issuer.state.subscribe();
        let has_key = |state: &watch::Receiver<State>| jwt.has_key_in(&state.borrow().keys);
        let mut is_current = true;
        if !has_key(&state) {
            issuer.fetch_wanted.notify_one();
            // Nobody waits for an issuer that is known to be down.
            let is_failing = state.borrow().is_failing;
            is_current = !is_failing && timeout(MAX_WAIT, state.changed()).await.is_ok();
        }
        let State { keys, is_failing } = &*state.borrow();
        if !jwt.has_key_in(keys) && (*is_failing || !is_current) {
            return Err(Error::IssuerUnreachable);
        }
        Ok(keys.clone())
    }

    fn find(&self, url: &str) -> Option<&Issuer> {
        self.0.iter().find(|issuer| issuer.settings.url == url)
    }
}

impl Issuer {
    async fn follow(&self, on_withdrawal: impl Fn()) {
        let (issuer, mut last_cause) = (&self.settings.url, None);
        loop {
            let (earlier, fetched) =
                (self.state.borrow().keys.clone(), fetch_keys(&self.settings).await);
            // An empty set is reported as a failure, but it still withdraws the earlier keys.
            let cause = match &fetched {
                Ok(keys) => keys.is_empty().then(|| NO_KEYS.into()),
                Err(cause) => Some(cause.clone()),
            };
            match &cause {
                _ if cause == last_cause => {}
                Some(cause) => tracing::error!(issuer, cause, "cannot fetch an issuer's keys"),
                None => tracing::info!(issuer, "fetched an issuer's keys again"),
            }
            let keys = fetched.map_or_else(|_| earlier.clone(), Arc::new);
            self.state.send_replace(State { keys: keys.clone(), is_failing: cause.is_some() });
            if !keys.includes(&earlier) {
                on_withdrawal();
            }
            let interval = if cause.is_some() { RETRY_INTERVAL } else { REFRESH_INTERVAL };
            last_cause = cause;
            sleep(MIN_INTERVAL).await;
            let _ = timeout(interval, self.fetch_wanted.notified()).await;
        }
    }
}
