//! This process's copy of the store: what it holds, and how far it can be trusted.

mod change;
mod consistency;
mod follow;
mod memory;
mod reread;
mod state;
#[cfg(test)]
mod tests;
mod local_changes;

pub(crate) use consistency::{Consistency, Recheck};
pub(crate) use state::Replica;
