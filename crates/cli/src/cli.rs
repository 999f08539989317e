//! The list of commands, and their dispatch.

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::kem::{decapsulate, encapsulate};
use crate::{
    algorithms, arguments, bench, ca, completions, health, jwt, key, local, migrate, serve, sign,
    token, verify,
};

/// A self-hosted post-quantum signing service.
#[derive(Parser)]
#[command(
    version,
    after_help = "\
Examples:
  lattisign serve
  lattisign sign image.tar
  lattisign key public > signer.pem
  lattisign verify image.tar --public-key signer.pem

The first start makes a key named `default` and an admin token, so on the same machine no other
command needs settings. `lattisign COMMAND --help` has more examples.

Exit status: 0 success, 1 invalid, not ready, not found or not all copied, 2 anything else."
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server
    Serve(Box<serve::Args>),
    /// Ask a server whether it is ready. The exit status is 1 if it is not
    Health(health::Args),
    /// Create, inspect and change keys
    Key(key::Args),
    /// Create, list and revoke tokens
    Token(token::Args),
    /// Show the token that the server takes this caller for
    Whoami(token::WhoAmI),
    /// Sign files of any size
    Sign(sign::Args),
    /// Check files' signatures, with a stored key or with a public key and no server
    Verify(verify::Args),
    /// Sign and check JSON Web Tokens
    Jwt(jwt::Args),
    /// Issue and revoke certificates with a key of the purpose `ca`
    Ca(ca::Args),
    /// Offer stored keys to OpenSSH and git
    #[cfg(unix)]
    SshAgent(crate::ssh_agent::Args),
    /// Make a shared secret, and the ciphertext from which a KEM key recovers it
    Encapsulate(encapsulate::Args),
    /// Recover the shared secret of a ciphertext
    Decapsulate(decapsulate::Args),
    /// List the algorithms that the server offers
    Algorithms(algorithms::Args),
    /// Copy keys here from another service
    Migrate(migrate::Args),
    #[command(flatten)]
    Local(local::Command),
    /// Time the algorithms on this machine
    Bench(bench::Args),
    /// Print a script that makes a shell complete these commands
    Completions(completions::Args),
}

pub(crate) fn run() -> Result<ExitCode> {
    match arguments::parse::<Cli>()?.command {
        Command::Serve(args) => serve::run(*args)?,
        Command::Health(args) => return block_on(health::run(args)).map(exit_code),
        Command::Key(args) => block_on(key::run(args))?,
        Command::Sign(args) => block_on(sign::run(args))?,
        Command::Token(args) => block_on(token::run(args))?,
        Command::Whoami(args) => block_on(token::who_am_i(args))?,
        Command::Verify(args) => return block_on(verify::run(args)).map(exit_code),
        Command::Jwt(args) => return block_on(jwt::run(args)).map(exit_code),
        Command::Ca(args) => block_on(ca::run(args))?,
        #[cfg(unix)]
        Command::SshAgent(args) => block_on(crate::ssh_agent::run(args))?,
        Command::Encapsulate(args) => block_on(encapsulate::run(args))?,
        Command::Decapsulate(args) => block_on(decapsulate::run(args))?,
        Command::Algorithms(args) => block_on(algorithms::run(args))?,
        Command::Migrate(args) => return block_on(migrate::run(args)).map(exit_code),
        Command::Local(command) => return block_on(local::run(command)).map(exit_code),
        Command::Bench(args) => bench::run(&args)?,
        Command::Completions(args) => completions::run(&args, Cli::command())?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Runs a command on this thread, so that it may block on input. A worker thread keeps polling the
/// connection meanwhile, and notices if it closes.
fn block_on<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime.worker_threads(1).enable_all().build()?.block_on(command)
}

fn exit_code(valid: bool) -> ExitCode {
    if valid { ExitCode::SUCCESS } else { ExitCode::from(1) }
}

#[test]
fn every_example_in_the_help_parses() {
    let (mut commands, mut examples) = (vec![Cli::command()], 0);
    while let Some(command) = commands.pop() {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        for line in help.lines().filter(|line| line.starts_with("  ")) {
            let example = line.rsplit('|').next().and_then(|rest| rest.split('>').next()).unwrap();
            let parsed = Cli::try_parse_from(shlex::split(example).unwrap());
            assert!(parsed.is_ok(), "{line}: {}", parsed.err().unwrap());
            examples += 1;
        }
        commands.extend(command.get_subcommands().cloned());
    }
    assert!(examples > 30);
}
