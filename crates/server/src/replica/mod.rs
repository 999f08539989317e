//! This process's copy of the store: what it holds, and how far it can be trusted.

mod consistency;
mod follow;
mod state;
#[cfg(test)]
mod tests;

pub(crate) use consistency::{Consistency, Recheck};
pub(crate) use state::Replica;
