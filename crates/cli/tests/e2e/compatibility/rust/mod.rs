//! The public Rust items, as a user relies on them. There is nothing to run: a break does not compile.

mod client;
mod core;
mod pin;
mod proto;
mod server;
