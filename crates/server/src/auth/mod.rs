//! Who is calling, what they may do, and how often.

mod bucket;
mod grant;
mod principal;
mod rate;
mod tokens;

pub(crate) use grant::{Action, Grant};
pub(crate) use principal::{Credentials, Principal};
pub(crate) use rate::{RateLimiter, Usage};
pub(crate) use tokens::{Token, Tokens};
