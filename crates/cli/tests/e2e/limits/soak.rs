//! Mixed traffic while keys rotate: every reply is checked, and memory stays flat.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::{Duration, Instant};

use lattisign_core::{Algorithm, Backend, Input, PublicKey};
use lattisign_proto::v1;
use serde_json::{Value, json};

use super::*;
use crate::api::{BOTH, Rpc::*, Via, Via::*, base64, bytes, with};

struct Soak {
    server: Server,
    end: Instant,
    public_keys: RefCell<HashMap<u64, PublicKey>>,
    rounds: Cell<u64>,
}

impl Soak {
    /// Repeats `round` until the end, alternating between the transports and pausing after each
    /// round.
    async fn repeat(&self, pause_ms: u64, round: impl AsyncFn(&Self, Via, usize)) {
        for number in (0..).take_while(|_| Instant::now() < self.end) {
            round(self, BOTH[number % 2], number).await;
            self.rounds.update(|rounds| rounds + 1);
            tokio::time::sleep(Duration::from_millis(pause_ms)).await;
        }
    }

    /// Verifies locally, under the public key of the version that the reply named.
    async fn check(&self, message: &[u8], signature: &[u8], version: u64) {
        if !self.public_keys.borrow().contains_key(&version) {
            let request = json!({"key": "default", "version": version});
            let raw = bytes(&self.server.ok(Grpc, GetPublicKey, request).await["public_key"]);
            let key = PublicKey::from_bytes(Algorithm::ML_DSA_65, &raw).unwrap();
            self.public_keys.borrow_mut().insert(version, key);
        }
        let key = self.public_keys.borrow()[&version].precompute(Backend::detect());
        key.verify(Input::message(message), signature).unwrap();
    }

    async fn check_json(&self, message: &[u8], signed: &Value) {
        self.check(message, &bytes(&signed["signature"]), signed["version"].as_u64().unwrap())
            .await;
    }

    async fn single(&self, via: Via, number: usize) {
        let message =
            number.to_le_bytes().repeat(if number.is_multiple_of(25) { 20_000 } else { 4 });
        let request = json!({"key": "default", "message": base64(&message)});
        let signed = self.server.ok(via, Sign, request.clone()).await;
        self.check_json(&message, &signed).await;
        let proof = json!({"signature": signed["signature"], "version": signed["version"]});
        for (context, valid) in [("", true), ("YQ==", false)] {
            let request = with(&with(&request, proof.clone()), json!({"context": context}));
            assert_eq!(self.server.ok(via.other(), Verify, request).await["valid"], valid);
        }
    }

    async fn batch(&self, via: Via, number: usize) {
        let message = |item| format!("{number} {item}");
        let key = |item| if item == 7 { "missing" } else { "default" };
        let request = |item| json!({"key": key(item), "message": base64(message(item))});
        let requests: Vec<_> = (0..32).map(request).collect();
        let results =
            &self.server.ok(via, SignBatch, json!({"requests": requests})).await["results"];
        assert_eq!(results[7]["error"]["code"], "NOT_FOUND");
        for item in (0..32).filter(|item| *item != 7) {
            self.check_json(message(item).as_bytes(), &results[item]).await;
        }
    }

    /// Every other stream is abandoned half way.
    async fn stream(&self, _: Via, number: usize) {
        let request = |id| v1::SignStreamRequest { id, request: Some(sign_request(id as usize)) };
        let requests = self.server.authorized(stream::iter((0..40).map(request)));
        let mut replies = self.server.signing().sign_stream(requests).await.unwrap().into_inner();
        for id in 0..40 >> (number % 2) {
            let reply = replies.message().await.unwrap().unwrap();
            let result = reply.result.unwrap();
            assert_eq!(reply.id, id);
            self.check(&vec![1; id as usize], &result.signature, result.version.into()).await;
        }
    }

    async fn others(&self, via: Via, number: usize) {
        let server = &self.server;
        let sent = server.ok(via, Encapsulate, json!({"key": "kem"})).await;
        let request =
            json!({"key": "kem", "ciphertext": sent["ciphertext"], "version": sent["version"]});
        assert_eq!(
            server.ok(via, Decapsulate, request).await["shared_secret"],
            sent["shared_secret"]
        );

        let request = json!({"key": "jwt", "claims": {"n": number}, "ttl_seconds": 600});
        let token = &server.ok(via, SignJwt, request).await["token"];
        let verdict = server.ok(via, VerifyJwt, json!({"key": "jwt", "token": token})).await;
        assert_eq!((&verdict["valid"], &verdict["claims"]["n"]), (&json!(true), &json!(number)));

        let reply = server.http("POST", "/v1/transit/sign/default", r#"{"input":"YQ=="}"#).await;
        let data = &serde_json::from_str::<Value>(&reply.body).unwrap()["data"];
        let signature = data["signature"].as_str().unwrap().rsplit(':').next();
        self.check_json(b"a", &json!({"signature": signature, "version": data["key_version"]}))
            .await;
    }

    async fn rotate(&self, via: Via, number: usize) {
        let key = ["default", "kem", "jwt"][number % 3];
        let rotated = self.server.ok(via, RotateKey, json!({"key": key})).await;
        assert_eq!(rotated["current_version"], 2 + number / 3);
    }
}

#[tokio::test]
#[ignore = "takes LATTISIGN_SOAK_SECONDS, 10 by default"]
async fn mixed_traffic_with_rotations_gets_right_replies_in_flat_memory() {
    let seconds = std::env::var("LATTISIGN_SOAK_SECONDS").map_or(10, |text| text.parse().unwrap());
    // The cache is small. Otherwise each new version would legitimately add to the resident memory.
    let server = capped("--precompute-budget 512KiB --audit-log audit");
    server.ok(Http, CreateKey, json!({"name": "kem", "algorithm": "ML-KEM-768"})).await;
    server.ok(Http, CreateKey, json!({"name": "jwt", "purpose": "jwt"})).await;
    let end = Instant::now() + Duration::from_secs(seconds);
    let soak = Soak { server, end, public_keys: Default::default(), rounds: 0.into() };
    let resident = RefCell::new(Vec::new());
    let sample =
        async |soak: &Soak, _, _| resident.borrow_mut().push(soak.server.mebibytes("VmRSS"));
    tokio::join!(
        soak.repeat(30, Soak::single),
        soak.repeat(300, Soak::batch),
        soak.repeat(300, Soak::stream),
        soak.repeat(150, Soak::others),
        soak.repeat(700, Soak::rotate),
        soak.repeat(200, sample),
    );

    let resident = resident.into_inner();
    let [_, warm, _, last] = [0, 1, 2, 3].map(|quarter| {
        let mut samples = resident[quarter * resident.len() / 4..][..resident.len() / 4].to_vec();
        samples.sort_by(f64::total_cmp);
        samples[samples.len() / 2]
    });
    let signatures = soak.server.metric("lattisign_signatures_total", &[]).await;
    let rounds = soak.rounds.get() - resident.len() as u64;
    println!(
        "{rounds} rounds, {signatures} signatures; {warm:.1} MiB warm, {last:.1} MiB at the end"
    );
    assert!(soak.public_keys.borrow().len() > 1, "no rotation was seen");
    assert!(last < warm + 8.0);
    assert_eq!(soak.server.metric("lattisign_worker_panics_total", &[]).await, 0.0);
}
