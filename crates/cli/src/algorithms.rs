//! `lattisign algorithms`.

use anyhow::Result;
use lattisign_proto::v1::{AlgorithmInfo, ListAlgorithmsRequest};

use crate::connection::Connection;
use crate::output::{Output, table};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lattisign algorithms
  lattisign algorithms --json

Sizes are in bytes. With --json, each algorithm outside the standard tier also has its warning.")]
pub(crate) struct Args {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connection: Connection,
}

pub(crate) async fn run(Args { output, connection }: Args) -> Result<()> {
    let client = connection.open().await?;
    let offered = client.call(ListAlgorithmsRequest {}).await?;
    let headings =
        ["NAME", "TIER", "PURPOSES", "PUBLIC KEY", "SIGNATURE", "CIPHERTEXT", "ATTEMPTS"];
    output.print(&offered, &table(headings, offered.algorithms.iter().map(row)))
}

fn row(algorithm: &AlgorithmInfo) -> [String; 7] {
    let figure = |value: f64| if value == 0.0 { "-".into() } else { value.to_string() };
    [
        algorithm.name.clone(),
        algorithm.tier.clone(),
        algorithm.purposes.join(","),
        figure(algorithm.public_key_bytes.into()),
        figure(algorithm.max_signature_bytes.into()),
        figure(algorithm.ciphertext_bytes.into()),
        figure(algorithm.expected_attempts),
    ]
}
