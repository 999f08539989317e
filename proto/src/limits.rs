//! The limits that clients and the server share.

/// The most requests that one batch may hold.
pub const MAX_BATCH_ITEMS: usize = 512;
