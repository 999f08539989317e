//! The versions of a stored key.

use lattisign_core::PublicKey;
use lattisign_proto::v1;

use crate::error::Error;

/// Returns the numbers of the versions that verify, newest first. There is at least one.
pub fn enabled_versions(key: &v1::Key) -> Result<Vec<u32>, Error> {
    let v1::Key { name, state, versions, .. } = key;
    let enabled = versions.iter().rev().filter(|version| version.state == "enabled");
    let enabled: Vec<_> = enabled.map(|version| version.version).collect();
    let message = match state.as_str() {
        "enabled" if !enabled.is_empty() => return Ok(enabled),
        "enabled" => format!("every version of the key `{name}` is disabled or destroyed"),
        "pending_destruction" => format!("the key `{name}` is waiting to be destroyed"),
        _ => format!("the key `{name}` is {state}"),
    };
    Err(Error::KeyUnusable { message })
}

/// Reads the public key in a reply.
pub fn decode_public_key(reply: &v1::GetPublicKeyResponse) -> Result<PublicKey, Error> {
    Ok(PublicKey::from_bytes(reply.algorithm.parse()?, &reply.public_key)?)
}
