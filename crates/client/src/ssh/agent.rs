//! The messages of an SSH agent that offers stored keys. A message is its type and its fields,
//! without the length that precedes it on the socket.

use ssh_encoding::{Decode, Decoder};

use super::key::{RSA_SHA256, RSA_SHA512, SshKey};
use super::wire::{SSHSIG, SignedData, malformed, strings};
use crate::client::Client;
use crate::error::Error;
use crate::signer::Signer;

const FAILURE: u8 = 5;
const LIST_KEYS: u8 = 11;
const KEYS: u8 = 12;
const SIGN: u8 = 13;
const SIGNATURE: u8 = 14;
const EXTENSION: u8 = 27;

const FLAG_RSA_SHA256: u32 = 2;
const FLAG_RSA_SHA512: u32 = 4;
const USER_AUTHENTICATION: u8 = 50;

/// A message that the agent will answer.
pub enum AgentRequest<'a> {
    /// It asks for the public keys.
    List,
    /// OpenSSH tries extensions, and goes on without them.
    Extension,
    /// It asks for a signature.
    #[allow(missing_docs, reason = "this type is hidden")]
    Sign { key: SshKey, signature_type: &'static str, data: &'a [u8], note: String },
}

impl<'a> AgentRequest<'a> {
    /// The reply to a request that is refused.
    pub const REFUSAL: [u8; 1] = [FAILURE];

    /// Refuses to sign anything but a signature file's data, or a login if that is allowed.
    /// Otherwise whoever reaches the socket could sign anything with the key.
    pub fn parse(message: &'a [u8], allow_login: bool) -> Result<Self, Error> {
        let fields = match message {
            [LIST_KEYS] => return Ok(Self::List),
            [EXTENSION, ..] => return Ok(Self::Extension),
            [SIGN, fields @ ..] => fields,
            _ => return Err(Error::envelope("this agent only lists its keys and signs")),
        };
        let read = || {
            let mut fields = Decoder::from_bytes(fields)?;
            let (key, data) = (fields.read_string_bytes_ref()?, fields.read_string_bytes_ref()?);
            let flags = u32::decode(&mut fields)?;
            fields.finish((key, data, flags))
        };
        let (blob, data, flags) = read().map_err(malformed)?;
        let key = SshKey::from_blob(blob)?;
        let signature_type = key.signature_type(match flags {
            FLAG_RSA_SHA256 => RSA_SHA256,
            FLAG_RSA_SHA512 => RSA_SHA512,
            _ => "",
        });
        if signature_type.is_empty() {
            return Err(Error::envelope("an RSA signature must be rsa-sha2-256 or rsa-sha2-512"));
        }
        let (purpose, name) = match (data.strip_prefix(SSHSIG), login_user(data, blob)) {
            (Some(fields), _) => ("namespace", SignedData::in_request(fields)?.namespace),
            (None, Some(user)) if allow_login => ("login", user.into()),
            (None, Some(_)) => return Err(Error::envelope("a login needs --allow-login")),
            (None, None) => return Err(Error::envelope("the data is neither SSHSIG nor a login")),
        };
        let note = format!("ssh-agent {purpose}={:.48}", String::from_utf8_lossy(&name));
        Ok(Self::Sign { key, signature_type, data, note })
    }
}

/// Returns the user's name if `data` is a login with this key (RFC 4252, section 7).
fn login_user<'a>(data: &'a [u8], key: &[u8]) -> Option<&'a [u8]> {
    let mut fields = Decoder::from_bytes(data).ok()?;
    let session = fields.read_string_bytes_ref().ok()?;
    let message_type = u8::decode(&mut fields).ok()?;
    let user = fields.read_string_bytes_ref().ok()?;
    let (service, method) = (fields.read_string_ref().ok()?, fields.read_string_ref().ok()?);
    let has_signature = bool::decode(&mut fields).ok()?;
    let (_algorithm, stated_key) =
        (fields.read_string_ref().ok()?, fields.read_string_bytes_ref().ok()?);
    match method {
        "publickey" => {}
        "publickey-hostbound-v00@openssh.com" => _ = fields.read_string_bytes_ref().ok()?,
        _ => return None,
    }
    let is_login = !session.is_empty()
        && message_type == USER_AUTHENTICATION
        && service == "ssh-connection"
        && has_signature
        && stated_key == key;
    fields.finish(user).ok().filter(|_| is_login)
}

/// Answers with the current versions of the keys with these names. A key that cannot be used now is
/// passed to `report`, and does not hide the others.
pub async fn answer_agent(
    client: &Client,
    names: &[String],
    request: AgentRequest<'_>,
    report: fn(&str, Error),
) -> Result<Vec<u8>, Error> {
    if matches!(request, AgentRequest::Extension) {
        return Ok(AgentRequest::REFUSAL.into());
    }
    let mut signers = Vec::new();
    for name in names {
        signers.extend(client.signer(name).await.map_err(|error| report(name, error)).ok());
    }
    let AgentRequest::Sign { key, signature_type, data, note } = request else {
        return Ok(list(&signers));
    };
    let signer =
        signers.iter().find(|signer| *signer.public_key() == key.public).ok_or_else(|| {
            Error::envelope("the key is not the current version of any key of this agent")
        })?;
    let signed =
        signer.sign_with_note(key.content(signature_type, data.into()), Some(note)).await?;
    Ok([&[SIGNATURE][..], &strings(&[&key.encode_signature(signature_type, &signed.signature)])]
        .concat())
}

/// OpenSSH skips a type that it does not know, so a key is listed under every name of its type.
fn list(signers: &[Signer]) -> Vec<u8> {
    let entries = signers.iter().flat_map(|signer| {
        let comment = format!("{}, version {}", signer.key, signer.version());
        SshKey::all_of(signer.public_key())
            .map(move |key| strings(&[&key.to_blob(), comment.as_bytes()]))
    });
    let entries: Vec<_> = entries.collect();
    [&[KEYS][..], &(entries.len() as u32).to_be_bytes(), &entries.concat()].concat()
}
