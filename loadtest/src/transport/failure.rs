//! A failed call, as reports count it.

use lattisign_client::Error;

/// The code of a call that got no answer because its connection failed.
const CONNECTION_FAILED: &str = "CONNECTION_FAILED";

/// The names of gRPC's status codes, in numerical order.
const CODES: [&str; 17] = [
    "OK",
    "CANCELLED",
    "UNKNOWN",
    "INVALID_ARGUMENT",
    "DEADLINE_EXCEEDED",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "RESOURCE_EXHAUSTED",
    "FAILED_PRECONDITION",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNIMPLEMENTED",
    "INTERNAL",
    "UNAVAILABLE",
    "DATA_LOSS",
    "UNAUTHENTICATED",
];

/// A call that the server refused, or that did not reach it.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) code: String,
    pub(crate) message: String,
}

impl Failure {
    pub(super) fn connection(cause: impl Into<anyhow::Error>) -> Self {
        Self { code: CONNECTION_FAILED.into(), message: format!("{:#}", cause.into()) }
    }

    pub(crate) fn is_connection(&self) -> bool {
        self.code == CONNECTION_FAILED
    }

    /// Describes a reply that has no error code of its own, such as a proxy's.
    pub(super) fn http(status: u16, message: &[u8]) -> Self {
        let message = String::from_utf8_lossy(message).chars().take(200).collect();
        Self { code: format!("HTTP_{status}"), message }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Status { code, message, .. } => {
                Self { code: CODES[code as usize].into(), message }
            }
            Error::Http { status, .. } => Self::http(status, error.to_string().as_bytes()),
            other => Self::connection(other),
        }
    }
}
