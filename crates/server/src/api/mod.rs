//! The adapters for gRPC, HTTP, Vault's Transit API and AWS KMS's. Each decodes a request, calls the service,
//! and encodes its reply or error. They hold no rules.

mod codec;
mod dispatch;
mod exchange;
mod grpc;
mod http;
mod kms;
mod mounts;
mod ops;
mod router;
mod state;
mod transit;

pub(crate) use mounts::Mounts;
pub(crate) use router::Router;
pub(crate) use state::ApiState;
