//! Sends bodies that are already encoded, at as little cost for each call as possible.

mod caller;
mod failure;
mod http1;
mod stream;

pub(crate) use self::caller::Caller;
pub use self::caller::Protocol;
pub(crate) use self::failure::Failure;
