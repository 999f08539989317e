//! Keeps a process that holds private keys from writing them to disk when it crashes.

use anyhow::{Context, Result};

#[cfg(unix)]
pub(crate) fn forbid() -> Result<()> {
    use rustix::process::{self, Resource, Rlimit};

    const FAILED: &str = "cannot turn off core dumps";
    // Linux ignores the size limit when it pipes dumps to a program, such as systemd-coredump.
    // This also keeps the user's other processes from reading our memory.
    #[cfg(target_os = "linux")]
    process::set_dumpable_behavior(process::DumpableBehavior::NotDumpable).context(FAILED)?;
    process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })
        .context(FAILED)
}

#[cfg(not(unix))]
pub(crate) fn forbid() -> Result<()> {
    Ok(())
}
