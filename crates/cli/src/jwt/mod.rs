//! `lattisign jwt`.

mod times;

use std::path::PathBuf;

use anyhow::Result;
use lattisign_proto::v1::{GetJwksRequest, SignJwtRequest, VerifyJwtRequest};

use crate::connection::Connection;
use crate::output::{self, Output};
use crate::{files, time};

#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  lattisign key create login --purpose jwt --published
  lattisign jwt sign --key login --claims '{"sub":"ada","aud":"shop"}' --ttl 15m > ada.jwt
  lattisign jwt verify ada.jwt --key login --audience shop
  lattisign jwt keys"#)]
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
    /// Sign claims and print the token
    Sign {
        /// A file with the claims, a JSON object; `-` is standard input
        #[arg(required_unless_present = "claims", conflicts_with = "claims")]
        file: Option<PathBuf>,
        /// The claims themselves
        #[arg(long, value_name = "JSON")]
        claims: Option<String>,
        /// A key whose purpose is jwt
        #[arg(long, value_name = "NAME")]
        key: String,
        /// How long the token lasts, such as 15m. Without it the claims need `exp`
        #[arg(long, value_name = "TIME", value_parser = time::seconds)]
        ttl: Option<u32>,
        /// The header's type, such as at+jwt [default: JWT]
        #[arg(long, value_name = "TYPE")]
        typ: Option<String>,
    },
    /// Check a token and print its claims. An invalid one gives exit status 1
    Verify {
        /// A file with the token; `-` is standard input
        #[arg(default_value = files::STANDARD)]
        file: PathBuf,
        /// A key whose purpose is jwt
        #[arg(long, value_name = "NAME")]
        key: String,
        /// What `iss` must be
        #[arg(long, value_name = "TEXT")]
        issuer: Option<String>,
        /// What `aud` must be or hold
        #[arg(long, value_name = "TEXT")]
        audience: Option<String>,
        /// How far the clocks may differ, at most 5m [default: 0]
        #[arg(long, value_name = "TIME", value_parser = time::seconds)]
        leeway: Option<u32>,
    },
    /// Print the JWK set that verifiers fetch
    Keys {
        /// Only this key [default: every published jwt key]
        #[arg(long, value_name = "NAME")]
        key: Option<String>,
    },
}

/// Returns `false` for a token that is not valid.
pub(crate) async fn run(Args { command, output, connection }: Args) -> Result<bool> {
    let client = connection.open().await?;
    match command {
        Command::Sign { file, claims, key, ttl, typ } => {
            let claims =
                file.map_or(Ok(claims.unwrap_or_default()), |path| files::read_text(&path))?;
            let request = SignJwtRequest {
                key,
                claims: claims.clone(),
                ttl_seconds: ttl.unwrap_or(0),
                typ: typ.unwrap_or_default(),
            };
            let signed = client.call(request).await?;
            if claims.trim().is_empty() {
                output::warn(
                    "the claims are empty, so the token has only `exp`; write {} to mean that",
                );
            }
            times::warn_of_mistakes(&claims);
            output.print(&signed, &signed.token)?;
        }
        Command::Verify { file, key, issuer, audience, leeway } => {
            // If the argument is the token itself, the error must not repeat it.
            anyhow::ensure!(
                file.exists() || !file.to_string_lossy().starts_with("eyJ"),
                "give the token in a file or on standard input: other users can read arguments"
            );
            let token = bare_token(&files::read_text(&file)?);
            let leeway_seconds = leeway.unwrap_or(0);
            let request = VerifyJwtRequest { key, token, issuer, audience, leeway_seconds };
            let verdict = client.call(request).await?;
            times::warn_of_wrong_units(&verdict.claims);
            let invalid = format!("INVALID: {}", explain(&verdict.reason));
            output.print(&verdict, if verdict.valid { &verdict.claims } else { &invalid })?;
            return Ok(verdict.valid);
        }
        Command::Keys { key } => {
            let request = GetJwksRequest { key: key.unwrap_or_default() };
            let set = client.call(request).await?;
            output.print(&set, &serde_json::to_string(&set)?)?;
        }
    }
    Ok(true)
}

/// Takes the token out of a JSON reply, a JSON string or an `Authorization` header.
fn bare_token(saved: &str) -> String {
    let json: serde_json::Value = serde_json::from_str(saved).unwrap_or_default();
    let text = json["token"].as_str().or(json.as_str()).unwrap_or(saved);
    let is_label = |word: &&str| {
        ["authorization:", "bearer"].iter().any(|label| word.eq_ignore_ascii_case(label))
    };
    // A token contains no white space, and one this long often gets wrapped over several lines.
    text.split_whitespace().skip_while(is_label).collect()
}

fn explain(reason: &str) -> &str {
    match reason {
        "malformed" => "it is not a JWT in compact form",
        "algorithm" => "its `alg` is not that of the key's version",
        "critical_header" => "its header has `crit`",
        "unknown_key" => "its `kid` names no enabled version of the key",
        "signature" => "its signature is wrong",
        "no_expiry" => "it has no `exp`",
        "expired" => "it has expired",
        "not_yet_valid" => "its `nbf` has not come yet",
        "issuer" => "it is from another issuer",
        "audience" => "it is for another audience",
        other => other,
    }
}
