use std::path::Path;

use crate::audit::line::ChainKey;
use crate::audit::record::Record;
use crate::audit::report::AuditReport;
use crate::audit::verify::Verifier;
use crate::error::Code;

pub(super) fn key() -> ChainKey {
    ChainKey::new(&[7; 32])
}

pub(super) fn signed(key: &str) -> Record<'_> {
    Record { key, version: Some(3), ..Record::new("token:ci", "sign", Code::Ok) }
}

/// The files are named by their positions.
pub(super) fn check(files: &[impl AsRef<[u8]>]) -> AuditReport {
    let key = key();
    let mut verifier = Verifier::new(&key);
    for (number, file) in files.iter().enumerate() {
        verifier.read(Path::new(&number.to_string()), file.as_ref()).unwrap();
    }
    verifier.finish()
}

/// Returns the first and last sequence number of each chain, and whether it was closed.
pub(super) fn chains(report: &AuditReport) -> Vec<(u64, u64, bool)> {
    assert!(report.is_intact(), "{report}");
    report.chains.iter().map(|chain| (chain.first, chain.last, chain.closed)).collect()
}
