//! `lattisign-compare`: measures the service against its performance targets.

mod bare;
mod bench;
mod callers;
mod configurations;
mod flood;
mod flooder;
mod kms;
mod memory;
mod overhead;
mod overload;
mod process;
mod scorecard;
mod traces;
mod vault;

use std::{env, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::Result;
use clap::builder::RangedU64ValueParser as Ranged;
use clap::{Parser, Subcommand};

use bench::{Bench, block_on};
use scorecard::Scorecard;

/// This is the server's allocator too, so that the core and the bare server are timed on equal
/// terms.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures the service against its performance targets, and prints the figures as Markdown. It
/// starts its own servers on loopback, and needs Linux.
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0 the targets are met, 1 one is missed, 2 an error.")]
struct Args {
    #[command(subcommand)]
    command: Command,
    /// The binary to measure [default: lattisign beside this program]
    #[arg(long, global = true, value_name = "FILE")]
    lattisign: Option<PathBuf>,
    /// The length of each turn of load
    #[arg(long, global = true, value_name = "N", default_value = "1000")]
    #[arg(value_parser = Ranged::<u64>::new().range(1..=600_000))]
    turn_ms: u64,
    /// The turns that each side gets
    #[arg(long, global = true, value_name = "N", default_value = "3")]
    #[arg(value_parser = Ranged::<u32>::new().range(1..=100))]
    turns: u32,
}

#[derive(Subcommand)]
enum Command {
    /// ML-DSA-65 over HTTP against Vault Transit's Ed25519
    Vault {
        /// Vault's binary
        #[arg(long, value_name = "FILE", default_value = "vault")]
        vault: PathBuf,
    },
    /// CPU time for a signature against the core's and a bare tonic server's
    Overhead,
    /// Latency at half the peak rate, behaviour at twice the peak, and fairness to single calls
    Overload,
    /// CPU time for a signature with the audit log, TLS and PostgreSQL, against the plain server's
    Configurations {
        /// Another build of lattisign, to measure in the same run
        #[arg(long, value_name = "FILE")]
        baseline: Option<PathBuf>,
        /// An empty PostgreSQL database, which the servers fill. The URL must hold no password
        #[arg(long, value_name = "URL")]
        database_url: Option<String>,
    },
    /// What a workload's JWT adds to a signature's CPU time, and the audit log takes from throughput
    Callers,
    /// The cost of exporting spans for 1% of the calls
    Traces {
        /// The URL of a receiver of OTLP over gRPC
        collector: String,
    },
    /// AWS KMS's API against our own HTTP routes
    Kms,
    /// A signer's rate beside each kind of flooding caller
    Flood {
        /// The flood's connections
        #[arg(long, value_name = "N", default_value = "1000")]
        #[arg(value_parser = Ranged::<usize>::new().range(1..=2000))]
        connections: usize,
        /// The keys in the store
        #[arg(long, value_name = "N", default_value = "100000")]
        #[arg(value_parser = Ranged::<usize>::new().range(0..=1_000_000))]
        keys: usize,
    },
    /// Resident memory and start-up time, idle and with many keys
    Memory {
        /// The larger number of keys; the smaller is a tenth of it
        #[arg(long, value_name = "N", default_value = "100000")]
        #[arg(value_parser = Ranged::<usize>::new().range(10..=1_000_000))]
        keys: usize,
        /// The server's precompute budget
        #[arg(long, value_name = "N", default_value = "256")]
        #[arg(value_parser = Ranged::<u64>::new().range(1..=65_536))]
        budget_mib: u64,
    },
    /// The server that `overhead` compares with
    #[command(hide = true)]
    BareServer,
}

fn run(args: Args) -> Result<Scorecard> {
    let lattisign = args.lattisign.unwrap_or(env::current_exe()?.with_file_name("lattisign"));
    let bench = Bench { lattisign, turn: Duration::from_millis(args.turn_ms), turns: args.turns };
    match args.command {
        Command::Vault { vault } => block_on(vault::compare(&bench, &vault)),
        Command::Overhead => block_on(overhead::compare(&bench)),
        Command::Traces { collector } => block_on(traces::compare(&bench, &collector)),
        Command::Callers => block_on(callers::compare(&bench)),
        Command::Kms => block_on(kms::compare(&bench)),
        Command::Overload => block_on(overload::compare(&bench)),
        Command::Memory { keys, budget_mib } => block_on(memory::compare(&bench, keys, budget_mib)),
        Command::Configurations { baseline, database_url } => {
            block_on(configurations::compare(&bench, baseline.as_deref(), database_url.as_deref()))
        }
        Command::Flood { connections, keys } => block_on(flood::compare(&bench, connections, keys)),
        Command::BareServer => match bare::serve()? {},
    }
}

fn main() -> ExitCode {
    match run(Args::parse()) {
        Ok(scorecard) => {
            print!("{}", scorecard.text);
            ExitCode::from(u8::from(scorecard.missed))
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}
