//! Signs a message with the key `default`, then verifies it and an altered one.

use std::env;

use anyhow::{Context, Result};
use lattisign_client::{Client, Content, Credentials};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let server = env::var("LATTISIGN_SERVER").unwrap_or("http://127.0.0.1:7420".into());
    let token = env::var("LATTISIGN_TOKEN").ok().context("set LATTISIGN_TOKEN")?;
    let client =
        Client::builder(&server).credentials(Credentials::token(&token)?).connect().await?;

    // `Content::file` signs a file of any size in the same way.
    let signed = client.signer("default").await?.sign(Content::bytes("hello")).await?;
    let length = signed.signature.len();
    println!("{}, version {}: {length} bytes", signed.algorithm, signed.version);

    let mut verifier = client.verifier("default").await?;
    for message in ["hello", "altered"] {
        // A wrong signature is an answer, not an error.
        let verdict = verifier.verify(Content::bytes(message), &signed.signature).await?;
        println!("{message}: {}", if verdict.valid { "valid" } else { "invalid" });
    }
    Ok(())
}
