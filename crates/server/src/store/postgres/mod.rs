//! Connecting to PostgreSQL as libpq would.

mod connect;
mod settings;
#[cfg(target_os = "linux")]
mod tunnel;

pub(super) use settings::PostgresUrl;
