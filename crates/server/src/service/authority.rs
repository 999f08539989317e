//! Storing a version's certificate chain, and issuing and revoking certificates.

use std::sync::Arc;

use lattisign_proto::v1;

use super::call::Call;
use super::state::Service;
use super::transaction::{AuditNote, Change};
use crate::auth::Action;
use crate::clock::unix_now;
use crate::error::{Error, Result};
use crate::formats::x509::{Chain, Role, Serial};
use crate::model::{KeyRecord, Purpose, Revocation};
use crate::pool::Cost;
use crate::store::EditContext;

/// Checking the signatures of the longest chain takes about this long.
const CHAIN_MICROS: usize = 5000;

impl Service {
    pub(crate) async fn set_certificate(
        self: &Arc<Self>,
        call: &Call,
        v1::SetCertificateRequest { key: name, version, pem }: v1::SetCertificateRequest,
    ) -> Result<v1::Key> {
        self.replica.sync_if_shared().await;
        let key = self.find_key(call, Action::Manage, &name).await?;
        key.record.purpose.require_certifiable(&name)?;
        let (version, is_ca) = (key.version(version)?.clone(), key.record.purpose == Purpose::Ca);
        let (number, engine) = (version.number, self.pool.engine.clone());
        let cost = Cost::new(CHAIN_MICROS, pem.len());
        let read = move || Chain::read(&pem, &engine.public_key(&version), is_ca, unix_now());
        let chain = self.offload(call, cost, read).await??;
        // The chain holds the constraints that bind whoever manages the key.
        let may_replace =
            if is_ca { call.principal.authorize(Action::AdministerAll, &name) } else { Ok(()) };
        let store = move |key: &mut KeyRecord, EditContext { name, .. }: EditContext<'_>| {
            if key.certificates(name, number).is_ok_and(|old| old.chain != chain.encoded) {
                may_replace?;
            }
            let (own, expires_at) = (chain.own(), chain.expires_at());
            let (serial, subject) = (own.serial_number(), own.subject());
            let detail = format!("serial={serial} expires_at={expires_at} subject={subject}");
            key.set_chain(name, number, chain.encoded, expires_at)?;
            Ok(AuditNote::new(number, detail))
        };
        let stored = self.edit_and_describe(call, &name, store).await;
        self.audit_if_denied(call, &name, stored).await
    }

    pub(crate) async fn issue_certificate(
        &self,
        call: &Call,
        request: v1::IssueCertificateRequest,
    ) -> Result<v1::IssueCertificateResponse> {
        // A new authority can issue without this server.
        if Role::named(&request.profile).is_ok_and(|role| role == Role::Ca) {
            self.authorize(call, Action::Manage, &request.key).await?;
        }
        self.run(call, request).await
    }

    pub(crate) async fn revoke_certificate(
        self: &Arc<Self>,
        call: &Call,
        request: v1::RevokeCertificateRequest,
    ) -> Result<v1::RevokeCertificateResponse> {
        let name = &request.key;
        self.find_key(call, Action::Issue, name)
            .await?
            .record
            .purpose
            .require(Purpose::Ca, name)?;
        let serial = Serial::parse(&request.serial)?;
        let (version, expires_at) = origin(&serial, name, request.version)?;
        let (serial, logged) = (serial.to_string(), serial.to_string());
        let revoke = move |key: &mut KeyRecord, EditContext { name, now, .. }: EditContext<'_>| {
            key.revoke_certificate(name, version, &logged, Revocation { at: now, expires_at })?;
            Ok(AuditNote { version, serial: logged, ..AuditNote::default() })
        };
        let key = self.edit_key(Change::new(call, name), revoke).await?;
        let revocation = key.certificates(name, version)?.revoked.get(&serial);
        let revoked_at = revocation.map_or(0, |revocation| revocation.at);
        Ok(v1::RevokeCertificateResponse { serial, version, revoked_at })
    }
}

/// The version that issued a certificate, and its expiry if that is known. `stated` is the request's
/// version, or 0.
fn origin(serial: &Serial, key: &str, stated: u32) -> Result<(u32, Option<i64>)> {
    match serial.origin(key) {
        Some((version, expires_at)) if stated == 0 || stated == version => {
            Ok((version, Some(expires_at)))
        }
        Some((version, _)) => Err(Error::Invalid(format!(
            "version {version} issued this certificate, and not version {stated}"
        ))),
        None if stated != 0 => Ok((stated, None)),
        None => Err(Error::Invalid(format!(
            "the key `{key}` did not issue the serial {serial} here; if another program issued it \
             with this key, give `version`"
        ))),
    }
}
