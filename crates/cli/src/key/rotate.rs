//! `lattisign key rotate`.

use std::path::PathBuf;

use anyhow::Result;
use lattisign_client::Client;
use lattisign_core::{Algorithm, Family, StandIn, Tier};
use lattisign_proto::v1;

use super::create::JWT_ALGORITHMS;
use super::source::Source;
use crate::output::{self, Output};
use crate::password::Password;
use crate::time;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lattisign key rotate release
  lattisign key rotate release --algorithm MLDSA65-Ed25519-SHA512 --activate-after 7d
  lattisign key rotate release --import release-2.key
  lattisign key rotate release --import public-3.pem --verify-only

Importing a version, and changing to an algorithm outside the standard tier, need the grant admin.")]
pub(super) struct Args {
    /// The key's name
    name: String,
    /// How long the new version only verifies, such as 0, 10m or 2d [default: until every
    /// replica knows it]
    #[arg(long, value_name = "TIME", value_parser = time::seconds)]
    activate_after: Option<u32>,
    /// The new version's algorithm [default: that of an imported file; the newest version's]
    #[arg(long)]
    algorithm: Option<Algorithm>,
    /// The `alg` of an RSA jwt key's tokens [default: the newest version's; RS256]
    #[arg(long, value_name = "ALG", value_parser = JWT_ALGORITHMS, ignore_case = true)]
    jwt_algorithm: Option<String>,
    /// Import the version from a file, in any form that `key import` reads
    #[arg(long, value_name = "FILE", group = "secret")]
    import: Option<PathBuf>,
    /// Import it from a file with the raw bytes of a seed
    #[arg(long, value_name = "FILE", group = "secret")]
    seed: Option<PathBuf>,
    /// Import it from a file with the raw bytes of a private key
    #[arg(long, value_name = "FILE", group = "secret")]
    private_key: Option<PathBuf>,
    /// The file of --import is a public key or a certificate. Such a version never signs
    #[arg(long, requires = "import", conflicts_with_all = ["seed", "private_key"])]
    verify_only: bool,
    /// Fail unless the new version gets this number. Naming a version that only verifies adds the
    /// imported private half to it
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    version: Option<u32>,
    #[command(flatten)]
    password: Password,
}

pub(super) async fn run(args: Args, client: &Client, output: &Output) -> Result<()> {
    let mut request = v1::RotateKeyRequest {
        key: args.name.clone(),
        activate_after_seconds: args.activate_after,
        algorithm: args.algorithm.map(|algorithm| algorithm.to_string()).unwrap_or_default(),
        jwt_algorithm: args.jwt_algorithm.unwrap_or_default(),
        version: args.version.unwrap_or(0),
        ..Default::default()
    };
    // Both a check of raw bytes and a warning of change need the algorithm that the key has now.
    let before = client.call(v1::GetKeyRequest { key: args.name }).await;
    let previous = before.ok().and_then(|key| newest_algorithm(&key));
    let source = Source {
        file: args.import.as_deref(),
        seed: args.seed.as_deref(),
        private_key: args.private_key.as_deref(),
        verify_only: args.verify_only,
        password: &args.password,
    };
    if let Some(imported) = source.read(args.algorithm, previous.unwrap_or_default())? {
        request = imported.rotation(request);
    }
    let key = client.call(request).await?;

    let named = key.versions.iter().find(|version| Some(version.version) == args.version);
    let new = named.or(key.versions.last()).cloned().unwrap_or_default();
    let (name, number) = (&key.name, new.version);
    if new.verify_only {
        return output
            .print(&key, &format!("Added version {number} of {name}, which only verifies"));
    }
    let mut text =
        format!("Rotated {name}: version {number} signs from {}", time::show(new.activates_at));
    if let Some((old, new)) = previous.zip(newest_algorithm(&key)) {
        new.warning().into_iter().for_each(output::warn);
        if old != new {
            text += &format!(", with {new}");
            warnings_of_change(&key, old, new).into_iter().for_each(output::warn);
        }
    }
    output.print(&key, &text)
}

/// The algorithm that the server's next rotation would keep.
fn newest_algorithm(key: &v1::Key) -> Option<Algorithm> {
    let kept = || key.versions.iter().filter(|version| version.state != "destroyed");
    let newest = kept().rfind(|version| !version.verify_only).or(kept().next_back());
    // The first release names the algorithm only for the key.
    let name = newest.map(|version| &version.algorithm).filter(|name| !name.is_empty());
    name.unwrap_or(&key.algorithm).parse().ok()
}

/// Names the callers that cannot follow a change of algorithm as they are.
fn warnings_of_change(key: &v1::Key, old: Algorithm, new: Algorithm) -> Vec<String> {
    let mut warnings = vec![format!(
        "whoever uses the public key offline needs the new one, and a library that knows {new}"
    )];
    let inputs = match old.family() {
        _ if key.purpose != "sign" => None,
        Some(Family::Ecdsa(_) | Family::Rsa(_)) => Some(
            "a digest (Transit's `prehashed`, as cosign does), `hash`, `padding` or `encoding`",
        ),
        _ if old.is_ml_dsa() && !new.is_ml_dsa() => Some("`mu`, a digest or a context"),
        _ if matches!(old.stand_in(), Some(StandIn::Digest(_))) => {
            Some("a digest (Transit's `prehashed`)")
        }
        _ => None,
    };
    warnings.extend(inputs.map(|inputs| {
        format!("callers that send {inputs} are refused where {new} does not take it; they can send the message, or name the old version")
    }));
    let is_open = |version: &v1::KeyVersion| {
        let algorithm = version.algorithm.parse().ok().map(Algorithm::tier);
        version.state == "enabled" && algorithm == Some(Tier::Classical)
    };
    if new.tier() != Tier::Classical && key.versions.iter().any(is_open) {
        warnings.push(
            "a quantum computer could forge under the classical versions until they are disabled; \
             `lattisign key list` shows when they were last used"
                .into(),
        );
    }
    warnings
}
