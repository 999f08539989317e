//! `lattisign ca`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use lattisign_client::Client;
use lattisign_proto::v1;

use crate::connection::Connection;
use crate::output::{self, Output, OutputKind};
use crate::{files, time};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lattisign key create root --purpose ca
  lattisign key certificate root --subject 'CN=Example Root' --ttl 3650d --out root.crt
  lattisign key set-certificate root root.crt
  lattisign ca issue root www.csr --profile server --out www.crt
  lattisign ca revoke root 4C006B36EC800001D3A1B6F0C4E25A7799A0F1E2
  lattisign ca crl root --out root.crl")]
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
    /// Issue a certificate for the key and the names in a request
    Issue(Issue),
    /// Put a certificate on the CRL until it expires
    Revoke {
        /// The authority's key
        name: String,
        /// The serial number, as `openssl x509 -serial` prints it
        serial: String,
        /// The version that issued it. Only another program's certificate needs this
        #[arg(long, value_name = "N")]
        version: Option<u32>,
    },
    /// Print the certificate revocation list
    Crl {
        /// The authority's key
        name: String,
        /// The version [default: the current one]
        #[arg(long, value_name = "N")]
        version: Option<u32>,
        /// The file to write [default: standard output]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
}

#[derive(clap::Args)]
struct Issue {
    /// The authority's key
    name: String,
    /// The PKCS#10 request in PEM; `-` is standard input
    #[arg(value_name = "CSR")]
    csr: PathBuf,
    /// What the certificate is for
    #[arg(long, value_parser = ["server", "client", "code", "ca"], ignore_case = true)]
    #[arg(default_value = "server")]
    profile: String,
    /// How long it is valid from now [default: 90d, 5 years for a ca, or until the issuer expires]
    #[arg(long, value_name = "TIME", value_parser = time::seconds)]
    ttl: Option<u32>,
    /// The version that issues [default: the current one]
    #[arg(long, value_name = "N")]
    version: Option<u32>,
    /// For a ca: how many authorities may follow below it [default: 0]
    #[arg(long, value_name = "N")]
    path_length: Option<u32>,
    /// For a ca: the only names of this kind that it may certify, such as dns:example.com or
    /// ip:10.0.0.0/8. Repeat it for more
    #[arg(long = "permit", value_name = "NAME")]
    permitted_names: Vec<String>,
    /// For a ca: names that it must not certify. Repeat it for more
    #[arg(long = "exclude", value_name = "NAME")]
    excluded_names: Vec<String>,
    /// Add the authorities' certificates below it, as servers and `key set-certificate` want them
    #[arg(long)]
    chain: bool,
    /// The file to write [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub(crate) async fn run(Args { command, output, connection }: Args) -> Result<()> {
    let client = connection.open().await?;
    match command {
        Command::Issue(args) => issue(args, &client, &output).await,
        Command::Revoke { name: key, serial, version } => {
            let version = version.unwrap_or(0);
            let reply = client.call(v1::RevokeCertificateRequest { key, serial, version }).await?;
            let text = match &reply {
                v1::RevokeCertificateResponse { serial, revoked_at: 0, .. } => {
                    format!("The certificate {serial} has expired, so it needs no revocation")
                }
                v1::RevokeCertificateResponse { serial, version, .. } => {
                    format!("The certificate {serial} is on the CRL of version {version}")
                }
            };
            output.print(&reply, &text)
        }
        Command::Crl { name: key, version, out } => {
            let reply =
                client.call(v1::GetCrlRequest { key, version: version.unwrap_or(0) }).await?;
            output.write_document(&reply, out.as_deref(), OutputKind::Crl, || {
                Ok(reply.pem.clone().into())
            })
        }
    }
}

async fn issue(args: Issue, client: &Client, output: &Output) -> Result<()> {
    // The server would read 0 as its default.
    ensure!(args.ttl != Some(0), "--ttl must be more than 0");
    // A certificate that could not be saved would still be valid.
    args.out.iter().try_for_each(|out| OutputKind::Certificate.check(out))?;
    let request = v1::IssueCertificateRequest {
        key: args.name,
        csr_pem: files::read_pem_blocks(&args.csr, "CERTIFICATE REQUEST")?,
        ttl_seconds: args.ttl.unwrap_or(0),
        profile: args.profile,
        version: args.version.unwrap_or(0),
        path_length: args.path_length.unwrap_or(0),
        permitted_names: args.permitted_names,
        excluded_names: args.excluded_names,
    };
    let reply = client.call(request).await?;
    if !output.is_json() {
        output::note(format_args!(
            "Serial {}, valid until {}",
            reply.serial,
            time::show(reply.expires_at)
        ));
    }
    output.write_document(&reply, args.out.as_deref(), OutputKind::Certificate, || {
        Ok([reply.pem.as_str(), if args.chain { &reply.chain_pem } else { "" }].concat().into())
    })
}
