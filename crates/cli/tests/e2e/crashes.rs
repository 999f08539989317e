//! Nothing that was acknowledged is lost to a kill or a full disk.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use lattisign_proto::v1::{self, key_service_client::KeyServiceClient};
use serde_json::json;

use crate::api::{Rpc::*, Via::*};
use crate::harness::{Home, Server, until};

on_both_databases!(a_hundred_kills_lose_no_key_and_no_signature);

/// The key versions and signatures that the server has acknowledged.
#[derive(Default)]
struct Acknowledged {
    versions: BTreeMap<String, usize>,
    signatures: Vec<v1::VerifyRequest>,
}

impl Acknowledged {
    fn record(&mut self, key: v1::Key) {
        self.versions.insert(key.name, key.versions.len());
    }

    fn newest_key(&self) -> String {
        self.versions.keys().next_back().cloned().unwrap_or("default".into())
    }

    async fn assert_kept_by(&self, server: &Server) {
        let mut keys = KeyServiceClient::new(server.channel());
        for (key, versions) in &self.versions {
            let found =
                keys.get_key(server.authorized(v1::GetKeyRequest { key: key.clone() })).await;
            assert!(found.unwrap().get_ref().versions.len() >= *versions, "{key}");
        }
        for requests in self.signatures.chunks(256).map(<[_]>::to_vec) {
            let batch = server.authorized(v1::VerifyBatchRequest { requests });
            let results = server.signing().verify_batch(batch).await.unwrap().into_inner().results;
            assert!(results.iter().all(|result| result.valid), "{results:?}");
        }
    }
}

async fn a_hundred_kills_lose_no_key_and_no_signature(mut home: Home) {
    let acknowledged = RefCell::new(Acknowledged::default());
    let mut random = 0x9e37_79b9_7f4a_7c15_u64;
    for round in 0..100 {
        random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let server = home.serve("--workers 1");
        let (keys, signing) = (KeyServiceClient::new(server.channel()), server.signing());
        let create = async {
            for number in 0.. {
                let name = format!("k{round:03}-{number:04}");
                let request =
                    server.authorized(v1::CreateKeyRequest { name, ..Default::default() });
                let Ok(key) = keys.clone().create_key(request).await else { break };
                acknowledged.borrow_mut().record(key.into_inner());
            }
        };
        let rotate = async {
            loop {
                let key = acknowledged.borrow().newest_key();
                let request = v1::RotateKeyRequest {
                    key,
                    activate_after_seconds: Some(0),
                    ..Default::default()
                };
                let Ok(key) = keys.clone().rotate_key(server.authorized(request)).await else {
                    break;
                };
                acknowledged.borrow_mut().record(key.into_inner());
            }
        };
        let sign = async {
            loop {
                let (key, message) = (acknowledged.borrow().newest_key(), Some("message".into()));
                let request = v1::SignRequest { key, message, ..Default::default() };
                let signed = signing.clone().sign(server.authorized(request.clone())).await;
                let Ok(v1::SignResponse { signature, version, .. }) =
                    signed.map(|reply| reply.into_inner())
                else {
                    break;
                };
                let v1::SignRequest { key, message, .. } = request;
                let check =
                    v1::VerifyRequest { key, message, signature, version, ..Default::default() };
                acknowledged.borrow_mut().signatures.push(check);
            }
        };
        let kill = async {
            // Waiting for the first key ensures that the kill comes during changes, even on a slow
            // machine.
            let before = acknowledged.borrow().newest_key();
            until("a first key", async || acknowledged.borrow().newest_key() != before).await;
            tokio::time::sleep(Duration::from_micros((random >> 33) % 20_000)).await;
            server.signal("KILL");
        };
        tokio::join!(create, rotate, sign, kill);
        home = server.kill();
    }
    let acknowledged = acknowledged.into_inner();
    assert!(
        acknowledged.signatures.len() >= 100
            && acknowledged.versions.values().any(|count| *count > 1)
    );
    acknowledged.assert_kept_by(&home.serve("")).await;
}

/// Creates keys until one is refused, and signs with each.
async fn fill(server: &Server) -> Acknowledged {
    let mut acknowledged = Acknowledged::default();
    for number in 0..5000 {
        let name = format!("k{number}");
        if let Err(refusal) = server.call(Grpc, CreateKey, json!({"name": name})).await {
            refusal.assert("UNAVAILABLE", "store");
            assert!(number > 0 && server.can_sign("default").await);
            return acknowledged;
        }
        acknowledged.signatures.push(serde_json::from_value(server.sign(&name).await.0).unwrap());
        acknowledged.versions.insert(name, 1);
    }
    panic!("the disk never filled");
}

#[tokio::test]
async fn a_file_that_cannot_grow_loses_nothing() {
    let server = Home::new().serve_with_file_limit(500, "");
    fill(&server).await.assert_kept_by(&server.kill().serve("")).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn a_database_that_cannot_write_loses_nothing() {
    let cluster = crate::database::Cluster::start();
    let server = cluster.home().serve("");
    // The trigger raises PostgreSQL's "disk full" error at the last possible moment, the commit.
    let fail_when_full = "
        CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN RAISE disk_full; END $$;
        CREATE CONSTRAINT TRIGGER full_disk AFTER INSERT ON lattisign_records INITIALLY DEFERRED
            FOR EACH ROW WHEN (NEW.revision > 10) EXECUTE FUNCTION fail()";
    server.home.sql(fail_when_full).await;
    let acknowledged = fill(&server).await;
    assert!(!server.can_sign(&format!("k{}", acknowledged.versions.len())).await);
    server.home.sql("DROP TRIGGER full_disk ON lattisign_records").await;
    server.ok(Http, CreateKey, json!({"name": "afterwards"})).await;
    acknowledged.assert_kept_by(&server.kill().serve("")).await;
}
