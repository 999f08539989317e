//! `lattisign key csr`, `key certificate` and `key set-certificate`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use lattisign_client::Client;
use lattisign_proto::v1::{CreateCertificateRequest, CreateCsrRequest, SetCertificateRequest};

use crate::files;
use crate::output::{Output, OutputKind};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The key's name
    name: String,
    /// The version [default: the current one]
    #[arg(long, value_name = "N")]
    version: Option<u32>,
    /// A distinguished name such as 'CN=Releases,O=Example' [default: the key's name as CN]
    #[arg(long, value_name = "NAME")]
    subject: Option<String>,
    /// An alternative name: dns:HOST, ip:ADDRESS, uri:URI or email:ADDRESS. Repeat it for more
    #[arg(long = "san", value_name = "NAME")]
    sans: Vec<String>,
    /// The certificate is that of a certificate authority
    #[arg(long)]
    ca: bool,
    /// The file to write [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Args {
    fn into_parts(self) -> (CreateCsrRequest, Option<PathBuf>) {
        let Self { name: key, version, subject, sans, ca, out } = self;
        let (version, subject) = (version.unwrap_or(0), subject.unwrap_or_default());
        (CreateCsrRequest { key, version, subject, sans, ca }, out)
    }
}

pub(super) async fn request(args: Args, client: &Client, output: &Output) -> Result<()> {
    let (request, out) = args.into_parts();
    let reply = client.call(request).await?;
    output.write_document(&reply, out.as_deref(), OutputKind::Request, || {
        Ok(reply.pem.clone().into())
    })
}

pub(super) async fn self_signed(
    args: Args,
    ttl_seconds: u32,
    client: &Client,
    output: &Output,
) -> Result<()> {
    // The server would read 0 as its default.
    ensure!(ttl_seconds > 0, "--ttl must be more than 0");
    let (CreateCsrRequest { key, version, subject, sans, ca }, out) = args.into_parts();
    let request = CreateCertificateRequest { key, version, subject, sans, ca, ttl_seconds };
    let reply = client.call(request).await?;
    output.write_document(&reply, out.as_deref(), OutputKind::Certificate, || {
        Ok(reply.pem.clone().into())
    })
}

#[derive(clap::Args)]
pub(super) struct Chain {
    /// The key's name
    name: String,
    /// Certificates in PEM: the version's own, and then each one's issuer
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The version [default: the current one]
    #[arg(long, value_name = "N")]
    version: Option<u32>,
}

pub(super) async fn set(args: Chain, client: &Client, output: &Output) -> Result<()> {
    let pem = args.files.iter().map(|file| files::read_pem_blocks(file, "CERTIFICATE"));
    let (pem, version) = (pem.collect::<Result<_>>()?, args.version.unwrap_or(0));
    let key = client.call(SetCertificateRequest { key: args.name, version, pem }).await?;
    let version = args.version.unwrap_or(key.current_version);
    output.print(&key, &format!("Stored the chain of {}, version {version}", key.name))
}
