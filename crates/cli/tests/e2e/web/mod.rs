//! The page for verifying and the console. The tests in a browser are the scripts beside this file.

use std::fs;

use crate::harness::{Server, assert_mentions};

#[tokio::test]
async fn every_file_is_served_to_anyone_under_the_strict_policy() {
    let mut server = Server::start("--anonymous-rate 0 --max-message-bytes 2KiB");
    assert_eq!(server.started["page"], format!("http://{}/", server.address));
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../server/web")).unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    let assets = names.filter(|name| !name.ends_with(".html") && !name.ends_with(".json"));
    for path in assets.map(|name| format!("/ui/{name}")).chain(["/".into(), "/ui/".into()]) {
        for token in [None, Some("wrong".into())] {
            server.token = token;
            let reply = server.http("GET", &path, "").await;
            assert_eq!(reply.status, 200, "{path}");
            let policy = reply.headers["content-security-policy"].to_str().unwrap();
            assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
            assert_mentions(policy, "frame-ancestors 'none'");
        }
    }
    assert_mentions(&server.http("GET", "/?key=a", "").await.body, r#"message-bytes="2048""#);
    assert_eq!(server.http("GET", "/ui", "").await.headers["location"], "ui/");
    for path in ["/ui/missing.js", "/ui/..%2fCargo.toml", "/ui/tsconfig.json"] {
        assert_eq!(server.http("GET", path, "").await.status, 404);
    }
}

#[tokio::test]
async fn the_pages_count_against_an_addresss_rate() {
    let server = Server::start("--anonymous-rate 1");
    let refused = async || server.http("GET", "/", "").await.status == 429;
    crate::harness::until("the page is refused", refused).await;
}

#[tokio::test]
async fn no_web_turns_both_off() {
    let server = Server::start("--no-web");
    assert!(server.started["page"].is_null());
    for path in ["/", "/ui", "/ui/", "/ui/console.js"] {
        assert_eq!(server.http("GET", path, "").await.status, 404);
    }
}

fn run_in_browser(script: &str) {
    let server = Server::start("--audit-log audit --max-message-bytes 64KiB");
    let (scripts, pictures) = (env!("CARGO_MANIFEST_DIR"), env!("CARGO_TARGET_TMPDIR"));
    let token = server.home.data("admin.token");
    server.shell(&format!(
        "TOKEN_FILE='{}' SCREENSHOTS='{pictures}' node '{scripts}/tests/e2e/web/{script}' >&2",
        token.display()
    ));
}

#[test]
#[ignore = "needs Chromium, and Node.js with playwright-core and axe-core"]
fn a_stranger_verifies_in_a_browser() {
    run_in_browser("verify.cjs");
}

#[test]
#[ignore = "needs Chromium, curl, grpcurl, and Node.js with playwright-core and axe-core"]
fn an_operator_uses_the_console() {
    run_in_browser("console.cjs");
}
