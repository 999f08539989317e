//! TLS and client certificates, on a real server.

use lattisign_tls::ClientOptions;
use rustls::{NamedGroup, ProtocolVersion};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::certificates::Authority;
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
