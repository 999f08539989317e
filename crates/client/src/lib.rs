//! A client for the lattisign signing service. It speaks gRPC, and runs on Tokio.
//!
//! ```no_run
//! use lattisign_client::{Client, Content, Credentials, v1};
//!
//! # async fn example(token: &str) -> Result<(), lattisign_client::Error> {
//! let client = Client::builder("https://signer.example:7420")
//!     .credentials(Credentials::token(token)?)
//!     .connect()
//!     .await?;
//!
//! // The file is hashed here, so only 64 bytes go to the server, whatever its size.
//! let signer = client.signer("release").await?;
//! let signed = signer.sign(Content::file("image.tar")).await?;
//!
//! let mut verifier = client.verifier("release").await?;
//! assert!(verifier.verify(Content::file("image.tar"), &signed.signature).await?.valid);
//!
//! // Every other call takes a request message of the API, and returns its reply.
//! let key = client.call(v1::GetKeyRequest { key: "release".into(), ..Default::default() }).await?;
//! println!("version {} signs", key.current_version);
//! # Ok(())
//! # }
//! ```
//!
//! [`Signer::sign_envelope`] makes the signature files of OpenSSH, CMS and DSSE, and
//! [`Verifier::verify_envelope`] checks them.
//!
//! # Retries
//!
//! | Failure | A call that changes a key or a token, or issues a certificate | Any other call |
//! |---|---|---|
//! | The server did not accept the call, as when it retires a connection | Resent at once | Resent at once |
//! | The client could not reconnect | Retried | Retried |
//! | `UNAVAILABLE`, `RESOURCE_EXHAUSTED`, or a lost connection | Returned, because the change may have been applied | Retried |
//!
//! A retry waits as long as the server's `grpc-retry-pushback-ms` asks, or else for a random pause
//! that doubles each time. A client and its clones share a retry budget: it allows a few retries at
//! once, and then one for every ten calls that succeed. So retries add little to the load of a
//! server that is already overloaded.

#![forbid(unsafe_code)]
#![allow(clippy::needless_update, reason = "a later lattisign-proto may add fields to a message")]

mod builder;
mod channel;
mod client;
mod content;
mod credentials;
mod endpoint;
mod envelope;
mod error;
mod hashing;
mod pre_hash;
mod replies;
mod request;
mod retry;
mod server_address;
mod signer;
mod ssh;
mod token_source;
mod verifier;
mod versions;

pub use builder::Builder;
pub use client::Client;
pub use content::Content;
pub use credentials::Credentials;
pub use envelope::{Envelope, Format};
pub use error::Error;
pub use lattisign_core::{Algorithm, EcdsaEncoding, Padding, PreHash, PublicKey};
pub use lattisign_proto::v1;
pub use request::Request;
pub use signer::Signer;
pub use tonic::Code;
pub use verifier::{Verdict, Verifier};

/// For lattisign's own programs. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::channel::{Channel, frame, resend_until_accepted};
    pub use crate::client::connect;
    pub use crate::endpoint::{Endpoint, Socket};
    pub use crate::envelope::{bare_signature, fingerprint};
    pub use crate::error::connection_lost;
    pub use crate::pre_hash::PRE_HASHES;
    pub use crate::replies::Replies;
    pub use crate::server_address::record_server_address;
    pub use crate::ssh::{AgentRequest, SSH_TYPES, SshKey, answer_agent, is_ssh_key_line};
    pub use crate::token_source::{TOKEN_VARIABLE, TokenSource};
    pub use crate::verifier::{
        check_content, has_exact_length, has_possible_length, known_public_keys,
    };
    pub use crate::versions::{decode_public_key, enabled_versions};
}
