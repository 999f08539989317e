//! A certificate's subject, spelt as in RFC 4514, as in RFC 1779, or as for OpenSSL's `-subj`.
//!
//! `x509-cert` reads only the first spelling, and gives several attributes the wrong string type.

use der::asn1::{Ia5StringRef, PrintableStringRef, Utf8StringRef};
use der::oid::{ObjectIdentifier as Oid, db::DB, db::rfc3280, db::rfc4519};
use der::{Any, Decode, Encode, Tag, Tagged};
use x509_cert::attr::AttributeTypeAndValue;
use x509_cert::name::{Name, RdnSequence, RelativeDistinguishedName};

use crate::error::{Error, Result};

const MAX_SUBJECT_BYTES: usize = 1024;
/// RFC 5280 sets this limit, and some parsers enforce it.
const MAX_COMMON_NAME_CHARS: usize = 64;

const JURISDICTION_L: Oid = Oid::new_unwrap("1.3.6.1.4.1.311.60.2.1.1");
const JURISDICTION_ST: Oid = Oid::new_unwrap("1.3.6.1.4.1.311.60.2.1.2");
const JURISDICTION_C: Oid = Oid::new_unwrap("1.3.6.1.4.1.311.60.2.1.3");
const MAIL: Oid = Oid::new_unwrap("0.9.2342.19200300.100.1.3");

#[derive(Clone, Copy, PartialEq)]
enum Spelling {
    /// `CN=a,O=b` or `CN = "a"; O = b`. The most specific part comes first.
    Rfc,
    /// `/O=b/CN=a`. The parts are in the order of the certificate.
    OpenSsl,
}

pub(super) fn parse(text: &str, key: &str) -> Result<Name> {
    if text.len() > MAX_SUBJECT_BYTES {
        return Err(Error::TooLarge(format!("`subject` is longer than {MAX_SUBJECT_BYTES} bytes")));
    }
    let default = format!("CN={key:.MAX_COMMON_NAME_CHARS$}");
    let text = if text.is_empty() { &default } else { text.trim_ascii_start() };
    let spelling = if text.starts_with('/') { Spelling::OpenSsl } else { Spelling::Rfc };
    let (mut rest, mut parts, mut part) = (text.trim_start_matches('/'), Vec::new(), Vec::new());
    while parts.is_empty() || !rest.trim_ascii().is_empty() {
        let (name, after) = split_type(rest).ok_or_else(|| {
            bad_syntax(&format!("`{rest:.40}` does not begin with an attribute and `=`"))
        })?;
        let oid = attribute_type(name)
            .ok_or_else(|| bad_syntax(&format!("the attribute `{name:.40}` is unknown")))?;
        rest = after.trim_ascii_start();
        let is_hex = spelling == Spelling::Rfc && rest.starts_with('#');
        let bytes = read_value(&mut rest, spelling)?;
        let value = if is_hex {
            hex::decode(&bytes[1..]).ok().and_then(|der| Any::from_der(&der).ok())
        } else {
            Any::new(required_tag(oid).unwrap_or(Tag::Utf8String), bytes).ok()
        };
        let value =
            value.ok_or_else(|| bad_syntax("what follows `#` is not DER in hexadecimal"))?;
        if let Some(problem) = problem_with(oid, &value) {
            return Err(Error::invalid(format!("`{name}` in `subject` {problem}")));
        }
        part.push(AttributeTypeAndValue { oid, value });
        if !rest.starts_with('+') {
            let set = RelativeDistinguishedName::try_from(std::mem::take(&mut part));
            parts.push(set.map_err(|_| bad_syntax("`+` joins an attribute with itself"))?);
        }
        rest = rest.get(1..).unwrap_or_default();
    }
    if spelling == Spelling::Rfc {
        parts.reverse();
    }
    Ok(Name::from_der(&RdnSequence::from(parts).to_der()?)?)
}

/// Holds a request's subject to the rules of [`parse`], and spells it as in RFC 4514.
pub(super) fn check(subject: &Name) -> Result<String> {
    for AttributeTypeAndValue { oid, value } in subject.iter() {
        if let Some(problem) = problem_with(*oid, value) {
            let name = DB.by_oid(oid).map_or_else(|| oid.to_string(), String::from);
            return Err(Error::invalid(format!("`{name}` in the request's subject {problem}")));
        }
    }
    let text = subject.to_string();
    if text.len() > MAX_SUBJECT_BYTES {
        let message = format!("the request's subject is longer than {MAX_SUBJECT_BYTES} bytes");
        return Err(Error::TooLarge(message));
    }
    Ok(text)
}

fn bad_syntax(cause: &str) -> Error {
    Error::invalid(format!(
        "bad `subject`: {cause}. Write it as in RFC 4514, `CN=Releases,O=Example\\, Inc.,C=US`, or \
         as for OpenSSL, `/C=US/O=Example, Inc./CN=Releases`"
    ))
}

/// Splits `TYPE=REST`, if what comes before the `=` could name an attribute.
fn split_type(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = text.split_once('=').map(|(name, rest)| (name.trim_ascii(), rest))?;
    let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte));
    (is_name && !name.is_empty()).then_some((name, rest))
}

/// The registered names, and those of OpenSSL, Java and Windows.
fn attribute_type(name: &str) -> Option<Oid> {
    Some(match name.to_ascii_lowercase().as_str() {
        "e" | "email" => rfc3280::EMAIL_ADDRESS,
        "s" => rfc4519::ST,
        "t" => rfc4519::TITLE,
        "g" | "gn" => rfc4519::GIVEN_NAME,
        "dnq" => rfc4519::DN_QUALIFIER,
        "jurisdictionl" | "jurisdictionlocalityname" => JURISDICTION_L,
        "jurisdictionst" | "jurisdictionstateorprovincename" => JURISDICTION_ST,
        "jurisdictionc" | "jurisdictioncountryname" => JURISDICTION_C,
        "organizationidentifier" => Oid::new_unwrap("2.5.4.97"),
        "unstructuredname" => Oid::new_unwrap("1.2.840.113549.1.9.2"),
        name => match DB.by_name(name) {
            Some(oid) => *oid,
            None => name.strip_prefix("oid.").unwrap_or(name).parse().ok()?,
        },
    })
}

/// The string type of an attribute that cannot be a UTF8String.
fn required_tag(oid: Oid) -> Option<Tag> {
    match oid {
        rfc4519::COUNTRY_NAME
        | rfc4519::SERIAL_NUMBER
        | rfc4519::DN_QUALIFIER
        | rfc4519::TELEPHONE_NUMBER
        | rfc4519::DESTINATION_INDICATOR
        | JURISDICTION_C => Some(Tag::PrintableString),
        rfc4519::DOMAIN_COMPONENT | rfc3280::EMAIL_ADDRESS | MAIL => Some(Tag::Ia5String),
        _ => None,
    }
}

/// Reads a value without its quotes and escapes, and leaves `rest` at the separator or the end.
fn read_value(rest: &mut &str, spelling: Spelling) -> Result<Vec<u8>> {
    let mut is_quoted = spelling == Spelling::Rfc && rest.starts_with('"');
    *rest = &rest[usize::from(is_quoted)..];
    // White space past `kept` is dropped unless more of the value follows it.
    let (mut value, mut kept, mut has_closed) = (Vec::new(), 0, false);
    while let Some(next) = rest.chars().next() {
        let mut after = &rest[next.len_utf8()..];
        match next {
            _ if !is_quoted && is_separator(next, after, spelling)? => break,
            _ if has_closed && !next.is_ascii_whitespace() => {
                return Err(bad_syntax("text follows a closing quote"));
            }
            '"' if is_quoted => (is_quoted, has_closed) = (false, true),
            '\\' => value.push(read_escape(&mut after, spelling)?),
            _ => value.extend(next.encode_utf8(&mut [0; 4]).as_bytes()),
        }
        if is_quoted || !next.is_ascii_whitespace() {
            kept = value.len();
        }
        *rest = after;
    }
    if is_quoted {
        return Err(bad_syntax("a quote is not closed"));
    }
    value.truncate(kept);
    Ok(value)
}

/// The other spelling's separator is refused before an attribute, because it could be meant either
/// way, and the two spellings have opposite orders.
fn is_separator(next: char, after: &str, spelling: Spelling) -> Result<bool> {
    match (next, spelling) {
        (',', Spelling::Rfc) | ('/', Spelling::OpenSsl) => Ok(true),
        ('+', _) | (';', Spelling::Rfc) => Ok(split_type(after).is_some()),
        (',' | ';' | '/', _) => match split_type(after) {
            Some((name, _)) if attribute_type(name).is_some() => Err(bad_syntax(&format!(
                "`{next}{name}=` mixes two spellings; if it is part of a value, escape it as `\\{next}`"
            ))),
            _ => Ok(false),
        },
        _ => Ok(false),
    }
}

fn read_escape(rest: &mut &str, spelling: Spelling) -> Result<u8> {
    let (byte, length) = match (rest.as_bytes(), spelling) {
        ([byte, ..], _) if byte.is_ascii_punctuation() || *byte == b' ' => (Some(*byte), 1),
        ([high, low, ..], Spelling::Rfc) => (hex::decode([*high, *low]).ok().map(|one| one[0]), 2),
        _ => (None, 0),
    };
    let byte = byte.ok_or_else(|| bad_syntax("a backslash escapes nothing"))?;
    *rest = &rest[length..];
    Ok(byte)
}

/// RFC 4514 can spell any bytes, in hexadecimal. This accepts only text.
fn problem_with(oid: Oid, value: &Any) -> Option<&'static str> {
    let text = match value.tag() {
        Tag::Utf8String => Utf8StringRef::try_from(value).ok().map(|text| text.as_str()),
        Tag::PrintableString => PrintableStringRef::try_from(value).ok().map(|text| text.as_str()),
        Tag::Ia5String => Ia5StringRef::try_from(value).ok().map(|text| text.as_str()),
        _ => None,
    };
    let Some(text) = text.filter(|text| !text.contains(char::is_control)) else {
        return Some("has characters that it may not have");
    };
    match oid {
        _ if text.is_empty() => Some("is empty"),
        _ if required_tag(oid).is_some_and(|tag| tag != value.tag()) => {
            Some("has the wrong string type")
        }
        rfc4519::COUNTRY_NAME | JURISDICTION_C if text.len() != 2 => Some("must have two letters"),
        rfc4519::COMMON_NAME if text.chars().count() > MAX_COMMON_NAME_CHARS => {
            Some("is longer than 64 characters")
        }
        _ => None,
    }
}
