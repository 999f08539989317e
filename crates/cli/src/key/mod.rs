//! `lattisign key`.

mod certificate;
mod create;
mod describe;
mod export;
mod import;
mod list;
mod public;
mod rotate;
mod show;
mod source;
mod state;
mod update;

use anyhow::Result;

pub(crate) use self::describe::list;
use crate::connection::Connection;
use crate::output::Output;
use crate::time;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lattisign key create release --algorithm ML-DSA-87
  lattisign key rotate release
  lattisign key rotate login --algorithm ML-DSA-65
  lattisign key public release --all-versions > release.pem

A key is a list of versions. The current one signs, and every enabled one verifies.")]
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
    #[command(after_help = "\
Examples:
  lattisign key create release --rotation-period 90d
  lattisign key create firmware --algorithm MLDSA65-ECDSA-P256-SHA512
  lattisign key create login --purpose jwt --published
  lattisign key create inbox --algorithm ML-KEM-768")]
    Create(create::NewKey),
    /// Store a key that was made elsewhere
    Import(import::Args),
    /// List the keys
    List,
    /// Describe a key
    Show(show::Args),
    /// Print a key's public half
    Public(public::Args),
    /// Write out the private half of an exportable key
    Export(export::Args),
    /// Make a PKCS#10 request, for a certificate authority to certify the key
    #[command(after_help = "\
Examples:
  lattisign key csr release --subject 'CN=Releases,O=Example' --san dns:example.com > release.csr")]
    Csr(certificate::Args),
    /// Make a self-signed certificate of the key
    #[command(after_help = "\
Examples:
  lattisign key certificate release --subject CN=Releases --ttl 730d --out release.crt")]
    Certificate {
        #[command(flatten)]
        content: certificate::Args,
        /// How long it is valid from now
        #[arg(long, value_name = "TIME", value_parser = time::long_period, default_value = "365d")]
        ttl: u32,
    },
    /// Store a version's certificate chain, for `ca issue` and `sign --format cms`
    SetCertificate(certificate::Chain),
    /// Add a version, of the same algorithm or another. Signatures of the older ones keep verifying
    Rotate(rotate::Args),
    /// Change a key's settings
    Update(update::Args),
    #[command(flatten)]
    State(state::Command),
}

pub(crate) async fn run(Args { command, output, connection }: Args) -> Result<()> {
    let (client, output) = (&connection.open().await?, &output);
    match command {
        Command::Create(key) => create::run(key, client, output).await,
        Command::Import(args) => import::run(args, client, output).await,
        Command::List => list::run(client, output).await,
        Command::Show(args) => show::run(args, client, output).await,
        Command::Public(args) => public::run(args, client, output).await,
        Command::Export(args) => export::run(args, client, output).await,
        Command::Csr(args) => certificate::request(args, client, output).await,
        Command::Certificate { content, ttl } => {
            certificate::self_signed(content, ttl, client, output).await
        }
        Command::SetCertificate(args) => certificate::set(args, client, output).await,
        Command::Rotate(args) => rotate::run(args, client, output).await,
        Command::Update(args) => update::run(args, client, output).await,
        Command::State(command) => state::run(command, client, output).await,
    }
}
