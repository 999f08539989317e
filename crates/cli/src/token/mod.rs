//! `lattisign token`, and `lattisign whoami`.

mod create;

use anyhow::Result;
use lattisign_proto::v1;

use crate::connection::Connection;
use crate::output::{Output, table};
use crate::time;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lattisign token create ci --grant 'sign:release-*' --ttl 90d --out ci.token
  lattisign sign app.deb --key release-1 --token-file ci.token
  lattisign token create payments --grant 'admin:payments*' --max-keys 50
  lattisign token create build --grant sign:app --issuer https://gitlab.com --audience lattisign --claim project_id=42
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
    Create(Box<create::Args>),
    /// List the tokens
    List,
    /// Revoke a token for good
    Revoke {
        /// The token's name
        name: String,
        /// Also revoke the tokens that it made, those that they made, and so on
        #[arg(long)]
        descendants: bool,
    },
}

pub(crate) async fn run(Args { command, output, connection }: Args) -> Result<()> {
    let client = connection.open().await?;
    match command {
        Command::Create(args) => create::run(*args, &client, &output).await,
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
        Command::Revoke { name, descendants } => {
            let token = client.call(v1::RevokeTokenRequest { name, descendants }).await?;
            let mut text = format!("Revoked the token {}", token.name);
            if descendants {
                text += &format!(", and {} that descend from it", token.revoked_descendants);
            }
            output.print(&token, &text)
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct WhoAmI {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connection: Connection,
}

pub(crate) async fn who_am_i(WhoAmI { output, connection }: WhoAmI) -> Result<()> {
    let token = connection.open().await?.call(v1::WhoAmIRequest::default()).await?;
    let facts = [
        ("token", token.name.clone()),
        ("subject", token.subject.escape_debug().to_string()),
        ("team", token.team.clone()),
        ("grants", token.grants.join(",")),
        ("expires", time::show(token.expires_at)),
    ];
    let known = facts.iter().filter(|(_, value)| !value.is_empty());
    output
        .print(&token, &String::from_iter(known.map(|(name, value)| format!("{name:9}{value}\n"))))
}

pub(crate) fn list(tokens: &[v1::Token]) -> String {
    let rows = tokens.iter().cloned().map(|token| {
        let bound_to = match token.oidc {
            Some(oidc) => format!("{} {}", oidc.issuer, oidc.claims).replace(char::is_control, " "),
            None => token.san,
        };
        let (expires, grants) = (time::show(token.expires_at), token.grants.join(","));
        let rate = if token.rate == 0 { "default".into() } else { token.rate.to_string() };
        let made_by = if token.made_by.is_empty() { "-".into() } else { token.made_by };
        [token.name, token.state, expires, grants, rate, made_by, bound_to]
    });
    table(["TOKEN", "STATE", "EXPIRES", "GRANTS", "RATE", "MADE BY", "BOUND TO"], rows)
}
