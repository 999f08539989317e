//! `lattisign ssh-agent`.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::{fs, io, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use lattisign_client::Client;
use lattisign_client::internal::{AgentRequest, SshKey, answer_agent};
use rustix::fs::Mode;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::{sync::Semaphore, time::timeout};

use crate::connection::Connection;
use crate::{files, output};

/// OpenSSH's own agent has the same limit.
const MAX_MESSAGE_BYTES: u32 = 256 << 10;
const MAX_CONNECTIONS: usize = 256;
const MESSAGE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lattisign ssh-agent --socket agent.sock --key commits

It runs until it is stopped. Programs find it through the variable SSH_AUTH_SOCK.")]
pub(crate) struct Args {
    /// The socket to create. Only its owner can use it
    #[arg(long, value_name = "PATH", value_parser = files::named())]
    socket: PathBuf,
    /// A key whose current version to offer. Repeat it for more
    #[arg(long = "key", value_name = "NAME", required = true, num_args = 1..)]
    keys: Vec<String>,
    /// Sign SSH logins too, and not only files and commits
    #[arg(long)]
    allow_login: bool,
    #[command(flatten)]
    connection: Connection,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let client = args.connection.open().await?;
    for name in &args.keys {
        SshKey::new(client.signer(name).await?.public_key(), "")
            .with_context(|| format!("cannot offer {name}"))?;
    }
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let (path, args) = (std::path::absolute(&args.socket)?, Arc::new(args));
    let listener = listen(&args.socket)
        .with_context(|| format!("cannot listen on {}", files::name(&args.socket)))?;
    let quoted = shlex::try_quote(&path.to_string_lossy())?.into_owned();
    output::write(format!("SSH_AUTH_SOCK={quoted}; export SSH_AUTH_SOCK\n").as_bytes())?;
    let outcome = tokio::select! {
        failure = accept(&listener, &client, &args) => failure,
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    };
    let _ = fs::remove_file(path);
    outcome
}

/// Replaces only a socket that an agent has left behind.
fn listen(path: &Path) -> io::Result<UnixListener> {
    if let Ok(metadata) = path.symlink_metadata() {
        let connect = || std::os::unix::net::UnixStream::connect(path);
        let is_stale = metadata.file_type().is_socket()
            && connect().is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused);
        if !is_stale {
            return Err(io::Error::other("it is in use, or is not a socket"));
        }
        fs::remove_file(path)?;
    }
    // Changing the mode afterwards would leave a moment in which others could connect.
    let mask = rustix::process::umask(Mode::from_raw_mode(0o177));
    let listener = UnixListener::bind(path);
    rustix::process::umask(mask);
    listener
}

async fn accept(listener: &UnixListener, client: &Client, args: &Arc<Args>) -> Result<()> {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        let slot = slots.clone().acquire_owned().await?;
        let (stream, _) = listener.accept().await?;
        let (client, args) = (client.clone(), args.clone());
        tokio::spawn(async move {
            if let Err(error) = serve(stream, &client, &args).await {
                output::warn(format_args!("closed a connection: {error:#}"));
            }
            drop(slot);
        });
    }
}

async fn serve(mut stream: UnixStream, client: &Client, args: &Args) -> Result<()> {
    // Some systems ignore a socket's mode.
    let user = stream.peer_cred()?.uid();
    ensure!(user == 0 || user == rustix::process::geteuid().as_raw(), "it is from another user");
    while let Ok(length) = stream.read_u32().await {
        ensure!(length <= MAX_MESSAGE_BYTES, "a message is longer than 256 KiB");
        let mut message = vec![0; length as usize];
        let read = timeout(MESSAGE_TIMEOUT, stream.read_exact(&mut message)).await;
        ensure!(matches!(read, Ok(Ok(_))), "a message was cut short");
        let report = |name: &str, error| output::warn(format_args!("cannot offer {name}: {error}"));
        let answer = async {
            answer_agent(
                client,
                &args.keys,
                AgentRequest::parse(&message, args.allow_login)?,
                report,
            )
            .await
        };
        // The protocol has no place for a cause.
        let reply = answer.await.unwrap_or_else(|error| {
            output::warn(format_args!("refused a request: {error}"));
            AgentRequest::REFUSAL.into()
        });
        stream.write_all(&[&(reply.len() as u32).to_be_bytes()[..], &reply].concat()).await?;
    }
    Ok(())
}
