//! `lattisign serve`.

mod flags;
mod log;
#[cfg(unix)]
mod process;
mod signals;

use std::io::{self, Write};
use std::{env, net::SocketAddr};

use anyhow::Result;
use lattisign_client::internal::record_server_address;
use lattisign_server::{Config, Server};

pub(crate) use self::flags::Args;
use self::log::Log;
use crate::{files, location};

pub(crate) fn run(args: Args) -> Result<()> {
    let log = Log::start(args.log_level, args.log_format)?;
    let outcome = serve(args, &log);
    log.flush();
    outcome
}

fn serve(args: Args, log: &Log) -> Result<()> {
    let config = args.into_config()?;
    #[cfg(unix)]
    let config = process::prepare(config)?;
    // Networking takes less CPU than the cryptography, and surplus async threads only wake each
    // other.
    let async_threads = config.workers.get().div_ceil(2);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(async_threads)
        // Two blocking threads may be waiting for a file or a name server.
        .max_blocking_threads(async_threads + 3)
        .thread_name("network")
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let shutdown = signals::until_shutdown()?;
        let server = Server::start(config.clone()).await?;
        log.count_dropped_with(server.dropped_log_line_counter());
        // A replica may have no data directory, or a read-only one. Clients then only warn.
        let _address_file = record_server_address(&config.data_dir, server.address());
        let scheme = if config.tls_cert.is_some() { "https" } else { "http" };
        let page = config.web.then(|| format!("{scheme}://{}/", server.address()));
        tracing::info!(
            address = %server.address(),
            ops_address = %server.ops_address(),
            page,
            backend = config.backend.name(),
            workers = config.workers.get(),
            data_dir = config.database_url.is_none().then(|| display(config.data_dir.display())),
            "listening"
        );
        if server.is_first_start() {
            welcome(&config, server.address(), page);
        }
        server.run_until(shutdown).await;
        Ok(())
    })
}

/// Prints a first command that can be pasted as it is. With a private CA, that command asks for
/// `--ca-cert`.
fn welcome(config: &Config, address: SocketAddr, page: Option<String>) {
    let defaults = location::data_dir(None).map(Config::new).ok();
    let mut command = vec![env::args_os().next().unwrap_or_default().to_string_lossy().into()];
    command.extend(["key", "list"].map(String::from));
    if config.tls_cert.is_some() {
        command.extend(["--server".into(), format!("https://{address}")]);
    } else if defaults.as_ref().is_none_or(|defaults| defaults.listen != address) {
        command.extend(["--server".into(), format!("http://{address}")]);
    }
    let token_file = config.admin_token_file.to_string_lossy();
    if defaults.is_none_or(|defaults| defaults.admin_token_file != config.admin_token_file) {
        command.extend(["--token-file".into(), token_file.to_string()]);
    }
    let command = shlex::try_join(command.iter().map(String::as_str)).unwrap_or_default();
    let master_key = match config.master_key_files.first() {
        Some(file) => file.display().to_string(),
        None => "what --master-key-command prints".into(),
    };
    let pages =
        page.map(|url| format!("  Web pages:   {url} to verify, {url}ui/ for the console\n"));
    let pages = pages.unwrap_or_default();
    let text = format!(
        "\nCreated a new store with one ML-DSA-65 key, named default.\n  \
         Admin token: {token_file}\n  \
         Master key:  {master_key} (keep a copy: without it the keys are lost)\n{pages}\
         Try this in another terminal, then `sign FILE` and `verify FILE` in place of `key list`:\n  \
         {command}\n\n"
    );
    // A closed standard output is no reason not to serve.
    let _ = if config.audit_log.as_ref().is_some_and(|path| files::is_standard_output(path)) {
        io::stderr().write_all(text.as_bytes())
    } else {
        io::stdout().write_all(text.as_bytes())
    };
}
