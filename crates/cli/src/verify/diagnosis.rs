//! Explains an invalid signature if the cause may be something other than a changed file.

use std::path::Path;

use lattisign_client::{Content, Verifier, internal};
use lattisign_core::{Algorithm, PreHash};
use lattisign_proto::v1;

use crate::files::{self, Unwrapped};
use crate::signing_options::{EncodingName, PaddingName, SigningOptions};

/// Looking for the right hash reads the file once for each, so it is done only up to this size.
const MAX_REHASHED_BYTES: u64 = 32 << 20;
/// It also verifies once for each key, so only this many of the newest are tried.
const MAX_REHASHED_KEYS: usize = 16;
const MAX_VERSIONS_NAMED: usize = 5;

/// Returns why a signature's length rules it out, worded to follow its file's name.
pub(super) fn wrong_length(signature: &Unwrapped, algorithms: &[Algorithm]) -> Option<String> {
    let Unwrapped { bytes, encoding, .. } = signature;
    if algorithms.iter().any(|algorithm| internal::has_possible_length(*algorithm, bytes)) {
        return None;
    }
    let (algorithm, length) = (algorithms[0], bytes.len());
    let expected = algorithm.max_signature_len().unwrap_or(0);
    let other = Algorithm::all().find(|other| other.max_signature_len() == Some(length));
    let hint = match other {
        Some(other) => format!("; it has the length of a signature of {other}"),
        None if length > expected && bytes[expected..].trim_ascii().is_empty() => {
            "; a line break was added after the raw bytes".into()
        }
        None => String::new(),
    };
    Some(format!(
        "holds {length} bytes{}, and a signature of {algorithm} has {}{expected}{hint}",
        encoding.map(|encoding| format!(" in {encoding}")).unwrap_or_default(),
        if internal::has_exact_length(algorithm) { "" } else { "at most " },
    ))
}

/// The outcome of trying the other ways in which a key can take a file.
pub(super) enum OtherInput {
    /// The ML-DSA or SLH-DSA signature is valid with this `--hash`, or with none.
    Valid(Option<PreHash>),
    /// The ECDSA or RSA signature is valid with these options.
    ValidClassical(SigningOptions),
    Invalid,
    /// The file is a stream, or too large to be read so often.
    NotTried,
}

/// Tries each hash of HashML-DSA and HashSLH-DSA, and the usual options of ECDSA and RSA, other
/// than `tried`. It makes no call.
pub(super) async fn try_other_inputs(
    verifier: &Verifier,
    file: &Path,
    (context, tried): (&str, SigningOptions),
    signature: &[u8],
) -> OtherInput {
    let keys_of = |wanted: fn(Algorithm) -> bool| {
        let keys =
            internal::known_public_keys(verifier).iter().filter(|key| wanted(key.algorithm()));
        Verifier::offline(keys.take(MAX_REHASHED_KEYS).cloned().collect())
    };
    let with_pre_hash = keys_of(|algorithm| algorithm.is_ml_dsa() || algorithm.is_slh_dsa());
    let classical =
        keys_of(|algorithm| algorithm.family().is_some() && algorithm.stand_in().is_some());
    if with_pre_hash.algorithms().is_empty() && classical.algorithms().is_empty() {
        return OtherInput::Invalid;
    }
    let is_small =
        |metadata: std::fs::Metadata| metadata.is_file() && metadata.len() <= MAX_REHASHED_BYTES;
    if files::is_standard(file) || !file.metadata().is_ok_and(is_small) {
        return OtherInput::NotTried;
    }
    let find = async |mut verifier: Verifier, candidates: Vec<SigningOptions>| {
        for options in candidates.into_iter().filter(|options| *options != tried) {
            let content = options.apply(Content::file(file), context);
            if verifier.verify(content, signature).await.is_ok_and(|verdict| verdict.valid) {
                return Some(options);
            }
        }
        None
    };
    let with_hash = |hash| SigningOptions { hash, ..SigningOptions::default() };
    let hashes = || [None].into_iter().chain(internal::PRE_HASHES.map(Some)).map(with_hash);
    if let Some(found) = find(with_pre_hash, hashes().collect()).await {
        return OtherInput::Valid(found.hash);
    }
    // The first are the key's default, and the three sizes of SHA-2.
    let usual = hashes().take(4).flat_map(|plain| {
        let (padding, encoding) = (Some(PaddingName::Pkcs1v15), Some(EncodingName::Raw));
        [plain, SigningOptions { padding, ..plain }, SigningOptions { encoding, ..plain }]
    });
    find(classical, usual.collect()).await.map_or(OtherInput::Invalid, OtherInput::ValidClassical)
}

/// Returns a verdict's text if the signer may be a version that no longer verifies. The server does
/// not give out such a version's public key, so that cannot be told from a wrong signature.
pub(super) fn withdrawn_signer(
    key: &v1::Key,
    claimed_version: Option<u32>,
    file: &str,
    signature_file: &str,
) -> Option<String> {
    let withdrawn = key.versions.iter().filter(|version| version.state != "enabled");
    let name = &key.name;
    if let Some(claimed) = claimed_version {
        let state = state_text(withdrawn.into_iter().find(|version| version.version == claimed)?);
        return Some(format!(
            "{signature_file} names version {claimed} of {name}, which is {state}, so its \
             signatures are no longer accepted"
        ));
    }
    let count = withdrawn.clone().count();
    let named = withdrawn.rev().take(MAX_VERSIONS_NAMED);
    let mut list: Vec<_> = named
        .map(|version| format!("version {} is {}", version.version, state_text(version)))
        .collect();
    if count > list.len() {
        list.push(format!("{} more are not enabled", count - list.len()));
    }
    (count > 0).then(|| {
        format!(
            "no enabled version of {name} signed {file}, and {}: {signature_file} is either by such \
             a version, whose signatures are no longer accepted, or does not match the file",
            list.join(", ")
        )
    })
}

fn state_text(version: &v1::KeyVersion) -> &str {
    if version.state == "pending_destruction" { "waiting to be destroyed" } else { &version.state }
}
