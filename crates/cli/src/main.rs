//! The `lattisign` program: the server and its client commands.

#![forbid(unsafe_code)]

mod algorithms;
mod arguments;
mod bench;
mod client;
#[cfg(test)]
mod compatibility;
mod config_file;
mod files;
mod hashing;
mod health;
mod jwt;
mod kem;
mod key;
mod key_file;
mod local;
mod location;
mod output;
mod password;
mod resend;
mod serve;
mod sign;
mod time;
mod tls;
mod token;
mod unserved;
mod verify;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

/// With glibc's allocator, the holes between precomputed keys come to a third of their budget.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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

Exit status: 0 success, 1 invalid or not ready, 2 anything else."
)]
struct Cli {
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
    /// Sign files of any size
    Sign(sign::Args),
    /// Check files' signatures, with a stored key or with a public key and no server
    Verify(verify::Args),
    /// Sign and check JSON Web Tokens
    Jwt(jwt::Args),
    /// Make a shared secret, and the ciphertext from which a KEM key recovers it
    Encapsulate(kem::Encapsulate),
    /// Recover the shared secret of a ciphertext
    Decapsulate(kem::Decapsulate),
    /// List the algorithms that the server offers
    Algorithms(algorithms::Args),
    #[command(flatten)]
    Local(local::Command),
    /// Time the algorithms on this machine
    Bench(bench::Args),
    /// Print a script that makes a shell complete these commands
    #[command(after_help = "\
Examples:
  lattisign completions bash > ~/.local/share/bash-completion/completions/lattisign
  lattisign completions fish > ~/.config/fish/completions/lattisign.fish")]
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        output::show_error(&error);
        ExitCode::from(2)
    })
}

fn run() -> Result<ExitCode> {
    match arguments::parse::<Cli>()?.command {
        Command::Serve(args) => serve::run(*args)?,
        Command::Health(args) => return block_on(health::run(args)).map(verdict),
        Command::Key(args) => block_on(key::run(args))?,
        Command::Sign(args) => block_on(sign::run(args))?,
        Command::Token(args) => block_on(token::run(args))?,
        Command::Verify(args) => return block_on(verify::run(args)).map(verdict),
        Command::Jwt(args) => return block_on(jwt::run(args)).map(verdict),
        Command::Encapsulate(args) => block_on(kem::encapsulate(args))?,
        Command::Decapsulate(args) => block_on(kem::decapsulate(args))?,
        Command::Algorithms(args) => block_on(algorithms::run(args))?,
        Command::Local(command) => return block_on(local::run(command)).map(verdict),
        Command::Bench(args) => bench::run(&args)?,
        Command::Completions { shell } => {
            // The generator panics if it cannot write.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "lattisign", &mut script);
            output::write(&script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The command has this thread to itself, so it may wait for input or hash a file for as long as it
/// likes. Another thread keeps the connection alive meanwhile, or notices that it has closed.
fn block_on<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime.worker_threads(1).enable_all().build()?.block_on(command)
}

fn verdict(valid: bool) -> ExitCode {
    if valid { ExitCode::SUCCESS } else { ExitCode::from(1) }
}

#[test]
fn every_example_in_the_help_parses() {
    let (mut commands, mut examples) = (vec![Cli::command()], 0);
    while let Some(command) = commands.pop() {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        for line in help.lines().filter(|line| line.starts_with("  ")) {
            let example = line.rsplit('|').next().and_then(|it| it.split('>').next()).unwrap();
            let parsed = Cli::try_parse_from(shlex::split(example).unwrap());
            assert!(parsed.is_ok(), "{line}: {}", parsed.err().unwrap());
            examples += 1;
        }
        commands.extend(command.get_subcommands().cloned());
    }
    assert!(examples > 30);
}
