//! The errors of the service, and the status code of each on every transport.

use std::{fmt, time::Duration};

use http::StatusCode;
use lattisign_core::Algorithm;
use lattisign_proto::v1;

/// Messages quote callers' text, and gRPC carries them in a header of limited size.
const MAX_MESSAGE_BYTES: usize = 512;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the server did not start, or a [local command](crate::local) failed. The message says what
/// to do about it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(pub(crate) String);

/// Why a call failed. The caller sees [`Error::message`].
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Error {
    /// The request is malformed in the way that the text describes.
    #[error("{0}")]
    Invalid(String),
    #[error("`mu` needs `version`: that of the public key from which it was computed")]
    MuNeedsVersion,
    /// No enabled version can take the request. It holds the newest version's reason.
    #[error("{0}")]
    NoVersionFits(Box<Error>),
    #[error("KeyId is not an ARN of the form arn:aws:kms:REGION:ACCOUNT:key/ID")]
    BadArn,
    #[error("Marker is not a NextMarker of this list")]
    BadMarker,
    /// The request names a signing algorithm that the version does not have.
    #[error("{0}")]
    WrongAlgorithm(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    Unimplemented(String),

    #[error("{0}")]
    Unauthenticated(AuthFailure),
    #[error("the token's grants do not allow this: the token `{token}` lacks the grant `{grant}`")]
    PermissionDenied { token: String, grant: String },
    #[error("a team's token must lie within its maker's limits, and `{maker}` {what}")]
    BeyondMaker { maker: String, what: String },
    #[error("too many requests for the token's rate; try again shortly")]
    TokenRateExceeded,
    #[error("too many requests without a token (--anonymous-rate); try again shortly")]
    AnonymousRateExceeded,

    #[error("no such route: {method} {path}")]
    RouteNotFound { method: String, path: String },
    #[error("there is no key named `{key:.128}`")]
    KeyNotFound { key: String },
    #[error("the key `{key}` has no version {version}")]
    VersionNotFound { key: String, version: u32 },
    /// It holds no name, because a caller may have sent the token itself in place of its name.
    #[error("no token has that name")]
    TokenNotFound,

    #[error("a key named `{key}` exists")]
    KeyExists { key: String },
    #[error("the key `{key}` was destroyed, and its name is never used again; choose a new name")]
    KeyDestroyed { key: String },
    #[error("a token named `{name}` is active; revoke it first")]
    TokenExists { name: String },
    #[error("the token `{token}` is active for this `san`; revoke it first")]
    SanInUse { token: String },
    #[error("a token that you do not manage is active for this `san`")]
    SanInUseElsewhere,

    #[error("the key `{key}` is {state}")]
    KeyUnusable { key: String, state: &'static str, is_deleted: bool },
    #[error("version {version} of the key `{key}` is {state}")]
    VersionUnusable {
        key: String,
        version: u32,
        state: &'static str,
        is_deleted: bool,
        min_signing_version: u32,
        min_verifying_version: u32,
    },
    #[error("every version of the key `{key}` is disabled or destroyed")]
    NoUsableVersion { key: String },
    #[error(
        "version {version} no longer signs: the key's `min_signing_version` (`min_encryption_version`) is {minimum}"
    )]
    VersionTooOldToSign { version: u32, minimum: u32 },
    #[error("version {version} signs only from its `activates_at`, {activates_at}")]
    VersionNotYetSigning { version: u32, activates_at: i64 },
    #[error(
        "version {version} only verifies, because the server has only its public half; rotate the \
         key to sign"
    )]
    VersionOnlyVerifies { version: u32 },
    #[error("the purpose of the key `{key}` is `{purpose}`: {rule}")]
    WrongPurpose { key: String, purpose: &'static str, rule: &'static str },
    #[error(
        "{algorithm} is for research only, and the server does not have \
         --allow-research-algorithms"
    )]
    ResearchOnly { algorithm: Algorithm },
    #[error("the key `{key}` was not created as exportable")]
    NotExportable { key: String },
    #[error("the request would have succeeded, but it is a dry run")]
    DryRun,
    /// The key's state or settings forbid the call for the reason that the text gives.
    #[error("{0}")]
    Precondition(String),

    #[error("the queue is full (--queue); try again shortly")]
    QueueFull,
    #[error("the {what} of {whose} are at their limit of {limit} bytes; try again shortly")]
    MemoryFull { what: &'static str, whose: &'static str, limit: usize },
    #[error("the server is at its limit of {limit} connections ({flag})")]
    TooManyConnections { limit: usize, flag: &'static str },
    /// Nobody receives this error. It exists so that the call is counted.
    #[error("the client hung up")]
    Cancelled,
    #[error("the deadline passed before work began")]
    DeadlinePassed,
    #[error("the request did not arrive within {timeout:?}")]
    BodyTimedOut { timeout: Duration },

    #[error("the store has been out of reach for longer than --max-staleness")]
    StoreStale,
    #[error("the store cannot be written; try again shortly")]
    StoreUnwritable,
    /// Memory lacks something, and only the store could confirm that it does not exist.
    #[error("{0} here, and the store cannot be reached")]
    Unconfirmed(Box<Error>),
    /// The request left out `field`, which is allowed only while the key has one version.
    #[error("the store cannot be reached to tell whether the key was rotated; give `{field}`")]
    RotationUnknown { field: &'static str },
    #[error("the keys of the JWT's issuer cannot be fetched; the server's log has the cause")]
    IssuerUnreachable,
    #[error("the key's algorithm changed during the call; try again")]
    AlgorithmChanged,
    #[error("the audit log cannot be written; the server's log has the cause")]
    AuditFailing,
    #[error("the server is shutting down")]
    ShuttingDown,
    #[error("the server is shutting down; send the unanswered requests again")]
    StreamDrained,
    #[error("internal error; the server's log has the cause")]
    Internal,
    /// An adapter has replaced the message with the one that its clients expect.
    #[error("{message}")]
    Reworded { code: Code, message: String },
}

/// Why a caller's credentials were not accepted.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum AuthFailure {
    #[error("this needs a token: send `Authorization: Bearer TOKEN`")]
    TokenNeeded,
    #[error("the Authorization header must be `Bearer TOKEN`")]
    BadHeader,
    #[error("the token is not valid")]
    UnknownToken,
    #[error("the token was revoked")]
    Revoked,
    #[error("the token has expired")]
    Expired,
    #[error("the client certificate has expired; connect again with a new one")]
    CertificateExpired,
    #[error("a request from a page of another origin cannot act under a client certificate")]
    CrossOrigin,
    #[error("the JWT is not accepted: {0}")]
    Jwt(&'static str),
    #[error("the request's Signature Version 4 is incomplete: {0}")]
    IncompleteSignature(&'static str),
    #[error("the request's signature does not match; check the secret access key")]
    WrongSignature,
    /// AWS's clients correct their clocks when a message begins with these words.
    #[error("Signature expired: X-Amz-Date is more than 5 minutes from the server's time")]
    StaleSignature,
}

impl Error {
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(message.into())
    }

    pub(crate) fn precondition(message: impl Into<String>) -> Self {
        Self::Precondition(message.into())
    }

    /// Logs a fault of the server's own. The caller does not learn the cause.
    pub(crate) fn internal(cause: impl fmt::Display) -> Self {
        tracing::error!(%cause, "internal error");
        Self::Internal
    }

    pub(crate) fn reworded(self, message: impl Into<String>) -> Self {
        Self::Reworded { code: self.code(), message: message.into() }
    }

    pub(crate) fn message(&self) -> String {
        let message = self.to_string();
        if message.len() <= MAX_MESSAGE_BYTES {
            return message;
        }
        format!("{}...", &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)])
    }

    pub(crate) fn code(&self) -> Code {
        use Error::*;
        match self {
            Invalid(_) | MuNeedsVersion | NoVersionFits(_) | WrongAlgorithm(_) | BadArn
            | BadMarker => Code::InvalidArgument,
            TooLarge(_) => Code::OutOfRange,
            Unimplemented(_) => Code::Unimplemented,
            Unauthenticated(_) => Code::Unauthenticated,
            PermissionDenied { .. } | BeyondMaker { .. } => Code::PermissionDenied,
            TokenRateExceeded | AnonymousRateExceeded => Code::ResourceExhausted,
            RouteNotFound { .. } | KeyNotFound { .. } | VersionNotFound { .. } | TokenNotFound => {
                Code::NotFound
            }
            KeyExists { .. }
            | KeyDestroyed { .. }
            | TokenExists { .. }
            | SanInUse { .. }
            | SanInUseElsewhere => Code::AlreadyExists,
            KeyUnusable { .. }
            | VersionUnusable { .. }
            | NoUsableVersion { .. }
            | VersionTooOldToSign { .. }
            | VersionNotYetSigning { .. }
            | VersionOnlyVerifies { .. }
            | WrongPurpose { .. }
            | ResearchOnly { .. }
            | NotExportable { .. }
            | DryRun
            | Precondition(_) => Code::FailedPrecondition,
            QueueFull
            | MemoryFull { .. }
            | TooManyConnections { .. }
            | StoreStale
            | StoreUnwritable
            | Unconfirmed(_)
            | RotationUnknown { .. }
            | IssuerUnreachable
            | AlgorithmChanged
            | AuditFailing
            | ShuttingDown
            | StreamDrained => Code::Unavailable,
            DeadlinePassed | BodyTimedOut { .. } => Code::DeadlineExceeded,
            Cancelled => Code::Cancelled,
            Internal => Code::Internal,
            Reworded { code, .. } => *code,
        }
    }

    /// The kind of refusal, if the call was refused before any work was done for it.
    pub(crate) fn refusal(&self) -> Option<Refusal> {
        use Error::*;
        match self {
            QueueFull | MemoryFull { .. } | TooManyConnections { .. } => Some(Refusal::Overload),
            TokenRateExceeded | AnonymousRateExceeded => Some(Refusal::Rate),
            TooLarge(_) => Some(Refusal::Size),
            Unauthenticated(_) => Some(Refusal::Authentication),
            DeadlinePassed | BodyTimedOut { .. } => Some(Refusal::Deadline),
            _ => None,
        }
    }

    /// The error to give when a sync with the store failed. Without the store, "not found" is not
    /// certain.
    pub(crate) fn unconfirmed(self) -> Self {
        if self.code() == Code::NotFound { Self::Unconfirmed(Box::new(self)) } else { self }
    }
}

impl From<AuthFailure> for Error {
    fn from(failure: AuthFailure) -> Self {
        Self::Unauthenticated(failure)
    }
}

impl From<lattisign_core::Error> for Error {
    fn from(error: lattisign_core::Error) -> Self {
        use lattisign_core::Error::{Random, TooManyAttempts};
        match error {
            Random | TooManyAttempts => Self::internal(error),
            _ => Self::Invalid(error.to_string()),
        }
    }
}

impl From<Error> for v1::Error {
    fn from(error: Error) -> Self {
        Self { code: error.code().name().into(), message: error.message() }
    }
}

impl From<Error> for tonic::Status {
    fn from(error: Error) -> Self {
        let mut status = Self::new(error.code().grpc(), error.message());
        // A rate saves up a second's worth, so that pause loses nothing. A queue empties sooner.
        let pause: u32 = match error.refusal() {
            Some(Refusal::Rate) => 1000,
            Some(Refusal::Overload) => 100,
            _ => return status,
        };
        status.metadata_mut().insert("grpc-retry-pushback-ms", pause.into());
        status
    }
}

macro_rules! codes {
    ($($code:ident $name:literal $status:ident,)+) => {
        /// The outcome of a call, in gRPC's vocabulary.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Code { $($code),+ }

        impl Code {
            pub(crate) const ALL: &[Self] = &[$(Self::$code),+];

            pub(crate) fn name(self) -> &'static str {
                match self { $(Self::$code => $name),+ }
            }

            pub(crate) fn http(self) -> StatusCode {
                match self { $(Self::$code => StatusCode::$status),+ }
            }

            pub(crate) fn grpc(self) -> tonic::Code {
                match self { $(Self::$code => tonic::Code::$code),+ }
            }
        }
    };
}

codes! {
    Ok "OK" OK,
    InvalidArgument "INVALID_ARGUMENT" BAD_REQUEST,
    FailedPrecondition "FAILED_PRECONDITION" BAD_REQUEST,
    Unauthenticated "UNAUTHENTICATED" UNAUTHORIZED,
    PermissionDenied "PERMISSION_DENIED" FORBIDDEN,
    NotFound "NOT_FOUND" NOT_FOUND,
    AlreadyExists "ALREADY_EXISTS" CONFLICT,
    OutOfRange "OUT_OF_RANGE" PAYLOAD_TOO_LARGE,
    ResourceExhausted "RESOURCE_EXHAUSTED" TOO_MANY_REQUESTS,
    Internal "INTERNAL" INTERNAL_SERVER_ERROR,
    Unimplemented "UNIMPLEMENTED" NOT_IMPLEMENTED,
    Unavailable "UNAVAILABLE" SERVICE_UNAVAILABLE,
    DeadlineExceeded "DEADLINE_EXCEEDED" GATEWAY_TIMEOUT,
    Cancelled "CANCELLED" REQUEST_TIMEOUT,
}

impl Code {
    pub(crate) fn of<T>(outcome: &Result<T>) -> Self {
        outcome.as_ref().map_or_else(Error::code, |_| Self::Ok)
    }
}

/// The `reason` under which metrics count a refused call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Overload,
    Rate,
    Size,
    Authentication,
    Deadline,
}

impl Refusal {
    /// In the order of the variants.
    pub(crate) const NAMES: [&str; 5] = ["overload", "rate", "size", "authentication", "deadline"];
}
