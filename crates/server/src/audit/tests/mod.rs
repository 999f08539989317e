mod checking;
mod writing;

use super::report::Finding;
use super::verify::Verifier;
use super::*;

fn key() -> ChainKey {
    ChainKey::new(&[7; 32])
}

fn signed(key: &str) -> Record<'_> {
    Record { key, version: Some(3), ..Record::new("token:ci", "sign", Code::Ok) }
}

/// The files are named by their positions.
fn check(files: &[impl AsRef<[u8]>]) -> AuditReport {
    let key = key();
    let mut verifier = Verifier::new(&key);
    for (number, file) in files.iter().enumerate() {
        verifier.read(Path::new(&number.to_string()), file.as_ref()).unwrap();
    }
    verifier.finish()
}

fn problems(report: &AuditReport) -> Vec<(u64, Finding)> {
    report.problems.listed.iter().map(|(place, finding)| (place.line, *finding)).collect()
}

/// First and last sequence number of each chain, and whether it was closed.
fn chains(report: &AuditReport) -> Vec<(u64, u64, bool)> {
    assert!(report.is_intact(), "{report}");
    report.chains.iter().map(|chain| (chain.first, chain.last, chain.closed)).collect()
}
