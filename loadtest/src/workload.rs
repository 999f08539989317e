//! The requests of a run, encoded before it starts.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use lattisign_client::internal::decode_public_key;
use lattisign_core::{Backend, PublicKey};
use lattisign_proto::v1;

use crate::calls::{Calls, PinnedVersion};
use crate::client::{Client, decode};
use crate::request::Request;
use crate::shape::Shape;
use crate::target::Target;
use crate::transport::Protocol;
use crate::{kem, signing};

/// The calls that a run cycles through.
pub struct Workload {
    /// What reports call it.
    pub description: String,
    /// How the calls travel.
    pub protocol: Protocol,
    /// How many calls in 100 use the private key.
    pub private_percent: u8,
    /// The requests, and the checker of their replies.
    pub calls: Calls,
}

impl Workload {
    /// Fetches the key's current public key, and whatever else the calls need.
    pub async fn prepare(target: &Target, shape: &Shape) -> Result<Self> {
        let Shape { key, protocol, mix, .. } = shape;
        let is_name = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        ensure!(!key.is_empty() && key.chars().all(is_name), "`{key}` is not the name of a key");

        let mut client = Client::connect(target, *protocol).await?;
        let (public_key, version) = (fetch_public_key(shape, &mut client).await)
            .with_context(|| format!("cannot get the public key of `{key}`"))?;
        let algorithm = public_key.algorithm();
        let private_percent = mix.private_percent(algorithm)?;
        let pinned =
            PinnedVersion { version, public_key: public_key.precompute(Backend::detect()) };
        let calls = if algorithm.is_kem() {
            kem::calls(&mut client, shape, &pinned).await?
        } else {
            signing::calls(&mut client, shape, pinned, private_percent).await?
        };
        let description = shape.describe(algorithm, private_percent);
        Ok(Self { description, protocol: *protocol, private_percent, calls })
    }

    /// Returns the call with this number. The two operations are interleaved as evenly as possible.
    pub(crate) fn request(&self, call: u64) -> &Request {
        let private_before = |call| call * u64::from(self.private_percent) / 100;
        let (requests, position) = if private_before(call + 1) > private_before(call) {
            (&self.calls.private, private_before(call))
        } else {
            (&self.calls.public, call - private_before(call))
        };
        &requests[(position % requests.len() as u64) as usize]
    }

    pub(crate) fn items_per_call(&self) -> u64 {
        self.request(0).items.len() as u64
    }
}

async fn fetch_public_key(shape: &Shape, client: &mut Client) -> Result<(PublicKey, u32)> {
    let found: v1::GetPublicKeyResponse = if shape.protocol == Protocol::Http {
        let path = format!("/v1/keys/{}/public-key", shape.key);
        decode(shape.protocol, client.send(&path, Bytes::new()).await?)?
    } else {
        let request = v1::GetPublicKeyRequest { key: shape.key.clone(), version: 0 };
        client.call("/lattisign.v1.KeyService/GetPublicKey", &request).await?
    };
    Ok((decode_public_key(&found)?, found.version))
}
