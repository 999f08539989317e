//! Keys and tokens in SQLite or PostgreSQL: sealed, authenticated, and numbered by revision.

mod access_key;
mod connection;
mod contents;
mod create;
mod error;
pub(crate) mod files;
mod handle;
mod location;
mod marks;
mod master_keys;
mod merge;
mod new_secret;
mod postgres;
mod record;
pub(crate) mod schema;
pub(crate) mod seal;
mod secret;
mod session;

pub(crate) use contents::{ADMIN, Contents, admin_token, wrap_data_key};
pub(crate) use create::draft_sqlite;
pub(crate) use error::StoreError;
pub(crate) use files::generate_token;
pub(crate) use handle::{Store, Unlocked};
pub(crate) use location::Location;
pub(crate) use marks::{LocalChange, Mark, Marks};
pub(crate) use master_keys::MasterKeys;
pub(crate) use merge::{Comparison, Merged};
pub(crate) use new_secret::{EditContext, SelfTestedKey};
pub(crate) use record::{Record, Row, RowId, Stamp};
pub(crate) use seal::{DataKey, TokenHasher};
pub(crate) use secret::{SealContext, VersionKey};
pub(crate) use session::{Position, Reader, Writer};
