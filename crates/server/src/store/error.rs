//! What can go wrong with a store, and what to do about it.

use super::database::Location;
use super::schema;
use crate::error::Error;

#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("{0}")]
    Database(sqlx::Error),
    #[error("the database did not answer in time")]
    Timeout,
    #[error("the system's random generator failed: {0}")]
    Random(getrandom::Error),
    #[error("{0} is damaged or was altered; restore the store from a backup")]
    Damaged(String),
    #[error(
        "it has format {0}, and this program reads up to {known}; use a newer lattisign",
        known = schema::FORMAT
    )]
    NewerFormat(usize),
    #[error("it has a key of the unknown algorithm {0}; use a newer lattisign")]
    UnknownAlgorithm(String),
    #[error("it was sealed under another master key; name the right one with --master-key-file")]
    WrongMasterKey,
    #[error("it was replaced by a different store; restart the server")]
    Replaced,
    #[error("it was restored or sealed anew, and has not yet been read again")]
    Unread,
    #[error(transparent)]
    File(#[from] crate::error::SetupError),
}

impl StoreError {
    pub(crate) fn damaged_row(kind: &str, name: &str) -> Self {
        Self::Damaged(format!(
            "the row of the {} {:?}",
            kind.escape_debug(),
            format!("{name:.128}")
        ))
    }

    /// Whether the store is in order, and others can change it, but this process cannot follow.
    pub(crate) fn leaves_behind(&self) -> bool {
        matches!(self, Self::WrongMasterKey | Self::File(_) | Self::NewerFormat(_) | Self::Replaced)
    }

    pub(crate) fn at(self, location: &Location) -> crate::error::SetupError {
        let advice = match (&self, location) {
            (Self::File(_), _) => return self.into(),
            (Self::Database(_), Location::Sqlite(_)) => {
                "; if the file is damaged, restore it from a backup"
            }
            (Self::Database(_) | Self::Timeout, Location::Postgres(_)) => {
                "; check --database-url, and that PostgreSQL is running"
            }
            _ => "",
        };
        crate::error::SetupError(format!("cannot use the store at {location}: {self}{advice}"))
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        match error {
            sqlx::Error::RowNotFound | sqlx::Error::ColumnDecode { .. } => {
                Self::Damaged("the table lattisign_store".into())
            }
            error => Self::Database(error),
        }
    }
}

impl From<tokio::time::error::Elapsed> for StoreError {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::Timeout
    }
}

impl From<StoreError> for crate::error::SetupError {
    fn from(error: StoreError) -> Self {
        Self(error.to_string())
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        if let StoreError::Damaged(_) | StoreError::Random(_) = error {
            return Self::internal(error);
        }
        tracing::error!(cause = %error, "cannot write to the store");
        Self::StoreUnwritable
    }
}
