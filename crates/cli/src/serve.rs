//! `lattisign serve`.

use std::io::{self, IsTerminal};
use std::net::{SocketAddr, ToSocketAddrs};
use std::{env, num::NonZeroUsize, path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use bytesize::ByteSize;
use clap::builder::{BoolishValueParser, RangedU64ValueParser};
use lattisign_core::Backend;
use lattisign_server::{Config, Server};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::files;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A TOML file of these settings. Flags override variables, which override the file
    #[arg(long, value_name = "FILE", env = "LATTISIGN_CONFIG")]
    pub(crate) config: Option<PathBuf>,
    /// Where to serve gRPC and HTTP [default: 127.0.0.1:7420]
    #[arg(long, value_name = "HOST:PORT", env = "LATTISIGN_LISTEN", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Move /metrics, /healthz and /readyz to this address
    #[arg(long, value_name = "HOST:PORT", env = "LATTISIGN_OPS_LISTEN", value_parser = address)]
    ops_listen: Option<SocketAddr>,
    /// Allow --listen beyond loopback, although nothing is encrypted
    #[arg(long, env = "LATTISIGN_ALLOW_PLAINTEXT", value_parser = BoolishValueParser::new())]
    allow_plaintext: bool,
    /// Where the database is kept [default: lattisign in the user's data directory]
    #[arg(long, value_name = "DIR", env = "LATTISIGN_DATA_DIR")]
    data_dir: Option<PathBuf>,
    /// The key that seals the store [default: master.key in the data directory]
    #[arg(long, value_name = "FILE", env = "LATTISIGN_MASTER_KEY_FILE")]
    master_key_file: Option<PathBuf>,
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
    /// auto, portable, avx2 or avx512
    #[arg(long, env = "LATTISIGN_BACKEND", default_value = "auto")]
    backend: Backend,
    /// Memory for precomputed keys; 0 expands keys on every request [default: 256MiB]
    #[arg(long, value_name = "SIZE", env = "LATTISIGN_PRECOMPUTE_BUDGET", value_parser = size)]
    precompute_budget: Option<usize>,
    /// The longest message that may be sent whole; longer ones are sent as mu [default: 4MiB]
    #[arg(long, value_name = "SIZE", env = "LATTISIGN_MAX_MESSAGE_BYTES")]
    #[arg(value_parser = message_size)]
    max_message_bytes: Option<usize>,
    /// Requests a second from callers without a token; 0 refuses them all [default: 1000]
    #[arg(long, value_name = "N", env = "LATTISIGN_ANONYMOUS_RATE")]
    anonymous_rate: Option<u32>,
    /// How long calls in progress may take to finish at shutdown [default: 5]
    #[arg(long, value_name = "SECONDS", env = "LATTISIGN_DRAIN_TIMEOUT")]
    drain_timeout: Option<u32>,
    /// error, warn, info, or debug for a line about each request
    #[arg(long, value_name = "LEVEL", env = "LATTISIGN_LOG_LEVEL", default_value = "info")]
    log_level: Level,
    /// The form of the log on standard error [default: text on a terminal, otherwise json]
    #[arg(long, value_name = "FORMAT", env = "LATTISIGN_LOG_FORMAT", ignore_case = true)]
    log_format: Option<LogFormat>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

fn address(text: &str) -> Result<SocketAddr> {
    let found = text.to_socket_addrs().map_err(|why| anyhow!("{why}; write it as 127.0.0.1:7420"));
    found?.next().context("the host has no address")
}

fn size(text: &str) -> Result<usize> {
    Ok(text.parse::<ByteSize>().map_err(anyhow::Error::msg)?.as_u64().try_into()?)
}

fn message_size(text: &str) -> Result<usize> {
    let bytes = size(text)?;
    ensure!(bytes <= 1 << 30, "the most is 1GiB; larger messages are sent as mu");
    Ok(bytes)
}

impl Args {
    fn into_config(self) -> Result<Config> {
        let mut config = Config::new(files::data_dir(self.data_dir)?);
        config.listen = self.listen.unwrap_or(config.listen);
        config.ops_listen = self.ops_listen;
        config.allow_plaintext = self.allow_plaintext;
        config.master_key_file = self.master_key_file.unwrap_or(config.master_key_file);
        config.admin_token_file = self.admin_token_file.unwrap_or(config.admin_token_file);
        config.workers = self.workers.and_then(NonZeroUsize::new).unwrap_or(config.workers);
        config.queue = self.queue;
        config.backend = self.backend;
        config.precompute_budget = self.precompute_budget.unwrap_or(config.precompute_budget);
        config.max_message_bytes = self.max_message_bytes.unwrap_or(config.max_message_bytes);
        config.anonymous_rate = self.anonymous_rate.unwrap_or(config.anonymous_rate);
        if let Some(seconds) = self.drain_timeout {
            config.drain_timeout = Duration::from_secs(seconds.into());
        }
        Ok(config)
    }
}

pub(crate) fn run(args: Args) -> Result<()> {
    start_logging(args.log_level, args.log_format);
    let config = args.into_config()?;
    // The network costs less than the cryptography, and spare async threads only wake each other.
    let async_threads = config.workers.get().div_ceil(2);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(async_threads)
        .max_blocking_threads(async_threads + 1)
        .thread_name("network")
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let shutdown = shutdown_signal()?;
        let server = Server::start(config.clone()).await?;
        tracing::info!(
            address = %server.address(),
            ops_address = %server.ops_address(),
            backend = config.backend.name(),
            workers = config.workers.get(),
            data_dir = %config.data_dir.display(),
            "listening"
        );
        if server.is_first_start() {
            welcome(&config, server.address());
        }
        server.run_until(shutdown).await;
        Ok(())
    })
}

fn start_logging(level: Level, format: Option<LogFormat>) {
    // Libraries' debug lines can show request headers, and so tokens.
    let filter =
        Targets::new().with_target("lattisign", level).with_default(level.min(Level::WARN));
    let log = tracing_subscriber::registry().with(filter);
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false);
    let usual = if io::stderr().is_terminal() { LogFormat::Text } else { LogFormat::Json };
    match format.unwrap_or(usual) {
        LogFormat::Text => log.with(lines).init(),
        LogFormat::Json => log.with(lines.json().flatten_event(true)).init(),
    }
}

/// Prints a command that works as it stands, whatever the settings.
fn welcome(config: &Config, address: SocketAddr) {
    let usual = files::data_dir(None).map(Config::new).ok();
    let mut command = vec![env::args_os().next().unwrap_or_default().to_string_lossy().into()];
    command.extend(["key", "list"].map(String::from));
    if usual.as_ref().is_none_or(|usual| usual.listen != address) {
        command.extend(["--server".into(), format!("http://{address}")]);
    }
    let token_file = config.admin_token_file.to_string_lossy();
    if usual.is_none_or(|usual| usual.admin_token_file != config.admin_token_file) {
        command.extend(["--token-file".into(), token_file.to_string()]);
    }
    let command = shlex::try_join(command.iter().map(String::as_str)).unwrap_or_default();
    let text = format!(
        "\nCreated a new store with one ML-DSA-65 key, named default.\n  \
         Admin token: {token_file}\n  \
         Master key:  {} (keep a copy: without it the keys are lost)\n\
         Try this in another terminal, then `sign FILE` and `verify FILE` in place of `key list`:\n  \
         {command}\n\n",
        config.master_key_file.display(),
    );
    // A closed standard output is no reason not to serve.
    let _ = io::Write::write_all(&mut io::stdout(), text.as_bytes());
}

#[cfg(unix)]
fn shutdown_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn shutdown_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = interrupt.recv().await })
}
