//! The `--json` flag, which chooses between text for people and JSON.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use zeroize::Zeroizing;

use super::console::{refuse_terminal, write};
use super::file::write_file;
use super::replace::OutputKind;
use crate::files;

#[derive(clap::Args)]
pub(crate) struct Output {
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

impl Output {
    pub(crate) fn is_json(&self) -> bool {
        self.json
    }

    pub(crate) fn print(&self, result: &impl Serialize, for_people: &str) -> Result<()> {
        let text = Zeroizing::new(if self.json {
            lattisign_proto::json::to_vec(result)
        } else {
            for_people.trim_end().into()
        });
        write(&Zeroizing::new([&text[..], b"\n"].concat()))
    }

    /// Writes a document, such as a PEM block, to `out`. Without `out` it prints the document, or
    /// `result` with `--json`.
    pub(crate) fn write_document(
        &self,
        result: &impl Serialize,
        out: Option<&Path>,
        kind: OutputKind,
        document: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<()> {
        match out.filter(|path| !files::is_standard_output(path)) {
            Some(path) => {
                write_file(path, kind, &document()?)?;
                self.print(result, &format!("Wrote {}", files::name(path)))
            }
            None if self.json => self.print(result, ""),
            None => {
                let document = document()?;
                if str::from_utf8(&document).is_err() {
                    refuse_terminal("use --out FILE")?;
                }
                write(&document)
            }
        }
    }
}
