//! Keys and tokens in SQLite or PostgreSQL: sealed, authenticated, and numbered by revision.

mod connection;
mod contents;
mod create;
mod error;
pub(crate) mod files;
mod handle;
mod location;
mod record;
pub(crate) mod schema;
pub(crate) mod seal;
mod secret;
mod session;

pub(crate) use contents::{ADMIN, Contents, admin_token};
pub(crate) use create::draft_sqlite;
pub(crate) use error::StoreError;
pub(crate) use files::generate_token;
pub(crate) use handle::Store;
pub(crate) use location::Location;
pub(crate) use record::{Record, Row};
pub(crate) use seal::{DataKey, TokenHasher};
pub(crate) use secret::{SealContext, SelfTestedKey};
pub(crate) use session::{Position, Reader, Writer};
