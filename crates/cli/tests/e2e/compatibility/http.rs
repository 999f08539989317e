//! The routes, parameters and fields of the OpenAPI document.

use std::collections::BTreeSet;

use serde_json::Value;

use super::snapshot;
use crate::harness::Server;

#[tokio::test]
async fn routes_keep_their_parameters_and_fields() {
    let document = Server::start("").http("GET", "/openapi.json", "").await.outcome().unwrap();
    let mut facts = BTreeSet::new();
    for (path, methods) in members(&document["paths"]) {
        for (method, route) in members(methods) {
            let method = method.to_uppercase();
            facts.extend(of_route(route).iter().map(|fact| format!("{path} {method} {fact}")));
        }
    }
    for (name, schema) in members(&document["components"]["schemas"]) {
        for (field, property) in members(&schema["properties"]) {
            facts.insert(format!("{name}.{field} is {}", shape(property)));
        }
        // Only replies have required fields, and clients rely on them.
        for (fields, when) in
            [(&schema["required"], "always"), (&schema["oneOf"][0]["required"], "on success")]
        {
            facts.extend(
                items(fields).map(|field| format!("{name}.{} is written {when}", text(field))),
            );
        }
    }
    snapshot::check("http.txt", &facts);
}

fn of_route(route: &Value) -> Vec<String> {
    let mut facts = vec![format!("is {}", text(&route["operationId"]))];
    if route["security"].is_array() {
        facts.push("can be called without a token".into());
    }
    for parameter in items(&route["parameters"]) {
        let [name, place] = ["name", "in"].map(|member| text(&parameter[member]));
        facts.push(format!("takes {name} in the {place} as {}", shape(&parameter["schema"])));
    }
    for (media_type, body) in members(&route["requestBody"]["content"]) {
        facts.push(format!("takes {media_type} as {}", shape(&body["schema"])));
    }
    for (status, reply) in members(&route["responses"]) {
        facts.push(format!("replies {status}"));
        for (media_type, body) in members(&reply["content"]) {
            facts.push(format!("replies {status} with {media_type} as {}", shape(&body["schema"])));
        }
        let headers = members(&reply["headers"]);
        facts.extend(headers.map(|(header, _)| format!("replies {status} with {header}")));
    }
    facts
}

fn shape(schema: &Value) -> String {
    match (schema["$ref"].as_str(), schema["type"].as_str(), schema["format"].as_str()) {
        (Some(reference), ..) => reference.rsplit('/').next().unwrap().into(),
        (_, Some("array"), _) => format!("[{}]", shape(&schema["items"])),
        (_, Some(kind), Some(format)) => format!("{kind}/{format}"),
        (_, Some(kind), None) => kind.into(),
        _ => items(&schema["allOf"]).next().map_or("a page".into(), shape),
    }
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
