//! Tokens: their grants, expiry, revocation and rate limits.

use std::io::{Read, Write};

use futures_util::{future::join_all, stream};
use lattisign_proto::v1;
use serde_json::json;

use crate::api::{BOTH, Rpc::*, Via::*};
use crate::harness::{Server, assert_mentions, expect};

#[tokio::test]
async fn creation_checks_its_request_and_a_revoked_name_is_free_again() {
    let server = Server::start("");
    for (request, code, cause) in [
        (json!({"name": "a"}), "INVALID_ARGUMENT", "`grants`"),
        (json!({"name": "a b", "grants": ["admin"]}), "INVALID_ARGUMENT", "`name`"),
        (json!({"name": "a", "grants": ["sing:*"]}), "INVALID_ARGUMENT", "`sing:*`"),
        (json!({"name": "a", "grants": ["admin"], "san": "host"}), "INVALID_ARGUMENT", "dns:HOST"),
        (json!({"name": "admin", "grants": ["admin"]}), "ALREADY_EXISTS", "revoke it first"),
    ] {
        server.refused(Http, CreateToken, request).await.assert(code, cause);
    }
    let run = |arguments| expect(0, &mut server.client(arguments));
    run("token create ci --grant sign:default --ttl 1h --out first");
    run("token revoke ci");
    assert_mentions(&run("token list"), "ci     revoked");
    server.home.write("second", run("token create ci --grant read:a --grant sign:default"));
    run("sign first --token-file second");
    assert_mentions(&expect(2, &mut server.client("sign first --token-file first")), "not valid");

    let page = server.ok(Grpc, ListTokens, json!({"page_size": 1})).await;
    let rest = server.ok(Http, ListTokens, json!({"page_token": page["next_page_token"]})).await;
    assert_eq!([&page["tokens"][0]["name"], &rest["tokens"][0]["name"]], ["admin", "ci"]);
}

#[tokio::test]
async fn a_token_sees_only_its_keys_and_cannot_publish() {
    let mut server = Server::start("");
    server.token = Some(server.new_token("app", json!({"grants": ["manage:app-*"]})).await);
    server.ok(Http, CreateKey, json!({"name": "app-1"})).await;
    for via in BOTH {
        let keys = server.ok(via, ListKeys, json!({})).await["keys"].clone();
        assert_eq!((keys.as_array().unwrap().len(), &keys[0]["name"]), (1, &json!("app-1")));
        let denial = server.refused(via, GetKey, json!({"key": "default"})).await;
        assert_eq!(denial.code, "PERMISSION_DENIED");
        for (rpc, request, grant) in [
            (GetKey, json!({"key": "missing"}), "read:missing"),
            (CreateKey, json!({"name": "default"}), "manage:default"),
            (CreateKey, json!({"name": "app-2", "published": true}), "admin"),
            (UpdateKey, json!({"key": "app-1", "published": true}), "admin"),
        ] {
            let message = denial.message.replace("read:default", grant);
            let expected = crate::api::Failure { code: denial.code, message };
            assert_eq!(server.refused(via, rpc, request).await, expected);
        }
    }
}

#[tokio::test]
async fn revocation_reaches_a_stream_that_is_open() {
    let mut server = Server::start("");
    server.token = Some(server.new_token("short", json!({"grants": ["admin"]})).await);
    let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
    let requests = stream::poll_fn(move |context| receiver.poll_recv(context));
    let mut replies = server.signing().sign_stream(server.authorized(requests)).await.unwrap();
    let mut error_of_next = async || {
        let request = serde_json::from_value(json!({"key": "default", "message": ""})).unwrap();
        sender.send(v1::SignStreamRequest { id: 1, request: Some(request) }).unwrap();
        replies.get_mut().message().await.unwrap().unwrap().result.unwrap().error
    };
    assert_eq!(error_of_next().await, None);
    server.ok(Http, RevokeToken, json!({"name": "short"})).await;
    assert_eq!(error_of_next().await.unwrap().code, "UNAUTHENTICATED");
    let end = replies.get_mut().message().await.unwrap_err();
    assert_eq!(end.code(), tonic::Code::Unauthenticated);
}

#[tokio::test]
async fn each_token_has_its_own_rate_and_a_batch_counts_by_its_items() {
    let mut server = Server::start("");
    let own = server.new_token("own", json!({"grants": ["sign:*"], "rate": 1_000_000})).await;
    let [greedy, modest] = ["greedy", "modest"]
        .map(|name| expect(0, &mut server.client(&format!("token create {name} --grant sign:*"))));
    server = server.stop().serve("--token-rate 1");
    let batch = json!({"requests": vec![json!({"key": "default", "message": ""}); 200]});
    server.token = Some(greedy.trim().into());
    server.ok(Grpc, SignBatch, batch.clone()).await;
    for via in BOTH {
        server.refused(via, SignBatch, batch.clone()).await.assert("RESOURCE_EXHAUSTED", "rate");
    }
    server.token = Some(modest.trim().into());
    assert!(server.can_sign("default").await);
    server.token = Some(own);
    server.ok(Grpc, SignBatch, batch).await;
    assert!(server.can_sign("default").await);
}

#[tokio::test]
async fn holding_a_body_back_does_not_get_round_the_rate() {
    let mut server = Server::start("");
    let token = server.new_token("slow", json!({"grants": ["sign:*"], "rate": 2})).await;
    let batch = json!({"requests": vec![json!({"key": "default", "message": ""}); 200]});
    let body = batch.to_string();
    let mut held = std::net::TcpStream::connect(&server.address).unwrap();
    let head = format!(
        "POST /v1/sign-batch HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {token}\r\n\
         expect: 100-continue\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    held.write_all(head.as_bytes()).unwrap();
    let mut admitted = [0; 25];
    held.read_exact(&mut admitted).unwrap();
    assert_eq!(&admitted, b"HTTP/1.1 100 Continue\r\n\r\n");

    server.token = Some(token);
    server.ok(Grpc, SignBatch, batch).await;
    held.write_all(body.as_bytes()).unwrap();
    let mut status = [0; 12];
    held.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 429");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn each_address_has_its_own_rate() {
    let server = Server::start("--anonymous-rate 1");
    let status_from = async |address: &str| {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(format!("{address}:0").parse().unwrap()).unwrap();
        let stream = socket.connect(server.address.parse().unwrap()).await.unwrap();
        let mut stream = stream.into_std().unwrap();
        stream.set_nonblocking(false).unwrap();
        // The body is large enough to use up ten seconds of the rate.
        let body = " ".repeat(200_000);
        let head = "POST /v1/verify HTTP/1.1\r\nhost: x\r\ncontent-length: 200000\r\n\r\n";
        stream.write_all([head, &body].concat().as_bytes()).unwrap();
        let mut status = [0; 12];
        stream.read_exact(&mut status).unwrap();
        String::from_utf8_lossy(&status[9..]).into_owned()
    };
    assert_eq!([status_from("127.0.0.2").await, status_from("127.0.0.2").await], ["400", "429"]);
    // Two addresses share a rate bucket once in 65,536 starts, and three almost never do.
    assert!(status_from("127.0.0.3").await == "400" || status_from("127.0.0.4").await == "400");
}

#[tokio::test]
async fn anonymous_callers_cannot_fill_the_queue_that_signing_needs() {
    let server = Server::start("--workers 1 --queue 4 --anonymous-rate 1000000");
    let pem = server.ok(Http, GetPublicKey, json!({"key": "default"})).await["pem"].clone();
    let check: v1::VerifyRequest =
        serde_json::from_value(json!({"public_key_pem": pem, "message": ""})).unwrap();
    let anonymous = server.signing();
    let flood = join_all((0..200).map(async |_| {
        for _ in 0..3 {
            anonymous.clone().verify(check.clone()).await.unwrap();
        }
    }));
    let signing = async {
        for _ in 0..30 {
            server.sign("default").await;
        }
    };
    tokio::join!(flood, signing);
    assert_eq!(server.metric("lattisign_requests_refused_total", &["overload"]).await, 0.0);
}

/// Sends several simultaneous requests for one SAN, under different token names, to each server.
async fn assert_one_token_gets_a_san(servers: &[Server]) {
    for host in ["a", "b", "c", "d", "e"] {
        let create = |(number, server)| {
            let (name, san) = (format!("{host}{number}"), format!("dns:{host}"));
            let request = json!({"name": name, "san": san, "grants": ["read:*"]});
            Server::call(server, BOTH[0], CreateToken, request)
        };
        let calls = servers.iter().cycle().take(4).enumerate().map(create);
        let outcomes = futures_util::future::join_all(calls).await;
        let refusals: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
        assert_eq!(refusals.len(), 3);
        refusals
            .iter()
            .for_each(|refusal| refusal.assert("ALREADY_EXISTS", "is active for this `san`"));
    }
}

#[tokio::test]
async fn of_simultaneous_tokens_for_a_san_one_is_made() {
    assert_one_token_gets_a_san(&[Server::start("")]).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn of_simultaneous_tokens_for_a_san_one_is_made_among_replicas() {
    let cluster = crate::database::Cluster::start();
    assert_one_token_gets_a_san(&[(); 2].map(|()| cluster.home().serve(""))).await;
}
