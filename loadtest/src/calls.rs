//! The encoded requests for one key, with the checker of their replies.

use lattisign_core::PrecomputedPublicKey;

use crate::checker::ReplyChecker;
use crate::request::Request;

/// Requests that all have equally many items.
pub struct Calls {
    /// The requests that sign or decapsulate. There may be none.
    pub private: Vec<Request>,
    /// The requests that verify or encapsulate. There may be none.
    pub public: Vec<Request>,
    /// Checks the replies.
    pub checker: Box<dyn ReplyChecker>,
}

/// The version of the key that a run uses throughout, so that a rotation does not change the public
/// key.
pub(crate) struct PinnedVersion {
    pub(crate) version: u32,
    pub(crate) public_key: PrecomputedPublicKey,
}
