//! From a method and a path to what they ask for. An ordinary router does not fit, because `LIST`
//! is not a standard method and a query can turn a `GET` into one.

use http::{Method, StatusCode, Uri};

use super::fields::{Flag, Query, Text};
use super::system::Status;
use crate::api::mounts::Mounts;
use crate::operation::Operation;

pub(super) enum Route<'a> {
    Service(TransitEndpoint<'a>),
    Status(Status),
    Refused(StatusCode, String),
}

/// A call of the service, with the name of its key.
#[derive(Clone, Copy)]
pub(super) enum TransitEndpoint<'a> {
    Create(&'a str),
    Import(&'a str),
    ImportVersion(&'a str),
    WrappingKey,
    Read(&'a str),
    List,
    Rotate(&'a str),
    Configure(&'a str),
    Trim(&'a str),
    Delete(&'a str),
    /// The second field is the version, if the path has one.
    Export(&'a str, Option<&'a str>),
    Sign(SigningPath<'a>),
    Verify(SigningPath<'a>),
    LookUpToken,
    RevokeSelf,
    /// Vault's two methods differ only in how they refuse.
    LogIn(Operation),
}

#[derive(Clone, Copy)]
pub(super) struct SigningPath<'a> {
    pub(super) key: &'a str,
    pub(super) hash: Option<&'a str>,
}

#[derive(Clone, Copy)]
enum Verb {
    Read,
    List,
    Write,
    Delete,
}

impl<'a> Route<'a> {
    pub(super) fn of(mounts: &Mounts, method: &Method, uri: &'a Uri) -> Self {
        let path = uri.path();
        // This keeps one segment more than the longest route has, so a longer path matches no route.
        let (mount, rest) = mounts.split(path).unwrap_or_default();
        let segments: Vec<_> =
            [mount].into_iter().chain(rest.trim_end_matches('/').split('/')).take(6).collect();
        let verb = match method.as_str() {
            "GET" if asks_for_list(uri) => Some(Verb::List),
            "GET" | "HEAD" => Some(Verb::Read),
            "LIST" => Some(Verb::List),
            "POST" | "PUT" => Some(Verb::Write),
            "DELETE" => Some(Verb::Delete),
            _ => None,
        };
        verb.and_then(|verb| Self::find(verb, &segments)).unwrap_or_else(|| {
            let verbs = [Verb::Read, Verb::List, Verb::Write, Verb::Delete];
            let (status, what) = match verbs.iter().find_map(|verb| Self::find(*verb, &segments)) {
                Some(_) => (StatusCode::METHOD_NOT_ALLOWED, "unsupported operation"),
                None => (StatusCode::NOT_FOUND, "unsupported path"),
            };
            Self::Refused(status, format!("{what}: {:.20} {path:.200}", method.as_str()))
        })
    }

    fn find(verb: Verb, segments: &[&'a str]) -> Option<Self> {
        use Verb::*;
        Some(Self::Service(match (verb, segments) {
            (List, ["transit", "keys"]) => TransitEndpoint::List,
            (Write, ["transit", "keys", key]) => TransitEndpoint::Create(key),
            (Read, ["transit", "keys", key]) => TransitEndpoint::Read(key),
            (Delete, ["transit", "keys", key]) => TransitEndpoint::Delete(key),
            (Write, ["transit", "keys", key, "rotate"]) => TransitEndpoint::Rotate(key),
            (Write, ["transit", "keys", key, "import"]) => TransitEndpoint::Import(key),
            (Write, ["transit", "keys", key, "import_version"]) => {
                TransitEndpoint::ImportVersion(key)
            }
            (Read, ["transit", "wrapping_key"]) => TransitEndpoint::WrappingKey,
            (Write, ["transit", "keys", key, "config"]) => TransitEndpoint::Configure(key),
            (Write, ["transit", "keys", key, "trim"]) => TransitEndpoint::Trim(key),
            (Read, ["transit", "export", "public-key", key, version @ ..]) if version.len() < 2 => {
                TransitEndpoint::Export(key, version.first().copied())
            }
            (Write, ["transit", "sign", key, hash @ ..]) if hash.len() < 2 => {
                TransitEndpoint::Sign(SigningPath { key, hash: hash.first().copied() })
            }
            (Write, ["transit", "verify", key, hash @ ..]) if hash.len() < 2 => {
                TransitEndpoint::Verify(SigningPath { key, hash: hash.first().copied() })
            }
            (Read | Write, ["auth", "token", "lookup-self"]) => TransitEndpoint::LookUpToken,
            (Write, ["auth", "token", "revoke-self"]) => TransitEndpoint::RevokeSelf,
            (Write, ["auth", "jwt", "login"]) => TransitEndpoint::LogIn(Operation::JwtLogin),
            (Write, ["auth", "kubernetes", "login"]) => {
                TransitEndpoint::LogIn(Operation::KubernetesLogin)
            }
            (Write, ["auth", "token", "renew-self"]) => {
                return Some(Self::Refused(
                    StatusCode::BAD_REQUEST,
                    "lease is not renewable".into(),
                ));
            }
            (Write, ["auth", "token", "create"]) => {
                let message = "unsupported path: `lattisign token create` makes tokens; in \
                     Terraform's provider, set `skip_child_token = true`";
                return Some(Self::Refused(StatusCode::NOT_FOUND, message.into()));
            }
            (Read, ["sys", name]) => return Status::named(name).map(Self::Status),
            // Clients would read a 404 as a key that does not exist.
            (Read, ["transit", "export", kind, _, ..]) if *kind != "public-key" => {
                let message = "only `public-key` can be exported through Transit";
                return Some(Self::Refused(StatusCode::BAD_REQUEST, message.into()));
            }
            _ => return None,
        }))
    }
}

impl TransitEndpoint<'_> {
    pub(super) fn operation(self) -> Operation {
        match self {
            Self::Create(_) | Self::Import(_) => Operation::CreateKey,
            Self::Read(_) => Operation::GetKey,
            Self::List => Operation::ListKeys,
            Self::Rotate(_) | Self::ImportVersion(_) => Operation::RotateKey,
            Self::WrappingKey => Operation::GetWrappingKey,
            Self::Configure(_) => Operation::UpdateKey,
            Self::Trim(_) | Self::Delete(_) => Operation::DestroyKey,
            Self::Export(..) => Operation::GetPublicKey,
            Self::Sign(_) => Operation::Sign,
            Self::Verify(_) => Operation::Verify,
            Self::LookUpToken => Operation::LookUpToken,
            Self::RevokeSelf => Operation::RevokeToken,
            Self::LogIn(operation) => operation,
        }
    }

    pub(super) fn has_fields(self) -> bool {
        use TransitEndpoint::*;
        matches!(
            self,
            Create(_) | Import(_) | ImportVersion(_) | Configure(_) | Trim(_) | Sign(_) | Verify(_)
        )
    }
}

fn asks_for_list(uri: &Uri) -> bool {
    matches!(Flag::try_from(Text(Query::of(uri).take("list"))), Ok(Flag(true)))
}
