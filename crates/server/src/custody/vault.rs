//! Wrapping with an encryption key of Vault's Transit.

use std::env;

use base64ct::{Base64, Encoding};
use bytes::Bytes;
use http::{Method, Request, StatusCode};
use lattisign_tls::{ClientOptions, SettingNames};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::config::Custody;
use crate::model::is_valid_name;
use crate::outbound::{Peer, protected_url, secret_header};
use crate::secret_file::read_secret;

pub(crate) struct TransitKey {
    mount: String,
    name: String,
}

/// The members of requests and of replies.
#[derive(Default, Serialize, Deserialize)]
struct Fields {
    #[serde(skip_serializing_if = "Option::is_none")]
    plaintext: Option<Zeroizing<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ciphertext: Option<String>,
    associated_data: Option<String>,
}

#[derive(Default, Deserialize)]
struct Reply {
    data: Option<Fields>,
    errors: Option<Vec<String>>,
}

impl TransitKey {
    pub(super) fn parse(rest: &str) -> Result<Self, String> {
        let path = rest.strip_prefix("//").filter(|path| path.split('/').all(is_valid_name));
        let path = path.ok_or("write hashivault://KEY, or hashivault://MOUNT/KEY")?;
        let (mount, name) = path.rsplit_once('/').unwrap_or(("transit", path));
        Ok(Self { mount: mount.into(), name: name.into() })
    }

    pub(super) async fn encrypt(
        &self,
        custody: &Custody,
        context: &str,
        secret: &[u8],
    ) -> Result<Vec<u8>, String> {
        // Vault would make a key of a misspelt name. A token that may not look goes on.
        if self.send(custody, Method::GET, "keys", Bytes::new()).await?.0 == StatusCode::NOT_FOUND {
            return Err(format!("Vault has no key `{}` at the mount `{}`", self.name, self.mount));
        }
        let plaintext = Some(Zeroizing::new(Base64::encode_string(secret)));
        let fields = Fields { plaintext, ..Fields::default() };
        let ciphertext = self.call(custody, "encrypt", context, fields).await?.ciphertext;
        Ok(ciphertext.ok_or("Vault's reply has no `ciphertext`")?.into_bytes())
    }

    pub(super) async fn decrypt(
        &self,
        custody: &Custody,
        context: &str,
        ciphertext: &[u8],
    ) -> Result<Zeroizing<Vec<u8>>, String> {
        let ciphertext = Some(String::from_utf8_lossy(ciphertext).into());
        let fields = Fields { ciphertext, ..Fields::default() };
        let plaintext = self.call(custody, "decrypt", context, fields).await?.plaintext;
        let secret = plaintext.and_then(|text| Base64::decode_vec(&text).ok());
        Ok(Zeroizing::new(secret.ok_or("Vault's reply has no `plaintext`")?))
    }

    async fn call(
        &self,
        custody: &Custody,
        action: &str,
        context: &str,
        fields: Fields,
    ) -> Result<Fields, String> {
        let associated_data = Some(Base64::encode_string(context.as_bytes()));
        // The buffer is large enough for any master key, because growing it would leave copies.
        let mut body = Zeroizing::new(Vec::with_capacity(16 << 10));
        serde_json::to_writer(&mut *body, &Fields { associated_data, ..fields })
            .expect("text has a JSON form");
        let (status, reply) =
            self.send(custody, Method::POST, action, Bytes::from_owner(body)).await?;
        let advice = match (status, reply.data) {
            (StatusCode::OK, Some(data)) => return Ok(data),
            (StatusCode::FORBIDDEN, _) => "; check the token and its policy",
            _ => "",
        };
        let errors = reply.errors.unwrap_or_default().join("; ");
        let errors = errors.split_whitespace().collect::<Vec<_>>().join(" ");
        Err(format!("Vault answered {status} {:?}{advice}", format!("{errors:.300}")))
    }

    async fn send(
        &self,
        custody: &Custody,
        method: Method,
        action: &str,
        body: Bytes,
    ) -> Result<(StatusCode, Reply), String> {
        let names = &SettingNames::VAULT;
        let address = variable(names.server).ok_or("set VAULT_ADDR, as for the `vault` command")?;
        let Self { mount, name } = self;
        let url = format!("{}/v1/{mount}/{action}/{name}", address.trim_end_matches('/'));
        let url = protected_url(&url).map_err(|why| format!("bad VAULT_ADDR: {why}"))?;
        let token = match &custody.vault_token_file {
            Some(path) => read_secret(path)?,
            None => variable("VAULT_TOKEN").ok_or("set VAULT_TOKEN or --vault-token-file")?,
        };
        let mut request = Request::new(body);
        *request.method_mut() = method;
        for (header, text) in
            [("x-vault-token", Some(token)), ("x-vault-namespace", variable("VAULT_NAMESPACE"))]
        {
            let Some(text) = text else { continue };
            let value =
                secret_header("", &text).ok_or("Vault's token or namespace is not one word")?;
            request.headers_mut().insert(header, value);
        }
        let file = |name| variable(name).map(|path| path.as_str().into());
        let tls = ClientOptions {
            ca_cert: file(names.ca_cert),
            client_cert: file(names.client_cert),
            client_key: file(names.client_key),
        };
        let (status, body) = Peer { tls, names }.send(&url, request).await?;
        // The parser's own message is not used, because it can quote a secret.
        Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
    }
}

fn variable(name: &str) -> Option<Zeroizing<String>> {
    let text = Zeroizing::new(env::var(name).ok()?);
    Some(Zeroizing::new(text.trim().to_owned())).filter(|text| !text.is_empty())
}
