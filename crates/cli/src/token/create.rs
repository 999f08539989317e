//! `lattisign token create`.

use std::collections::BTreeMap;
use std::{num::NonZeroU32, path::PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::NonEmptyStringValueParser;
use lattisign_client::Client;
use lattisign_proto::v1;
use zeroize::{Zeroize, Zeroizing};

use crate::output::{Output, SecretFile};
use crate::time;

#[derive(clap::Args)]
pub(super) struct Args {
    /// What the audit log will call it
    name: String,
    /// `admin`, or ACTION:KEY-PATTERN such as 'sign:release-*'. The actions are sign, verify, read,
    /// decapsulate, manage, export, issue, and admin for a team's admin. Repeat it for more
    #[arg(long = "grant", value_name = "GRANT", required = true, value_delimiter = ',')]
    grants: Vec<String>,
    /// How long it lasts, such as 3600, 12h or 90d [default: for ever, or as long as the team's admin
    /// who makes it]
    #[arg(long, value_name = "TIME", value_parser = time::seconds)]
    ttl: Option<u32>,
    /// Its requests a second [default: the server's --token-rate]
    #[arg(long, value_name = "N")]
    rate: Option<u32>,
    /// The most keys that it and its descendants may make [default: no limit]
    #[arg(long, value_name = "N")]
    max_keys: Option<NonZeroU32>,
    /// Give the grants to client certificates with this name, and make no bearer token:
    /// spiffe://DOMAIN/PATH, uri:URI, dns:HOST or email:ADDRESS
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    san: Option<String>,
    /// Give the grants to JWTs of this OpenID Connect issuer, and make no bearer token
    #[arg(long, value_name = "URL", requires_all = ["audience", "claims"], conflicts_with = "san")]
    issuer: Option<String>,
    /// The `aud` that those JWTs must have
    #[arg(long, value_name = "TEXT", requires = "issuer")]
    audience: Option<String>,
    /// A claim that they must have. NAME may be a JSON Pointer, and VALUE may end in `*`. Repeat it
    /// for more
    #[arg(long = "claim", value_name = "NAME=VALUE", requires = "issuer", value_parser = claim)]
    claims: Vec<(String, String)>,
    /// Make an access key for AWS's clients, and no bearer token. It is printed as variables for a shell
    #[arg(long, conflicts_with_all = ["san", "issuer"])]
    aws: bool,
    /// Write the token to this new owner-only file, and do not print it
    #[arg(long, value_name = "FILE", conflicts_with_all = ["san", "issuer"])]
    out: Option<PathBuf>,
}

fn claim(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("write it as sub=repo:example/app:*")?;
    Ok((name.into(), value.into()))
}

pub(super) async fn run(args: Args, client: &Client, output: &Output) -> Result<()> {
    let Args { name, grants, ttl, rate, max_keys, san, issuer, audience, claims, aws, out } = args;
    ensure!(ttl != Some(0), "--ttl must be above 0; leave it out for a token that never expires");
    let (count, claims) = (claims.len(), BTreeMap::from_iter(claims));
    ensure!(claims.len() == count, "--claim names a claim twice; for two values, make two tokens");
    let claims = serde_json::to_string(&claims)?;
    let file = out.as_deref().map(SecretFile::create).transpose()?;
    let request = v1::CreateTokenRequest {
        name,
        grants,
        ttl_seconds: ttl.unwrap_or(0),
        rate: rate.unwrap_or(0),
        max_keys: max_keys.map_or(0, NonZeroU32::get),
        aws,
        san: san.unwrap_or_default(),
        oidc: issuer.zip(audience).map(|(issuer, audience)| v1::OidcBinding {
            issuer,
            audience,
            claims,
        }),
    };
    let mut created = client.call(request).await?;
    let v1::CreateTokenResponse { token, access_key_id: id, secret_access_key: secret, .. } =
        &created;
    let mut text = Zeroizing::new(if aws {
        ["AWS_ACCESS_KEY_ID=", id, "\nAWS_SECRET_ACCESS_KEY=", secret].concat()
    } else {
        token.clone()
    });
    if let Some(file) = file {
        file.fill(&[text.as_bytes(), b"\n"])?;
        for secret in [&mut *text, &mut created.token, &mut created.secret_access_key] {
            secret.zeroize();
        }
    }
    // Only the token is printed, so that a shell can capture it.
    match text.as_str() {
        "" => output.print(&created, &format!("Created the token {}", created.name)),
        text => output.print(&created, text),
    }
}
