//! Serial numbers. The server keeps no list of what it has issued, so a serial carries what
//! revoking needs: the certificate's expiry, and the version that issued it.
//!
//! | Bytes | 1 | 5 | 2 | 9 | 3 |
//! |---|---|---|---|---|---|
//! | Field | A mark | The expiry | The version | Random | A check, which catches typing errors and other keys' serials |

use std::fmt;

use aws_lc_rs::digest::{SHA256, digest};

use crate::error::{Error, Result};

/// RFC 5280 allows no more.
const MAX_BYTES: usize = 20;
const CHECKED_BYTES: usize = 17;
/// It keeps the number positive and of full length.
const MARK: u8 = 0x4c;

/// A positive number without leading zeros. It displays as OpenSSL prints it.
pub(crate) struct Serial(pub(super) Vec<u8>);

impl Serial {
    pub(super) fn new(key: &str, version: u32, expires_at: i64) -> Result<Self> {
        let mut random = [0; 9];
        getrandom::fill(&mut random).map_err(Error::internal)?;
        let (expiry, version) = (expires_at.to_be_bytes(), version.to_be_bytes());
        let fields = [&[MARK], &expiry[3..], &version[2..], &random].concat();
        Ok(Self([&fields[..], &check(key, &fields)].concat()))
    }

    /// Reads hexadecimal, also as OpenSSL and other tools print it.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let digits = text.to_ascii_lowercase().replace(|c: char| c == ':' || c.is_whitespace(), "");
        let digits = digits.trim_start_matches("serial=").trim_start_matches("0x");
        let digits = digits.trim_start_matches('0');
        let bytes = hex::decode([&"0"[..digits.len() % 2], digits].concat()).unwrap_or_default();
        // DER adds a zero before a first byte whose top bit is set.
        let encoded_len = bytes.first().map(|first| bytes.len() + usize::from(*first >= 0x80));
        if encoded_len.is_none_or(|length| length > MAX_BYTES) {
            return Err(Error::invalid(format!(
                "`serial` must be a positive number of at most {MAX_BYTES} bytes in hexadecimal, \
                 as `openssl x509 -serial` prints it"
            )));
        }
        Ok(Self(bytes))
    }

    /// The version and the expiry, if this server made the serial for `key`.
    pub(crate) fn origin(&self, key: &str) -> Option<(u32, i64)> {
        let (fields, stated) = self.0.split_first_chunk::<CHECKED_BYTES>()?;
        let [mark, a, b, c, d, e, high, low, ..] = *fields;
        let (version, expiry) = ([0, 0, high, low], [0, 0, 0, a, b, c, d, e]);
        (mark == MARK && stated == check(key, fields))
            .then_some((u32::from_be_bytes(version), i64::from_be_bytes(expiry)))
    }
}

fn check(key: &str, fields: &[u8]) -> Vec<u8> {
    digest(&SHA256, &[fields, key.as_bytes()].concat()).as_ref()[..MAX_BYTES - CHECKED_BYTES].into()
}

impl fmt::Display for Serial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode_upper(&self.0))
    }
}

#[test]
fn a_serial_names_its_origin_only_for_its_own_key() {
    let text = Serial::new("root", 9999, 253_402_300_799).unwrap().to_string();
    let serial = Serial::parse(&format!("serial={}\r\n", text.to_lowercase())).unwrap();
    assert_eq!(serial.origin("root"), Some((9999, 253_402_300_799)));
    assert_eq!(serial.origin("other"), None);
    for text in ["0A:0b", "0xa0b", "00 0a 0b"] {
        assert_eq!(Serial::parse(text).unwrap().to_string(), "0A0B");
    }
    for text in ["", "0", "-1", "xyz", "é", &"80".repeat(20), &"01".repeat(21)] {
        assert!(Serial::parse(text).is_err(), "{text}");
    }
}
