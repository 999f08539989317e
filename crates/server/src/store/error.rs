//! The errors of the store.

use crate::error::{Error, SetupError};

#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("{0}")]
    Database(sqlx::Error),
    #[error("{0}")]
    Tls(String),
    #[error(
        "the database is a standby that is not replaying its primary's changes as they come; \
         point --database-url at the primary"
    )]
    DetachedStandby,
    #[error("the database is read-only, and `target_session_attrs` asks for one that is not")]
    ReadOnly,
    #[error("the database did not answer in time")]
    Timeout,
    #[error("the system's random generator failed: {0}")]
    Random(getrandom::Error),
    #[error("{0} is damaged or was altered; restore the store from a backup")]
    Damaged(String),
    #[error("it has format {found}, and this program reads up to {known}; use a newer lattisign")]
    NewerFormat { found: usize, known: usize },
    #[error(
        "this needs stored format {needed}, and the database has format {found}; once every \
         replica runs this release, run `lattisign store upgrade`"
    )]
    NeedsUpgrade { found: usize, needed: usize },
    #[error("it was sealed under another master key; name the right one with --master-key-file")]
    WrongMasterKey,
    #[error("it was replaced by a different store; restart the server")]
    Replaced,
    #[error("it was restored or sealed anew, and has not yet been read again")]
    NotReloaded,
    #[error(transparent)]
    File(#[from] SetupError),
}

impl StoreError {
    pub(crate) fn damaged_row(kind: &str, name: &str) -> Self {
        Self::Damaged(format!(
            "the row of the {} {:?}",
            kind.escape_debug(),
            format!("{name:.128}")
        ))
    }

    /// SQLite's primary result code, if this is an error of SQLite's.
    pub(super) fn sqlite_code(&self) -> Option<i32> {
        let Self::Database(error) = self else { return None };
        Some(error.as_database_error()?.code()?.parse::<i32>().ok()? & 0xff)
    }

    /// Whether other processes can still change the store, though this one cannot read it.
    pub(crate) fn prevents_following(&self) -> bool {
        matches!(
            self,
            Self::WrongMasterKey | Self::File(_) | Self::NewerFormat { .. } | Self::Replaced
        )
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        match error {
            sqlx::Error::RowNotFound | sqlx::Error::ColumnDecode { .. } => {
                Self::Damaged("the table lattisign_store".into())
            }
            error => explain_tls(&error).map_or(Self::Database(error), Self::Tls),
        }
    }
}

fn explain_tls(error: &sqlx::Error) -> Option<String> {
    use rustls::CertificateError::{BadSignature, Other, UnknownIssuer};
    let sqlx::Error::Io(error) = error else { return None };
    let rustls::Error::InvalidCertificate(cause) = error.get_ref()?.downcast_ref()? else {
        return None;
    };
    Some(match cause {
        UnknownIssuer | BadSignature => "the database's certificate is not from a trusted CA; \
                                         name its CA with `sslrootcert` in --database-url"
            .into(),
        Other(cause) => format!(
            "the database's certificate is refused ({cause}); give the database one of X.509 \
             version 3, with CA:FALSE and its host name as a subjectAltName"
        ),
        cause => format!("the database's certificate is refused: {cause}"),
    })
}

impl From<tokio::time::error::Elapsed> for StoreError {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::Timeout
    }
}

impl From<StoreError> for SetupError {
    fn from(error: StoreError) -> Self {
        Self(error.to_string())
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Damaged(_) | StoreError::Random(_) => Self::internal(error),
            StoreError::NeedsUpgrade { .. } => Self::Precondition(error.to_string()),
            _ => {
                tracing::error!(cause = %error, "cannot write to the store");
                Self::StoreUnwritable
            }
        }
    }
}
