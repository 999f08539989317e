//! Fuzz targets. libFuzzer runs them through `fuzz_targets/`, and `cargo test` runs each on its
//! seeds and on seeded mutations of them.

mod audit;
mod backup;
mod bliss;
mod certificates;
mod differential;
mod envelopes;
mod input;
mod json;
mod jwt;
mod keys;
mod live;
mod names;
mod requests;
mod signatures;

use std::{fs, path::Path};

pub use audit::Audit;
pub use backup::Backup;
pub use bliss::Bliss;
pub use certificates::Certificates;
pub use differential::Differential;
pub use envelopes::Envelopes;
pub use json::Json;
pub use jwt::Jwt;
pub use keys::Keys;
pub use names::Names;
pub use requests::Requests;
pub use signatures::Signatures;

/// Properties that hold for any input, with the fixtures that they need.
pub trait Target: Default {
    /// Inputs that are accepted, which together reach each parser of the target.
    fn seeds(&self) -> Vec<Vec<u8>>;

    /// Panics if a property fails. Returns `Some` if the code under test accepted the input.
    fn check(&mut self, input: &[u8]) -> Option<()>;
}

/// Puts the seeds where cargo-fuzz looks for the corpus of the target `name`.
pub fn write_seeds(target: &impl Target, name: &str) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(name);
    fs::create_dir_all(&corpus).unwrap();
    for (number, seed) in target.seeds().iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
    }
}

/// Hands a [`Target`] to libFuzzer.
#[macro_export]
macro_rules! entry_point {
    ($target:ident) => {
        use std::sync::{LazyLock, Mutex};

        static TARGET: LazyLock<Mutex<$crate::$target>> = LazyLock::new(Mutex::default);

        libfuzzer_sys::fuzz_target!(
            init: $crate::write_seeds(&*TARGET.lock().unwrap(), env!("CARGO_BIN_NAME")),
            |input: &[u8]| {
                $crate::Target::check(&mut *TARGET.lock().unwrap(), input);
            }
        );
    };
}
