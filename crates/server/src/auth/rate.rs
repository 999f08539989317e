//! The rate limit of each token, and of each address without a token.

use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU32;
use std::ops::AddAssign;
use std::time::{Duration, Instant};

use super::bucket::{Bucket, Limit};
use super::principal::Principal;
use crate::config::Config;
use crate::error::{Error, Result};

/// This many bytes count as one more request.
const BYTES_PER_REQUEST: usize = 16 << 10;
/// Addresses are hashed into this many buckets, so any number of them takes half a megabyte.
const ADDRESS_BUCKETS: usize = 1 << 16;
/// Logins, web pages and wrong tokens are answered even while the anonymous routes are closed.
const RATE_WHILE_CLOSED: NonZeroU32 = NonZeroU32::new(1000).unwrap();
const FORCED_POLLS_PER_SECOND: NonZeroU32 = NonZeroU32::new(4).unwrap();
const MAX_TOKEN_DEBT: Duration = Duration::from_secs(600);
/// This is shorter, because other people may share the address.
const MAX_ADDRESS_DEBT: Duration = Duration::from_secs(10);

/// What a call costs against its caller's rate, beyond the one request that admitted it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub(crate) requests: usize,
    pub(crate) bytes: usize,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.requests += more.requests;
        self.bytes += more.bytes;
    }
}

pub(crate) struct RateLimiter {
    started: Instant,
    anonymous_rate: Option<NonZeroU32>,
    default_token_rate: Option<NonZeroU32>,
    addresses: Box<[Bucket]>,
    /// The hash is keyed, so that nobody can choose whose bucket to share.
    hasher: RandomState,
    forced_polls: Bucket,
}

impl RateLimiter {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            started: Instant::now(),
            anonymous_rate: NonZeroU32::new(config.anonymous_rate),
            default_token_rate: NonZeroU32::new(config.token_rate),
            addresses: (0..ADDRESS_BUCKETS).map(|_| Bucket::default()).collect(),
            hasher: RandomState::new(),
            forced_polls: Bucket::default(),
        }
    }

    /// It is 0 if there is no limit.
    pub(crate) fn default_token_rate(&self) -> u32 {
        self.default_token_rate.map_or(0, NonZeroU32::get)
    }

    /// An anonymous rate of 0 closes the anonymous routes.
    pub(crate) fn allows_anonymous(&self) -> bool {
        self.anonymous_rate.is_some()
    }

    /// Whether an unknown credential may cause a poll of the store now. All callers share this limit.
    pub(crate) fn may_force_poll(&self) -> bool {
        let uptime = self.started.elapsed();
        Limit { bucket: &self.forced_polls, per_second: FORCED_POLLS_PER_SECOND, uptime }.try_take()
    }

    /// Counts one request, or fails if the caller has none left.
    pub(crate) fn take_one(&self, principal: &Principal) -> Result<()> {
        match self.limit(principal) {
            Some(limit) if !limit.try_take() => Err(exceeded(principal)),
            _ => Ok(()),
        }
    }

    /// Fails if earlier charges have overdrawn the caller's rate.
    pub(crate) fn require_credit(&self, principal: &Principal) -> Result<()> {
        match self.limit(principal) {
            Some(limit) if limit.is_overdrawn() => Err(exceeded(principal)),
            _ => Ok(()),
        }
    }

    /// Always succeeds. If it overdraws the rate, the caller's next requests are refused.
    pub(crate) fn charge(&self, principal: &Principal, usage: Usage) {
        let requests = usage.requests + usage.bytes / BYTES_PER_REQUEST;
        if requests > 0
            && let Some(limit) = self.limit(principal)
        {
            limit.charge(requests, principal.token().map_or(MAX_ADDRESS_DEBT, |_| MAX_TOKEN_DEBT));
        }
    }

    fn limit<'a>(&'a self, principal: &'a Principal) -> Option<Limit<'a>> {
        let (per_second, bucket) = match principal {
            Principal::Anonymous(address) => {
                let index = self.hasher.hash_one(subscriber(*address)) as usize % ADDRESS_BUCKETS;
                (self.anonymous_rate.unwrap_or(RATE_WHILE_CLOSED), &self.addresses[index])
            }
            Principal::Token { token, .. } => {
                (NonZeroU32::new(token.record.rate).or(self.default_token_rate)?, &token.bucket)
            }
        };
        Some(Limit { bucket, per_second, uptime: self.started.elapsed() })
    }
}

fn exceeded(principal: &Principal) -> Error {
    principal.token().map_or(Error::AnonymousRateExceeded, |_| Error::TokenRateExceeded)
}

/// Maps an IPv6 address to its /64, because one subscriber has all of those.
fn subscriber(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[test]
fn an_ipv6_network_is_one_caller_and_a_mapped_address_is_itself() {
    let of = |text: &str| subscriber(text.parse().unwrap());
    assert_eq!(of("2001:db8::1"), of("2001:db8::ffff:2"));
    assert_ne!(of("2001:db8::1"), of("2001:db8:0:1::1"));
    assert_eq!(of("::ffff:192.0.2.1"), of("192.0.2.1"));
    assert_ne!(of("::ffff:192.0.2.1"), of("::ffff:192.0.2.2"));
}

#[test]
fn an_address_has_a_limit_while_the_anonymous_routes_are_closed() {
    let limiter = RateLimiter::new(&Config { anonymous_rate: 0, ..Config::new("".into()) });
    let caller = Principal::Anonymous(Ipv6Addr::LOCALHOST.into());
    assert!(!limiter.allows_anonymous() && limiter.take_one(&caller).is_ok());
    limiter.charge(&caller, Usage { requests: 1_000_000, bytes: 0 });
    assert!(matches!(limiter.take_one(&caller), Err(Error::AnonymousRateExceeded)));
}
