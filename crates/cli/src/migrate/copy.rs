//! Copies one key. Each step starts from what the server has, so a run can resume any earlier one.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use lattisign_client::internal::decode_public_key;
use lattisign_client::{Client, Code, Error};
use lattisign_core::PublicKey;
use lattisign_proto::v1;

use super::report::{Entry, Outcome};
use super::source::{self, Description};
use super::vault::{Unreachable, Vault};
use crate::imported::Imported;

type Versions = BTreeMap<u32, PublicKey>;

pub(super) struct Copier {
    pub(super) vault: Vault,
    client: Client,
    dry_run: bool,
}

impl Copier {
    pub(super) async fn new(vault: Vault, client: Client, dry_run: bool) -> Result<Self> {
        // Only an admin may import later versions, and a key must not be left with its first alone.
        let needs_admin = v1::ListTokensRequest { page_size: 1, ..Default::default() };
        client.call(needs_admin).await.context("migrating needs the grant `admin`")?;
        Ok(Self { vault, client, dry_run })
    }

    /// A key's own failure is in its entry. An error means that a server is out of reach.
    pub(super) async fn copy(&mut self, name: &str) -> Result<Entry> {
        let mut entry = Entry { name: name.into(), ..Entry::default() };
        let Err(error) = self.try_copying(&mut entry).await else { return Ok(entry) };
        if error.is::<Unreachable>()
            || matches!(error.downcast_ref(), Some(Error::Unreachable { .. }))
        {
            return Err(
                error.context(format!("stopped at the key {name:?}; run this again to go on"))
            );
        }
        Ok(Entry { outcome: Outcome::Failed, notes: vec![format!("{error:#}")], ..entry })
    }

    async fn try_copying(&mut self, entry: &mut Entry) -> Result<()> {
        let name = &entry.name.clone();
        let source = Description::read(&mut self.vault, name).await?;
        if !source.supports_signing {
            entry.outcome = Outcome::Skipped;
            entry.notes.push(format!("a key of the type {} does not sign", source.kind()));
            return Ok(());
        }
        let algorithm = source.algorithm()?;
        entry.algorithm = algorithm.to_string();
        let versions = source.public_keys(algorithm)?;
        let mut key = self.find(name).await?;
        if let Some(key) = &key {
            self.require_same(key, &versions).await?;
        }
        let is_new = key.is_none();
        for (&number, public) in &versions {
            let held = key.as_ref().and_then(|key| key.versions.get(number as usize - 1));
            let lacks_private_half =
                |held: &v1::KeyVersion| held.verify_only && held.state == "enabled";
            if held.is_some_and(|held| !(source.exportable && lacks_private_half(held))) {
                continue;
            }
            if !self.dry_run {
                let imported = match self.export(&source, name, number, public).await? {
                    Some(imported) => imported,
                    None if held.is_some() => continue,
                    None => Imported::public(public)?,
                };
                key = Some(self.import(&source, name, number, key.is_none(), imported).await?);
            }
            entry.copied_versions.push(number);
        }
        let settings = key.as_ref().and_then(|key| changed_settings(key, &source, &versions));
        entry.outcome = match (is_new, entry.copied_versions.is_empty() && settings.is_none()) {
            (true, _) => Outcome::Copied,
            (false, false) => Outcome::Updated,
            (false, true) => Outcome::Unchanged,
        };
        if let Some(mut key) =
            key.clone().filter(|_| !self.dry_run && entry.outcome != Outcome::Unchanged)
        {
            if let Some(settings) = settings {
                key = self.client.call(settings).await?;
            }
            self.require_same(&key, &versions).await.context("the copy failed its check")?;
        }
        let signs = |version: &v1::KeyVersion| version.state == "enabled" && !version.verify_only;
        let has_signer = key.as_ref().is_some_and(|key| key.versions.iter().any(signs));
        entry.needs_rotation = !(has_signer || (self.dry_run && source.exportable));
        entry.notes = notes(entry, &source, &versions);
        Ok(())
    }

    async fn find(&self, name: &str) -> Result<Option<v1::Key>> {
        match self.client.call(v1::GetKeyRequest { key: name.into() }).await {
            Err(Error::Status { code: Code::NotFound, .. }) => Ok(None),
            found => Ok(Some(found?)),
        }
    }

    /// Compares every version that both sides have. The server derives its public keys from the
    /// secrets that it has stored.
    async fn require_same(&self, key: &v1::Key, versions: &Versions) -> Result<()> {
        const LEFT: &str = "it is left as it is";
        ensure!(key.state == "enabled", "the key of that name here is {}; {LEFT}", key.state);
        ensure!(key.purpose == "sign", "a different key has that name here; {LEFT}");
        let mut compared = 0;
        for held in key.versions.iter().filter(|held| held.state == "enabled") {
            let Some(public) = versions.get(&held.version) else { continue };
            let request = v1::GetPublicKeyRequest { key: key.name.clone(), version: held.version };
            if decode_public_key(&self.client.call(request).await?)? != *public {
                let cause = match compared {
                    0 => "a different key has that name here",
                    _ => "the key was rotated both here and in Vault",
                };
                bail!("{cause}: version {} differs; {LEFT}", held.version);
            }
            compared += 1;
        }
        ensure!(
            compared > 0,
            "a key has that name here, with no enabled version that Vault lists too, so it may be \
             a different one; {LEFT}"
        );
        Ok(())
    }

    async fn export(
        &mut self,
        source: &Description,
        name: &str,
        number: u32,
        public: &PublicKey,
    ) -> Result<Option<Imported>> {
        if !source.exportable {
            return Ok(None);
        }
        Ok(source::export(&mut self.vault, name, number, public)
            .await?
            .as_ref()
            .map(Imported::private))
    }

    async fn import(
        &self,
        source: &Description,
        name: &str,
        number: u32,
        is_first: bool,
        imported: Imported,
    ) -> Result<v1::Key> {
        let imported = if is_first {
            let settings = v1::CreateKeyRequest {
                name: name.into(),
                first_version: number,
                exportable: source.exportable,
                ..Default::default()
            };
            self.client.call(imported.creation(settings)).await
        } else {
            // The version signs in Vault already, so it has no reason to wait here.
            let settings = v1::RotateKeyRequest {
                key: name.into(),
                version: number,
                activate_after_seconds: Some(0),
                ..Default::default()
            };
            self.client.call(imported.rotation(settings)).await
        };
        imported.with_context(|| format!("cannot import version {number}"))
    }
}

/// Once a key has a version that Vault lacks, its settings are managed here. Until then they follow
/// Vault's, except that a minimum version is never lowered.
fn changed_settings(
    key: &v1::Key,
    source: &Description,
    versions: &Versions,
) -> Option<v1::UpdateKeyRequest> {
    if !versions.contains_key(&(key.versions.len() as u32)) {
        return None;
    }
    let oldest_enabled = key.versions.iter().find(|version| version.state == "enabled")?.version;
    let above = |wanted: u32, held: u32| Some(wanted).filter(|wanted| *wanted > held);
    let request = v1::UpdateKeyRequest {
        min_verifying_version: above(source.min_decryption_version, oldest_enabled),
        min_signing_version: above(source.min_encryption_version, key.min_signing_version),
        deletion_allowed: Some(source.deletion_allowed)
            .filter(|allowed| *allowed != key.deletion_allowed),
        rotation_period_seconds: Some(source.auto_rotate_period)
            .filter(|period| *period != key.rotation_period_seconds),
        ..Default::default()
    };
    (request != v1::UpdateKeyRequest::default())
        .then(|| v1::UpdateKeyRequest { key: key.name.clone(), ..request })
}

fn notes(entry: &Entry, source: &Description, versions: &Versions) -> Vec<String> {
    let (name, first) = (&entry.name, versions.keys().next().copied().unwrap_or(1));
    let notes = [
        entry.needs_rotation.then(|| {
            format!(
                "Vault does not export it, so only its public halves come over. It verifies, and \
                 needs a rotation before it signs: `lattisign key rotate {name}`"
            )
        }),
        (entry.outcome == Outcome::Copied && source.min_available_version.max(1) < first).then(|| {
            format!(
                "Vault hides the versions below its min_decryption_version, {first}, so here they \
                 count as destroyed"
            )
        }),
        (source.auto_rotate_period > 0 && entry.outcome != Outcome::Unchanged).then(|| {
            "it rotates by itself, in Vault and here; move its callers before either rotation, or \
             the two histories part"
                .into()
        }),
    ];
    notes.into_iter().flatten().collect()
}
