//! The signature files of SSH, CMS and DSSE, SSH's public keys, and the messages of its agent.
//!
//! The input is a choice, and a script of edits.

use std::fs;

use base64_simd::STANDARD;
use lattisign_client::internal::{AgentRequest, SshKey, bare_signature};
use lattisign_client::{Client, Content, Credentials, Envelope, Format, Verifier};
use serde_json::json;

use crate::Target;
use crate::input::{NO_EDIT, choose, der_of, edited, tagged};
use crate::live::Live;

const CONTENT: &str = "content";

enum Original {
    /// An SSH signature is edited without its armour.
    Envelope {
        bytes: Vec<u8>,
        is_ssh: bool,
        signature: Vec<u8>,
    },
    Key {
        key_type: String,
        blob: Vec<u8>,
    },
    AgentMessage(Vec<u8>),
}

/// Genuine inputs of each kind, and a verifier of the keys that made them.
pub struct Envelopes {
    live: Live,
    verifier: Verifier,
    originals: Vec<Original>,
}

impl Default for Envelopes {
    fn default() -> Self {
        let (mut live, mut keys, mut originals) = (Live::start(), Vec::new(), Vec::new());
        let token = fs::read_to_string(&live.config.admin_token_file).unwrap();
        let builder = Client::builder(&format!("http://{}", live.address));
        let connect = builder.credentials(Credentials::token(&token).unwrap()).connect();
        let client = live.runtime.block_on(connect).unwrap();
        for name in ["MLDSA44-Ed25519-SHA512", "Ed25519", "ECDSA-P256", "RSA-2048"] {
            live.administer("/v1/keys", &json!({"name": name, "algorithm": name}).to_string());
            let pem = &live.administer(&format!("/v1/keys/{name}/certificate"), "{}")["pem"];
            live.administer(
                &format!("/v1/keys/{name}/set-certificate"),
                &json!({"pem": pem}).to_string(),
            );
            let signer = live.runtime.block_on(client.signer(name)).unwrap();
            for format in [Format::ssh(), Format::cms(), Format::dsse()] {
                let signed = live
                    .runtime
                    .block_on(signer.sign_envelope(Content::bytes(CONTENT), &format))
                    .unwrap();
                let (bytes, is_ssh) = (signed.as_bytes(), signed.namespace().is_some());
                let bytes =
                    if is_ssh { der_of(str::from_utf8(bytes).unwrap()) } else { bytes.into() };
                originals.push(Original::Envelope {
                    bytes,
                    is_ssh,
                    signature: bare_signature(&signed).into(),
                });
            }
            let line = SshKey::new(signer.public_key(), "").unwrap().to_line();
            let (key_type, blob) = line.split_once(' ').unwrap();
            let blob = STANDARD.decode_to_vec(blob).unwrap();
            originals.extend(agent_messages(&blob).map(Original::AgentMessage));
            originals.push(Original::Key { key_type: key_type.into(), blob });
            keys.push(signer.public_key().clone());
        }
        Self { live, verifier: Verifier::offline(keys), originals }
    }
}

/// A request to sign a file, and one to log in.
fn agent_messages(key: &[u8]) -> [Vec<u8>; 2] {
    let strings = |parts: &[&[u8]]| -> Vec<u8> {
        parts.iter().flat_map(|part| tagged(&(part.len() as u32).to_be_bytes(), part)).collect()
    };
    let file = tagged(b"SSHSIG", strings(&[b"git", b"", b"sha256", &[7; 32]]));
    let method = strings(&[b"ada", b"ssh-connection", b"publickey"]);
    let login =
        [strings(&[b"session"]), vec![50], method, vec![1], strings(&[b"type", key])].concat();
    [file, login].map(|data| [vec![13], strings(&[key, &data]), vec![0, 0, 0, 4]].concat())
}

impl Target for Envelopes {
    fn seeds(&self) -> Vec<Vec<u8>> {
        (0..self.originals.len()).map(|choice| tagged(&[choice as u8], NO_EDIT)).collect()
    }

    fn check(&mut self, mut script: &[u8]) -> Option<()> {
        match choose(&mut script, &self.originals)? {
            Original::Envelope { bytes, is_ssh, signature } => {
                let mut bytes = edited(bytes, script);
                if *is_ssh {
                    bytes = pem::encode(&pem::Pem::new("SSH SIGNATURE", bytes)).into();
                }
                let envelope = Envelope::parse(&bytes).ok()??;
                let mut is_valid_for = |content| {
                    let verify = self.verifier.verify_envelope(Content::bytes(content), &envelope);
                    self.live.runtime.block_on(verify).unwrap().valid
                };
                assert!(!is_valid_for("other"));
                is_valid_for(CONTENT).then(|| assert_eq!(bare_signature(&envelope), signature))
            }
            Original::Key { key_type, blob } => {
                let line =
                    format!("{key_type} {}", STANDARD.encode_to_string(edited(blob, script)));
                SshKey::from_line(&line).ok().map(|(key, _)| assert_eq!(key.to_line(), line))
            }
            Original::AgentMessage(message) => {
                let message = edited(message, script);
                if let Ok(AgentRequest::Sign { data, .. }) = AgentRequest::parse(&message, false) {
                    assert!(data.starts_with(b"SSHSIG"));
                }
                AgentRequest::parse(&message, true).ok().map(drop)
            }
        }
    }
}
