//! Vault's `jwt` and `kubernetes` logins.

use std::process::Stdio;

use serde_json::{Value, json};

use super::issuer::{Issuer, SUBJECT};
use crate::api::{Rpc::*, Via::*};
use crate::database::Cluster;
use crate::harness::{Process, Server, assert_mentions, eventually, expect, until};

async fn log_in(server: &Server, mount: &str, jwt: &str) -> String {
    let request = json!({"role": "ci", "jwt": jwt});
    let auth =
        server.vault(&format!("PUT auth/{mount}/login"), request).await.json(200)["auth"].take();
    assert!((3590..=3600).contains(&auth["lease_duration"].as_u64().unwrap()));
    auth["client_token"].as_str().unwrap().into()
}

#[tokio::test]
async fn a_login_needs_only_its_jwt_and_ends_with_its_role() {
    let issuer = Issuer::start();
    let mut server = Server::start(&format!("--audit-log audit {}", issuer.flag()));
    issuer.bind(&server, "ci").await;
    let (admin, jwt) = (server.token.clone(), issuer.jwt(json!({})));
    let mut logins = Vec::new();
    for (mount, refusal) in [("jwt", 400), ("kubernetes", 403)] {
        for token in [None, Some("ended".into()), admin.clone()] {
            server.token = token;
            let call = format!("POST auth/{mount}/login");
            for request in [
                json!({"role": "admin", "jwt": jwt}),
                json!({"role": "ci", "jwt": issuer.jwt(json!({"aud": "other"}))}),
                json!({"role": "ci", "jwt": "x".repeat(17 << 10)}),
            ] {
                assert_eq!(server.vault(&call, request).await.status, refusal);
            }
            server.vault(&call, json!({"jwt": jwt})).await.assert_error(400, "missing role");
            logins.push(log_in(&server, mount, &jwt).await);
        }
    }
    let log = crate::api::audit_events(&server.home.read("audit"));
    let line = log
        .iter()
        .rfind(|line| line["action"] == "kubernetes_login" && line["outcome"] == "OK")
        .unwrap();
    assert_eq!([&line["who"], &line["caller_subject"]], ["token:ci", SUBJECT]);

    server.token = logins.pop();
    assert!(server.can_sign("default").await);
    assert_eq!(server.vault("POST auth/token/revoke-self", Value::Null).await.status, 204);
    assert!(!server.can_sign("default").await);

    let login = logins.pop().unwrap();
    server.token = Some(login.replacen("lsl_eyJyb2xlIjoiY2", "lsl_eyJyb2xlIjoiY3", 1));
    assert!(!server.can_sign("default").await);
    let mut server = server.stop().serve("");
    server.token = Some(login.clone());
    server.refused(Grpc, WhoAmI, json!({})).await.assert("UNAUTHENTICATED", "--oidc-issuer");
    let mut server = server.stop().serve(&issuer.flag());
    server.token = Some(login.clone());
    assert_eq!(server.ok(Grpc, WhoAmI, json!({})).await["subject"], SUBJECT);
    server.run(0, "token revoke ci");
    server.token = admin;
    issuer.bind(&server, "ci").await;
    server.token = Some(login);
    assert!(!server.can_sign("default").await);
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn a_login_works_on_every_replica_until_the_master_key_changes() {
    let (cluster, issuer) = (Cluster::start(), Issuer::start());
    let home = cluster.home();
    for arguments in ["init --out .", "master-key generate next.key"] {
        expect(0, &mut home.lattisign(arguments));
    }
    let path = |name| home.path(name).display().to_string();
    let keys = format!("--master-key-file {},{}", path("master.key"), path("next.key"));
    let flags = format!("{keys} --admin-token-file {} {}", path("admin.token"), issuer.flag());
    let [mut first, mut second] = [(); 2].map(|()| cluster.home().serve(&flags));
    first.token = Some(home.read("admin.token").trim().into());
    issuer.bind(&first, "ci").await;
    second.token = Some(log_in(&first, "jwt", &issuer.jwt(json!({}))).await);
    assert!(second.can_sign("default").await);
    expect(0, &mut home.lattisign(&format!("master-key rotate next.key {keys}")));
    until("the login to end", async || !second.can_sign("default").await).await;
    second.token = Some(log_in(&second, "jwt", &issuer.jwt(json!({}))).await);
    assert!(second.can_sign("default").await);
}

#[tokio::test]
#[ignore = "needs vault, and python3 with hvac"]
async fn hvac_the_vault_command_and_vault_agent_log_in() {
    let issuer = Issuer::start();
    let server = Server::start(&issuer.flag());
    issuer.bind(&server, "ci").await;
    server.home.write("jwt", issuer.jwt(json!({})));
    let client = |program| {
        let mut command = server.home.command(program);
        server.as_vault_of(&mut command).env_remove("VAULT_TOKEN");
        command
    };
    for (mount, method, setting) in
        [("jwt", "jwt.jwt_login", "path"), ("kubernetes", "kubernetes.login", "token_path")]
    {
        let script = format!(
            "import hvac; c = hvac.Client(); c.auth.{method}('ci', open('jwt').read())\n\
             print(c.secrets.transit.sign_data('default', 'aGk=')['data']['signature'])\n\
             c.logout(revoke_token=True)"
        );
        assert_mentions(&expect(0, client("python3").args(["-c", &script])), "vault:v1:");

        let login =
            ["write", "-field=token", &format!("auth/{mount}/login"), "role=ci", "jwt=@jwt"];
        let from_command = expect(0, client("vault").args(login));

        let config = json!({"role": "ci", setting: "jwt", "remove_jwt_after_reading": false});
        let settings = json!({"auto_auth": {
            "method": [{"type": mount, "config": config}],
            "sinks": [{"sink": {"type": "file", "config": {"path": mount.to_owned() + ".sink"}}}],
        }});
        server.home.write("agent.json", settings.to_string());
        let mut agent = client("vault");
        agent.args(["agent", "-config=agent.json"]).stdout(Stdio::null()).stderr(Stdio::null());
        let _agent = Process(agent.spawn().unwrap());
        let sink = server.home.path(&format!("{mount}.sink"));
        let from_agent = eventually("the agent's token", || std::fs::read_to_string(&sink).ok());

        for token in [from_command, from_agent] {
            let sign = ["write", "transit/sign/default", "input=aGk="];
            let signed = expect(0, client("vault").env("VAULT_TOKEN", token.trim()).args(sign));
            assert_mentions(&signed, "vault:v1:");
        }
    }
}
