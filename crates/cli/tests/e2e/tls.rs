//! TLS and client certificates, on a real server.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use lattisign_proto::v1::{self, signing_service_client::SigningServiceClient};
use lattisign_tls::ClientOptions;
use rustls::{NamedGroup, ProtocolVersion};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::certificates::{Authority, Issued};
use crate::harness::{Home, Server, assert_mentions, expect, until};

fn start(flags: &str) -> (Server, Authority) {
    let home = Home::new();
    let authority = Authority::new(&home.path(""), "ca");
    authority.server("server");
    (home.serve(&format!("--tls-cert server.crt --tls-key server.key {flags}")), authority)
}

fn client(server: &Server, arguments: &str) -> std::process::Command {
    server.client(&format!("{arguments} --server https://{}", server.address))
}

#[tokio::test]
async fn the_handshake_is_post_quantum_and_certificates_change_without_a_restart() {
    let (server, authority) = start("");
    let options = ClientOptions { ca_cert: Some(authority.certificate), ..Default::default() };
    let port = server.address.rsplit(':').next().unwrap().parse().unwrap();
    let mut stream =
        options.connector("http/1.1").unwrap().connect("127.0.0.1", port).await.unwrap();
    let session = stream.get_ref().1;
    assert_eq!(session.protocol_version(), Some(ProtocolVersion::TLSv1_3));
    assert_eq!(session.negotiated_key_exchange_group().unwrap().name(), NamedGroup::X25519MLKEM768);

    expect(0, &mut client(&server, "key list --ca-cert ca.crt"));
    assert_mentions(&expect(2, &mut server.client("key list")), "https://");
    assert_mentions(&expect(2, &mut server.client("key list --ca-cert ca.crt")), "https://");
    Authority::new(&server.home.path(""), "next").server("server");
    let works =
        || client(&server, "key list --ca-cert next.crt").output().unwrap().status.success();
    until("the new certificate", async || works()).await;
    assert_mentions(&expect(2, &mut client(&server, "key list --ca-cert ca.crt")), "trusted CA");

    // The connection that was opened before the change is still served.
    stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await.unwrap();
    let mut page = String::new();
    stream.read_to_string(&mut page).await.unwrap();
    let series = "lattisign_tls_certificate_expiry_timestamp_seconds ";
    let expiry = page.lines().find_map(|line| line.strip_prefix(series)).unwrap();
    assert!(expiry.parse::<f64>().unwrap() > 2e9, "{expiry}");
}

#[test]
fn a_name_in_a_client_certificate_stands_for_a_token() {
    let (server, authority) = start("--tls-client-ca ca.crt --audit-log audit");
    let run = |code, arguments: &str| {
        expect(code, &mut client(&server, &format!("{arguments} --ca-cert ca.crt")))
    };
    let as_holder = |code, name: &str, arguments: &str| {
        run(code, &format!("{arguments} --client-cert {name}.crt --client-key {name}.key"))
    };
    authority.client("build", &["unmapped.example", "spiffe://example.org/build"]);
    authority.client("host", &["reader.example"]);
    authority.client("near", &["spiffe://example.org/build/other"]);
    Authority::new(&server.home.path(""), "rogue")
        .client("forged", &["spiffe://example.org/build"]);
    run(0, "token create build --san spiffe://example.org/build --grant sign:default");
    run(0, "token create host --san DNS:Reader.Example --grant read:*");
    assert_mentions(&run(2, "token create again --san dns:reader.example --grant admin"), "`host`");

    as_holder(0, "build", "sign ca.crt");
    assert_mentions(&server.home.read("audit"), r#""who":"token:build","action":"sign""#);
    as_holder(0, "host", "key show default");
    assert_mentions(&as_holder(2, "host", "sign ca.crt"), "grants do not allow");
    assert_mentions(&as_holder(2, "near", "sign ca.crt"), "needs a token");
    assert_mentions(&as_holder(2, "forged", "sign ca.crt"), "refuses the certificate");
    run(0, "token revoke build");
    assert_mentions(&as_holder(2, "build", "sign ca.crt"), "revoked");
}

/// Returns a server that maps `dns:holder.example` to a token with every grant.
fn start_with_holder() -> (Server, Authority) {
    let (server, authority) = start("--tls-client-ca ca.crt");
    let create = "token create holder --san dns:holder.example --grant admin --ca-cert ca.crt";
    expect(0, &mut client(&server, create));
    (server, authority)
}

async fn connect_as(
    server: &Server,
    issued: &Issued,
    protocol: &str,
) -> tokio_rustls::client::TlsStream<tokio::net::TcpStream> {
    let options = ClientOptions {
        ca_cert: Some(server.home.path("ca.crt")),
        client_cert: Some(issued.certificate.clone()),
        client_key: Some(issued.key.clone()),
    };
    let port = server.address.rsplit(':').next().unwrap().parse().unwrap();
    options.connector(protocol).unwrap().connect("127.0.0.1", port).await.unwrap()
}

#[tokio::test]
async fn a_certificate_that_expires_stops_signing_on_its_open_stream() {
    let (server, authority) = start_with_holder();
    let issued =
        authority.short_lived_client("holder", &["holder.example"], Duration::from_secs(6));
    let mut socket = Some(hyper_util::rt::TokioIo::new(connect_as(&server, &issued, "h2").await));
    let connect = tower::service_fn(move |_| std::future::ready(socket.take().ok_or("one only")));
    let endpoint = tonic::transport::Endpoint::from_static("http://server");
    let channel = endpoint.connect_with_connector(connect).await.unwrap();
    let request = serde_json::from_str(r#"{"key":"default","message":""}"#).unwrap();
    let requests =
        stream::repeat(v1::SignStreamRequest { id: 1, request: Some(request) }).take(1200);
    let requests = requests.then(|request| async {
        tokio::time::sleep(Duration::from_millis(100)).await;
        request
    });
    let mut signing = SigningServiceClient::new(channel);
    let mut replies = signing.sign_stream(requests).await.unwrap().into_inner();
    let mut errors = Vec::new();
    let end = loop {
        match replies.message().await {
            Ok(reply) => errors.push(reply.expect("it signed to the end").result.unwrap().error),
            Err(status) => break status,
        }
    };
    assert_eq!((&errors[0], end.code()), (&None, tonic::Code::Unauthenticated));
    assert_mentions(end.message(), "certificate has expired");
}

#[tokio::test]
async fn a_page_of_another_origin_cannot_act_under_a_client_certificate() {
    let (server, authority) = start_with_holder();
    let issued = authority.client("holder", &["holder.example"]);
    let send = async |route: &str, header: &str, body: &str| {
        let mut socket = connect_as(&server, &issued, "http/1.1").await;
        let request = format!(
            "{route} HTTP/1.0\r\nhost: signer.example\r\ncontent-type: text/plain\r\n{header}\r\n\
             content-length: {}\r\n\r\n{body}",
            body.len()
        );
        socket.write_all(request.as_bytes()).await.unwrap();
        let mut reply = String::new();
        socket.read_to_string(&mut reply).await.unwrap();
        reply
    };
    let sign = async |header| send("POST /v1/keys/default/sign", header, r#"{"message":""}"#).await;
    for header in [
        "origin: https://elsewhere.example",
        "origin: https://signer.example:8443",
        "origin: http://signer.example",
        "origin: null",
        "sec-fetch-site: cross-site",
        "sec-fetch-site: same-site",
    ] {
        assert_mentions(&sign(header).await, "another origin");
        assert_mentions(&send("POST /v1/transit/keys/default/rotate", header, "").await, " 403 ");
        assert_mentions(&send("GET /v1/keys/default", header, "").await, " 401 ");
        assert_mentions(&send("GET /.well-known/jwks.json", header, "").await, " 200 ");
    }
    for header in ["accept: */*", "origin: https://signer.example", "sec-fetch-site: same-origin"] {
        assert_mentions(&sign(header).await, " 200 ");
    }
}

#[test]
#[ignore = "needs OpenSSL 3.5"]
fn certificates_of_ml_dsa_work_on_both_sides() {
    let issuer = Server::start("");
    issuer.shell(
        "lattisign key create ca --purpose ca
        lattisign key certificate ca --out ca.crt && lattisign key set-certificate ca ca.crt
        issue() {
            openssl req -new -newkey ml-dsa-65 -nodes -keyout $1.key -subj /CN=$1 -out $1.csr \
                -addext subjectAltName=$2
            lattisign ca issue ca $1.csr --profile $1 --out $1.crt
        }
        issue server IP:127.0.0.1 && issue client DNS:build.example",
    );
    let server =
        issuer.stop().serve("--tls-cert server.crt --tls-key server.key --tls-client-ca ca.crt");
    let run = |arguments| expect(0, &mut client(&server, &format!("{arguments} --ca-cert ca.crt")));
    run("token create build --san dns:build.example --grant read:*");
    assert_mentions(&run("whoami --client-cert client.crt --client-key client.key"), "build");
    let connect = format!("openssl s_client -brief -connect {} -CAfile ca.crt", server.address);
    let session = server.shell(&format!("{connect} -verify_return_error < /dev/null 2>&1"));
    assert_mentions(&session, "Signature type: mldsa65");
}
