//! Keys and tokens as stored records, and the rules for changing them. Nothing here does I/O, and
//! secrets arrive sealed.
//!
//! An unknown field in a record is an error, so that no release acts on a record whose rules it
//! does not know. To add a field, give it a default and add a migration, which raises the format.

mod base64;
mod key;
mod lifecycle;
mod merge;
mod name;
mod purpose;
mod token;
mod version_policy;

pub(crate) use key::{KeyRecord, SealedSecret, SecretForm, State};
pub(crate) use lifecycle::Transition;
pub(crate) use name::{check_name, is_valid_name};
pub(crate) use purpose::Purpose;
pub(crate) use token::{Credential, TokenRecord};
