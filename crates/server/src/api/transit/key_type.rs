//! Vault's names for algorithms.

use lattisign_core::{Algorithm, Family};

use crate::error::{Error, Result};

const HOW_TO_NAME_A_TYPE: &str = "give `type` `ml-dsa` with `parameter_set` 44, 65 or 87, or the \
     name of a signature algorithm, such as `mldsa-65`, `MLDSA65-Ed25519-SHA512` or `ecdsa-p256`";

pub(super) fn refusal(why: &str) -> Error {
    Error::invalid(format!("{why}: {HOW_TO_NAME_A_TYPE}"))
}

/// Reads `type` and `parameter_set`.
pub(super) fn parse(kind: &str, set: &str) -> Result<Algorithm> {
    let kind = kind.to_ascii_lowercase();
    let name = match kind.as_str() {
        "" => return Err(refusal("the default key type, AES, is not supported")),
        "hybrid" => return Err(refusal(OWN_HYBRIDS)),
        "ml-dsa" if ["44", "65", "87"].contains(&set) => format!("ml-dsa-{set}"),
        "ml-dsa" => return Err(refusal("`parameter_set` is missing or unknown")),
        kind => kind.replacen("mldsa-", "ml-dsa-", 1),
    };
    let algorithm = name.parse::<Algorithm>().ok().filter(|algorithm| !algorithm.is_kem());
    let algorithm =
        algorithm.ok_or_else(|| refusal(&format!("unsupported key type `{kind:.64}`")))?;
    if !set.is_empty() && name.strip_prefix("ml-dsa-") != Some(set) {
        return Err(refusal("`parameter_set` does not agree with `type`"));
    }
    Ok(algorithm)
}

pub(super) const OWN_HYBRIDS: &str = "Vault's own `hybrid` keys are not supported";

/// Returns `type` and `parameter_set`. Algorithms that Vault lacks go by their own names.
pub(super) fn of(algorithm: Algorithm) -> (String, Option<&'static str>) {
    match algorithm.name().strip_prefix("ML-DSA-") {
        Some(set) => ("ml-dsa".into(), Some(set)),
        None => (algorithm.name().to_ascii_lowercase(), None),
    }
}

/// The `name` of a version.
pub(super) fn version_name(algorithm: Algorithm) -> String {
    match algorithm.family() {
        Some(Family::Ecdsa(curve)) => curve.name.into(),
        _ => algorithm.name().to_ascii_lowercase(),
    }
}
