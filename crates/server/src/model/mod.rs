//! Keys and tokens as stored records, and the rules for changing them. Nothing here does I/O, and
//! secrets arrive sealed.
//!
//! An unknown field in a record is an error, so that no release acts on a record whose rules it
//! does not know. To add a field, leave it out at its default, and name it in the record's `format`.

mod algorithm_name;
mod authority;
mod base64;
mod binding;
mod certificates;
mod defaults;
mod describe;
mod key;
mod key_id;
mod lifecycle;
mod merge;
mod name;
mod purpose;
mod token;
mod version;
mod version_policy;

pub(crate) use binding::Binding;
pub(crate) use certificates::{Certificates, Der, Revocation};
pub(crate) use key::KeyRecord;
pub(crate) use key_id::{KeyId, NameHash};
pub(crate) use lifecycle::Transition;
pub(crate) use name::{check_name, is_valid_name};
pub(crate) use purpose::Purpose;
pub(crate) use token::{AccessKey, Ancestor, Credential, TokenRecord};
pub(crate) use version::{SealedSecret, SecretForm, State, VersionKind, VersionRecord};
