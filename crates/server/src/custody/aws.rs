//! Wrapping with a symmetric key of AWS KMS. AWS's crates double the first build, so they are the
//! feature `aws-kms`.

use zeroize::Zeroizing;

/// A key's id, alias or ARN.
pub(crate) struct AwsKey(#[cfg_attr(not(feature = "aws-kms"), expect(dead_code))] String);

impl AwsKey {
    pub(super) fn parse(rest: &str) -> Result<Self, String> {
        let key = rest.strip_prefix("///").filter(|key| !key.is_empty());
        let key = key.ok_or("write awskms:///KEY; an endpoint comes from AWS_ENDPOINT_URL_KMS")?;
        // The region becomes part of a host name, and a wrapped key's file may have been altered.
        let is_plain = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        if region_of(key).is_some_and(|region| !region.bytes().all(is_plain)) {
            return Err("the ARN's region may have only lower-case letters, digits and `-`".into());
        }
        Ok(Self(key.into()))
    }
}

fn region_of(key: &str) -> Option<&str> {
    key.strip_prefix("arn:")?.split(':').nth(2)
}

#[cfg(not(feature = "aws-kms"))]
impl AwsKey {
    const MISSING: &str = "this build lacks AWS KMS; build it with `--features aws-kms`";

    pub(super) async fn encrypt(&self, _: &str, _: &[u8]) -> Result<Vec<u8>, String> {
        Err(Self::MISSING.into())
    }

    pub(super) async fn decrypt(&self, _: &str, _: &[u8]) -> Result<Zeroizing<Vec<u8>>, String> {
        Err(Self::MISSING.into())
    }
}

#[cfg(feature = "aws-kms")]
mod client {
    use std::{error::Error, iter, time::Duration};

    use aws_config::timeout::TimeoutConfig;
    use aws_config::{BehaviorVersion, Region};
    use aws_sdk_kms::{Client, primitives::Blob};

    use super::{AwsKey, Zeroizing, region_of};

    const TIMEOUT: Duration = Duration::from_secs(15);
    /// The name of the encryption context, which a key's policy can require.
    const CONTEXT: &str = "lattisign";

    impl AwsKey {
        pub(in crate::custody) async fn encrypt(
            &self,
            context: &str,
            secret: &[u8],
        ) -> Result<Vec<u8>, String> {
            let request =
                self.client().await?.encrypt().key_id(&self.0).plaintext(Blob::new(secret));
            let reply =
                request.encryption_context(CONTEXT, context).send().await.map_err(causes)?;
            Ok(reply.ciphertext_blob.ok_or("the reply has no ciphertext")?.into_inner())
        }

        pub(in crate::custody) async fn decrypt(
            &self,
            context: &str,
            ciphertext: &[u8],
        ) -> Result<Zeroizing<Vec<u8>>, String> {
            let request = self.client().await?.decrypt().key_id(&self.0);
            let request = request.ciphertext_blob(Blob::new(ciphertext));
            let reply =
                request.encryption_context(CONTEXT, context).send().await.map_err(causes)?;
            Ok(Zeroizing::new(reply.plaintext.ok_or("the reply has no plaintext")?.into_inner()))
        }

        async fn client(&self) -> Result<Client, String> {
            let timeouts = TimeoutConfig::builder().operation_timeout(TIMEOUT).build();
            let mut settings =
                aws_config::defaults(BehaviorVersion::latest()).timeout_config(timeouts);
            // A key can be used only in its own region, which its ARN names.
            if let Some(region) = region_of(&self.0) {
                settings = settings.region(Region::new(region.to_owned()));
            }
            let settings = settings.load().await;
            settings.region().ok_or("set AWS_REGION, or name the key by its ARN")?;
            Ok(Client::new(&settings))
        }
    }

    /// The outermost error says only that the call failed. `Debug` would show the whole reply.
    fn causes(error: impl Error + 'static) -> String {
        let all = iter::successors(Some(&error as &dyn Error), |error| (*error).source());
        let mut causes: Vec<_> = all.map(ToString::to_string).collect();
        causes.dedup();
        format!("{:.500}", causes.join(": ").replace(char::is_control, " "))
    }
}
