//! What a certificate authority may issue, and its CRL.

use der::referenced::OwnedToRef;
use lattisign_core::PublicKey;
use x509_cert::builder::CrlBuilder;
use x509_cert::crl::RevokedCert;
use x509_cert::ext::pkix::{BasicConstraints, NameConstraints, SubjectKeyIdentifier};
use x509_cert::serial_number::SerialNumber;

use super::chain::{Chain, extension};
use super::constraints;
use super::draft::{BACKDATING_SECONDS, Draft, time};
use super::profile::{Profile, Role};
use super::request::Request;
use super::serial::Serial;
use super::signer::Signer;
use crate::error::{Error, Result};
use crate::model::Certificates;

const DAY: i64 = 24 * 3600;
const DEFAULT_LIFETIME: i64 = 90 * DAY;
const DEFAULT_CA_LIFETIME: i64 = 1826 * DAY;
/// A verifier that fetches the CRL daily outlasts an outage over a weekend.
const CRL_LIFETIME: i64 = 3 * DAY;

/// One version of a `ca` key.
pub(crate) struct Authority<'a> {
    pub(crate) name: &'a str,
    pub(crate) version: u32,
    pub(crate) key: &'a PublicKey,
    pub(crate) certificates: &'a Certificates,
}

/// What the caller asks for, beyond its request.
pub(crate) struct Order<'a> {
    pub(crate) role: Role,
    /// 0 chooses the default.
    pub(crate) ttl_seconds: u32,
    pub(crate) path_length: u32,
    pub(crate) permitted_names: &'a [String],
    pub(crate) excluded_names: &'a [String],
}

impl Authority<'_> {
    /// Returns the certificate, its serial and its expiry.
    pub(crate) fn issue(
        &self,
        request: &Request,
        order: &Order<'_>,
        now: i64,
    ) -> Result<(Draft, Serial, i64)> {
        let (chain, is_ca) =
            (Chain::stored(self.certificates.chain.clone())?, order.role == Role::Ca);
        let own_constraints = constraints::parse(order.permitted_names, order.excluded_names)?;
        if !is_ca && (own_constraints.is_some() || order.path_length != 0) {
            return Err(Error::invalid("`path_length` and name constraints need the profile `ca`"));
        }
        check_names(&chain, request, order.role)?;
        let own = chain.own();
        let key_id = match extension(own)? {
            Some(id) => id,
            // The CRL's builder derives it in the same way.
            None => SubjectKeyIdentifier::try_from(own.subject_public_key_info().owned_to_ref())?,
        };
        let profile = Profile {
            subject: request.subject.clone(),
            sans: request.sans.clone(),
            role: order.role,
            path_length: is_ca.then(|| path_length(&chain, order.path_length)).transpose()?,
            constraints: own_constraints,
            issuer: Some((own.subject().clone(), key_id)),
        };
        let expires_at = self.expiry(order, now)?;
        let serial = Serial::new(self.name, self.version, expires_at)?;
        let draft = profile.certificate(&request.key, self.key, &serial.0, now..=expires_at)?;
        Ok((draft, serial, expires_at))
    }

    /// The CRL at the time `now_micros`. That is also its number, which so grows on every replica.
    pub(crate) fn crl(&self, now_micros: u64) -> Result<Draft> {
        let (chain, now) =
            (Chain::stored(self.certificates.chain.clone())?, (now_micros / 1_000_000) as i64);
        let mut entries = Vec::new();
        for (serial, revocation) in &self.certificates.revoked {
            if revocation.is_needed(now) {
                entries.push(RevokedCert {
                    serial_number: SerialNumber::new(&Serial::parse(serial)?.0)?,
                    // No entry may be later than its list.
                    revocation_date: time(revocation.at.min(now) - BACKDATING_SECONDS)?,
                    crl_entry_extensions: None,
                });
            }
        }
        let (issuer, start) = (chain.own_certificate(), time(now - BACKDATING_SECONDS)?);
        let mut builder: CrlBuilder =
            CrlBuilder::new_with_this_update(issuer, now_micros.try_into()?, start)?
                .with_next_update(Some(time(now + CRL_LIFETIME)?));
        // RFC 5280 forbids an empty list.
        if !entries.is_empty() {
            builder = builder.with_certificates(entries.into_iter());
        }
        Draft::new(builder, Signer::new(self.key)?, "X509 CRL")
    }

    fn expiry(&self, order: &Order<'_>, now: i64) -> Result<i64> {
        let (name, end) = (self.name, self.certificates.expires_at);
        let (left, end_text) = (end - now, time(end)?);
        let default = if order.role == Role::Ca { DEFAULT_CA_LIFETIME } else { DEFAULT_LIFETIME };
        match i64::from(order.ttl_seconds) {
            _ if left <= 0 => Err(Error::Precondition(format!(
                "the chain of the key `{name}` expired at {end_text}; store a new one"
            ))),
            0 => Ok(now + default.min(left)),
            seconds if seconds <= left => Ok(now + seconds),
            _ => Err(Error::Invalid(format!(
                "the certificate would outlast its issuer, which expires at {end_text}; \
                 `ttl_seconds` can be at most {left}"
            ))),
        }
    }
}

fn check_names(chain: &Chain, request: &Request, role: Role) -> Result<()> {
    let is_ca = role == Role::Ca;
    if is_ca && request.subject.is_empty() {
        return Err(Error::invalid("an authority's request needs a subject"));
    }
    // Verifiers would take such a certificate for the authority's own, and check it less.
    if !is_ca && chain.iter().any(|above| *above.subject() == request.subject) {
        return Err(Error::invalid("the request's subject is that of an authority in the chain"));
    }
    let names = constraints::names_of(&request.subject, &request.sans, is_ca);
    for above in chain.iter() {
        let Some(constraints) = extension::<NameConstraints>(above)? else { continue };
        constraints::check(&constraints, above.subject(), &names)?;
        if role == Role::Server && !request.subject.is_empty() {
            constraints::require_host(&constraints, &request.sans)?;
        }
    }
    Ok(())
}

/// Checks the path length that a new authority asks for against every certificate above it.
fn path_length(chain: &Chain, wanted: u32) -> Result<u8> {
    let wanted =
        u8::try_from(wanted).map_err(|_| Error::invalid("`path_length` is at most 255"))?;
    for (between, above) in chain.iter().enumerate() {
        let limit = extension::<BasicConstraints>(above)?.and_then(|its| its.path_len_constraint);
        if let Some(limit) =
            limit.filter(|limit| usize::from(*limit) <= between + usize::from(wanted))
        {
            let issuer = above.subject().to_string();
            let allowed = match usize::from(limit).checked_sub(between + 1) {
                Some(most) => format!("a `path_length` of at most {most}"),
                None => "no further authority".into(),
            };
            return Err(Error::Invalid(format!(
                "the path length of `{issuer:.128}` allows {allowed}"
            )));
        }
    }
    Ok(wanted)
}
