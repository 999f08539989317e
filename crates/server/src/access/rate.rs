//! Rate limits that take no lock, and can be charged after the fact, when the size of a request is
//! known.

use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

const SECOND: u64 = 1_000_000_000;
/// A second's worth of requests may come at once.
const BURST: u64 = SECOND;

/// When one caller's requests so far will have been paid for, in nanoseconds of uptime.
#[derive(Default)]
pub(super) struct Account(AtomicU64);

/// A caller's account and rate, at one moment.
pub(super) struct Limit<'a> {
    pub(super) account: &'a Account,
    pub(super) per_second: NonZeroU32,
    pub(super) uptime: Duration,
}

impl Limit<'_> {
    pub(super) fn try_take(&self) -> bool {
        let take =
            |paid_at| Some(self.after(paid_at, 1)).filter(|next| *next <= self.now() + BURST);
        self.account.0.fetch_update(Relaxed, Relaxed, take).is_ok()
    }

    pub(super) fn is_overdrawn(&self) -> bool {
        self.account.0.load(Relaxed) > self.now() + BURST
    }

    /// `longest_debt` keeps one huge request from closing a slow limit for hours.
    pub(super) fn charge(&self, requests: usize, longest_debt: Duration) {
        let latest = self.now() + longest_debt.as_nanos() as u64;
        let charge = |paid_at| Some(self.after(paid_at, requests as u64).min(latest));
        let _ = self.account.0.fetch_update(Relaxed, Relaxed, charge);
    }

    fn after(&self, paid_at: u64, requests: u64) -> u64 {
        let interval = SECOND / u64::from(self.per_second.get());
        paid_at.max(self.now()).saturating_add(interval.saturating_mul(requests))
    }

    fn now(&self) -> u64 {
        self.uptime.as_nanos() as u64
    }
}

/// Accounts for any number of addresses in half a megabyte. The few that fall on one account share
/// it, and the keyed hash keeps anyone from choosing whom to share with.
pub(super) struct Addresses {
    accounts: Box<[Account]>,
    hasher: RandomState,
}

impl Addresses {
    pub(super) fn new() -> Self {
        let accounts = (0..1 << 16).map(|_| Account::default()).collect();
        Self { accounts, hasher: RandomState::new() }
    }

    pub(super) fn account(&self, address: IpAddr) -> &Account {
        &self.accounts[self.hasher.hash_one(subscriber(address)) as usize % self.accounts.len()]
    }
}

/// One subscriber has a whole /64 of IPv6 addresses.
fn subscriber(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn allows_a_burst_then_the_rate_less_what_was_charged() {
        let (account, debt) = (&Account::default(), Duration::from_secs(10));
        let per_second = 10.try_into().unwrap();
        let at = |millis| Limit { account, per_second, uptime: Duration::from_millis(millis) };
        let taken = |millis| (0..100).filter(|_| at(millis).try_take()).count();
        assert_eq!([taken(0), taken(300), taken(60_000)], [10, 3, 10]);
        assert!(!at(60_000).is_overdrawn());
        at(60_000).charge(20, debt);
        assert!(at(61_900).is_overdrawn() && !at(62_000).is_overdrawn());
        assert_eq!([taken(62_000), taken(62_500)], [0, 5]);
        at(62_500).charge(usize::MAX, debt);
        assert_eq!(taken(72_500), 10);
    }

    #[test]
    fn an_ipv6_network_is_one_caller_and_a_mapped_address_is_itself() {
        let of = |text: &str| subscriber(text.parse().unwrap());
        assert_eq!(of("2001:db8::1"), of("2001:db8::ffff:2"));
        assert_ne!(of("2001:db8::1"), of("2001:db8:0:1::1"));
        assert_eq!(of("::ffff:192.0.2.1"), of("192.0.2.1"));
        assert_ne!(of("::ffff:192.0.2.1"), of("::ffff:192.0.2.2"));
    }
}
