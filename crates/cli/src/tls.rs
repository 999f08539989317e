//! A gRPC channel to an `https://` server.

use std::io;

use anyhow::{Result, anyhow};
use hyper_util::rt::TokioIo;
use lattisign_tls::{ClientOptions, Connector, explain};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};
use tonic::transport::{Channel, Endpoint, Uri};

const HTTPS_PORT: u16 = 443;
/// A client's first words in HTTP/2: the preface and an empty SETTINGS frame (RFC 9113, 3.4).
const GREETING: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

/// Connects with the endpoint's time-outs, of which the one for connecting covers the handshake.
pub(crate) async fn connect(endpoint: Endpoint, options: &ClientOptions) -> Result<Channel> {
    let (connector, shows_certificate) = (options.connector("h2")?, options.client_cert.is_some());
    let dial = tower::service_fn(move |url: Uri| {
        let connector = connector.clone();
        async move {
            let (host, port) =
                (url.host().unwrap_or_default(), url.port_u16().unwrap_or(HTTPS_PORT));
            if shows_certificate {
                try_certificate(&connector, host, port).await?;
            }
            connector.connect(host, port).await.map(TokioIo::new)
        }
    });
    endpoint.connect_with_connector(dial).await.map_err(|error| {
        let cause = explain(&error).unwrap_or_else(|| {
            format!("{}; is `lattisign serve` running?", anyhow!(error).root_cause())
        });
        anyhow!("cannot reach {}: {cause}", endpoint.uri().to_string().trim_end_matches('/'))
    })
}

/// In TLS 1.3 a refusal of our certificate comes after the handshake, where gRPC would report only
/// a broken connection. So a connection of its own waits for the server's first answer.
async fn try_certificate(connector: &Connector, host: &str, port: u16) -> io::Result<()> {
    let mut stream = connector.connect(host, port).await?;
    // If the server has hung up already, its reason is still there to be read.
    let _ = stream.write_all(GREETING).await;
    let _ = stream.flush().await;
    stream.fill_buf().await?;
    let _ = stream.shutdown().await;
    Ok(())
}

#[cfg(test)]
mod tests;
