//! Private keys under a password: PKCS#8 with PBES2, as OpenSSL writes it. It is all done here, so
//! no password reaches the server.

use std::env;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use lattisign_core::{Backend, PrivateKey};
use pem::{EncodeConfig, LineEnding, Pem};
use pkcs5::pbes2::{Kdf, Parameters};
use pkcs8::EncryptedPrivateKeyInfoRef;
use pkcs8::der::asn1::OctetStringRef;
use pkcs8::der::{AnyRef, Decode, Encode};
use pkcs8::spki::AlgorithmIdentifierRef;
use zeroize::Zeroizing;

use crate::files;

pub(crate) const VARIABLE: &str = "LATTISIGN_KEY_PASSWORD";
const LABEL: &str = "ENCRYPTED PRIVATE KEY";

/// OWASP's figure for PBKDF2 with SHA-256.
const ITERATIONS: u32 = 600_000;

// A file sets its own cost. These keep it to seconds.
const MOST_ITERATIONS: u32 = 10_000_000;
const MOST_SCRYPT_BYTES: u128 = 1 << 30;

#[derive(clap::Args)]
pub(crate) struct Password {
    /// A file whose first line is the key's password [default: the text of LATTISIGN_KEY_PASSWORD;
    /// then a prompt]
    #[arg(long, value_name = "FILE")]
    pub(crate) password_file: Option<PathBuf>,
}

impl Password {
    pub(crate) fn decrypt(&self, der: &[u8]) -> Result<PrivateKey> {
        const UNSUPPORTED: &str = "it is not encrypted with PBES2 and AES or Triple DES; \
            `openssl pkcs8 -topk8 -v2 aes-256-cbc` converts it";
        let info = EncryptedPrivateKeyInfoRef::from_der(der).ok().context(UNSUPPORTED)?;
        let parameters = info.encryption_algorithm.pbes2().context(UNSUPPORTED)?;
        check_cost(&parameters.kdf)?;

        let password = self.read()?;
        let mut buffer = Zeroizing::new(info.encrypted_data.as_bytes().to_vec());
        match wiping_stack(|| parameters.decrypt_in_place(&*password, &mut buffer)) {
            // One wrong password in 256 leaves valid padding behind.
            Ok(der) if AnyRef::from_der(der).is_ok() => {
                Ok(PrivateKey::from_der(der, Backend::detect())?)
            }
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

fn check_cost(kdf: &Kdf) -> Result<()> {
    if let Some(count) = kdf.pbkdf2().map(|pbkdf2| pbkdf2.iteration_count) {
        ensure!(
            count <= MOST_ITERATIONS,
            "it asks for {count} iterations of PBKDF2, and the limit is {MOST_ITERATIONS}"
        );
    }
    if let Some(scrypt) = kdf.scrypt() {
        let (n, r, p) = (scrypt.cost_parameter, scrypt.block_size, scrypt.parallelization);
        let bytes = 128 * u128::from(n) * u128::from(r) * u128::from(p);
        ensure!(
            n > 1 && n.is_power_of_two() && (1..=MOST_SCRYPT_BYTES).contains(&bytes),
            "it asks for scrypt with N={n}, r={r}, p={p}; N must be a power of two, \
             and 128·N·r·p at most 1 GiB"
        );
    }
    Ok(())
}

/// Whether this has the shape of an EncryptedPrivateKeyInfo, whatever the cipher.
pub(crate) fn is_encrypted(der: &[u8]) -> bool {
    let fields = AnyRef::from_der(der).and_then(|value| {
        value.sequence(|fields| {
            AlgorithmIdentifierRef::decode(fields)?;
            <&OctetStringRef>::decode(fields)
        })
    });
    fields.is_ok()
}

/// The DER of the encrypted key in `text`, if it has one.
pub(crate) fn encrypted_block(text: &str) -> Result<Option<Vec<u8>>> {
    // The text may be a key in the clear, which a search for `-` alone does not reveal.
    let labels = text.split('-').filter_map(|part| part.strip_prefix("BEGIN "));
    let keys: Vec<_> = labels.filter(|label| label.ends_with("PRIVATE KEY")).collect();
    if !keys.contains(&LABEL) {
        return Ok(None);
    }
    ensure!(keys.len() == 1, "there are {} private keys, not one", keys.len());
    let start = text.find(&format!("-----BEGIN {LABEL}")).unwrap_or(0);
    // The parser would take what stands above a blank line for headers.
    let lines: Vec<_> = text[start..].lines().filter(|line| !line.trim().is_empty()).collect();
    let block = pem::parse(lines.join("\n")).ok();
    let block = block.with_context(|| format!("the {LABEL} block is cut short, or not base64"))?;
    Ok(Some(block.into_contents()))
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

/// `pkcs5` leaves the derived key on the stack.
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

#[test]
fn a_file_cannot_ask_for_endless_work() {
    use pkcs5::pbes2::{Pbkdf2Params, ScryptParams};

    let pbkdf2 = |count| Pbkdf2Params::hmac_sha256(count, b"salt").unwrap();
    assert!(check_cost(&pbkdf2(MOST_ITERATIONS).into()).is_ok());
    assert!(check_cost(&pbkdf2(MOST_ITERATIONS + 1).into()).is_err());
    let allowed = |(cost_parameter, block_size, parallelization)| {
        let (salt, key_length) = (pbkdf2(1).salt, None);
        let scrypt = ScryptParams { salt, cost_parameter, block_size, parallelization, key_length };
        check_cost(&scrypt.into()).is_ok()
    };
    assert!(allowed((1 << 20, 8, 1)));
    assert!(
        ![(1 << 20, 8, 2), (1 << 63, 8, 1), (0, 8, 1), (6, 8, 1), (2, 0, 1)]
            .into_iter()
            .any(allowed)
    );
}
