//! The lattisign API: its messages, its gRPC clients and servers, and its JSON form.
//!
//! ```
//! use lattisign_proto::{json, v1::SignRequest};
//!
//! let request: SignRequest = json::from_slice(br#"{"message": "aGk"}"#)?;
//! assert_eq!(request.message.as_deref(), Some(&b"hi"[..]));
//! # Ok::<(), json::Error>(())
//! ```
//!
//! # Growth
//!
//! Any release may add fields to a message. Build messages with `..Default::default()` and match
//! them with `..`: code that names every field is not promised to keep compiling. Nor is code
//! that relies on a message being `Copy`, which it is only while it has no text or bytes.
//!
//! ```
//! use lattisign_proto::v1::SignRequest;
//!
//! let request = SignRequest { key: "release".into(), ..Default::default() };
//! let SignRequest { key, .. } = request;
//! assert_eq!(key, "release");
//! ```
//!
//! Any release may add calls to a service too. Each method of a service's trait answers
//! `UNIMPLEMENTED` until it is overridden, so an implementation keeps compiling.
//!
//! ```
//! struct Mock;
//! impl lattisign_proto::v1::signing_service_server::SigningService for Mock {}
//! ```

pub mod json;
mod limits;
#[allow(missing_docs, reason = "tonic leaves its modules undocumented")]
pub mod v1;

pub use limits::MAX_BATCH_ITEMS;

/// The encoded `FileDescriptorSet` of the API, for gRPC reflection.
pub const FILE_DESCRIPTOR_SET: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
