//! The KMS or HSM that a URI names. A URI names only a key. Where its keeper is comes from settings,
//! so that an altered file cannot load a module or send credentials elsewhere.

use zeroize::Zeroizing;

use super::aws::AwsKey;
use super::pkcs11::HsmKey;
use super::vault::TransitKey;
use crate::config::Custody;

pub(crate) enum Keeper {
    Hsm(HsmKey),
    Vault(TransitKey),
    Aws(AwsKey),
}

impl Keeper {
    /// The error never quotes the URI, because a PIN may have been put in it.
    pub(crate) fn named(uri: &str) -> Result<Self, String> {
        let (scheme, rest) = uri.split_once(':').unwrap_or_default();
        match scheme.to_ascii_lowercase().as_str() {
            _ if uri.len() > 1024 || uri.contains(char::is_control) => {
                Err("the URI must be one line of at most 1,024 bytes".into())
            }
            "pkcs11" => HsmKey::parse(rest).map(Self::Hsm),
            "hashivault" => TransitKey::parse(rest).map(Self::Vault),
            "awskms" => AwsKey::parse(rest).map(Self::Aws),
            _ => Err("the URI must be pkcs11:token=TOKEN;object=KEY, hashivault://KEY or \
                      awskms:///KEY"
                .into()),
        }
    }

    pub(crate) async fn wrap(
        &self,
        custody: &Custody,
        id: &[u8],
        secret: &[u8],
    ) -> Result<Vec<u8>, String> {
        match self {
            Self::Hsm(key) => key.encrypt(custody, &context(id), secret),
            Self::Vault(key) => key.encrypt(custody, &context(id), secret).await,
            Self::Aws(key) => key.encrypt(&context(id), secret).await,
        }
    }

    pub(crate) async fn unwrap(
        &self,
        custody: &Custody,
        id: &[u8],
        ciphertext: &[u8],
    ) -> Result<Zeroizing<Vec<u8>>, String> {
        match self {
            Self::Hsm(key) => key.decrypt(custody, &context(id), ciphertext),
            Self::Vault(key) => key.decrypt(custody, &context(id), ciphertext).await,
            Self::Aws(key) => key.decrypt(&context(id), ciphertext).await,
        }
    }
}

/// The associated data keeps another program's ciphertext from passing for a master key.
fn context(id: &[u8]) -> String {
    format!("lattisign master key {}", hex::encode(id))
}
