//! `lattisign token`.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use lattisign_proto::v1;
use zeroize::Zeroizing;

use crate::connection::Connection;
use crate::output::{Output, SecretFile, table};
use crate::time;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lattisign token create ci --grant 'sign:release-*' --ttl 90d --out ci.token
  lattisign sign app.deb --key release-1 --token-file ci.token
  lattisign token revoke ci")]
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
    /// Make a token and print it, this once
    Create {
        /// What the audit log will call it
        name: String,
        /// `admin`, or ACTION:KEY-PATTERN such as 'sign:release-*'. The actions are sign, verify,
        /// read, decapsulate, manage and export. Repeat it for more
        #[arg(long = "grant", value_name = "GRANT", required = true, value_delimiter = ',')]
        grants: Vec<String>,
        /// How long it lasts, such as 3600, 12h or 90d [default: for ever]
        #[arg(long, value_name = "TIME", value_parser = time::seconds)]
        ttl: Option<u32>,
        /// Its requests a second [default: the server's --token-rate]
        #[arg(long, value_name = "N")]
        rate: Option<u32>,
        /// Give the grants to client certificates with this name, and make no bearer token:
        /// spiffe://DOMAIN/PATH, uri:URI, dns:HOST or email:ADDRESS
        #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
        san: Option<String>,
        /// Write the token to this new owner-only file, and do not print it
        #[arg(long, value_name = "FILE", conflicts_with = "san")]
        out: Option<PathBuf>,
    },
    /// List the tokens
    List,
    /// Revoke a token for good
    Revoke {
        /// The token's name
        name: String,
    },
}

pub(crate) async fn run(Args { command, output, connection }: Args) -> Result<()> {
    let client = connection.open().await?;
    match command {
        Command::Create { name, grants, ttl, rate, san, out } => {
            anyhow::ensure!(
                ttl != Some(0),
                "--ttl must be above 0; leave it out for a token that never expires"
            );
            let file = out.as_deref().map(SecretFile::create).transpose()?;
            let request = v1::CreateTokenRequest {
                name,
                grants,
                ttl_seconds: ttl.unwrap_or(0),
                rate: rate.unwrap_or(0),
                san: san.unwrap_or_default(),
            };
            let mut created = client.call(request).await?;
            if let Some(file) = file {
                let token = Zeroizing::new(std::mem::take(&mut created.token));
                file.fill(&[token.as_bytes(), b"\n"])?;
            }
            // Only the token is printed, so that a shell can capture it.
            match created.token.as_str() {
                "" => output.print(&created, &format!("Created the token {}", created.name)),
                token => output.print(&created, token),
            }
        }
        Command::List => {
            let mut all = v1::ListTokensResponse::default();
            loop {
                let page_token = all.next_page_token;
                let request = v1::ListTokensRequest { page_size: 100, page_token };
                let page = client.call(request).await?;
                all.tokens.extend(page.tokens);
                all.next_page_token = page.next_page_token;
                if all.next_page_token.is_empty() {
                    return output.print(&all, &list(&all.tokens));
                }
            }
        }
        Command::Revoke { name } => {
            let token = client.call(v1::RevokeTokenRequest { name }).await?;
            output.print(&token, &format!("Revoked the token {}", token.name))
        }
    }
}

pub(crate) fn list(tokens: &[v1::Token]) -> String {
    let rows = tokens.iter().cloned().map(|token| {
        [token.name, token.state, time::show(token.expires_at), token.grants.join(","), token.san]
    });
    table(["TOKEN", "STATE", "EXPIRES", "GRANTS", "SAN"], rows)
}
