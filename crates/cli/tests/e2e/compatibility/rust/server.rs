//! The public items of lattisign-server. Lines are only ever added.

use std::fmt::{Debug, Display};
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use lattisign_core::Backend;
use lattisign_proto::v1;
use lattisign_server::local::{self, Inventory, Restore};
use lattisign_server::{AuditChain, AuditReport, Config, DatabaseUrl, Error, Server};

use super::pin::{fields, signatures, traits};

signatures! {
    Config::new: fn(PathBuf) -> Config;
    Server::address: fn(&Server) -> SocketAddr;
    Server::ops_address: fn(&Server) -> SocketAddr;
    Server::is_first_start: fn(&Server) -> bool;
    AuditReport::is_intact: fn(&AuditReport) -> bool;
    AuditReport::partial: fn(AuditReport) -> AuditReport;
    AuditReport::chains: fn(&AuditReport) -> &[AuditChain];
    local::init: fn(&Path) -> Result<(), Error>;
    local::generate_master_key: fn(&Path) -> Result<(), Error>;
    Restore::DryRun: Restore;
    Restore::IntoEmpty: Restore;
    Restore::Overwrite: Restore;
}

traits! {
    Server => [Sized];
    Config => [Clone + Debug];
    DatabaseUrl => [Clone + Debug + From<String>];
    Error => [std::error::Error];
    AuditReport => [Debug + Default + Display];
    Inventory => [Clone + Debug + serde::Serialize];
    AuditChain => [Clone + Debug + serde::Serialize];
    Restore => [Copy + Debug + Eq];
}

fields! {
    Config {
        listen: SocketAddr,
        ops_listen: Option<SocketAddr>,
        allow_plaintext: bool,
        tls_cert: Option<PathBuf>,
        tls_key: Option<PathBuf>,
        tls_client_ca: Option<PathBuf>,
        max_connection_age: Option<Duration>,
        max_connections: NonZeroUsize,
        database_url: Option<DatabaseUrl>,
        max_staleness: Duration,
        destruction_delay: Duration,
        audit_log: Option<PathBuf>,
        data_dir: PathBuf,
        master_key_files: Vec<PathBuf>,
        admin_token_file: PathBuf,
        workers: NonZeroUsize,
        queue: Option<NonZeroUsize>,
        backend: Backend,
        precompute_budget: usize,
        max_message_bytes: usize,
        anonymous_rate: u32,
        token_rate: u32,
        allow_research_algorithms: bool,
        jwks_cache_time: Duration,
        verify_after_sign: bool,
        drain_delay: Duration,
        drain_timeout: Duration,
    }
    Inventory { keys: Vec<v1::Key>, tokens: Vec<v1::Token>, replaced: Option<PathBuf> }
    AuditChain { id: String, first: u64, last: u64, closed: bool }
}

// The futures can be spawned.
const _: fn(Server, &Config, &Path, &[PathBuf]) = |server, config, file, logs| {
    fn gives<T>(_: impl Future<Output = T> + Send) {}
    gives::<Result<Server, Error>>(Server::start(config.clone()));
    gives::<()>(server.run_until(std::future::pending()));
    gives::<Result<(), Error>>(local::rotate_master_key(config, file));
    gives::<Result<(), Error>>(local::recover_admin(config, file));
    gives::<Result<(), Error>>(local::repair_store(config));
    gives::<Result<(), Error>>(local::accept_store(config));
    gives::<Result<Inventory, Error>>(local::backup(config, file));
    gives::<Result<Inventory, Error>>(local::restore(config, file, Restore::DryRun));
    gives::<Result<AuditReport, Error>>(local::verify_audit(config, logs));
};

fields! {
    Config { transit_mounts: Vec<String> }
    local::Upgrade { previous_format: usize, format: usize }
}

const _: fn(&Config) = |config| {
    fn gives<T>(_: impl Future<Output = Result<T, Error>> + Send) {}
    gives::<local::Upgrade>(local::upgrade_store(config));
};
