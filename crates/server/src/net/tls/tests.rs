#[path = "certificates.rs"]
mod certificates;

use std::fs;

use certificates::{Authority, Issued};
use lattisign_tls::{ClientOptions, Connector, explain};
use rustls::{NamedGroup, ProtocolVersion};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::*;

struct Fixture {
    directory: TempDir,
    ca: Authority,
    pair: Issued,
    clients: Authority,
}

impl Fixture {
    fn new() -> Self {
        let directory = TempDir::new().unwrap();
        let [ca, clients] = ["ca", "clients"].map(|name| Authority::new(directory.path(), name));
        Self { pair: ca.server("server"), ca, clients, directory }
    }

    fn load(&self) -> Result<Arc<Tls>, crate::error::SetupError> {
        Tls::load(TlsFiles {
            certificate: self.pair.certificate.clone(),
            key: self.pair.key.clone(),
            client_ca: Some(self.clients.certificate.clone()),
        })
    }

    fn client(&self, protocol: &str, identity: Option<Issued>) -> Connector {
        let (client_cert, client_key) = identity.map(|pair| (pair.certificate, pair.key)).unzip();
        let ca_cert = Some(self.ca.certificate.clone());
        ClientOptions { ca_cert, client_cert, client_key }.connector(protocol).unwrap()
    }
}

/// Returns the server's stream and the certificate that the client saw, or the client's error.
async fn handshake(tls: &Tls, client: &Connector) -> Result<(Secured<TcpStream>, Vec<u8>), String> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let serve = async {
        let mut secured = tls.accept(listener.accept().await?.0).await?;
        secured.stream.write_all(b"!").await?;
        io::Result::Ok(secured)
    };
    let call = async {
        let mut stream = client.connect("127.0.0.1", listener.local_addr()?.port()).await?;
        // Reading also takes in any session tickets.
        stream.read_u8().await?;
        io::Result::Ok(stream.get_ref().1.peer_certificates().unwrap()[0].to_vec())
    };
    let (secured, seen) = tokio::join!(serve, call);
    let seen = seen.map_err(|error| explain(&error).unwrap_or_else(|| error.to_string()))?;
    Ok((secured.unwrap(), seen))
}

#[tokio::test]
async fn the_handshake_is_post_quantum_for_both_protocols() {
    let fixture = Fixture::new();
    let tls = fixture.load().unwrap();
    for protocol in ["h2", "http/1.1"] {
        let (secured, _) = handshake(&tls, &fixture.client(protocol, None)).await.unwrap();
        let session = secured.stream.get_ref().1;
        assert_eq!(session.protocol_version(), Some(ProtocolVersion::TLSv1_3));
        let group = session.negotiated_key_exchange_group().unwrap();
        assert_eq!(group.name(), NamedGroup::X25519MLKEM768);
        assert_eq!(session.alpn_protocol(), Some(protocol.as_bytes()));
        assert!(secured.certificate.is_none());
    }
    assert_eq!(humantime::format_rfc3339(tls.expiry()).to_string(), "4096-01-01T00:00:00Z");
}

#[tokio::test(start_paused = true)]
async fn a_silent_client_is_dropped_after_ten_seconds() {
    let (tls, started) = (Fixture::new().load().unwrap(), tokio::time::Instant::now());
    let (ours, _theirs) = tokio::io::duplex(64);
    assert_eq!(tls.accept(ours).await.err().unwrap().kind(), io::ErrorKind::TimedOut);
    assert_eq!(started.elapsed().as_secs(), 10);
}

#[test]
fn a_file_may_have_a_mebibyte() {
    let fixture = Fixture::new();
    let mut contents = fs::read(&fixture.pair.certificate).unwrap();
    contents.resize(1 << 20, b'\n');
    fs::write(&fixture.pair.certificate, contents).unwrap();
    fixture.load().unwrap();
}

#[tokio::test]
async fn only_a_trusted_certificate_gives_names() {
    let fixture = Fixture::new();
    let tls = fixture.load().unwrap();
    let sans = ["spiffe://example.org/CI", "Build.Example.org", "Ann@Example.org", "192.0.2.1"];
    let client = fixture.client("h2", Some(fixture.clients.client("ci", &sans)));
    let names = handshake(&tls, &client).await.unwrap().0.certificate.unwrap().sans;
    let expected =
        ["uri:spiffe://example.org/CI", "dns:build.example.org", "email:Ann@example.org"];
    assert_eq!(names, expected);

    for untrusted in [fixture.ca.client("untrusted", &sans), fixture.clients.server("not-a-client")]
    {
        let error = handshake(&tls, &fixture.client("h2", Some(untrusted))).await.err().unwrap();
        assert!(error.contains("refuses the certificate in --client-cert"), "{error}");
    }
}

#[tokio::test]
async fn nothing_outlives_a_replaced_client_ca() {
    let fixture = Fixture::new();
    let tls = fixture.load().unwrap();
    let old = fixture.client("h2", Some(fixture.clients.client("old", &["old.example"])));
    handshake(&tls, &old).await.unwrap();
    let (named, _) = handshake(&tls, &old).await.unwrap();
    assert_eq!(named.stream.get_ref().1.handshake_kind(), Some(rustls::HandshakeKind::Full));
    let (anonymous, _) = handshake(&tls, &fixture.client("h2", None)).await.unwrap();
    fixture.ca.server("server");
    assert_eq!((tls.reload(), named.client_ca_replaced.is_cancelled()), (vec![], false));

    // A bad pair at the same time does not delay the replacement.
    fs::write(&fixture.pair.key, "").unwrap();
    let clients = Authority::new(fixture.directory.path(), "clients");
    assert_eq!(tls.reload().len(), 1);
    assert!(
        named.client_ca_replaced.is_cancelled() && !anonymous.client_ca_replaced.is_cancelled()
    );
    assert!(handshake(&tls, &old).await.is_err());
    let new = fixture.client("h2", Some(clients.client("new", &["new.example"])));
    assert!(!handshake(&tls, &new).await.unwrap().0.client_ca_replaced.is_cancelled());
}

#[cfg(unix)]
#[tokio::test]
async fn a_new_pair_is_served_once_it_is_whole() {
    let fixture = Fixture::new();
    let (tls, client) = (fixture.load().unwrap(), fixture.client("h2", None));
    let served = async || handshake(&tls, &client).await.unwrap().1;
    let (first, next) = (served().await, fixture.ca.server("next"));
    let swap = |target, link| {
        let draft = fixture.directory.path().join("draft");
        std::os::unix::fs::symlink(target, &draft).and_then(|()| fs::rename(draft, link)).unwrap();
    };

    swap(&next.certificate, &fixture.pair.certificate);
    assert!(tls.reload()[0].to_string().contains("does not match"));
    assert_eq!(tls.reload(), []);
    fs::remove_file(&fixture.pair.key).unwrap();
    assert!(tls.reload()[0].to_string().starts_with("cannot read --tls-key"));
    assert_eq!(tls.reload(), []);
    assert_eq!(served().await, first);

    swap(&next.key, &fixture.pair.key);
    assert_eq!(tls.reload(), []);
    assert_ne!(served().await, first);
}

#[tokio::test]
async fn pem_is_read_as_people_save_it() {
    let fixture = Fixture::new();
    let read = |path| fs::read_to_string(path).unwrap();
    let blocks =
        [read(&fixture.pair.key), read(&fixture.pair.certificate), read(&fixture.ca.certificate)];
    let saved: [fn(&String) -> String; 4] = [
        |pem| format!("\u{feff}{}", pem.replace('\n', "\r\n")),
        |pem| format!("Bag Attributes\n    friendlyName: caf\u{e9}\n\n{pem}"),
        |pem| format!("  {}", pem.replace('\n', " \n\n  ")),
        |pem| format!("\n{}", pem.trim_end()),
    ];
    for save in saved {
        for path in [&fixture.pair.certificate, &fixture.pair.key] {
            fs::write(path, blocks.iter().map(save).collect::<String>()).unwrap();
        }
        handshake(&fixture.load().unwrap(), &fixture.client("h2", None)).await.unwrap();
    }
}

#[test]
fn errors_name_the_file_and_the_cause() {
    let block = |label, body| format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n");
    let legacy = "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\nAAAA";
    let other_key = rcgen::KeyPair::generate().unwrap().serialize_pem();
    for (file, contents, cause) in [
        ("server.key", block("CERTIFICATE", "AAAA"), "there is no private key"),
        ("server.key", block("ENCRYPTED PRIVATE KEY", "AAAA"), "the key is encrypted"),
        ("server.key", block("RSA PRIVATE KEY", legacy), "the key is encrypted"),
        ("server.key", block("PRIVATE KEY", "AAAA"), "the key is damaged"),
        ("server.key", other_key[..80].into(), "a PEM block has no END line"),
        ("server.key", other_key.replace('\n', " ") + "x", "a PEM block is damaged"),
        ("server.key", other_key.clone(), "the key does not match"),
        ("server.crt", other_key.clone(), "there is no certificate"),
        ("server.crt", block("CERTIFICATE", "AAAA"), "the first certificate is damaged"),
        ("server.crt", " ".repeat((1 << 20) + 1), "the file is larger than 1 MiB"),
        ("clients.crt", String::new(), "there is no certificate"),
        ("clients.crt", block("CERTIFICATE", "AAAA"), "certificate 1 cannot be used"),
    ] {
        let fixture = Fixture::new();
        fs::write(fixture.directory.path().join(file), contents).unwrap();
        let error = fixture.load().err().unwrap().to_string();
        assert!(error.contains(&format!("{file}: {cause}")), "{error}");
    }
}
