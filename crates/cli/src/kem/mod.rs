//! The commands that use a KEM key.

mod common;
pub(crate) mod decapsulate;
pub(crate) mod encapsulate;
