#[path = "certificates.rs"]
mod certificates;

use std::{convert::Infallible, sync::Arc};

use certificates::{Authority, Issued};
use hyper::{server::conn::http2, service::service_fn};
use hyper_util::rt::TokioExecutor;
use lattisign_proto::v1::{GetPublicKeyRequest, key_service_client::KeyServiceClient};
use lattisign_tls::{PemFile, provider};
use rustls::{ServerConfig, server::WebPkiClientVerifier, sign::SingleCertAndKey};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use super::*;

/// Answers every call with the error "reached".
async fn serve(ca: &Authority, pair: Issued) -> String {
    let read = |path| PemFile::read("", path).unwrap();
    let roots = read(&ca.certificate).roots().unwrap();
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider());
    let key = read(&pair.certificate).certified_by(&read(&pair.key)).unwrap();
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(clients.allow_unauthenticated().build().unwrap())
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(key)));
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let Ok(stream) = acceptor.accept(stream).await else { continue };
            let answer = service_fn(|_| async {
                Ok::<_, Infallible>(tonic::Status::aborted("reached").into_http::<String>())
            });
            let builder = http2::Builder::new(TokioExecutor::new());
            tokio::spawn(builder.serve_connection(TokioIo::new(stream), answer));
        }
    });
    url
}

async fn call(url: &str, ca: &Authority, shown: Option<Issued>) -> String {
    let (client_cert, client_key) = shown.map(|pair| (pair.certificate, pair.key)).unzip();
    let options = ClientOptions { ca_cert: Some(ca.certificate.clone()), client_cert, client_key };
    match connect(url.parse().unwrap(), &options).await.map(KeyServiceClient::new) {
        Ok(mut keys) => {
            keys.get_public_key(GetPublicKeyRequest::default()).await.unwrap_err().message().into()
        }
        Err(error) => error.to_string(),
    }
}

#[tokio::test]
async fn a_call_gets_through_or_the_error_says_why_not() {
    let directory = tempfile::tempdir().unwrap();
    let [ca, other] = ["ca", "other"].map(|name| Authority::new(directory.path(), name));
    let url = serve(&ca, ca.server("server")).await;
    assert_eq!(call(&url, &ca, None).await, "reached");
    assert_eq!(call(&url, &ca, Some(ca.client("ci", &["ci.example"]))).await, "reached");

    let error = call(&url, &other, None).await;
    assert!(error.ends_with("name its CA with --ca-cert"), "{error}");
    let error = call(&url, &ca, Some(other.client("stranger", &["ci.example"]))).await;
    assert!(error.ends_with("refuses the certificate in --client-cert (UnknownCA)"), "{error}");
}
