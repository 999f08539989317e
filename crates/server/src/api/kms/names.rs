//! Key ids, aliases and ARNs. An alias is a key's current version, and an id is one version for good.

use crate::error::{Error, Result};
use crate::model::KeyId;
use crate::service::{Call, Service};

/// An ARN must have an account, and this server has none.
pub(super) const ACCOUNT: &str = "000000000000";

/// What every action needs.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub(super) service: &'a Service,
    pub(super) call: &'a Call,
    pub(super) region: &'a str,
}

impl Context<'_> {
    /// Returns the key's name, and the version or 0 for the current one. An ARN's region and account
    /// are ignored. An id that is not this server's is taken for a name, so that a key can be named
    /// after the id that it had in AWS.
    pub(super) async fn locate(self, key_id: &str) -> Result<(String, u32)> {
        let resource = match key_id.splitn(6, ':').collect::<Vec<_>>()[..] {
            ["arn", _, "kms", _, _, resource] => resource.strip_prefix("key/").unwrap_or(resource),
            ["arn", ..] => return Err(Error::BadArn),
            _ => key_id,
        };
        if let Some(id) = KeyId::parse(resource)
            && let Some(name) = self.service.name_of(self.call, id).await
        {
            return Ok((name, id.version));
        }
        match resource.strip_prefix("alias/").unwrap_or(resource) {
            "" => Err(Error::invalid("KeyId is missing: give alias/NAME, a key id or an ARN")),
            name => Ok((name.into(), 0)),
        }
    }

    pub(super) fn key_arn(self, name: &str, version: u32) -> String {
        arn(self.region, "key", KeyId::of(name, version))
    }
}

pub(super) fn arn(region: &str, kind: &str, name: impl std::fmt::Display) -> String {
    format!("arn:aws:kms:{region}:{ACCOUNT}:{kind}/{name}")
}
