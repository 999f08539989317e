//! The library's evidence, one module for each kind.

mod nist_vectors;

use std::io::Write;

use lattisign_core::Backend;

/// Every back end that this processor can run. Says which ones go untested, past the test
/// harness's capture of output.
fn backends() -> Vec<Backend> {
    static NOTICE: std::sync::Once = std::sync::Once::new();
    NOTICE.call_once(|| {
        for error in ["avx2", "avx512"].iter().filter_map(|name| name.parse::<Backend>().err()) {
            std::io::stderr().write_all(format!("NOT TESTED: {error}\n").as_bytes()).unwrap();
        }
    });
    Backend::available()
}
