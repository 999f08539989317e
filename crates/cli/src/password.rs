//! Private keys under a password. They are encrypted and decrypted here, so no password reaches the
//! server.

mod cipher;
mod encrypted;
mod kdf;

use std::env;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use lattisign_core::{Backend, PrivateKey};
use pem::{EncodeConfig, LineEnding, Pem};
use pkcs5::pbes2::Parameters;
use pkcs8::EncryptedPrivateKeyInfoRef;
use pkcs8::der::Encode;
use pkcs8::der::asn1::OctetStringRef;
use zeroize::Zeroizing;

pub(crate) use self::encrypted::EncryptedKey;
use crate::files;

pub(crate) const VARIABLE: &str = "LATTISIGN_KEY_PASSWORD";
const LABEL: &str = "ENCRYPTED PRIVATE KEY";

/// OWASP's figure for PBKDF2 with SHA-256.
const ITERATIONS: u32 = 600_000;

#[derive(clap::Args)]
pub(crate) struct Password {
    /// A file whose first line is the key's password [default: the text of LATTISIGN_KEY_PASSWORD;
    /// then a prompt]
    #[arg(long, value_name = "FILE")]
    pub(crate) password_file: Option<PathBuf>,
}

impl Password {
    pub(crate) fn decrypt(&self, key: &EncryptedKey) -> Result<PrivateKey> {
        let password = self.read()?;
        match wiping_stack(|| key.decrypt(&password)) {
            Some(der) => Ok(PrivateKey::from_der(&der, Backend::detect())?),
            _ if password.is_empty() => bail!("the password is wrong: it is empty"),
            _ if password.trim() != *password => {
                bail!("the password is wrong; the white space around it counts as part of it")
            }
            _ => bail!("the password is wrong, or the key is damaged"),
        }
    }

    /// A password to encrypt with. One that is typed is asked for twice.
    pub(crate) fn choose(&self) -> Result<Zeroizing<String>> {
        let password = self.read()?;
        ensure!(!password.is_empty(), "the password is empty");
        if self.password_file.is_none() && env::var_os(VARIABLE).is_none() {
            ensure!(prompt("The same again: ")? == password, "the two passwords differ");
        }
        Ok(password)
    }

    fn read(&self) -> Result<Zeroizing<String>> {
        if let Some(path) = &self.password_file {
            let text = Zeroizing::new(files::read_text(path)?);
            return Ok(Zeroizing::new(
                text.split(['\r', '\n']).next().unwrap_or_default().to_owned(),
            ));
        }
        match env::var_os(VARIABLE).map(|value| value.into_string().map(Zeroizing::new)) {
            Some(password) => password.ok().with_context(|| format!("{VARIABLE} is not UTF-8")),
            None => prompt("The key's password: "),
        }
    }
}

fn prompt(question: &str) -> Result<Zeroizing<String>> {
    ensure!(io::stderr().is_terminal(), "a password is needed: use --password-file or {VARIABLE}");
    rpassword::prompt_password(question).map(Zeroizing::new).context("cannot read the password")
}

/// An EncryptedPrivateKeyInfo in the form that most readers take.
pub(crate) fn encrypt(der: &[u8], password: &str) -> Result<Vec<u8>> {
    let mut random = [[0; 16]; 2];
    getrandom::fill(random.as_flattened_mut()).map_err(|_| lattisign_core::Error::Random)?;
    let [salt, iv] = random;
    let parameters = Parameters::generate_pbkdf2_sha256_aes256cbc(ITERATIONS, &salt, iv)?;
    let encrypted = wiping_stack(|| parameters.encrypt(password, der))?;
    let encrypted_data = OctetStringRef::new(&encrypted)?;
    let info =
        EncryptedPrivateKeyInfoRef { encryption_algorithm: parameters.into(), encrypted_data };
    Ok(info.to_der()?)
}

pub(crate) fn to_pem(encrypted: Vec<u8>) -> String {
    let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
    pem::encode_config(&Pem::new(LABEL, encrypted), config)
}

/// Runs `work`, and then erases the derived keys that the ciphers leave on the stack.
fn wiping_stack<R>(work: impl FnOnce() -> R) -> R {
    // Inlined, the work would use this frame, which is above what is wiped.
    #[inline(never)]
    fn in_own_frame<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
    let result = in_own_frame(work);
    zeroize::zeroize_stack::<{ 64 << 10 }>();
    result
}
