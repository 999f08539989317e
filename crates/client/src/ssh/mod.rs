//! OpenSSH's encodings of keys and signatures, and its agent's protocol.

mod agent;
mod key;
mod wire;

pub use agent::{AgentRequest, answer_agent};
pub(crate) use key::RSA_SHA512;
pub use key::{SSH_TYPES, SshKey, is_ssh_key_line};
pub(crate) use wire::{SSHSIG, SignedData, strings};
