//! The Compose file, as Compose reads it from the root of the clone.

use std::path::Path;

use serde_json::Value;

use super::{
    Variables, assert_metrics_are_on_the_ops_port, list, read_shipped, serve_with, shipped, text,
};
use crate::harness::{Home, assert_mentions, expect};

fn services(profile: &str) -> serde_json::Map<String, Value> {
    let home = Home::new();
    let mut compose = home.command("docker-compose");
    compose.current_dir(shipped("..")).args(["--profile", profile, "config", "--format", "json"]);
    let mut project: Value = serde_json::from_str(&expect(0, &mut compose)).unwrap();
    serde_json::from_value(project["services"].take()).unwrap()
}

/// Returns the image's environment variables, overridden by the service's.
pub(super) fn variables_of(service: &str) -> Variables {
    let dockerfile = read_shipped("Dockerfile").replace("\\\n", " ");
    let settings = dockerfile.lines().filter_map(|line| line.strip_prefix("ENV "));
    let settings =
        settings.flat_map(str::split_whitespace).filter_map(|setting| setting.split_once('='));
    let mut variables: Variables =
        settings.map(|(name, value)| (name.into(), value.into())).collect();
    let own = services("*")[service]["environment"].take();
    variables.extend(serde_json::from_value::<Variables>(own).unwrap());
    variables
}

/// Cargo refuses to build a workspace if one of its members is missing.
#[test]
fn the_images_build_context_has_every_member_of_the_workspace() {
    let manifest: toml::Table = read_shipped("../Cargo.toml").parse().unwrap();
    for member in manifest["workspace"]["members"].as_array().unwrap() {
        let directory = member.as_str().unwrap().trim_end_matches("/*");
        assert_mentions(&read_shipped("../.dockerignore"), &format!("\n!{directory}\n"));
    }
}

#[test]
#[ignore = "needs docker-compose"]
fn only_loopback_is_published_and_there_is_no_password() {
    let names = |profile| services(profile).keys().cloned().collect::<Vec<_>>().join(" ");
    assert_eq!(names("none"), "grafana lattisign prometheus");
    assert_eq!(names("demo"), "demo grafana lattisign prometheus");
    assert_mentions(&names("replicas"), "proxy replica-1 replica-2");

    let mut published = Vec::new();
    for (name, service) in services("*") {
        for port in service.get("ports").map_or(&[][..], list) {
            assert_eq!(port["host_ip"], "127.0.0.1", "{name}");
            published.push(port["target"].as_u64().unwrap());
        }
        for mount in list(&service["volumes"]).iter().filter(|mount| mount["type"] == "bind") {
            assert!(Path::new(text(&mount["source"])).exists(), "{mount}");
        }
        if let Some(build) = service.get("build") {
            let dockerfile = Path::new(text(&build["context"])).join(text(&build["dockerfile"]));
            let stage = format!(" AS {}\n", text(&build["target"]));
            assert_mentions(&std::fs::read_to_string(dockerfile).unwrap(), &stage);
        }
        assert!(!service.to_string().contains("PASSWORD"), "{name}");
        assert!(service["read_only"] == true || service["network_mode"] == "none", "{name}");
    }
    published.sort_unstable();
    assert_eq!(published, [3000, 7420, 7430, 9090]);
}

#[tokio::test]
#[ignore = "needs docker-compose, and the load generator built"]
async fn the_server_and_the_demonstration_run_with_their_settings() {
    let server = serve_with(Home::new(), "serve", variables_of("lattisign"), [0, 0]);
    assert_metrics_are_on_the_ops_port(&server).await;

    let programs = Path::new(crate::harness::BINARY).parent().unwrap().display();
    let mut demo = server.home.command("sh");
    demo.arg(shipped("compose/demo.sh")).arg("3");
    demo.env("PATH", format!("{programs}:{}", std::env::var("PATH").unwrap()));
    demo.env("LATTISIGN_SERVER", format!("http://{}", server.address));
    expect(0, demo.env("LATTISIGN_DATA_DIR", server.home.data("")));
    assert_mentions(&expect(0, &mut server.client("key list")), "demo-ML-DSA-87");
}
