//! Who is calling, what they may do, and how often.

mod bucket;
mod grant;
mod principal;
mod rate;
mod session;
mod sigv4;
mod teams;
mod tokens;

pub(crate) use grant::Action;
#[cfg(feature = "unstable-fuzzing")]
pub(crate) use grant::Grant;
pub(crate) use principal::{Credentials, Directory, Principal};
pub(crate) use rate::{RateLimiter, Usage};
pub(crate) use session::{Identity, Session, Sessions};
pub(crate) use sigv4::SignedRequest;
pub(crate) use tokens::{Token, Tokens};
