//! Issuing a certificate from a request.

use std::sync::Arc;

use lattisign_proto::v1;

use super::certificates::work_of;
use crate::audit::{Digest, Record};
use crate::auth::Action;
use crate::clock::unix_now;
use crate::error::Result;
use crate::formats::x509::{Authority, Order, Request, Role, chain_pem};
use crate::keyring::Key;
use crate::model::Purpose;
use crate::pool::{Cost, Task, Work};
use crate::service::key_request::{KeyRequest, Prepared};
use crate::service::state::Service;
use crate::telemetry::CoreOperation::Sign;

/// Parsing the request and the chain, and checking the request's signature, take about this long.
const CHECKING_MICROS: usize = 1000;

impl KeyRequest for v1::IssueCertificateRequest {
    /// The request's signature must be checked before there is anything to sign, so both are one task.
    type Work = Task<Self::Reply>;
    type Reply = v1::IssueCertificateResponse;

    const ACTION: Action = Action::Issue;

    fn key(&self) -> &str {
        &self.key
    }

    fn prepare(&self, service: &Service, key: Arc<Key>) -> Result<Prepared<Self>> {
        let version =
            service.version_for(Purpose::Ca, &key, |key| key.signing_version(self.version))?;
        let (role, wanted) = (Role::named(&self.profile)?, self.clone());
        let signing = service.pool.engine.cost(Sign, version.algorithm(), self.csr_pem.len());
        let cost = signing.and_then(Cost::new(CHECKING_MICROS, 0));
        Ok(Prepared::new(Task::new(cost, move |engine| {
            let (name, number) = (&key.name, version.number);
            let certificates = key.record.certificates(name, number)?;
            let request = Request::read(&wanted.csr_pem)?;
            let order = Order {
                role,
                ttl_seconds: wanted.ttl_seconds,
                path_length: wanted.path_length,
                permitted_names: &wanted.permitted_names,
                excluded_names: &wanted.excluded_names,
            };
            let public = &engine.public_key(&version);
            let authority = Authority { name, version: number, key: public, certificates };
            let (draft, serial, expires_at) = authority.issue(&request, &order, unix_now())?;
            let signed = work_of(&draft, key.clone(), version).run_one(engine)?;
            Ok(v1::IssueCertificateResponse {
                pem: draft.into_pem(&signed.signature)?,
                chain_pem: chain_pem(&certificates.chain),
                serial: serial.to_string(),
                version: number,
                expires_at,
                subject: request.subject_text,
                sans: request.san_texts,
            })
        })))
    }

    fn version(&self) -> u32 {
        self.version
    }

    fn audit_success<'a>(&'a self, reply: &'a Self::Reply, record: Record<'a>) -> Record<'a> {
        Record {
            version: Some(reply.version),
            output: Digest::of_pem(&reply.pem),
            detail: Role::named(&self.profile).map_or("", Role::name),
            ttl_seconds: (reply.expires_at - unix_now()).try_into().ok(),
            serial: &reply.serial,
            subject: &reply.subject,
            sans: &reply.sans,
            ..record
        }
    }
}
