//! Finding the server and the token, and calling it over gRPC.

use std::{env, net::IpAddr, path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use lattisign_core::{Algorithm, PublicKey};
use lattisign_proto::v1::access_service_client::AccessServiceClient;
use lattisign_proto::v1::kem_service_client::KemServiceClient;
use lattisign_proto::v1::key_service_client::KeyServiceClient;
use lattisign_proto::v1::signing_service_client::SigningServiceClient;
use lattisign_proto::v1::{GetKeyRequest, GetPublicKeyRequest, GetPublicKeyResponse, Key};
use tonic::metadata::AsciiMetadataValue;
use tonic::service::{Interceptor, interceptor::InterceptedService};
use tonic::transport::{Endpoint, Uri};
use tonic::{Code, Request, Response, Status};
use zeroize::Zeroizing;

use crate::resend::{self, Resending};
use crate::{files, hashing, location, tls};

pub(crate) const TOKEN_VARIABLE: &str = "LATTISIGN_TOKEN";

/// Room for 10,000 versions of each of several keys. gRPC's usual 4 MiB ends at 1,200 versions.
const LONGEST_JWK_SET: usize = 256 << 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub(crate) struct Connection {
    /// The server's URL
    #[arg(long, global = true, value_name = "URL", env = "LATTISIGN_SERVER")]
    #[arg(default_value = "http://127.0.0.1:7420")]
    server: String,
    /// A file with the token [default: the token in LATTISIGN_TOKEN; then, for a server on
    /// loopback, admin.token in the data directory]
    #[arg(long, global = true, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// The local server's data directory, if it is not the usual one
    #[arg(long, global = true, value_name = "DIR", env = "LATTISIGN_DATA_DIR")]
    data_dir: Option<PathBuf>,
    #[command(flatten)]
    tls: lattisign_tls::ClientOptions,
}

type Authorized = InterceptedService<Resending, Bearer>;

pub(crate) struct Client {
    pub(crate) access: AccessServiceClient<Authorized>,
    pub(crate) kem: KemServiceClient<Authorized>,
    pub(crate) keys: KeyServiceClient<Authorized>,
    pub(crate) signing: SigningServiceClient<Authorized>,
}

impl Connection {
    pub(crate) async fn open(&self) -> Result<Client> {
        let server = &self.server;
        let url = server.parse::<Uri>().ok();
        let url = url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let url = url.with_context(|| {
            format!("--server must be http://HOST:PORT or https://HOST:PORT, not `{server}`")
        })?;
        let secure = url.scheme_str() == Some("https");
        if !secure {
            self.tls.require_none(server)?;
        }
        let bearer = Bearer::new(self.token(&url)?)?;
        let endpoint = Endpoint::from(url)
            .connect_timeout(Duration::from_secs(10))
            .timeout(Duration::from_secs(60));
        let channel = match secure {
            true => tls::connect(endpoint, &self.tls).await?,
            false => endpoint.connect().await.map_err(|error| {
                let cause = anyhow!(error).root_cause().to_string();
                anyhow!("cannot reach {server}: {cause}; is `lattisign serve` running?")
            })?,
        };
        let channel = resend::over(channel);
        Ok(Client {
            access: AccessServiceClient::with_interceptor(channel.clone(), bearer.clone()),
            kem: KemServiceClient::with_interceptor(channel.clone(), bearer.clone()),
            keys: KeyServiceClient::with_interceptor(channel.clone(), bearer.clone())
                .max_decoding_message_size(LONGEST_JWK_SET),
            signing: SigningServiceClient::with_interceptor(channel, bearer),
        })
    }

    fn token(&self, url: &Uri) -> Result<Option<String>> {
        if let Some(path) = &self.token_file {
            return files::read_text(path).map(Some);
        }
        if let Some(token) = env::var_os(TOKEN_VARIABLE).filter(|token| !token.is_empty()) {
            return Ok(Some(token.to_string_lossy().into()));
        }
        // This machine's admin token is never offered to another machine, nor put before a
        // certificate.
        let local = is_loopback(url) && self.tls.client_cert.is_none();
        match location::data_dir(self.data_dir.clone()).map(|dir| dir.join("admin.token")) {
            Ok(path) if local && path.exists() => files::read_text(&path).map(Some),
            _ => Ok(None),
        }
    }
}

fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

impl Client {
    pub(crate) async fn describe(&mut self, key: &str) -> Result<Key> {
        reply(self.keys.get_key(GetKeyRequest { key: key.into() }).await)
    }

    /// The public half of a version, or of the current one for 0.
    pub(crate) async fn version(
        &mut self,
        key: &str,
        version: u32,
    ) -> Result<GetPublicKeyResponse> {
        reply(self.keys.get_public_key(GetPublicKeyRequest { key: key.into(), version }).await)
    }

    /// At least one, newest first.
    pub(crate) async fn enabled_versions(
        &mut self,
        key: &str,
    ) -> Result<Vec<GetPublicKeyResponse>> {
        let Key { versions, state, .. } = self.describe(key).await?;
        let state = state.replace("pending_destruction", "waiting to be destroyed");
        ensure!(state == "enabled", "the key `{key}` is {state}");
        let mut enabled = Vec::new();
        for each in versions.iter().rev().filter(|each| each.state == "enabled") {
            enabled.push(self.version(key, each.version).await?);
        }
        ensure!(!enabled.is_empty(), "every version of the key `{key}` is disabled or destroyed");
        Ok(enabled)
    }
}

pub(crate) fn decode_public_key(version: &GetPublicKeyResponse) -> Result<PublicKey> {
    Ok(PublicKey::from_bytes(version.algorithm.parse()?, &version.public_key)?)
}

/// [`reply`] for a call about a file, which is too large only if it had to go whole.
pub(crate) fn file_reply<T>(outcome: Result<Response<T>, Status>, of: Algorithm) -> Result<T> {
    match outcome.as_ref().is_err_and(|status| status.code() == Code::OutOfRange) {
        true => Err(anyhow!(
            "{}, and this one is over the server's --max-message-bytes",
            hashing::no_short_form(of)
        )),
        false => reply(outcome),
    }
}

pub(crate) fn reply<T>(outcome: Result<Response<T>, Status>) -> Result<T> {
    outcome.map(Response::into_inner).map_err(|status| match status.code() {
        Code::Unauthenticated => {
            anyhow!("{} (use --token-file or {TOKEN_VARIABLE})", status.message())
        }
        // The server did not say this: the connection failed.
        _ if std::error::Error::source(&status).is_some() => {
            anyhow!("{}; if the server uses TLS, --server needs https://", status.message())
        }
        _ => anyhow!("{}", status.message()),
    })
}

#[derive(Clone)]
pub(crate) struct Bearer(Option<AsciiMetadataValue>);

impl Bearer {
    fn new(token: Option<String>) -> Result<Self> {
        let Some(token) = token.map(Zeroizing::new) else { return Ok(Self(None)) };
        let token = token.trim();
        ensure!(!token.is_empty(), "the token is empty");
        ensure!(
            token.bytes().all(|byte| byte.is_ascii_graphic()),
            "the token must be one line of printable ASCII characters, without spaces"
        );
        let mut header: AsciiMetadataValue = Zeroizing::new(["Bearer ", token].concat()).parse()?;
        header.set_sensitive(true);
        Ok(Self(Some(header)))
    }
}

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(header) = &self.0 {
            request.metadata_mut().insert("authorization", header.clone());
        }
        Ok(request)
    }
}

#[test]
fn only_this_machine_counts_as_loopback() {
    let local = |host| is_loopback(&format!("http://{host}:1").parse().unwrap());
    assert_eq!(["127.0.0.1", "[::1]", "LocalHost"].map(local), [true; 3]);
    assert_eq!(["192.0.2.1", "localhost.example", "127.0.0.1@example"].map(local), [false; 3]);
}
