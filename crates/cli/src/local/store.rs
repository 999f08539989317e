//! `lattisign store`.

use anyhow::Result;
use lattisign_server::local;
use serde_json::json;

use super::common::Common;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make the running servers write back the changes that the store has lost
    Repair(Common),
    /// Make the running servers forget those changes. Revoked tokens may then work again
    Accept(Common),
    /// Raise the stored format, once every replica runs this release. It cannot be undone
    Upgrade(Common),
}

pub(super) async fn run(command: Command) -> Result<()> {
    let (output, asked, action) = match command {
        Command::Upgrade(common) => return upgrade(common).await,
        Command::Repair(Common { output, location }) => {
            local::repair_store(&location.into_config()?).await?;
            (output, "repair", "write back")
        }
        Command::Accept(Common { output, location }) => {
            local::accept_store(&location.into_config()?).await?;
            (output, "accept", "forget")
        }
    };
    let text = format!(
        "Asked the running servers to {action} the changes that the store has lost.\n\
         A server has finished when its metric lattisign_store_rows_rolled_back is 0."
    );
    output.print(&json!({"asked": asked}), &text)
}

async fn upgrade(Common { output, location }: Common) -> Result<()> {
    let upgrade = local::upgrade_store(&location.into_config()?).await?;
    let text = match (upgrade.previous_format, upgrade.format) {
        (from, to) if from == to => format!("The store already has format {to}."),
        (from, to) => format!(
            "Raised the store from format {from} to {to}. Older releases can no longer open it."
        ),
    };
    output.print(&upgrade, &text)
}
