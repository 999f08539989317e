//! The OpenAPI document. It is made from the table of operations and the .proto files' descriptors,
//! so it says what the server does.

mod schemas;

use std::sync::OnceLock;

use http::StatusCode;
use serde_json::{Value, json};

use crate::api::codec::{PEM, json_response};
use crate::api::ops::OpsPage;
use crate::error::{Code, Result};
use crate::net::Response;
use crate::operation::{HttpRoute, Operation, SHARED_JWKS, Transport};
use crate::pool::Cost;
use crate::service::{Call, Service};
use schemas::Schemas;

const JSON: &str = "application/json";

const ABOUT: &str = "Post-quantum signatures and key encapsulation. Bodies are the messages of the \
    gRPC package `lattisign.v1` as JSON. Bytes are base64: standard in replies; standard or \
    URL-safe, padded or not, with or without line breaks, in requests. In a request, names may be \
    in camelCase, integers may be strings, `null` means absent, and an unknown or repeated field \
    is an error. Any call may carry `X-Request-Id` and `traceparent`.";

pub(super) async fn respond(service: &Service, call: &Call) -> Result<Response> {
    // The document is made at the first request, which most servers never get.
    static TEXT: OnceLock<String> = OnceLock::new();
    let cost = Cost::new(if TEXT.get().is_some() { 0 } else { 20_000 }, 0);
    let text = || TEXT.get_or_init(|| format!("{:#}\n", document())).as_str();
    Ok(json_response(service.offload(call, cost, text).await?))
}

fn document() -> Value {
    let mut schemas = Schemas::new();
    let (mut paths, mut failures) = (json!({}), json!({}));
    let mut entries = Vec::new();
    // The web pages are no part of the API.
    for &operation in Operation::ALL.iter().filter(|operation| **operation != Operation::GetPage) {
        for route in operation.rules().http {
            let mut entry = match operation {
                Operation::GetOpenApi => page(("GetOpenApi", "This document."), JSON),
                _ => call(route, operation, &mut schemas),
            };
            if operation.rules().anonymous {
                entry["security"] = json!([{"token": []}, {}]);
            }
            entries.push((route.method, route.path, Some(operation), entry));
        }
    }
    for ops_page in OpsPage::ALL {
        let mut entry = page(ops_page.summary(), "text/plain");
        entry["security"] = json!([]);
        entries.push(("GET", ops_page.path(), None, entry));
    }
    for (method, path, operation, mut entry) in entries {
        for code in Code::ALL.iter().filter(|code| can_fail(path, operation, **code)) {
            let status = code.http();
            let name = status.canonical_reason().unwrap_or_default().replace(' ', "");
            entry["responses"][status.as_str()] =
                json!({"$ref": format!("#/components/responses/{name}")});
            failures[name] = failure(status, &mut schemas);
        }
        paths[path][method.to_lowercase()] = entry;
    }
    json!({
        "openapi": "3.0.3",
        "info": {"title": "lattisign", "version": "v1", "description": ABOUT},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": failures,
            "schemas": schemas.into_components(),
        },
    })
}

fn page((id, summary): (&str, &str), media_type: &str) -> Value {
    let page = json!({"description": "The page.", "content": {media_type: {}}});
    json!({"operationId": id, "summary": summary, "tags": ["Operations"], "responses": {"200": page}})
}

fn call(route: &HttpRoute, operation: Operation, schemas: &mut Schemas) -> Value {
    let rpc = schemas.rpc(operation.rpc_name());
    let in_path = route.path.split(['{', '}']).nth(1);
    let mut parameters = Vec::new();
    for (field, mut schema) in schemas.fields(&rpc.request, None) {
        let description = schema.as_object_mut().and_then(|schema| schema.remove("description"));
        let mut parameter = json!({"name": field, "description": description, "schema": schema});
        if in_path == Some(&field) {
            parameter["schema"]["minLength"] = 1.into();
            parameter["required"] = true.into();
            parameter["in"] = "path".into();
        } else if route.method == "GET" && route.path != SHARED_JWKS {
            parameter["in"] = "query".into();
        } else {
            continue;
        }
        parameters.push(parameter);
    }
    let content = match operation {
        Operation::GetBundle | Operation::GetCrl => json!({PEM: {"schema": {"type": "string"}}}),
        _ => json!({JSON: {"schema": schemas.reference(&rpc.reply, None)}}),
    };
    let mut entry = json!({
        "operationId": route.id.unwrap_or(operation.rpc_name()),
        "summary": rpc.comment,
        "tags": [rpc.service],
        "parameters": parameters,
        "responses": {"200": {
            "description": schemas.comment(&rpc.reply),
            "content": content,
        }},
    });
    if route.method == "POST" {
        let schema = schemas.reference(&rpc.request, in_path);
        entry["requestBody"] = json!({"content": {JSON: {"schema": schema}}});
    }
    if operation == Operation::GetJwks {
        let header = json!({"required": true, "schema": {"type": "string"}});
        entry["responses"]["200"]["headers"] = json!({"Cache-Control": header, "ETag": header});
        entry["responses"]["304"] = json!({"description": "`If-None-Match` holds the set's ETag."});
    }
    entry
}

fn can_fail(path: &str, operation: Option<Operation>, code: Code) -> bool {
    match (operation, code) {
        (_, Code::Ok | Code::Cancelled) => false,
        (_, Code::PermissionDenied | Code::NotFound) if path == SHARED_JWKS => false,
        (Some(operation), _) => operation.can_end_in(Transport::Http, code),
        (None, _) => matches!(code, Code::OutOfRange | Code::Internal | Code::Unavailable),
    }
}

fn failure(status: StatusCode, schemas: &mut Schemas) -> Value {
    let codes = Code::ALL.iter().filter(|code| code.http() == status);
    let mut failure = json!({
        "description": codes.map(|code| code.name()).collect::<Vec<_>>().join(" or "),
        "content": {JSON: {"schema": {
            "type": "object",
            "required": ["error"],
            "properties": {"error": schemas.reference("Error", None)},
        }}},
    });
    if matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) {
        failure["headers"] = json!({"Retry-After": {
            "description": "The seconds to wait.",
            "required": true,
            "schema": {"type": "integer"},
        }});
    }
    failure
}
