//! The examples of the reference pages, and the tables that come from a running server.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{follow_page, generated};
use crate::harness::Server;

#[test]
#[ignore = "needs bash, curl, grpcurl and jq"]
fn api() {
    follow_page("reference/api.md");
}

#[test]
#[ignore = "needs bash"]
fn commands() {
    for page in ["access", "cli", "operations"] {
        follow_page(&format!("reference/{page}.md"));
    }
}

#[test]
#[ignore = "needs bash, cosign and OpenSSL 3.5"]
fn other_software_with_a_file_of_3_gib() {
    follow_page("reference/interop.md");
}

#[test]
#[ignore = "needs bash and Python with boto3"]
fn aws_kms() {
    follow_page("reference/aws-kms.md");
}

#[tokio::test]
async fn the_calls_are_those_of_the_openapi_document() {
    let document = Server::start("").http("GET", "/openapi.json", "").await.body;
    let document: Value = document.parse().unwrap();
    let mut rows = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, call) in methods.as_object().unwrap() {
            let [name, summary] =
                ["operationId", "summary"].map(|field| call[field].as_str().unwrap());
            rows.push([format!("`{} {path}`", method.to_uppercase()), name.into(), summary.into()]);
        }
    }
    generated::check("api.md", "calls", ["Route", "Operation", "What it does"], rows);
}

#[tokio::test]
async fn the_metrics_are_those_of_a_new_server() {
    let page = Server::start("").http("GET", "/metrics", "").await.body;
    let comments =
        |kind| page.lines().filter_map(move |line| line.strip_prefix(kind)?.split_once(' '));
    let families = comments("# HELP ").zip(comments("# TYPE "));
    let ours = families.filter(|((name, _), _)| name.starts_with("lattisign_"));
    let rows = ours.map(|((name, help), (_, kind))| {
        let series =
            if kind == "histogram" { format!("{name}_count{{") } else { format!("{name}{{") };
        let labels = page.lines().find_map(|line| line.strip_prefix(&series)).unwrap_or_default();
        let labels =
            labels.split(',').filter_map(|label| Some(format!("`{}`", label.split_once('=')?.0)));
        [format!("`{name}`"), kind.into(), Vec::from_iter(labels).join(", "), help.into()]
    });
    let headings = ["Name", "Type", "Labels", "Meaning"];
    generated::check("metrics.md", "metrics", headings, BTreeSet::from_iter(rows));
}
