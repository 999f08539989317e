//! The audit log's part of [`crate::fuzzing`].

use std::path::Path;

use super::line::{ChainHead, ChainKey};
use super::record::{self, Record};
use super::report::AuditReport;
use super::verify::Verifier;
use crate::error::Code;

/// Writes one chain with a line for each text. The text is the line's caller, key and detail.
pub fn write_audit(secret: &[u8; 32], chain: [u8; 16], texts: &[&str]) -> Vec<u8> {
    let records = texts.iter().map(|text| Record {
        key: text,
        detail: text,
        ..Record::new(text, "sign", Code::Ok)
    });
    let (key, mut head, mut file) = (ChainKey::new(secret), ChainHead::new(chain), Vec::new());
    record::encode(records).records().for_each(|members| head.append(&key, members, &mut file));
    file
}

/// Checks the contents of files.
pub fn check_audit(secret: &[u8; 32], files: &[&[u8]]) -> AuditReport {
    let key = ChainKey::new(secret);
    let mut verifier = Verifier::new(&key);
    for file in files {
        verifier.read(Path::new("audit.jsonl"), *file).expect("memory can be read");
    }
    verifier.finish()
}
