//! The page for verifying and the console. Their files are in `web/`, and are part of the binary.

use http::StatusCode;
use http::header::{self, HeaderName};

use crate::api::codec::{typed_response, with_headers};
use crate::error::{Error, Result};
use crate::net::Response;

const HTML: &str = "text/html; charset=utf-8";

const HEADERS: [(HeaderName, &str); 5] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    // After an upgrade, a cached script might not fit the page.
    (header::CACHE_CONTROL, "no-store"),
];

macro_rules! file_text {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/web/", $name))
    };
}

macro_rules! embedded {
    ($($name:literal)+) => { &[$(($name, file_text!($name))),+] };
}

const FILES: &[(&str, &str)] = embedded! {
    "algorithms.js" "api.js" "bytes.js" "console.js" "dom.js" "download.js" "hash-worker.js"
    "hash.js" "icon.svg" "keccak.js" "key.js" "keys.js" "public-key.js"
    "session.js" "sha2.js" "sign.js" "signature-file.js" "style.css" "tokens.js"
    "verify-page.js" "verify.js" "widgets.js"
};

/// Every link is relative, so that the pages work under a proxy's path prefix.
pub(super) fn respond(path: &str, max_message_bytes: usize) -> Result<Response> {
    let response = match path.strip_prefix("/ui") {
        None => {
            let page = file_text!("index.html");
            let limit = max_message_bytes.to_string();
            typed_response(HTML, page.replace("MAX_MESSAGE_BYTES", &limit).into_bytes())
        }
        Some("") => {
            let mut response = with_headers(Response::new("".into()), [(header::LOCATION, "ui/")]);
            *response.status_mut() = StatusCode::TEMPORARY_REDIRECT;
            response
        }
        Some("/") => typed_response(HTML, file_text!("console.html")),
        Some(rest) => {
            let missing = || Error::RouteNotFound { method: "GET".into(), path: path.into() };
            let (name, text) =
                FILES.iter().find(|(name, _)| *name == &rest[1..]).ok_or_else(missing)?;
            let media_type = match name.rsplit('.').next() {
                Some("css") => "text/css; charset=utf-8",
                Some("svg") => "image/svg+xml",
                _ => "text/javascript; charset=utf-8",
            };
            typed_response(media_type, *text)
        }
    };
    Ok(with_headers(response, HEADERS))
}
