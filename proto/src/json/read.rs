//! The field readers that build.rs attaches to the generated messages.

use std::{fmt, marker::PhantomData};

use base64_simd::{STANDARD, STANDARD_NO_PAD, URL_SAFE, URL_SAFE_NO_PAD};
use bytes::Bytes;
use serde::de::value::MapAccessDeserializer;
use serde::de::{
    self, Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Unexpected, Visitor,
};

pub(crate) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

pub(crate) fn bytes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
    optional_bytes(deserializer).map(Option::unwrap_or_default)
}

/// Reads base64, or `null`.
pub fn optional_bytes<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Bytes>, D::Error> {
    Ok(Option::deserialize(deserializer)?.map(|Base64(bytes)| bytes))
}

pub(crate) fn integer<'de, D: Deserializer<'de>, T: TryFrom<i128> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    optional_integer(deserializer).map(Option::unwrap_or_default)
}

pub(crate) fn optional_integer<'de, D: Deserializer<'de>, T: TryFrom<i128>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    let narrow = |Integer(number)| {
        T::try_from(number).map_err(|_| de::Error::custom(format!("{number} is out of range")))
    };
    Option::deserialize(deserializer)?.map(narrow).transpose()
}

pub(crate) fn batch<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    struct Items<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list of requests")
        }

        fn visit_unit<E>(self) -> Result<Vec<T>, E> {
            Ok(Vec::new())
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<T>, A::Error> {
            let mut items = Vec::new();
            while let Some(Object(item)) = list.next_element()? {
                items.push(item);
                if items.len() > crate::limits::MAX_BATCH_ITEMS {
                    while list.next_element::<IgnoredAny>()?.is_some() {}
                    break;
                }
            }
            Ok(items)
        }
    }

    deserializer.deserialize_any(Items(PhantomData))
}

/// A whole number, which may be in quotes and may have an exponent.
struct Integer(i128);

impl<'de> Deserialize<'de> for Integer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Number;

        impl Visitor<'_> for Number {
            type Value = i128;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a whole number")
            }

            fn visit_u64<E>(self, number: u64) -> Result<i128, E> {
                Ok(number.into())
            }

            fn visit_i64<E>(self, number: i64) -> Result<i128, E> {
                Ok(number.into())
            }

            fn visit_f64<E: de::Error>(self, number: f64) -> Result<i128, E> {
                // From 2^53 on, a float may be a neighbour of the number that was written.
                if number.fract() == 0.0 && number.abs() < (1u64 << 53) as f64 {
                    return Ok(number as i128);
                }
                Err(E::invalid_value(Unexpected::Float(number), &self))
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<i128, E> {
                text.parse().or_else(|_| match text.parse() {
                    Ok(number) => self.visit_f64(number),
                    Err(_) => Err(E::invalid_value(Unexpected::Other("other text"), &self)),
                })
            }
        }

        deserializer.deserialize_any(Number).map(Self)
    }
}

struct Base64(Bytes);

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Text;

        impl Visitor<'_> for Text {
            type Value = Base64;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a base64 string")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Base64, E> {
                self.visit_bytes(text.as_bytes())
            }

            fn visit_bytes<E: de::Error>(self, text: &[u8]) -> Result<Base64, E> {
                let bytes = decode(text).or_else(|| decode_lines(text));
                let cause = || if text.contains(&b' ') { ": it has a space" } else { "" };
                bytes.map(Base64).ok_or_else(|| E::custom(format!("not valid base64{}", cause())))
            }
        }

        // As bytes, serde_json also takes the unescaped line breaks that a shell script pastes in.
        deserializer.deserialize_bytes(Text)
    }
}

fn decode(text: &[u8]) -> Option<Bytes> {
    let (standard, url_safe) = if text.ends_with(b"=") {
        (STANDARD, URL_SAFE)
    } else {
        (STANDARD_NO_PAD, URL_SAFE_NO_PAD)
    };
    standard.decode_to_vec(text).or_else(|_| url_safe.decode_to_vec(text)).ok().map(Bytes::from)
}

/// Skips line breaks and indentation. Any other space may be a `+` that passed through a URL, so
/// skipping it would change the bytes.
fn decode_lines(text: &[u8]) -> Option<Bytes> {
    let is_break = |byte: &u8| matches!(byte, b'\r' | b'\n');
    text.iter().position(is_break)?;
    let mut joined = Vec::with_capacity(text.len());
    for (number, line) in text.split(is_break).enumerate() {
        let indent = line.iter().take_while(|byte| number > 0 && matches!(byte, b' ' | b'\t'));
        joined.extend_from_slice(&line[indent.count()..]);
    }
    let bytes = decode(&joined);
    // The text may be a private key.
    joined.fill(0);
    std::hint::black_box(&joined);
    bytes
}

/// A message that must be a JSON object. By itself, serde would also read the fields from an array.
pub struct Object<T>(pub T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Fields<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Fields<T> {
            type Value = Object<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a JSON object")
            }

            fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Object<T>, A::Error> {
                T::deserialize(MapAccessDeserializer::new(fields)).map(Object)
            }
        }

        deserializer.deserialize_map(Fields(PhantomData))
    }
}
