//! The API as JSON over HTTP.

mod endpoint;
mod error;
mod openapi;
mod routes;
mod web;

pub(super) use error::error_response;
pub(super) use routes::Routes;
