//! A `ca` key's certificate revocation list. Anyone may ask for that of a published key, so a list is
//! signed once and then served from memory.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use lattisign_proto::v1;

use super::bundle::PemFile;
use super::call::Call;
use super::requests::work_of;
use super::state::Service;
use crate::audit::{Digest, Record};
use crate::clock::{unix_now, unix_seconds};
use crate::error::{Code, Result};
use crate::formats::x509::Authority;
use crate::keyring::{CachedCrl, Key, Version};
use crate::model::Purpose;
use crate::pool::{Cost, Engine, Work};
use crate::telemetry::CoreOperation::Sign;

const MAX_AGE_SECONDS: i64 = 3600;
const MICROS_PER_ENTRY: usize = 20;

impl Service {
    pub(crate) async fn get_crl(
        &self,
        call: &Call,
        request: v1::GetCrlRequest,
    ) -> Result<PemFile<v1::GetCrlResponse>> {
        let key = self.read_key(call, &request.key).await?;
        let version = self.version_for(Purpose::Ca, &key, |key| key.version(request.version))?;
        // Callers who ask at once wait here for one signature.
        let mut cache = version.crl.get_or_init(Box::default).lock().await;
        let pem = match cache.as_ref().filter(|crl| unix_now() <= crl.fresh_until) {
            Some(crl) => crl.pem.clone(),
            None => cache.insert(self.new_crl(call, key, version.clone()).await?).pem.clone(),
        };
        Ok(PemFile { pem, message: |pem| v1::GetCrlResponse { pem } })
    }

    async fn new_crl(
        &self,
        call: &Call,
        key: Arc<Key>,
        version: Arc<Version>,
    ) -> Result<CachedCrl> {
        self.require_audit()?;
        version.private_key()?;
        let (name, number, engine) = (key.name.clone(), version.number, self.pool.engine.clone());
        let entries = key.record.certificates(&name, number)?.revoked.len();
        let cost = (engine.cost(Sign, version.algorithm(), 0))
            .and_then(Cost::new(entries * MICROS_PER_ENTRY, 0));
        let (crl, output) =
            self.offload(call, cost, move || sign(&engine, &key, version)).await??;
        let record = Record { key: &name, version: Some(number), output, ..call.record(Code::Ok) };
        self.write_audit(&[record]).await?;
        Ok(crl)
    }
}

fn sign(
    engine: &Engine,
    key: &Arc<Key>,
    version: Arc<Version>,
) -> Result<(CachedCrl, Option<Digest>)> {
    let (name, time) = (&key.name, SystemTime::now());
    let certificates = key.record.certificates(name, version.number)?;
    let public = &engine.public_key(&version);
    let authority = Authority { name, version: version.number, key: public, certificates };
    let draft =
        authority.crl(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64)?;
    let signed = work_of(&draft, key.clone(), version).run_one(engine)?;
    let (pem, now) = (draft.into_pem(&signed.signature)?, unix_seconds(time));
    let expiries = certificates.revoked.values().filter_map(|revocation| revocation.expires_at);
    let fresh_until = expiries.filter(|end| now <= *end).fold(now + MAX_AGE_SECONDS, i64::min);
    let output = Digest::of_pem(&pem);
    Ok((CachedCrl { pem: pem.into(), fresh_until }, output))
}
