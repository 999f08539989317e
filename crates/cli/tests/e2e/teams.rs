//! A team's admin, the tokens that it makes, and the limit on its keys.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::api::{BOTH, Rpc::*, Via::*, with};
use crate::harness::{Home, Server, assert_mentions};
use crate::workloads::issuer::Issuer;

on_both_databases!(
    revoking_takes_the_descendants_if_asked,
    a_team_makes_no_more_keys_than_its_limit,
);

/// Makes the caller the admin of the team `pay`, with these fields.
async fn become_team(server: &mut Server, fields: Value) {
    let fields = with(&json!({"grants": ["admin:pay-*"]}), fields);
    server.token = Some(server.new_token("pay", fields).await);
}

async fn token_names(server: &Server, state: &str) -> String {
    let listed = server.ok(Http, ListTokens, json!({})).await;
    let tokens =
        listed["tokens"].as_array().unwrap().iter().filter(|token| token["state"] == state);
    tokens.map(|token| token["name"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn a_team_hands_on_only_what_it_holds() {
    let issuer = Issuer::start();
    let mut server = Server::start(&format!("--audit-log audit {}", issuer.flag()));
    server.new_token("pay-auditor", json!({"grants": ["read:*"]})).await;
    let taken = json!({"name": "hidden", "grants": ["sign:pay-1"], "san": "dns:taken.example"});
    server.ok(Http, CreateToken, taken.clone()).await;
    become_team(&mut server, json!({"ttl_seconds": 600, "rate": 5000})).await;
    let refusal = server.refused(Http, CreateToken, with(&taken, json!({"name": "pay-rival"})));
    refusal.await.assert("ALREADY_EXISTS", "a token that you do not manage");
    let oidc = issuer.binding(json!({"sub": "s"}));
    for credential in [json!({}), json!({"oidc": oidc}), json!({"san": "dns:ci.example"})] {
        let good = with(&json!({"name": "pay-ci", "grants": ["sign:pay-*"]}), credential);
        for (change, cause) in [
            (json!({"name": "other"}), "admin:other"),
            (json!({"grants": ["sign:pay-1", "sign:pay*"]}), "sign:pay*"),
            (json!({"grants": ["admin"]}), "`admin`"),
            (json!({"grants": ["admin:*"]}), "admin:*"),
            (json!({"ttl_seconds": 6000}), "`ttl_seconds`"),
            (json!({"rate": 5001}), "`rate`"),
        ] {
            server
                .refused(Http, CreateToken, with(&good, change))
                .await
                .assert("PERMISSION_DENIED", cause);
            assert_eq!(server.last_audited()["outcome"], "PERMISSION_DENIED");
        }
        server.ok(Http, CreateToken, good).await;
        assert_eq!(token_names(&server, "active").await, "pay-ci");
        let revoked = server.ok(Grpc, RevokeToken, json!({"name": "pay-ci"})).await;
        let own = server.ok(Grpc, WhoAmI, json!({})).await;
        assert_eq!([&revoked["rate"], &revoked["expires_at"]], [&own["rate"], &own["expires_at"]]);
        assert_eq!([&revoked["made_by"], &revoked["team"]], ["pay", "pay"]);
    }
    for name in ["admin", "pay-auditor", "pay-missing"] {
        assert_eq!(
            server.refused(Http, RevokeToken, json!({"name": name})).await.code,
            "NOT_FOUND"
        );
    }
    let rows = server.run(0, "token list");
    let row = rows.lines().find(|row| row.starts_with("pay-ci")).unwrap();
    assert_mentions(
        &row.split_whitespace().collect::<Vec<_>>().join(" "),
        "5000 pay dns:ci.example",
    );
}

#[tokio::test]
async fn a_team_publishes_its_keys_but_not_into_the_shared_set() {
    let mut server = Server::start("");
    become_team(&mut server, json!({})).await;
    let shared = async |server: &Server| {
        server.ok(Http, GetJwks, json!({})).await["keys"].as_array().unwrap().len()
    };
    server.ok(Http, CreateKey, json!({"name": "pay-1", "purpose": "jwt", "published": true})).await;
    server.ok(Http, CreateKey, json!({"name": "pay-2", "purpose": "jwt"})).await;
    server.ok(Http, UpdateKey, json!({"key": "pay-2", "published": true})).await;
    for via in BOTH {
        for (rpc, request) in [
            (CreateKey, json!({"name": "pay-3", "purpose": "jwt", "shared_jwks": true})),
            (UpdateKey, json!({"key": "pay-1", "shared_jwks": true})),
            (UpdateKey, json!({"key": "default", "published": true})),
        ] {
            server.refused(via, rpc, request).await.assert("PERMISSION_DENIED", "admin");
        }
    }
    let team = server.token.take();
    assert_eq!(
        server.ok(Http, GetJwks, json!({"key": "pay-1"})).await["keys"].as_array().unwrap().len(),
        1
    );
    assert_eq!(shared(&server).await, 0);

    server.run(0, "key update pay-1 --shared-jwks true");
    server.run(0, "key create by-admin --purpose jwt --published");
    assert_eq!(shared(&server).await, 2);
    server.token = team;
    let import = json!({"key": "pay-1", "seed": crate::api::base64([1; 32])});
    server.refused(Http, RotateKey, import).await.assert("PERMISSION_DENIED", "`admin`");

    server.run(0, "key update pay-1 --published false");
    server.ok(Http, UpdateKey, json!({"key": "pay-1", "published": true})).await;
    assert_eq!(shared(&server).await, 1);
    server.run(0, "key create pay-4 --purpose jwt --published");
    server.ok(Http, UpdateKey, json!({"key": "pay-4", "published": false})).await;
    server.run(0, "key update pay-4 --published true");
    assert_eq!(shared(&server).await, 1);
}

async fn revoking_takes_the_descendants_if_asked(home: Home) {
    let mut server = home.serve("");
    let admin = server.token.clone();
    become_team(&mut server, json!({})).await;
    let team = json!({"grants": ["admin:pay-*"]});
    server.new_token("pay-sibling", team.clone()).await;
    for name in ["pay-child", "pay-grandchild", "pay-last"] {
        server.token = Some(server.new_token(name, team.clone()).await);
    }
    server.token = admin;
    server.run(0, "token revoke pay-grandchild");
    assert_eq!(token_names(&server, "active").await, "admin pay pay-child pay-last pay-sibling");
    // The name's new holder is no descendant.
    server.new_token("pay-grandchild", team).await;
    let server = server.stop().serve("");
    assert_mentions(&server.run(0, "token revoke pay-child --descendants"), "and 1 that descend");
    assert_eq!(token_names(&server, "revoked").await, "pay-child pay-last");
}

#[tokio::test]
async fn a_token_revokes_itself_and_the_log_tells_it_from_its_successor() {
    let mut server = Server::start("--audit-log audit");
    let (admin, mut ids) = (server.token.clone(), Vec::new());
    for by_vault in [false, true] {
        server.token = admin.clone();
        server.token = Some(server.new_token("ci", json!({"grants": ["sign:*"]})).await);
        server.sign("default").await;
        ids.push(server.last_audited()["token_id"].take());
        assert_eq!(ids.last(), server.ok(Http, WhoAmI, json!({})).await.get("id"));
        if by_vault {
            assert_eq!(server.vault("POST auth/token/revoke-self", Value::Null).await.status, 204);
        } else {
            server.ok(Grpc, RevokeToken, json!({"name": "ci"})).await;
        }
        assert_eq!(server.last_audited()["action"], "revoke_token");
        assert!(!server.can_sign("default").await);
    }
    assert_ne!(ids[0], ids[1]);
}

async fn a_team_makes_no_more_keys_than_its_limit(home: Home) {
    let mut server = home.serve("");
    become_team(&mut server, json!({"max_keys": 3})).await;
    server.ok(Http, CreateKey, json!({"name": "pay-first"})).await;
    let child = json!({"grants": ["manage:pay-*"], "max_keys": 100});
    let child = Some(server.new_token("pay-child", child).await);
    server.token = child.clone();
    let create = |number| server.call(Http, CreateKey, json!({"name": format!("pay-{number}")}));
    assert_eq!(join_all((0..8).map(create)).await.iter().flatten().count(), 2);
    let mut server = server.stop().serve("");
    server.ok(Http, CreateKey, json!({"name": "pay-by-admin"})).await;
    server.token = child;
    let refusal = server.refused(Grpc, CreateKey, json!({"name": "pay-more"})).await;
    refusal.assert("FAILED_PRECONDITION", "`pay` and its descendants have made 3 keys");
}
