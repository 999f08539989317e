//! `lattisign migrate`.

mod copy;
mod report;
mod source;
mod vault;

use anyhow::Result;

use self::copy::Copier;
use self::report::{Outcome, Report};
use self::vault::Vault;
use crate::connection::Connection;
use crate::core_dumps;
use crate::output::{self, Output};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lattisign migrate vault --dry-run
  lattisign migrate vault releases tokens --mount signing

It reads from VAULT_ADDR with VAULT_TOKEN, and honours VAULT_NAMESPACE, VAULT_CACERT,
VAULT_CLIENT_CERT and VAULT_CLIENT_KEY. It never changes Vault, and can be run again at any time.

Exit status: 0 every signing key is here, 1 one could not be copied, 2 anything else.")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Copy the signing keys of a Transit mount, with their version numbers and settings. It needs
    /// the grant admin
    Vault {
        /// The keys to copy [default: all]
        #[arg(value_name = "KEY")]
        keys: Vec<String>,
        /// The path of the Transit mount in Vault
        #[arg(long, value_name = "NAME", default_value = "transit")]
        mount: String,
        /// Say what would be copied. It reads no private key, and changes nothing
        #[arg(long)]
        dry_run: bool,
    },
}

/// Returns whether every signing key is here.
pub(crate) async fn run(Args { command, output, connection }: Args) -> Result<bool> {
    let Command::Vault { keys, mount, dry_run } = command;
    core_dumps::forbid()?;
    let (vault, client) = (Vault::from_environment(&mount)?, connection.open().await?);
    let mut copier = Copier::new(vault, client, dry_run).await?;
    let is_all = keys.is_empty();
    let names = if is_all { copier.vault.key_names().await? } else { keys };
    let mut report = Report { dry_run, keys: Vec::new() };
    for (index, name) in names.iter().enumerate() {
        let mut entry = copier.copy(name).await?;
        if !is_all && entry.outcome == Outcome::Skipped {
            entry.outcome = Outcome::Failed;
        }
        output::note(format_args!("[{}/{}] {}", index + 1, names.len(), entry.summary(dry_run)));
        report.keys.push(entry);
    }
    output.print(&report, &report.for_people())?;
    Ok(report.count(Outcome::Failed) == 0)
}
