//! Reading bodies as loosely typed as Vault's: its command line sends every value as a string.

use std::{collections::BTreeMap, fmt, marker::PhantomData, time::Duration};

use base64_simd::{Base64, STANDARD};
use bytes::Bytes;
use http::Uri;
use lattisign_proto::{MAX_BATCH_ITEMS, json};
use serde::de::{DeserializeOwned, IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::api::codec::text_cost;
use crate::api::exchange::Exchange;
use crate::error::{Error, Result};

/// The body is JSON whatever its `Content-Type` says.
pub(super) async fn decode<T: DeserializeOwned + Send + 'static>(
    exchange: &Exchange<'_>,
    body: Bytes,
) -> Result<T> {
    // Go writes a map without entries as `null`.
    let body = if matches!(body.trim_ascii(), b"" | b"null") { "{}".into() } else { body };
    let fields = exchange
        .service
        .offload(exchange.call, text_cost(body.len()), move || json::from_slice(&body))
        .await?;
    fields.map_err(|error| Error::invalid(format!("failed to parse JSON input: {error}")))
}

/// The fields of a body that its call does not know.
pub(super) type Unknown = BTreeMap<String, IgnoredAny>;

/// The body of a call that needs no fields.
#[derive(Deserialize)]
#[expect(dead_code, reason = "reading an unsupported option is what refuses it")]
pub(super) struct OtherFields {
    managed_key_id: Option<Unsupported>,
    managed_key_name: Option<Unsupported>,
    #[serde(flatten)]
    pub(super) unknown: Unknown,
}

/// The parameters of a query that have not been used yet.
pub(super) struct Query(pub(super) BTreeMap<String, String>);

impl Query {
    pub(super) fn of(uri: &Uri) -> Self {
        Self(serde_urlencoded::from_str(uri.query().unwrap_or_default()).unwrap_or_default())
    }

    /// An absent parameter is an empty one.
    pub(super) fn take(&mut self, name: &str) -> String {
        self.0.remove(name).unwrap_or_default()
    }
}

/// A string, or a number or truth value as it is written.
pub(super) struct Text(pub(super) String);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Scalar;

        macro_rules! as_written {
            ($($method:ident($kind:ty)),+) => {
                $(fn $method<E>(self, value: $kind) -> Result<Text, E> {
                    Ok(Text(value.to_string()))
                })+
            };
        }

        impl Visitor<'_> for Scalar {
            type Value = Text;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string, a number, true or false")
            }

            as_written! {
                visit_str(&str), visit_bool(bool), visit_u64(u64), visit_i64(i64), visit_f64(f64)
            }
        }

        deserializer.deserialize_any(Scalar)
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Text")]
pub(super) struct Flag(pub(super) bool);

impl TryFrom<Text> for Flag {
    type Error = &'static str;

    fn try_from(Text(text): Text) -> Result<Self, Self::Error> {
        match text.to_ascii_lowercase().as_str() {
            "true" | "t" | "1" => Ok(Self(true)),
            "false" | "f" | "0" | "" => Ok(Self(false)),
            _ => Err("expected true or false"),
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Text")]
pub(super) struct Version(pub(super) u32);

impl TryFrom<Text> for Version {
    type Error = &'static str;

    fn try_from(Text(text): Text) -> Result<Self, Self::Error> {
        let number = if text.is_empty() { Ok(0) } else { text.parse() };
        number.map(Self).map_err(|_| "expected the number of a version, or 0")
    }
}

/// The seconds between rotations, or 0 for none.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Text")]
pub(super) struct Period(pub(super) u32);

impl TryFrom<Text> for Period {
    type Error = &'static str;

    fn try_from(Text(text): Text) -> Result<Self, Self::Error> {
        let text = if text.is_empty() { "0".into() } else { text };
        let period =
            text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(&text));
        let period = period.map_err(|_| "expected seconds, or a duration such as `720h`")?;
        match u32::try_from(period.as_secs()) {
            Ok(seconds) if period.is_zero() || seconds >= 3600 => Ok(Self(seconds)),
            _ => Err("the period must be 0 to disable, or from an hour to 136 years"),
        }
    }
}

/// A Vault option that is not supported. Clients send their defaults, so it is accepted when off.
#[derive(Default, Deserialize)]
#[serde(try_from = "Text")]
pub(super) struct Unsupported;

impl TryFrom<Text> for Unsupported {
    type Error = &'static str;

    fn try_from(text: Text) -> Result<Self, Self::Error> {
        match Flag::try_from(text) {
            Ok(Flag(false)) => Ok(Self),
            _ => Err("this option is not supported"),
        }
    }
}

/// A list that is cut one item past the limit. That is enough to refuse it, in bounded memory.
pub(super) struct Batch<T>(pub(super) Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Batch<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(BatchVisitor(PhantomData))
    }
}

struct BatchVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for BatchVisitor<T> {
    type Value = Batch<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of objects")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Batch<T>, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        let items = items.map(|item| item.map(|json::Object(fields)| fields));
        let items = items.take(MAX_BATCH_ITEMS + 1).collect::<Result<_, _>>()?;
        IgnoredAny.visit_seq(list).map(|_| Batch(items))
    }
}

/// Some clients repeat the key's name in the body.
pub(super) fn check_repeated_name(repeated: Option<&str>, in_path: &str) -> Result<()> {
    match repeated {
        Some(name) if name != in_path => {
            Err(Error::invalid("`name` differs from the name in the path"))
        }
        _ => Ok(()),
    }
}

pub(super) fn base64(field: &str, text: &str) -> Result<Bytes> {
    from_base64(&STANDARD, text).ok_or_else(|| {
        Error::invalid(format!(
            "unable to decode {field} as base64: it must be standard and padded"
        ))
    })
}

/// Vault skips line breaks, so scripts give it the wrapped output of `base64`.
pub(super) fn from_base64(encoding: &Base64, text: &str) -> Option<Bytes> {
    let unwrapped = |_| encoding.decode_to_vec(text.replace(['\r', '\n'], ""));
    encoding.decode_to_vec(text).or_else(unwrapped).ok().map(Bytes::from)
}
