//! Issuing and revoking certificates.

use serde_json::{Value, json};
use x509_cert::crl::CertificateList;
use x509_cert::der::Decode;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage};
use x509_cert::{Certificate, certificate::Rfc5280};

use crate::api::{BOTH, Rpc::*, Via::*, with};
use crate::database::free_port;
use crate::harness::{Home, Server, assert_mentions, expect, until};

fn der(pem: &Value) -> Vec<u8> {
    pem::parse(pem.as_str().unwrap()).unwrap().into_contents()
}

fn chain_of(issued: &Value) -> String {
    [&issued["pem"], &issued["chain_pem"]].map(|pem| pem.as_str().unwrap()).concat()
}

impl Server {
    /// Makes a `ca` key that has a self-signed certificate, and returns that.
    pub(crate) async fn new_root(&self, name: &str) -> Value {
        self.ok(Http, CreateKey, json!({"name": name, "purpose": "ca"})).await;
        let pem = self.ok(Http, CreateCertificate, json!({"key": name})).await["pem"].take();
        self.ok(Grpc, SetCertificate, json!({"key": name, "pem": pem})).await;
        pem
    }

    pub(crate) async fn csr(&self, subject: &str, sans: &[&str]) -> Value {
        let request = json!({"key": "default", "subject": subject, "sans": sans});
        self.ok(Http, CreateCsr, request).await["pem"].take()
    }

    /// Has `issuer` certify a new `ca` key, and returns its chain.
    async fn new_authority(&self, issuer: &str, name: &str, fields: Value) -> String {
        self.ok(Http, CreateKey, json!({"name": name, "purpose": "ca"})).await;
        let csr = self.ok(Http, CreateCsr, json!({"key": name})).await["pem"].take();
        let order = with(&fields, json!({"key": issuer, "csr_pem": csr, "profile": "ca"}));
        let chain = chain_of(&self.ok(Http, IssueCertificate, order).await);
        self.ok(Http, SetCertificate, json!({"key": name, "pem": chain})).await;
        chain
    }

    async fn revoked(&self, key: &str, version: u32) -> Vec<String> {
        let reply = self.ok(Http, GetCrl, json!({"key": key, "version": version})).await;
        let list = CertificateList::<Rfc5280>::from_der(&der(&reply["pem"])).unwrap().tbs_cert_list;
        let entries = list.revoked_certificates.unwrap_or_default();
        entries.iter().map(|entry| hex::encode_upper(entry.serial_number.as_bytes())).collect()
    }
}

#[tokio::test]
async fn only_a_requests_key_and_names_reach_the_certificate_and_the_audit_log() {
    let server = Server::start("--audit-log audit");
    server.new_root("root").await;
    let wish =
        json!({"key": "default", "subject": "CN=Zoë,O=a", "sans": ["dns:a.org"], "ca": true});
    let csr = server.ok(Http, CreateCsr, wish).await["pem"].take();
    let saved = format!("Subject: Zoë\r\n{}\r\n", csr.as_str().unwrap().replace('\n', "\r\n"));
    for (index, (profile, usage)) in [("", 1), ("Client", 2), ("code", 3)].into_iter().enumerate() {
        let order =
            json!({"key": "root", "csr_pem": saved, "profile": profile, "ttl_seconds": 600});
        let issued = server.ok(BOTH[index % 2], IssueCertificate, order).await;
        let certificate = Certificate::from_der(&der(&issued["pem"])).unwrap();
        let content = certificate.tbs_certificate();
        assert!(!content.get_extension::<BasicConstraints>().unwrap().unwrap().1.ca);
        let ExtendedKeyUsage(usages) = content.get_extension().unwrap().unwrap().1;
        assert_eq!(usages, [format!("1.3.6.1.5.5.7.3.{usage}").parse().unwrap()]);
        assert_eq!(issued["serial"], hex::encode_upper(content.serial_number().as_bytes()));
        assert_eq!(issued["expires_at"], content.validity().not_after.to_unix_duration().as_secs());
        let line = server.last_audited();
        let expected = json!({"action": "issue_certificate", "serial": issued["serial"], "subject": "CN=Zoë,O=a", "sans": ["dns:a.org"]});
        assert_eq!(with(&line, expected), line);
    }
}

#[tokio::test]
async fn bad_requests_chains_and_uses_are_refused_with_their_cause() {
    let server = Server::start("");
    let (root, other) = (server.new_root("root").await, server.new_root("other").await);
    server.ok(Http, CreateKey, json!({"name": "bare", "purpose": "ca"})).await;
    let csr = server.csr("CN=leaf", &[]).await;
    let mut forged = der(&csr);
    let at = forged.windows(4).position(|window| window == b"leaf").unwrap();
    forged[at] = b'L';
    let pem = |der: &[u8]| pem::encode(&pem::Pem::new("CERTIFICATE REQUEST", der));
    let order = json!({"key": "root", "csr_pem": csr});
    let (invalid, unfit) = ("INVALID_ARGUMENT", "FAILED_PRECONDITION");
    let twice = |pem: &Value| pem.as_str().unwrap().repeat(2);
    for (fields, code, cause) in [
        (json!({"csr_pem": pem(&forged)}), invalid, "signature is not valid"),
        (json!({"csr_pem": pem(&forged[..99])}), invalid, "not a PKCS#10 request"),
        (json!({"csr_pem": ""}), invalid, "no whole PEM block"),
        (json!({"csr_pem": root}), invalid, "only one of type CERTIFICATE"),
        (json!({"csr_pem": twice(&csr)}), invalid, "more than one"),
        (json!({"csr_pem": "a".repeat(128 << 10)}), "OUT_OF_RANGE", "limit"),
        (json!({"csr_pem": server.csr("CN=root", &[]).await}), invalid, "that of an authority"),
        (json!({"profile": "any"}), invalid, "`profile`"),
        (json!({"path_length": 1}), invalid, "need the profile `ca`"),
        (json!({"ttl_seconds": 366 * 86_400}), invalid, "outlast"),
        (json!({"key": "default"}), unfit, "purpose `ca`"),
        (json!({"key": "bare"}), unfit, "set-certificate"),
    ] {
        for via in BOTH {
            server
                .refused(via, IssueCertificate, with(&order, fields.clone()))
                .await
                .assert(code, cause);
        }
    }
    let [root, other] = [&root, &other].map(|pem| pem.as_str().unwrap());
    for (pem, code, cause) in [
        (other.to_owned(), invalid, "certificate 1 of the chain does not hold"),
        ([root, other].concat(), invalid, "certificate 2 of the chain did not issue"),
        (root.repeat(9), "OUT_OF_RANGE", "at most 8"),
    ] {
        server
            .refused(Http, SetCertificate, json!({"key": "root", "pem": pem}))
            .await
            .assert(code, cause);
    }
    let own = server.ok(Http, CreateCsr, json!({"key": "bare"})).await["pem"].take();
    let leaf = server.ok(Http, IssueCertificate, json!({"key": "root", "csr_pem": own})).await;
    let refusal = server.refused(Http, SetCertificate, json!({"key": "bare", "pem": leaf["pem"]}));
    refusal.await.assert(invalid, "CA:TRUE");
    for (rpc, request) in [(Sign, json!({"message": ""})), (SignJwt, json!({"ttl_seconds": 1}))] {
        let refusal = server.refused(Http, rpc, with(&request, json!({"key": "root"}))).await;
        refusal.assert(unfit, "nothing but certificates");
    }
    let transit = server.http("POST", "/v1/transit/sign/root", r#"{"input": ""}"#).await;
    assert_mentions(&transit.body, "nothing but certificates");
}

#[tokio::test]
async fn every_authority_above_bounds_what_is_issued_and_only_admin_lifts_the_bounds() {
    let mut server = Server::start("");
    server.new_root("root").await;
    let bounds = json!({"path_length": 1, "permitted_names": ["dns:a.org"], "ttl_seconds": 3600});
    server.new_authority("root", "team-upper", bounds).await;
    let chain = server
        .new_authority("team-upper", "team-lower", json!({"excluded_names": ["dns:no.a.org"]}))
        .await;
    let order =
        async |san| json!({"key": "team-lower", "csr_pem": server.csr("CN=leaf", &[san]).await});
    let good = order("dns:www.a.org").await;
    let issued = server.ok(Http, IssueCertificate, good.clone()).await;
    let key = server.ok(Http, GetKey, json!({"key": "team-upper"})).await;
    assert_eq!(issued["expires_at"], key["versions"][0]["certificate_expires_at"]);
    for (request, cause) in [
        (order("dns:b.org").await, "`CN=team-upper` do not permit `dns:b.org`"),
        (order("dns:*.a.org").await, "`CN=team-lower` exclude"),
        (with(&good, json!({"profile": "ca"})), "no further authority"),
        (with(&good, json!({"profile": "ca", "key": "team-upper", "path_length": 1})), "at most 0"),
    ] {
        server.refused(Http, IssueCertificate, request).await.assert("INVALID_ARGUMENT", cause);
    }

    for name in ["w*.b.org", "www.b.org.", "intranet"] {
        let csr = server.csr(&format!("CN={name}"), &[]).await;
        let refusal = server.refused(Http, IssueCertificate, with(&good, json!({"csr_pem": csr})));
        refusal.await.assert("INVALID_ARGUMENT", "needs a host");
    }
    let person = json!({"csr_pem": server.csr("CN=Ada", &[]).await, "profile": "client"});
    server.ok(Http, IssueCertificate, with(&good, person)).await;

    let unbounded = server.ok(Http, CreateCertificate, json!({"key": "team-lower"})).await;
    let replace = json!({"key": "team-lower", "pem": unbounded["pem"]});
    let admin = server.token.clone();
    for (name, grant, lacking) in [("a", "issue:*", "manage:"), ("b", "manage:*", "issue:")] {
        server.token = Some(server.new_token(name, json!({"grants": [grant]})).await);
        let order = with(&good, json!({"profile": "ca", "key": "team-upper"}));
        server.refused(Http, IssueCertificate, order).await.assert("PERMISSION_DENIED", lacking);
        server.token.clone_from(&admin);
    }
    server.token = Some(server.new_token("team", json!({"grants": ["admin:team-*"]})).await);
    server
        .refused(Http, SetCertificate, replace.clone())
        .await
        .assert("PERMISSION_DENIED", "`admin`");
    server.ok(Http, SetCertificate, json!({"key": "team-lower", "pem": chain})).await;
    server.token = admin;
    server.ok(Http, SetCertificate, replace).await;
}

on_both_databases!(revocations_last_until_their_certificates_expire);

async fn revocations_last_until_their_certificates_expire(home: Home) {
    let server = home.serve("--audit-log audit");
    server.new_root("root").await;
    server.new_root("other").await;
    let csr = server.csr("CN=leaf", &[]).await;
    let issue = async |ttl| {
        let order = json!({"key": "root", "csr_pem": csr, "ttl_seconds": ttl});
        server.ok(Http, IssueCertificate, order).await["serial"].as_str().unwrap().to_owned()
    };
    let (long, short) = (issue(3600).await, issue(3).await);
    let crl = async || server.ok(Grpc, GetCrl, json!({"key": "root"})).await;
    assert_eq!(crl().await, crl().await);
    assert_eq!(server.last_audited()["action"], "get_crl");
    for (via, serial) in BOTH.into_iter().zip([&short, &long]) {
        let revoke = json!({"key": "root", "serial": serial.to_lowercase()});
        let first = server.ok(via, RevokeCertificate, revoke.clone()).await;
        assert_eq!(server.last_audited()["serial"], *serial);
        assert_eq!(server.ok(via, RevokeCertificate, revoke).await, first);
    }
    assert!(server.revoked("root", 0).await.contains(&long));
    for (key, serial, cause) in [
        ("other", &*long, "did not issue"),
        ("root", "01", "`version`"),
        ("root", "x", "hexadecimal"),
    ] {
        let refusal =
            server.refused(Http, RevokeCertificate, json!({"key": key, "serial": serial}));
        refusal.await.assert("INVALID_ARGUMENT", cause);
    }
    let expected = [long];
    until("the expired one to drop out", async || server.revoked("root", 0).await == expected)
        .await;

    server.ok(Http, RotateKey, json!({"key": "root"})).await;
    let server = server.kill().serve("");
    assert_eq!(server.revoked("root", 1).await, expected);
    server.run(0, "backup saved");
    let restored = Home::new();
    restored.install(&server.home.data("master.key"), "master.key");
    expect(0, restored.lattisign("restore").arg(server.home.path("saved")));
    let mut restored = restored.serve("");
    restored.token.clone_from(&server.token);
    assert_eq!(restored.revoked("root", 1).await, expected);
    let public = restored.ok(Http, GetPublicKey, json!({"key": "root", "version": 1})).await;
    assert_mentions(public["chain_pem"].as_str().unwrap(), "BEGIN CERTIFICATE");
}

#[test]
#[ignore = "needs bash and OpenSSL 3.5"]
fn openssl_accepts_each_kind_of_authority_and_request_and_shakes_hands() {
    let port = free_port();
    let output = Server::start("").shell(&format!(
        r#"
        lattisign key create root --purpose ca --algorithm ML-DSA-87
        lattisign key certificate root --out root.crt
        lattisign key set-certificate root root.crt
        lattisign ca crl root --out root.crl
        for pair in Ed25519:rsa:2048 ECDSA-P384:ed25519 RSA-2048:'ec -pkeyopt ec_paramgen_curve:P-521' ML-DSA-65:ml-dsa-44; do
            ca=${{pair%%:*}}
            lattisign key create "$ca" --purpose ca --algorithm "$ca"
            lattisign key csr "$ca" | lattisign ca issue root - --profile ca --permit dns:localhost --chain --out ca.crt
            lattisign key set-certificate "$ca" ca.crt
            for profile in server client; do
                openssl req -new -newkey ${{pair#*:}} -nodes -keyout $profile.key -subj /C=DE/CN=$profile \
                    -addext subjectAltName=DNS:localhost,IP:127.0.0.1 -out leaf.csr
                lattisign ca issue "$ca" leaf.csr --profile $profile --out $profile.crt
            done
            verify() {{
                lattisign ca crl "$ca" | cat - root.crl > all.crl
                openssl verify -x509_strict -crl_check_all -CAfile root.crt -untrusted ca.crt -CRLfile all.crl "$@" 2>&1
            }}
            verify -purpose sslserver server.crt
            fails verify -purpose sslserver client.crt
            openssl x509 -in server.crt -outform DER | LC_ALL=C sed s/server/serveR/ > altered.der
            fails verify altered.der
            lattisign ca revoke "$ca" "$(openssl x509 -in client.crt -noout -serial)"
            fails verify client.crt
            verify server.crt
        done
        openssl s_server -accept 127.0.0.1:{port} -cert server.crt -key server.key -cert_chain ca.crt -www > listening &
        until grep -q ACCEPT listening; do kill -0 $!; sleep 0.1; done
        echo 'GET /' | openssl s_client -connect 127.0.0.1:{port} -CAfile root.crt -verify_hostname localhost -verify_return_error -brief 2>&1
        "#
    ));
    assert_eq!(output.matches("certificate revoked").count(), 4);
    assert_eq!(output.matches("certificate signature failure").count(), 4);
    assert_mentions(&output, "Signature type: mldsa44\nVerification: OK");
}
