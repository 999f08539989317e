//! The `lattisign` program: the server and its client commands.

#![forbid(unsafe_code)]

mod algorithms;
mod arguments;
mod bench;
mod ca;
mod cli;
#[cfg(test)]
mod compatibility;
mod completions;
mod config_file;
mod connection;
mod content;
mod core_dumps;
mod envelope_options;
mod environment;
mod file_list;
mod files;
mod health;
mod imported;
mod jwt;
mod kem;
mod key;
mod key_file;
mod local;
mod location;
#[cfg(test)]
mod manual;
mod migrate;
mod output;
mod password;
mod serve;
mod sign;
mod signing_options;
#[cfg(unix)]
mod ssh_agent;
mod time;
mod token;
mod verify;

use std::process::ExitCode;

/// With glibc's allocator, fragmentation between precomputed keys wastes a third of their budget.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    cli::run().unwrap_or_else(|error| {
        output::show_error(&error);
        ExitCode::from(2)
    })
}
