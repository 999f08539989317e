//! `lattisign key`.

use anyhow::Result;
use lattisign_proto::v1;

use crate::client::{Client, Connection, reply};
use crate::output::{Output, table};

#[derive(clap::Args)]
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
    /// Generate a key on the server
    Create {
        /// Letters, digits, `.`, `_` and `-`
        name: String,
        /// Such as ML-DSA-44 or ML-DSA-87 [default: ML-DSA-65]
        #[arg(long)]
        algorithm: Option<String>,
        /// Let callers without a token read the key and verify with it
        #[arg(long)]
        published: bool,
        /// Expand the key on every use, and keep it out of the precompute cache
        #[arg(long)]
        no_precompute: bool,
    },
    /// List the keys
    List,
    /// Describe a key
    Show {
        /// The key's name
        #[arg(default_value = "default")]
        name: String,
    },
    /// Print a key's public half as PEM
    Public {
        /// The key's name
        #[arg(default_value = "default")]
        name: String,
        /// The version [default: the current one]
        #[arg(long, value_name = "N")]
        version: Option<u32>,
    },
}

pub(crate) async fn run(Args { command, output, connection }: Args) -> Result<()> {
    let mut client = connection.open().await?;
    match command {
        Command::Create { name, algorithm, published, no_precompute } => {
            let request = v1::CreateKeyRequest {
                name,
                algorithm: algorithm.unwrap_or_default(),
                precompute: Some(!no_precompute),
                published,
                seed: None,
            };
            let key = reply(client.keys.create_key(request).await)?;
            output.print(&key, &format!("Created the {} key {}", key.algorithm, key.name))
        }
        Command::List => {
            let list = list_all(&mut client).await?;
            let rows = list.keys.iter().map(|key| {
                let version = key.current_version.to_string();
                [key.name.clone(), key.algorithm.clone(), version, yes_or_no(key.published).into()]
            });
            output.print(&list, &table(["NAME", "ALGORITHM", "VERSION", "PUBLISHED"], rows))
        }
        Command::Show { name } => {
            let key = reply(client.keys.get_key(v1::GetKeyRequest { key: name }).await)?;
            output.print(&key, &describe(&key))
        }
        Command::Public { name, version } => {
            let request = v1::GetPublicKeyRequest { key: name, version: version.unwrap_or(0) };
            let public = reply(client.keys.get_public_key(request).await)?;
            output.print(&public, &public.pem)
        }
    }
}

async fn list_all(client: &mut Client) -> Result<v1::ListKeysResponse> {
    let mut list = v1::ListKeysResponse::default();
    loop {
        let request = v1::ListKeysRequest { page_size: 1000, page_token: list.next_page_token };
        let page = reply(client.keys.list_keys(request).await)?;
        list.keys.extend(page.keys);
        list.next_page_token = page.next_page_token;
        if list.next_page_token.is_empty() {
            return Ok(list);
        }
    }
}

fn describe(key: &v1::Key) -> String {
    let versions: Vec<_> = key.versions.iter().map(|each| each.version.to_string()).collect();
    let facts = [
        ("name", key.name.as_str()),
        ("algorithm", &key.algorithm),
        ("current version", &key.current_version.to_string()),
        ("versions", &versions.join(", ")),
        ("precompute", yes_or_no(key.precompute)),
        ("published", yes_or_no(key.published)),
    ];
    facts.iter().map(|(label, value)| format!("{label:17}{value}\n")).collect()
}

fn yes_or_no(truth: bool) -> &'static str {
    if truth { "yes" } else { "no" }
}
