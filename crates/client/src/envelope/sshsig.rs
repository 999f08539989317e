//! The signature files of `ssh-keygen -Y`, which git uses too.

use lattisign_core::{Algorithm, PreHash};

use crate::content::{Content, run_blocking};
use crate::error::Error;
use crate::signer::Signer;
use crate::ssh::{RSA_SHA512, SSHSIG, SignedData, SshKey, strings};

const LABEL: &str = "SSH SIGNATURE";
const VERSION: [u8; 4] = 1_u32.to_be_bytes();

#[derive(Clone)]
pub(super) struct SshSig {
    pub(super) key: SshKey,
    pub(super) data: SignedData,
    signature_type: &'static str,
    pub(super) signature: Vec<u8>,
}

pub(super) fn is_likely(text: &str) -> bool {
    text.contains("-----BEGIN SSH SIGNATURE-----")
}

impl SshSig {
    pub(super) fn parse(text: &str) -> Result<Self, Error> {
        let block = pem::parse(text)
            .map_err(|error| Error::envelope(format_args!("its PEM is damaged: {error}")))?;
        let fields =
            block.contents().strip_prefix(SSHSIG).and_then(|rest| rest.strip_prefix(&VERSION));
        let fields = fields.ok_or_else(|| Error::envelope("it is not SSHSIG of version 1"))?;
        let (key, data, signature) = SignedData::in_file(fields)?;
        let key = SshKey::from_blob(key)?;
        let (signature_type, signature) = key.decode_signature(signature)?;
        Ok(Self { key, data, signature_type, signature })
    }

    /// The bytes that were signed if this is a signature of `content`.
    pub(super) fn message_for(&self, content: &mut Content) -> Result<Option<Vec<u8>>, Error> {
        if self.data.namespace != namespace_of(content) {
            return Ok(None);
        }
        Ok(Some(self.data.message(&content.digest(self.data.hash)?)))
    }

    pub(super) fn content_for(&self, algorithm: Algorithm, message: Vec<u8>) -> Option<Content> {
        (algorithm == self.key.public.algorithm())
            .then(|| self.key.content(self.signature_type, message))
    }
}

pub(super) async fn sign(
    signer: &Signer,
    mut content: Content,
    key_type: &str,
) -> Result<Vec<u8>, Error> {
    let key = SshKey::new(signer.public_key(), key_type)?;
    let data = SignedData { namespace: namespace_of(&content).into(), hash: PreHash::Sha512 };
    let (digest, note) =
        run_blocking(move || Ok((content.digest(data.hash)?, content.into_note()))).await?;
    let signature_type = key.signature_type(RSA_SHA512);
    let signed = signer
        .sign_with_note(key.content(signature_type, data.message(&digest)), Some(note))
        .await?;
    let signature = key.encode_signature(signature_type, &signed.signature);
    let blob =
        [SSHSIG, &VERSION, &strings(&[&key.to_blob()]), &data.fields(), &strings(&[&signature])];
    let style = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF).set_line_wrap(70);
    Ok(pem::encode_config(&pem::Pem::new(LABEL, blob.concat()), style).into())
}

fn namespace_of(content: &Content) -> &[u8] {
    if content.context.is_empty() { b"file" } else { &content.context }
}
