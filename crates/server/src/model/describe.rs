//! A key's record as the API shows it.

use lattisign_proto::v1;

use super::key::KeyRecord;
use super::purpose::Purpose;
use super::version::VersionRecord;

impl KeyRecord {
    pub(crate) fn describe(&self, name: &str, now: i64) -> v1::Key {
        let current_version = self.current_version(now);
        let algorithm = self.algorithm_of(current_version);
        v1::Key {
            name: name.into(),
            algorithm: algorithm.name().into(),
            current_version,
            versions: self.versions.iter().map(|version| self.describe_version(version)).collect(),
            precompute: self.precompute,
            published: self.published,
            exportable: self.exportable,
            state: self.state.name().into(),
            destroy_at: self.state.destroy_at().unwrap_or(0),
            rotation_period_seconds: self.rotation_period_seconds,
            next_rotation_at: self.next_rotation().unwrap_or(0),
            min_signing_version: self.policy.min_signing_version,
            purpose: self.purpose.name().into(),
            warning: algorithm.warning().unwrap_or_default().into(),
            protected: self.protected,
            rotation_notice_seconds: self.rotation_notice_seconds,
            deletion_allowed: self.policy.deletion_allowed,
            shared_jwks: self.is_in_shared_jwks(),
        }
    }

    fn describe_version(&self, version: &VersionRecord) -> v1::KeyVersion {
        let kind = self.kind_of(version);
        let jwt_algorithm = kind.jwt_algorithm().filter(|_| self.purpose == Purpose::Jwt);
        v1::KeyVersion {
            version: version.version,
            created_at: version.created_at,
            activates_at: version.activates_at,
            state: version.state.name().into(),
            destroy_at: version.state.destroy_at().unwrap_or(0),
            algorithm: kind.algorithm.name().into(),
            verify_only: version.verify_only,
            compromised: version.compromised,
            jwt_algorithm: jwt_algorithm.unwrap_or_default().into(),
            last_used_at: 0,
            certificate_expires_at: version.certificates.as_ref().map_or(0, |its| its.expires_at),
        }
    }
}
