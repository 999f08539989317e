//! The crate's one error type.

use std::{io, time::Duration};

use lattisign_core::Algorithm;
use tonic::Code;

/// Why a call failed. A signature that is wrong is not an error: see [`Verdict`](crate::Verdict).
///
/// Messages hold no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The URL, the token or a TLS file cannot be used.
    #[error("{message}")]
    #[non_exhaustive]
    Settings {
        /// The setting, and what is wrong with it.
        message: String,
    },

    /// No connection could be opened, so the call was not sent.
    #[error("{message}")]
    #[non_exhaustive]
    Unreachable {
        /// The server, and the cause.
        message: String,
    },

    /// The server kept closing connections without accepting the call, so nothing was done.
    #[error("{message}")]
    #[non_exhaustive]
    NotAccepted {
        /// The cause of the last failure.
        message: String,
    },

    /// The connection failed during the call. A change may have been applied.
    #[error("{message}")]
    #[non_exhaustive]
    ConnectionLost {
        /// The cause.
        message: String,
    },

    /// No reply came within the [timeout](crate::Builder::timeout). A change may have been applied.
    #[error("the server did not reply within {timeout:?}")]
    #[non_exhaustive]
    Timeout {
        /// How long the client waited.
        timeout: Duration,
    },

    /// The server replied with an error.
    #[error("{}", if message.is_empty() { code.description() } else { message })]
    #[non_exhaustive]
    Status {
        /// The gRPC status code.
        code: Code,
        /// The server's explanation.
        message: String,
        /// How long the server asks the client to wait. [`Duration::MAX`] means not to retry.
        retry_after: Option<Duration>,
    },

    /// The reply was HTTP but not gRPC. It is most likely from a proxy or from another service.
    #[error("the reply is HTTP status {} and not gRPC; {}", status_text(*status), advice(*status))]
    #[non_exhaustive]
    Http {
        /// The HTTP status code.
        status: u16,
    },

    /// The other side does not speak HTTP/2, or its reply is malformed.
    #[error("{message}")]
    #[non_exhaustive]
    Protocol {
        /// What was wrong.
        message: String,
    },

    /// The key has no version that can be used, because of its state or that of its versions.
    #[error("{message}")]
    #[non_exhaustive]
    KeyUnusable {
        /// The key, and its state.
        message: String,
    },

    /// The key's algorithm cannot do what was asked, such as take a context.
    #[error(transparent)]
    Algorithm(#[from] lattisign_core::Error),

    /// The [`Content`](crate::Content) could not be read, or there is too little memory to hold it.
    #[error("{message}")]
    #[non_exhaustive]
    Read {
        /// The kind of the I/O error.
        kind: io::ErrorKind,
        /// Its text.
        message: String,
    },

    /// An [`Envelope`](crate::Envelope) is malformed, or its format cannot hold what was asked.
    #[error("{message}")]
    #[non_exhaustive]
    Envelope {
        /// The cause.
        message: String,
    },

    /// The algorithm needs the whole [`Content`](crate::Content), which is larger than any server
    /// accepts.
    #[error("{algorithm} takes its input whole, and this one is larger than {limit} bytes")]
    #[non_exhaustive]
    TooLarge {
        /// The key's algorithm.
        algorithm: Algorithm,
        /// The most bytes that can be taken whole.
        limit: u64,
    },
}

impl Error {
    pub(crate) fn settings(message: impl ToString) -> Self {
        Self::Settings { message: message.to_string() }
    }

    pub(crate) fn envelope(message: impl ToString) -> Self {
        Self::Envelope { message: message.to_string() }
    }

    pub(crate) fn protocol(message: impl ToString) -> Self {
        Self::Protocol { message: message.to_string() }
    }

    pub(crate) fn read(error: io::Error) -> Self {
        Self::Read { kind: error.kind(), message: error.to_string() }
    }

    /// Classifies the failure of a call whose reply has not begun.
    pub(crate) fn before_reply(error: h2::Error) -> Self {
        // h2 reports a graceful GOAWAY only to the calls after the last that the server accepted.
        // RFC 9113, section 8.7, makes those and refused streams safe to send again.
        let not_accepted = match error.reason() {
            Some(h2::Reason::NO_ERROR) => error.is_go_away(),
            Some(h2::Reason::REFUSED_STREAM) => error.is_reset(),
            _ => false,
        };
        if not_accepted && error.is_remote() {
            return Self::not_accepted(&error);
        }
        Self::during_call(error)
    }

    /// Classifies the failure of a call that never left this process.
    pub(crate) fn before_sending(error: h2::Error) -> Self {
        if error.is_library() { Self::during_call(error) } else { Self::not_accepted(&error) }
    }

    /// Classifies the failure of a call that the server may have accepted.
    pub(crate) fn during_call(error: h2::Error) -> Self {
        // The first bytes of an HTTP/1.1 reply or of a TLS alert read as the length of a huge frame.
        if error.is_library() && error.reason() == Some(h2::Reason::FRAME_SIZE_ERROR) {
            return Self::protocol(
                "the server does not answer in HTTP/2, which gRPC needs; \
                 a proxy in front of it must pass HTTP/2",
            );
        }
        Self::ConnectionLost { message: format!("the connection failed: {error}") }
    }

    fn not_accepted(error: &h2::Error) -> Self {
        Self::NotAccepted { message: format!("the server did not accept the call: {error}") }
    }
}

/// Makes an [`Error::ConnectionLost`], for a stream that another crate drives.
pub fn connection_lost(message: &str) -> Error {
    Error::ConnectionLost { message: message.into() }
}

fn status_text(status: u16) -> String {
    let reason = http::StatusCode::from_u16(status).ok().and_then(|code| code.canonical_reason());
    reason.map_or(status.to_string(), |reason| format!("{status} ({reason})"))
}

fn advice(status: u16) -> &'static str {
    match status {
        300..=399 => "gRPC follows no redirect, so give the server's own URL",
        401 | 403 | 407 => "a proxy in front of the server denies access",
        413 => "the request is over a proxy's size limit",
        429 => "a proxy in front of the server limits the rate",
        502..=504 => "a proxy cannot reach the server, or does not speak gRPC to it",
        _ => "the URL names another service, or a proxy that does not pass gRPC to the server",
    }
}
