//! Decides which files a command may overwrite. Secrets have too many formats to list, and some are
//! just random bytes, so a file is overwritten only if it holds the kind of output that the command
//! writes.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use lattisign_client::{Envelope, internal::SshKey};
use lattisign_core::{Algorithm, Backend, Family, PrivateKey, PublicKey};
use pkcs8::der::asn1::{AnyRef, UintRef};
use pkcs8::der::{Decode, Reader};
use serde_json::Value;
use zeroize::Zeroizing;

use crate::files::{is_standard, name, raw_or_base64, read_small};
use crate::key_file;

#[derive(Clone, Copy)]
pub(crate) enum OutputKind {
    Signature(Algorithm),
    PublicKey,
    Request,
    Certificate,
    Crl,
    /// An earlier ciphertext is never overwritten, because it may be the only way to recover its
    /// secret.
    Ciphertext,
}

impl OutputKind {
    /// Fails if writing to `path` would lose anything but an earlier result of this kind.
    pub(crate) fn check(self, path: &Path) -> Result<()> {
        if is_standard(path) || !path.is_file() {
            return Ok(());
        }
        let saved = read_small(path).map(Zeroizing::new);
        let saved = saved.with_context(|| format!("{} exists", name(path)))?;
        let (is_earlier, what) = match self {
            Self::Signature(signer) => (is_signature(&saved, path, signer), "a signature"),
            Self::PublicKey => (is_public_key(&saved), "a public key"),
            Self::Request => (is_only_pem(&saved, "CERTIFICATE REQUEST"), "a certificate request"),
            Self::Certificate => (is_only_pem(&saved, "CERTIFICATE"), "a certificate"),
            Self::Crl => (is_only_pem(&saved, "X509 CRL"), "a CRL"),
            Self::Ciphertext => (false, "empty"),
        };
        ensure!(
            saved.is_empty() || is_earlier,
            "{} exists and is not {what}; remove it or choose another --out",
            name(path)
        );
        Ok(())
    }
}

/// Only its length and its file's name tell a signature from other random bytes.
fn is_signature(saved: &[u8], path: &Path, signer: Algorithm) -> bool {
    let has_sig_extension = path
        .canonicalize()
        .is_ok_and(|path| path.extension().is_some_and(|extension| extension == "sig"));
    // Such a file counts even if it is damaged. It is none of our secrets, which are all
    // owner-only.
    if has_sig_extension && others_may_read(path) {
        return true;
    }
    if matches!(Envelope::parse(saved), Ok(Some(_)))
        && !String::from_utf8_lossy(saved).contains("PRIVATE KEY")
    {
        return true;
    }
    let Ok(bytes) = raw_or_base64(saved.to_vec()).map(Zeroizing::new) else { return false };
    if is_ecdsa_signature(&bytes) {
        return true;
    }
    let has_its_length = |algorithm: Algorithm| {
        let Some(max_length) = algorithm.max_signature_len() else { return false };
        match algorithm.family() {
            // Seeds, shared secrets and other programs' keys have the lengths of these signatures.
            Some(Family::Ed25519 | Family::Ecdsa(_)) => return false,
            Some(Family::Rsa(_)) if !has_sig_extension => return false,
            Some(Family::Rsa(_)) | None => {}
        }
        let min_length = match algorithm.name() {
            // BLISS signatures vary so much in length that the length alone is weak evidence.
            name if name.starts_with("BLISS") && !has_sig_extension && algorithm != signer => {
                return false;
            }
            name if name.starts_with("BLISS") => max_length - max_length / 5,
            name if name.contains("ECDSA") => max_length - 8,
            _ => max_length,
        };
        (min_length..=max_length).contains(&bytes.len())
    };
    let has_a_keys_length =
        Algorithm::all().any(|algorithm| algorithm.private_key_len() == bytes.len());
    Algorithm::all().any(has_its_length)
        && looks_random(&bytes)
        && (has_sig_extension || !has_a_keys_length)
}

/// It is a short sequence of two integers of about the same size, which no key is.
fn is_ecdsa_signature(bytes: &[u8]) -> bool {
    let sizes = AnyRef::from_der(bytes).and_then(|sequence| {
        sequence.sequence(|fields| {
            let mut size = || fields.decode::<UintRef<'_>>().map(|number| number.as_bytes().len());
            Ok::<_, pkcs8::der::Error>([size()?, size()?])
        })
    });
    sizes.is_ok_and(|sizes| sizes.iter().all(|size| (24..=66).contains(size)))
}

#[cfg(unix)]
fn others_may_read(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    path.metadata().is_ok_and(|metadata| metadata.mode() & 0o044 != 0)
}

#[cfg(not(unix))]
fn others_may_read(_: &Path) -> bool {
    false
}

/// Rules out text, DER and backups, which can have any length.
fn looks_random(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_err()
        && !key_file::is_encoded(bytes)
        && !bytes.starts_with(b"lattisign backup ")
}

fn is_public_key(saved: &[u8]) -> bool {
    is_only_pem(saved, "PUBLIC KEY")
        || serde_json::from_slice(saved).is_ok_and(|json| is_public_jwk(&json))
        // The round trip rules out a certificate, which `from_der` accepts too.
        || PublicKey::from_der(saved).is_ok_and(|key| key.to_der().as_deref() == Some(saved))
        || is_raw_public_key(saved)
        || str::from_utf8(saved).is_ok_and(is_own_ssh_keys)
}

/// Other lines, such as those of `authorized_keys`, are somebody's own work.
fn is_own_ssh_keys(text: &str) -> bool {
    let is_own = |line| {
        SshKey::from_line(line).is_ok_and(|(_, comment)| key_file::Label::parse(comment).is_some())
    };
    text.lines().all(is_own)
}

fn is_raw_public_key(saved: &[u8]) -> bool {
    let length = saved.len();
    // Too many random bytes pass for a key of Ed25519, RSA or SLH-DSA.
    let fitting = Algorithm::all().filter(|algorithm| {
        algorithm.public_key_len() == length
            && !algorithm.is_slh_dsa()
            && !matches!(algorithm.family(), Some(Family::Ed25519 | Family::Rsa(_)))
    });
    let accepted: Vec<_> =
        fitting.map(|algorithm| PublicKey::from_bytes(algorithm, saved).is_ok()).collect();
    // If a ciphertext or a private key can have this length too, every algorithm of that length
    // must accept the key.
    let is_shared = Algorithm::all().any(|algorithm| {
        algorithm.ciphertext_len() == Some(length) || algorithm.private_key_len() == length
    });
    looks_random(saved)
        && accepted.contains(&true)
        && !(is_shared && accepted.contains(&false))
        && !is_raw_private_key(saved)
}

/// A private key of one algorithm can be a valid public key of another, as GCKSign-V's often are
/// of BLISS-0.
fn is_raw_private_key(saved: &[u8]) -> bool {
    let backend = Backend::detect();
    Algorithm::all().any(|algorithm| PrivateKey::from_bytes(algorithm, saved, backend).is_ok())
}

fn is_public_jwk(json: &Value) -> bool {
    let Some(members) = json.as_object() else { return false };
    match json["keys"].as_array() {
        Some(set) => members.len() == 1 && set.iter().all(is_public_jwk),
        None => {
            let public = ["kty", "alg", "pub", "crv", "x", "y", "n", "e", "kid", "use", "key_ops"];
            json["kty"].is_string()
                && members.keys().all(|member| public.contains(&member.as_str()))
        }
    }
}

/// Whether the file holds only PEM blocks with this label, and the `#` lines of a bundle.
fn is_only_pem(saved: &[u8], label: &str) -> bool {
    let Ok(text) = str::from_utf8(saved) else { return false };
    let [begin, end] = ["BEGIN", "END"].map(|edge| format!("-----{edge} {label}-----"));
    let mut inside = false;
    let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    text.contains(&end)
        && lines.all(|line| {
            if inside {
                inside = line != end;
                !inside || !line.contains('-')
            } else {
                inside = line == begin;
                inside || line.is_empty() || line.starts_with('#')
            }
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Keys of other lengths are told apart by that alone.
    #[test]
    fn a_raw_private_key_is_never_taken_for_a_public_key_of_its_length() {
        let backend = Backend::detect();
        let mut ambiguous = 0;
        let is_lattice = |it: &Algorithm| it.family().is_none() && !it.is_slh_dsa();
        for private in Algorithm::all().filter(is_lattice) {
            let has_its_length =
                |public: &Algorithm| public.public_key_len() == private.private_key_len();
            for public in Algorithm::all().filter(is_lattice).filter(has_its_length) {
                ambiguous += 1;
                for seed in 0..32 {
                    let key = |algorithm: Algorithm| {
                        let seed = vec![seed; algorithm.seed_len().unwrap()];
                        PrivateKey::from_seed(algorithm, &seed).unwrap()
                    };
                    assert!(!is_public_key(&key(private).to_bytes(backend)), "{private} {seed}");
                    assert!(
                        is_public_key(key(public).public_key(backend).as_bytes()),
                        "{public} {seed}"
                    );
                }
            }
        }
        assert!(ambiguous > 0);
    }

    #[test]
    fn short_random_bytes_are_taken_for_no_key_and_no_signature() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("secret.bin");
        for length in [32, 48, 64, 65, 66, 70, 72, 96, 132, 256, 260, 512] {
            let mut secret = vec![0; length];
            getrandom::fill(&mut secret).unwrap();
            (secret[0], secret[length - 1]) = (0xff, 1);
            std::fs::write(&path, secret).unwrap();
            assert!(OutputKind::PublicKey.check(&path).is_err(), "{length}");
            for signer in Algorithm::all().filter(|algorithm| algorithm.family().is_some()) {
                assert!(OutputKind::Signature(signer).check(&path).is_err(), "{length} {signer}");
            }
        }
    }
}
