//! The flags of `lattisign serve`, and the settings that they stand for.

use std::net::{SocketAddr, ToSocketAddrs};
use std::{num::NonZeroUsize, path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use bytesize::ByteSize;
use clap::builder::{BoolishValueParser, RangedU64ValueParser};
use lattisign_core::Backend;
use lattisign_server::{Config, OidcIssuer};
use tracing::Level;

use crate::location::Location;
use crate::time;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    location: Location,
    /// Where to serve gRPC and HTTP [default: 127.0.0.1:7420]
    #[arg(long, value_name = "HOST:PORT", env = "LATTISIGN_LISTEN", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Move /metrics, /healthz and /readyz to this address
    #[arg(long, value_name = "HOST:PORT", env = "LATTISIGN_OPS_LISTEN", value_parser = address)]
    ops_listen: Option<SocketAddr>,
    /// Allow --listen beyond loopback, although nothing is encrypted
    #[arg(long, env = "LATTISIGN_ALLOW_PLAINTEXT", value_parser = BoolishValueParser::new())]
    allow_plaintext: bool,
    /// Serve neither the page for verifying at / nor the console at /ui/
    #[arg(long, env = "LATTISIGN_NO_WEB", value_parser = BoolishValueParser::new())]
    no_web: bool,
    /// Serve TLS 1.3 with this PEM certificate and its chain. A changed file is reloaded
    #[arg(long, value_name = "FILE", env = "LATTISIGN_TLS_CERT")]
    tls_cert: Option<PathBuf>,
    /// That certificate's PEM private key
    #[arg(long, value_name = "FILE", env = "LATTISIGN_TLS_KEY")]
    tls_key: Option<PathBuf>,
    /// The CAs whose client certificates may stand for tokens (see `token create --san`)
    #[arg(long, value_name = "FILE", env = "LATTISIGN_TLS_CLIENT_CA")]
    tls_client_ca: Option<PathBuf>,
    /// Trust the JWTs of this OpenID Connect issuer (see `token create --issuer`). It may be repeated.
    /// For a private issuer, write '{url = "URL", ca_cert = "FILE", token_file = "FILE"}'
    #[arg(long, value_name = "URL", env = "LATTISIGN_OIDC_ISSUER", value_parser = issuer)]
    oidc_issuer: Vec<OidcIssuer>,
    /// When clients are asked to connect anew, which spreads them over new replicas; 0 is never
    /// [default: 10m on PostgreSQL, otherwise 0]
    #[arg(long, value_name = "TIME", env = "LATTISIGN_MAX_CONNECTION_AGE")]
    #[arg(value_parser = time::duration)]
    max_connection_age: Option<Duration>,
    /// Connections at once, within the limit on open files [default: 2500]
    #[arg(long, value_name = "N", env = "LATTISIGN_MAX_CONNECTIONS")]
    max_connections: Option<NonZeroUsize>,
    /// How long to go on serving from memory while the store cannot be read [default: 5m]
    #[arg(long, value_name = "TIME", env = "LATTISIGN_MAX_STALENESS", value_parser = staleness)]
    max_staleness: Option<Duration>,
    /// How long a destruction can be undone [default: 7d]
    #[arg(long, value_name = "TIME", env = "LATTISIGN_DESTRUCTION_DELAY")]
    #[arg(value_parser = time::duration)]
    destruction_delay: Option<Duration>,
    /// Record each use of a private key, each change and each denial here; - is standard output
    #[arg(long, value_name = "FILE", env = "LATTISIGN_AUDIT_LOG")]
    audit_log: Option<PathBuf>,
    /// The first admin token, read only when the store is new [default: admin.token in the data
    /// directory]
    #[arg(long, value_name = "FILE", env = "LATTISIGN_ADMIN_TOKEN_FILE")]
    admin_token_file: Option<PathBuf>,
    /// Threads that sign and verify [default: the CPUs that the process may use]
    #[arg(long, value_name = "N", env = "LATTISIGN_WORKERS")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=4096))]
    workers: Option<usize>,
    /// Items that may wait for a worker before more are refused [default: 2048 a worker]
    #[arg(long, value_name = "N", env = "LATTISIGN_QUEUE")]
    queue: Option<NonZeroUsize>,
    /// auto, portable, avx2, avx512, neon or neon-sha3
    #[arg(long, env = "LATTISIGN_BACKEND", default_value = "auto")]
    backend: Backend,
    /// Memory for precomputed keys; 0 expands keys on every request [default: 256MiB]
    #[arg(long, value_name = "SIZE", env = "LATTISIGN_PRECOMPUTE_BUDGET", value_parser = size)]
    precompute_budget: Option<usize>,
    /// The longest message that may be sent whole; longer ones are sent as mu [default: 4MiB]
    #[arg(long, value_name = "SIZE", env = "LATTISIGN_MAX_MESSAGE_BYTES")]
    #[arg(value_parser = message_size)]
    max_message_bytes: Option<usize>,
    /// Requests a second from each address without a token; 0 refuses them all [default: 1000]
    #[arg(long, value_name = "N", env = "LATTISIGN_ANONYMOUS_RATE")]
    anonymous_rate: Option<u32>,
    /// Requests a second from each token that has no rate of its own [default: 0, for no limit]
    #[arg(long, value_name = "N", env = "LATTISIGN_TOKEN_RATE")]
    token_rate: Option<u32>,
    /// Offer the algorithms that are weak or leaky, for comparison only
    #[arg(long, env = "LATTISIGN_ALLOW_RESEARCH_ALGORITHMS")]
    #[arg(value_parser = BoolishValueParser::new())]
    allow_research_algorithms: bool,
    /// How long verifiers may cache the JWKS, and so how long a new version of a published jwt key
    /// waits before it signs [default: 5m]
    #[arg(long, value_name = "TIME", env = "LATTISIGN_JWKS_CACHE_TIME")]
    #[arg(value_parser = time::duration)]
    jwks_cache_time: Option<Duration>,
    /// Verify each signature before it leaves, against hardware faults
    #[arg(long, env = "LATTISIGN_VERIFY_AFTER_SIGN", value_parser = BoolishValueParser::new())]
    verify_after_sign: bool,
    /// How long to go on serving at shutdown while /readyz fails, so that load balancers notice
    /// [default: 0]
    #[arg(long, value_name = "TIME", env = "LATTISIGN_DRAIN_DELAY", value_parser = time::duration)]
    drain_delay: Option<Duration>,
    /// How long calls in progress may take to finish at shutdown [default: 5s]
    #[arg(long, value_name = "TIME", env = "LATTISIGN_DRAIN_TIMEOUT", value_parser = time::duration)]
    drain_timeout: Option<Duration>,
    /// error, warn, info, or debug for a line about each request
    #[arg(long, value_name = "LEVEL", env = "LATTISIGN_LOG_LEVEL", default_value = "info")]
    pub(super) log_level: Level,
    /// A path under /v1/ at which to serve Vault's Transit API. It may be repeated [default: transit]
    #[arg(long, value_name = "NAME", env = "LATTISIGN_TRANSIT_MOUNT", value_delimiter = ',')]
    transit_mount: Vec<String>,
    /// The form of the log on standard error [default: text on a terminal, otherwise json]
    #[arg(long, value_name = "FORMAT", env = "LATTISIGN_LOG_FORMAT", ignore_case = true)]
    pub(super) log_format: Option<LogFormat>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum LogFormat {
    Text,
    Json,
}

fn address(text: &str) -> Result<SocketAddr> {
    let found =
        text.to_socket_addrs().map_err(|error| anyhow!("{error}; write it as 127.0.0.1:7420"));
    found?.next().context("the host has no address")
}

fn issuer(text: &str) -> Result<OidcIssuer> {
    #[derive(serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Table {
        url: String,
        ca_cert: Option<PathBuf>,
        token_file: Option<PathBuf>,
    }
    let text = text.trim();
    if !text.starts_with('{') {
        return Ok(OidcIssuer::new(text.into()));
    }
    let table = text.parse::<toml::Value>().and_then(toml::Value::try_into);
    let Table { url, ca_cert, token_file } =
        table.map_err(|error| anyhow!("{}", error.message()))?;
    let mut issuer = OidcIssuer::new(url);
    (issuer.ca_cert, issuer.token_file) = (ca_cert, token_file);
    Ok(issuer)
}

fn size(text: &str) -> Result<usize> {
    Ok(text.parse::<ByteSize>().map_err(anyhow::Error::msg)?.as_u64().try_into()?)
}

fn message_size(text: &str) -> Result<usize> {
    let bytes = size(text)?;
    ensure!(bytes <= 1 << 30, "the most is 1GiB; larger messages are sent as mu");
    Ok(bytes)
}

fn staleness(text: &str) -> Result<Duration> {
    let length = time::duration(text)?;
    ensure!(length.as_secs() >= 2, "the least is 2s: a replica is always a moment behind");
    Ok(length)
}

impl Args {
    pub(crate) fn into_config(self) -> Result<Config> {
        let mut config = self.location.into_config()?;
        config.listen = self.listen.unwrap_or(config.listen);
        config.ops_listen = self.ops_listen;
        config.allow_plaintext = self.allow_plaintext;
        config.web = !self.no_web;
        config.traces_from_env = true;
        config.tls_cert = self.tls_cert;
        config.tls_key = self.tls_key;
        config.tls_client_ca = self.tls_client_ca;
        config.oidc_issuers = self.oidc_issuer;
        config.max_connection_age = self.max_connection_age;
        config.max_connections = self.max_connections.unwrap_or(config.max_connections);
        config.max_staleness = self.max_staleness.unwrap_or(config.max_staleness);
        config.destruction_delay = self.destruction_delay.unwrap_or(config.destruction_delay);
        config.audit_log = self.audit_log;
        config.admin_token_file = self.admin_token_file.unwrap_or(config.admin_token_file);
        config.workers = self.workers.and_then(NonZeroUsize::new).unwrap_or(config.workers);
        config.queue = self.queue;
        config.backend = self.backend;
        config.precompute_budget = self.precompute_budget.unwrap_or(config.precompute_budget);
        config.max_message_bytes = self.max_message_bytes.unwrap_or(config.max_message_bytes);
        config.anonymous_rate = self.anonymous_rate.unwrap_or(config.anonymous_rate);
        config.allow_research_algorithms = self.allow_research_algorithms;
        config.jwks_cache_time = self.jwks_cache_time.unwrap_or(config.jwks_cache_time);
        if !self.transit_mount.is_empty() {
            config.transit_mounts = self.transit_mount;
        }
        config.verify_after_sign = self.verify_after_sign;
        config.token_rate = self.token_rate.unwrap_or(config.token_rate);
        config.drain_delay = self.drain_delay.unwrap_or(config.drain_delay);
        config.drain_timeout = self.drain_timeout.unwrap_or(config.drain_timeout);
        Ok(config)
    }
}
