//! `lattisign key csr` and `lattisign key certificate`.

use std::path::PathBuf;

use anyhow::Result;
use lattisign_proto::v1::{CreateCertificateRequest, CreateCsrRequest};

use crate::client::{Client, reply};
use crate::files::Kind;
use crate::output::Output;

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

pub(super) async fn request(args: Args, client: &mut Client, output: &Output) -> Result<()> {
    let (request, out) = args.into_parts();
    let made = reply(client.keys.create_csr(request).await)?;
    output.deliver(&made, out.as_deref(), Kind::Request, || Ok(made.pem.clone().into()))
}

pub(super) async fn self_signed(
    args: Args,
    ttl_seconds: u32,
    client: &mut Client,
    output: &Output,
) -> Result<()> {
    let (CreateCsrRequest { key, version, subject, sans, ca }, out) = args.into_parts();
    let request = CreateCertificateRequest { key, version, subject, sans, ca, ttl_seconds };
    let made = reply(client.keys.create_certificate(request).await)?;
    output.deliver(&made, out.as_deref(), Kind::Certificate, || Ok(made.pem.clone().into()))
}
