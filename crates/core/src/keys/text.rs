//! Undoes what environment files, JSON and shells do to the text of a key.
//!
//! The text may be a private key. Its characters are only compared with ones that are not base64
//! digits, which gives the same result for every digit.

use base64ct::{Base64Unpadded, Encoding};
use spki::der::{Decode, asn1::AnyRef};
use zeroize::Zeroizing;

use crate::secret::Secret;

/// The line lengths of PEM and of the `base64` command.
const LINE_LENGTHS: [usize; 2] = [64, 76];
/// The shortest key in DER is a public one of Ed25519.
const MIN_KEY_DIGITS: usize = 59;

/// Replaces the escape sequences of JSON, of shells and of PowerShell, however often they were
/// applied. Also drops invisible characters, and turns a no-break space into a plain one.
pub(super) fn unescape(text: &str) -> Zeroizing<String> {
    // The result is never longer than `text`, so it is never moved and leaves no copy.
    let mut plain = Zeroizing::new(String::with_capacity(text.len()));
    let (mut chars, mut is_escaped) = (text.chars(), false);
    while let Some(char) = chars.next() {
        match (std::mem::take(&mut is_escaped), char) {
            (_, '\\' | '`') => is_escaped = true,
            (_, '\0' | '\u{200b}' | '\u{feff}') => {}
            (_, '\u{a0}') => plain.push(' '),
            (false, _) => plain.push(char),
            (true, 'n' | 'r' | 't') => plain.push('\n'),
            (true, _) => match ascii_escape(char, chars.as_str()) {
                Some(ascii) => {
                    plain.push(ascii);
                    chars.nth(3);
                }
                None => plain.push(char),
            },
        }
    }
    plain
}

/// Reads `u00XX`, which is how .NET and Gson write `+` and `=` in JSON.
fn ascii_escape(first: char, rest: &str) -> Option<char> {
    let digits = rest.get(..4).filter(|_| first == 'u')?;
    u8::from_str_radix(digits, 16).ok().filter(u8::is_ascii).map(char::from)
}

/// Decodes each long base64 value in `text`, whether it stands alone, in JSON or YAML, or after
/// `NAME=`. A value is on one line, or wrapped at one of [`LINE_LENGTHS`].
pub(super) fn base64_values(text: &str) -> impl Iterator<Item = Secret<u8>> {
    let is_separator = |char: char| char <= ' ' || ['"', '\'', '=', ':', ','].contains(&char);
    let mut words = text.split(is_separator).filter(|word| !word.is_empty());
    let values = std::iter::from_fn(move || {
        let mut lines = vec![words.find(|word| word.len() >= MIN_KEY_DIGITS)?];
        while LINE_LENGTHS.contains(&lines[lines.len() - 1].len())
            && let Some(line) = words.next()
        {
            lines.push(line);
        }
        Some(lines)
    });
    values.filter_map(|lines| {
        let join = |lines: &[&str]| decode::<Base64Unpadded>(&Zeroizing::new(lines.concat()));
        let is_der = |value: &Secret<u8>| AnyRef::from_der(value).is_ok();
        // If a value fills its last line, as Ed25519's private key does, the word after it is not
        // a part of it.
        join(&lines[..lines.len() - 1]).filter(is_der).or_else(|| join(&lines))
    })
}

/// Decodes base64 in constant time.
pub(super) fn decode<E: Encoding>(digits: &str) -> Option<Secret<u8>> {
    let mut bytes = Secret::zeroed(digits.len());
    E::decode(digits, &mut bytes).ok().map(Secret::copy_of)
}
