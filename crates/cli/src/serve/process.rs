//! Sets the process's limits, before the server reads any key.

use std::num::NonZeroUsize;

use anyhow::Result;
use lattisign_server::Config;
use rustix::process::{self, Resource, Rlimit};

/// These are kept for the store, the audit log, TLS files, `--ops-listen`, and connections that are
/// being refused.
const DESCRIPTORS_IN_RESERVE: u64 = 128;

/// Turns core dumps off, and fits the number of connections to that of file descriptors.
pub(super) fn prepare(mut config: Config) -> Result<Config> {
    crate::core_dumps::forbid()?;
    let wanted = config.max_connections.get() as u64;
    let open_files = raise_open_files(wanted.saturating_add(DESCRIPTORS_IN_RESERVE));
    let possible = open_files - DESCRIPTORS_IN_RESERVE.min(open_files / 2);
    if possible < wanted {
        tracing::warn!(open_files, possible, "the limit on open files lowers --max-connections");
        config.max_connections = NonZeroUsize::new(possible as usize).unwrap_or(NonZeroUsize::MIN);
    }
    Ok(config)
}

/// Raises the soft limit on open files, and returns the result. The usual 1,024 only protects
/// programs that use `select`.
fn raise_open_files(wanted: u64) -> u64 {
    let Rlimit { current, maximum } = process::getrlimit(Resource::Nofile);
    let current = current.unwrap_or(u64::MAX);
    let raised = wanted.min(maximum.unwrap_or(u64::MAX)).max(current);
    let outcome = process::setrlimit(Resource::Nofile, Rlimit { current: Some(raised), maximum });
    outcome.map_or(current, |()| raised)
}
