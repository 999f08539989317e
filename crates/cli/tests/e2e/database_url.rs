//! The parameters of `--database-url`, TLS to PostgreSQL, and a pooler in between.

use std::fs;

use serde_json::json;

use crate::api::{Rpc::*, Via::*};
use crate::certificates::Authority;
use crate::database::{Cluster, free_port, url_at};
use crate::harness::{Home, Process, assert_mentions, eventually, expect, until};

#[test]
fn what_is_not_honoured_is_refused_by_name_and_no_value_is_shown() {
    let mut home = Home::new();
    let url = url_at(free_port());
    for (query, cause) in [
        ("sslpassword=hunter2", "`sslpassword` in --database-url is not supported"),
        ("ssl_mode=hunter2", "`ssl_mode` in --database-url is not supported"),
        ("SSLMODE=hunter2", "`SSLMODE`"),
        ("sslmode=hunter2", "verify-full"),
        ("channel_binding=require", "`channel_binding`"),
        ("target_session_attrs=standby", "`target_session_attrs`"),
        ("sslcrl=hunter2", "`sslcrl`"),
        ("sslrootcert=system&sslmode=require", "needs `sslmode=verify-full`"),
        ("connect_timeout=hunter2", "`connect_timeout`"),
        ("host=127.0.0.1,127.0.0.2", "several hosts"),
        ("password=a&hunter2", "%26"),
        ("password=a&hunter2=b", "%26"),
    ] {
        home.database_url = Some(format!("{url}?{query}"));
        let refusal = home.refusal("");
        assert_mentions(&refusal, cause);
        assert!(!refusal.contains("hunter2"), "{refusal}");
    }
    home.database_url = Some("postgres://u@127.0.0.1:1,127.0.0.1:2/db".into());
    assert_mentions(&home.refusal(""), "several hosts");
    home.database_url = Some(url);
    for variable in ["PGSSLMODE", "PGCHANNELBINDING", "PGSSLCRL"] {
        let refusal = expect(2, home.serve_command("").env(variable, "verify_full"));
        assert_mentions(&refusal, variable);
    }
}

/// Starts or restarts a cluster that takes only TLS, with these files of `home`.
fn use_tls(cluster: &Cluster, home: &Home, name: &str, method: &str) {
    for extension in ["crt", "key"] {
        let file = home.path(&format!("{name}.{extension}"));
        cluster.adopt(&file, &format!("data/server.{extension}"));
    }
    cluster.configure("ssl = on\n");
    let rule = format!("hostssl all all 127.0.0.1/32 {method}");
    fs::write(cluster.path("data/pg_hba.conf"), rule).unwrap();
    cluster.resume();
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn only_the_cas_that_are_named_are_trusted() {
    let cluster = Cluster::prepare();
    let home = cluster.home();
    Authority::new(&home.path(""), "system").server("postgres");
    Authority::new(&home.path(""), "other");
    use_tls(&cluster, &home, "postgres", "trust");
    let home = home.with_url(format!("{}?sslmode=require", url_at(cluster.port))).serve("").stop();
    let connect = |code, system: &str, query: &str| {
        let mut command = home.lattisign("store accept");
        command.env("LATTISIGN_DATABASE_URL", format!("{}?{query}", url_at(cluster.port)));
        expect(code, command.env("SSL_CERT_FILE", system))
    };
    for mode in ["verify-full", "verify-ca", "require"] {
        let refusal = connect(2, "system.crt", &format!("sslmode={mode}&sslrootcert=other.crt"));
        assert_mentions(&refusal, "not from a trusted CA");
        connect(0, "other.crt", &format!("sslmode={mode}&sslrootcert=system.crt"));
    }
    connect(0, "system.crt", "sslrootcert=system");
    assert_mentions(&connect(2, "other.crt", "sslrootcert=system"), "not from a trusted CA");
    let misnamed = "host=db.invalid&hostaddr=127.0.0.1&sslrootcert=system.crt&sslmode";
    connect(0, "other.crt", &format!("{misnamed}=verify-ca"));
    assert_mentions(&connect(2, "other.crt", &format!("{misnamed}=verify-full")), "db.invalid");
    connect(0, "other.crt", "sslmode=allow&channel_binding=prefer&target_session_attrs=read-write");
    let missing = connect(2, "system.crt", "sslmode=verify-full&sslrootcert=none.crt");
    assert_mentions(&missing, "none.crt");
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn renewed_tls_files_are_used_at_the_next_connection() {
    for query in ["sslmode=verify-full&sslrootcert=ca.crt", "sslmode=require"] {
        let cluster = Cluster::prepare();
        let renew = |home: &Home| {
            let authority = Authority::new(&home.path(""), "ca");
            authority.server("postgres");
            authority.client("lattisign", &[]);
            cluster.adopt(&authority.certificate, "data/clients.crt");
            cluster.configure("ssl_ca_file = 'clients.crt'\n");
            use_tls(&cluster, home, "postgres", "cert");
        };
        let files = "sslcert=lattisign.crt&sslkey=lattisign.key";
        let home = cluster.home().with_url(format!("{}?{query}&{files}", url_at(cluster.port)));
        renew(&home);
        let server = home.serve("");
        cluster.halt();
        renew(&server.home);
        let create = async || server.call(Http, CreateKey, json!({"name": "k"})).await.is_ok();
        until("it to reconnect", create).await;
    }
}

#[test]
#[ignore = "needs PostgreSQL's server programs and OpenSSL"]
fn a_certificate_that_cannot_be_used_gets_advice_about_certificates() {
    let key = "-newkey rsa:2048 -nodes -keyout db.key -subj /CN=127.0.0.1 -config /dev/null";
    for (kind, cause) in [
        ("-x509v1", "UnsupportedCertVersion"),
        ("-x509 -addext basicConstraints=CA:TRUE", "CaUsedAsEndEntity"),
    ] {
        let cluster = Cluster::prepare();
        let url = format!("{}?sslmode=verify-full&sslrootcert=db.crt", url_at(cluster.port));
        let home = cluster.home().with_url(url);
        expect(0, home.command("openssl").args(format!("req {kind} {key} -out db.crt").split(' ')));
        use_tls(&cluster, &home, "db", "trust");
        let refusal = home.refusal("");
        assert_mentions(&refusal, cause);
        assert_mentions(&refusal, "version 3, with CA:FALSE");
        assert!(!refusal.contains("PostgreSQL is running"), "{refusal}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs and PgBouncer"]
async fn pgbouncer_in_session_mode_works_with_its_default_settings() {
    let (cluster, port) = (Cluster::start(), free_port());
    let settings = format!(
        "[databases]\npostgres = host=127.0.0.1 port={} user=lattisign\n\
         [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
         auth_type = any\npool_mode = session\n",
        cluster.port
    );
    fs::write(cluster.path("pgbouncer.ini"), settings).unwrap();
    let mut pooler = cluster.program("/usr/sbin/pgbouncer");
    let _pooler = Process(pooler.args(["--quiet", "pgbouncer.ini"]).spawn().unwrap());
    eventually("PgBouncer", || std::net::TcpStream::connect(("127.0.0.1", port)).ok());

    // The second server gets connections that the first has used.
    let first = cluster.home().with_url(url_at(port)).serve("");
    first.ok(Http, CreateKey, json!({"name": "a"})).await;
    let second = first.stop().serve("");
    second.ok(Http, CreateKey, json!({"name": "b"})).await;
    assert!(second.can_sign("a").await);
}

impl Home {
    fn with_url(mut self, url: String) -> Self {
        self.database_url = Some(url);
        self
    }
}
