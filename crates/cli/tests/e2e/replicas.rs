//! Replicas on one PostgreSQL database.

use std::cell::Cell;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use lattisign_client::{Client, Credentials};
use lattisign_proto::v1;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::{sync::watch, time::sleep};

use crate::api::{Rpc::*, Via::*, valid, with};
use crate::certificates::Authority;
use crate::database::{Cluster, url_at};
use crate::harness::{Server, assert_mentions, expect, until};

/// Starts two replicas at the same time, on an empty database.
fn pair(cluster: &Cluster, flags: &str) -> [Server; 2] {
    let homes = [cluster.home(), cluster.home()];
    std::thread::scope(|scope| {
        homes.map(|home| scope.spawn(|| home.serve(flags))).map(|start| start.join().unwrap())
    })
}

/// Forwards each connection to the port that `target` names at that time. While it names none, all
/// traffic stalls.
async fn relay(target: watch::Receiver<Option<u16>>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        loop {
            let (mut near, mut target) = (listener.accept().await.unwrap().0, target.clone());
            tokio::spawn(async move {
                let port = target.wait_for(Option::is_some).await.ok()?.unwrap();
                let mut far = TcpStream::connect(("127.0.0.1", port)).await.ok()?;
                near.set_nodelay(true).and(far.set_nodelay(true)).ok()?;
                tokio::select! {
                    _ = tokio::io::copy_bidirectional(&mut near, &mut far) => return None,
                    _ = target.wait_for(Option::is_none) => {}
                }
                target.wait_for(Option::is_some).await.ok().map(drop)
            });
        }
    });
    port
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn what_one_replica_makes_works_at_once_on_the_other_and_ends_within_two_seconds() {
    let cluster = Cluster::start();
    let [a, mut b] = pair(&cluster, "");
    let welcomes =
        || [&a, &b].map(|replica| replica.home.read("stdout")).concat().matches("Created").count();
    until("the welcome", async || welcomes() > 0).await;
    assert_eq!(welcomes(), 1);
    for round in 0..10 {
        let name = format!("k{round}");
        a.ok(Grpc, CreateKey, json!({"name": name, "published": true})).await;
        b.sign(&name).await;
        b.token = Some(a.new_token(&name, json!({"grants": ["admin"]})).await);
        b.sign(&name).await;
        a.ok(Grpc, RotateKey, json!({"key": name, "activate_after_seconds": 0})).await;
        let (check, _) = a.sign(&name).await;
        let check = with(&check, json!({"version": round % 2 * 2}));
        assert_eq!(b.ok(Grpc, Verify, check).await, valid(2, "ML-DSA-65"));
    }
    let admin = b.token.replace(a.new_token("outsider", json!({"grants": ["read:x"]})).await);
    for name in ["p0", "p1", "p2"] {
        a.ok(Grpc, CreateKey, json!({"name": name, "published": true})).await;
        b.ok(Grpc, GetPublicKey, json!({"key": name})).await;
    }
    b.token = admin;
    let rotated = a.ok(Http, RotateKey, json!({"key": "default"})).await;
    assert_eq!(rotated["current_version"], 1, "by default it waits for the replicas");
    until("version 2 to sign", async || b.sign("default").await.1 == 2).await;

    a.ok(Grpc, DisableKey, json!({"key": "k0"})).await;
    sleep(Duration::from_secs(2)).await;
    assert!(!b.can_sign("k0").await && b.can_sign("k1").await);
    a.ok(Grpc, RevokeToken, json!({"name": "k9"})).await;
    sleep(Duration::from_secs(2)).await;
    assert!(!b.can_sign("k1").await);
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn a_scheduled_rotation_happens_once() {
    let cluster = Cluster::start();
    let [a, b] = pair(&cluster, "");
    a.ok(Http, CreateKey, json!({"name": "k", "rotation_period_seconds": 1})).await;
    let versions = async || b.ok(Http, GetKey, json!({"key": "k"})).await["versions"].clone();
    until("four rotations", async || versions().await[4].is_object()).await;
    let versions = versions().await;
    let times = versions.as_array().unwrap().iter().map(|version| version["created_at"].as_i64());
    assert!(times.is_sorted_by(|earlier, later| earlier < later), "{versions}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "needs PostgreSQL's server programs"]
async fn no_call_fails_across_rotations_and_a_restart_of_the_database() {
    let cluster = std::sync::Arc::new(Cluster::start());
    let replicas = pair(&cluster, "");
    let (done, newest) = (Cell::new(false), Cell::new(0));
    let load = join_all((0..6).map(async |caller: usize| {
        let (signer, verifier) = (&replicas[caller % 2], &replicas[(caller + 1) % 2]);
        let (mut signing, mut verifying) = (signer.signing(), verifier.signing());
        for turn in (0..).take_while(|_| !done.get()) {
            let (key, message) = ("default".to_owned(), Some(format!("{caller} {turn}").into()));
            let request = v1::SignRequest { key, message, ..Default::default() };
            let signed = signing.sign(signer.authorized(request.clone())).await.unwrap();
            let v1::SignResponse { signature, version, .. } = signed.into_inner();
            let v1::SignRequest { key, message, .. } = request;
            let named = version * (turn % 2);
            let check =
                v1::VerifyRequest { key, message, signature, version: named, ..Default::default() };
            let verdict = verifying.verify(verifier.authorized(check)).await.unwrap();
            assert_eq!(
                verdict.into_inner(),
                v1::VerifyResponse { valid: true, version, algorithm: "ML-DSA-65".into() }
            );
            newest.set(newest.get().max(version));
        }
    }));
    let rotate = async |replica: &Server, delay: Option<u32>| {
        let request = json!({"key": "default", "activate_after_seconds": delay});
        replica.ok(Http, RotateKey, request).await["versions"].as_array().unwrap().len() as u32
    };
    let database = |act: fn(&Cluster)| {
        let cluster = cluster.clone();
        tokio::task::spawn_blocking(move || act(&cluster))
    };
    let events = async {
        for round in 0..2 {
            for replica in replicas.iter().cycle().take(6) {
                let version = rotate(replica, Some(0)).await;
                until("the new version to sign", async || newest.get() >= version).await;
            }
            // The database stops before the other replica has seen the rotation, and stays down
            // until after the new version activates.
            sleep(Duration::from_millis(600)).await;
            let version = rotate(&replicas[round], None).await;
            database(Cluster::halt).await.unwrap();
            sleep(Duration::from_millis(3500)).await;
            database(Cluster::resume).await.unwrap();
            until("the last version to sign", async || newest.get() >= version).await;
        }
        done.set(true);
    };
    tokio::join!(load, events);
    assert_eq!(newest.get(), 15);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "needs PostgreSQL's server programs"]
async fn a_replica_that_is_cut_off_serves_for_a_time_and_catches_up_unaided() {
    let cluster = Cluster::start();
    let (switch, target) = watch::channel(Some(cluster.port));
    let mut home = cluster.home();
    home.database_url = Some(url_at(relay(target).await));
    let (cut_off, direct) = (home.serve(""), cluster.home().serve("--max-staleness 2"));
    let (check, _) = cut_off.sign("default").await;
    let refuses_changes = async |replica: &Server| {
        let started = Instant::now();
        let creations = (0..4).map(|_| replica.refused(Http, CreateKey, json!({"name": "new"})));
        join_all(creations).await.iter().for_each(|refusal| refusal.assert("UNAVAILABLE", "store"));
        assert!(started.elapsed() < Duration::from_secs(5));
        assert!(replica.can_sign("default").await && replica.is_ready().await);
        assert_eq!(replica.ok(Http, Verify, check.clone()).await["valid"], true);
        let unknown = replica.refused(Http, Sign, json!({"key": "new", "message": ""})).await;
        unknown.assert("UNAVAILABLE", "cannot be reached");
    };

    switch.send_replace(None);
    refuses_changes(&cut_off).await;
    assert!(cut_off.metric("lattisign_store_staleness_seconds", &[]).await > 3.0);
    direct.ok(Http, DisableKey, json!({"key": "default"})).await;
    switch.send_replace(Some(cluster.port));
    until("it to catch up", async || !cut_off.can_sign("default").await).await;
    cut_off.ok(Http, EnableKey, json!({"key": "default"})).await;

    cluster.halt();
    refuses_changes(&cut_off).await;
    until("the other to give up", async || !direct.is_ready().await).await;
    direct.refused(Http, Verify, check).await.assert("UNAVAILABLE", "--max-staleness");
    assert_mentions(&cluster.home().refusal(""), "PostgreSQL is running");
    cluster.resume();
    until("it to serve again", async || direct.can_sign("default").await).await;
    direct.ok(Http, CreateKey, json!({"name": "new"})).await;
}

/// The manual's rule for users of tonic: the call was still queued when a GOAWAY came, or the GOAWAY
/// says that the server did not accept it.
fn was_never_served(error: &(dyn std::error::Error + 'static)) -> bool {
    let is_graceful_goaway = |error: &h2::Error| {
        error.is_go_away() && error.is_remote() && error.reason() == Some(h2::Reason::NO_ERROR)
    };
    std::iter::successors(Some(error), |error| (*error).source()).any(|cause| {
        cause.downcast_ref().is_some_and(hyper::Error::is_canceled)
            || cause.downcast_ref().is_some_and(is_graceful_goaway)
    })
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_old_connection_moves_to_a_new_server_and_no_call_is_lost() {
    let old = Server::start("--max-connection-age 1");
    let home = crate::harness::Home::new();
    home.install(&old.home.data("admin.token"), "admin.token");
    let new = home.serve("");
    new.ok(Http, RotateKey, json!({"key": "default"})).await;
    let port = |server: &Server| server.address.rsplit(':').next().unwrap().parse().ok();
    let (switch, target) = watch::channel(port(&old));
    let url = format!("http://127.0.0.1:{}", relay(target).await);
    let ours =
        Client::builder(&url).credentials(Credentials::token(old.token.as_ref().unwrap()).unwrap());
    let ours = ours.max_retries(0).connect().await.unwrap();
    let channel = tonic::transport::Channel::from_shared(url).unwrap().connect_lazy();
    let client = v1::signing_service_client::SigningServiceClient::new(channel);
    let request: v1::SignRequest =
        serde_json::from_value(json!({"key": "default", "message": ""})).unwrap();

    // Replies are counted by the version that signed: 1 on the old server, and 2 on the new.
    let replies = [Cell::new(0.0), Cell::new(0.0)];
    let started = Instant::now();
    let our_calls = join_all((0..8).map(async |_| {
        let mut version = 1;
        while version == 1 {
            assert!(started.elapsed() < Duration::from_secs(120), "the calls did not move");
            // Our own client resends by itself, so none of its calls may fail.
            version = ours.call(request.clone()).await.unwrap().version as usize;
            replies[version - 1].update(|n| n + 1.0);
        }
    }));
    let tonic_calls = join_all((0..32).map(async |_| {
        let mut moved = false;
        while !moved {
            assert!(started.elapsed() < Duration::from_secs(120), "the calls did not move");
            match client.clone().sign(old.authorized(request.clone())).await {
                Ok(reply) => {
                    replies[reply.get_ref().version as usize - 1].update(|n| n + 1.0);
                    moved = reply.get_ref().version == 2;
                }
                Err(status) => assert!(was_never_served(&status), "{status:?}"),
            }
            if replies[0].get() > 0.0 {
                switch.send_replace(port(&new));
            }
        }
    }));
    tokio::join!(our_calls, tonic_calls);
    // Equal counts show that no failed call was served, and that every served call got its reply.
    for (server, replies) in [old, new].iter().zip(replies) {
        assert_eq!(server.metric("lattisign_signatures_total", &[]).await, replies.get());
    }
}

#[tokio::test]
async fn http1_clients_are_told_to_move_during_the_drain_delay() {
    let server = Server::start("--drain-delay 1h");
    let is_told = async || {
        let reply = server.http("POST", "/v1/keys/default/sign", r#"{"message":""}"#).await;
        assert_eq!(reply.status, 200);
        reply.headers.get("connection").is_some_and(|value| value == "close")
    };
    assert!(!is_told().await);
    server.send_sigterm();
    until("a reply to say so", is_told).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn serve_makes_up_no_secret_for_postgres() {
    let cluster = Cluster::start();
    for name in ["master.key", "admin.token"] {
        let home = cluster.home();
        std::fs::remove_file(home.data(name)).unwrap();
        assert_mentions(&home.refusal(""), "lattisign init");
        assert!(!home.data(name).exists());
    }
    let home = cluster.home().serve("").stop();
    assert_mentions(&expect(2, home.lattisign("init --out").arg(home.data(""))), "not overwritten");
    home.write("other.key", "x".repeat(40));
    assert_mentions(&home.refusal("--master-key-file other.key"), "another master key");
    home.sql("UPDATE lattisign_store SET format = 3").await;
    assert_mentions(&home.refusal(""), "newer lattisign");
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn the_database_is_reached_over_tls_where_asked() {
    let cluster = Cluster::prepare();
    let mut home = cluster.home();
    let issued = Authority::new(&home.path(""), "ca").server("postgres");
    Authority::new(&home.path(""), "other");
    cluster.adopt(&issued.certificate, "data/server.crt");
    cluster.adopt(&issued.key, "data/server.key");
    cluster.configure("ssl = on\n");
    std::fs::write(cluster.path("data/pg_hba.conf"), "hostssl all all 127.0.0.1/32 trust").unwrap();
    cluster.resume();
    let url = |query: &str| Some(format!("{}?sslmode={query}", url_at(cluster.port)));
    home.database_url = url("disable");
    assert_mentions(&home.refusal(""), "no encryption");
    home.database_url = url("verify-full&sslrootcert=other.crt");
    assert_mentions(&home.refusal(""), "certificate");
    home.database_url = url("verify-full&sslrootcert=ca.crt");
    home.serve("").ok(Http, CreateKey, json!({"name": "k"})).await;
}
