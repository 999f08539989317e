//! `lattisign key disable`, `enable`, `destroy` and `cancel-destruction`.

use anyhow::Result;
use lattisign_client::Client;
use lattisign_proto::v1;

use super::describe::new_state;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Stop every use of a key or a version
    Disable {
        #[command(flatten)]
        target: Target,
        /// The version can never be enabled again. Without --version, that holds for every version
        /// so far
        #[arg(long)]
        compromised: bool,
    },
    /// Undo `disable`
    Enable(Target),
    /// Stop every use of a key or a version now, and erase it after a waiting period
    Destroy(Target),
    /// Undo `destroy` during the waiting period
    CancelDestruction(Target),
}

#[derive(clap::Args)]
pub(super) struct Target {
    /// The key's name
    name: String,
    /// Only this version [default: the whole key]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    version: Option<u32>,
}

pub(super) async fn run(command: Command, client: &Client, output: &Output) -> Result<()> {
    use Command::{CancelDestruction, Destroy, Disable, Enable};

    let (Disable { target, .. } | Enable(target) | Destroy(target) | CancelDestruction(target)) =
        &command;
    let (key, version) = (target.name.clone(), target.version.unwrap_or(0));
    let key = match command {
        Disable { compromised, .. } => {
            client.call(v1::DisableKeyRequest { key, version, compromised }).await?
        }
        Enable(_) => client.call(v1::EnableKeyRequest { key, version }).await?,
        Destroy(_) => client.call(v1::DestroyKeyRequest { key, version }).await?,
        CancelDestruction(_) => client.call(v1::CancelDestructionRequest { key, version }).await?,
    };
    output.print(&key, &new_state(&key, version))
}
