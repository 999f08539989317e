//! The flags of `sign` that choose the format of its signature files.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser};
use lattisign_client::{Format, internal::SSH_TYPES};

use crate::files;

#[derive(clap::Args)]
pub(crate) struct EnvelopeOptions {
    /// The format of the signature
    #[arg(long, ignore_case = true, default_value = "raw")]
    pub(crate) format: FormatName,
    /// With `--format ssh`: what the signature is for [default: file]
    #[arg(long, value_name = "TEXT", conflicts_with = "context")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    pub(crate) namespace: Option<String>,
    /// With `--format ssh`: the name of the key's type [default: the one without @openssh.com]
    #[arg(long, value_name = "NAME", value_parser = ssh_types())]
    ssh_type: Option<String>,
    /// With `--format dsse`: the type of what the statement says about the file
    #[arg(long, value_name = "URI")]
    predicate_type: Option<String>,
    /// With `--format dsse`: what it says, as a JSON object [default: nothing]
    #[arg(long, value_name = "FILE", requires = "predicate_type")]
    predicate: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum FormatName {
    /// The algorithm's own bytes
    Raw,
    /// A detached CMS signature in DER, with the time and the key's certificates
    Cms,
    /// A DSSE envelope around the file if that is an in-toto statement, or else around one about it
    Dsse,
    /// As `ssh-keygen -Y sign` writes it
    Ssh,
}

pub(crate) fn ssh_types() -> PossibleValuesParser {
    let mut names = SSH_TYPES.map(|(name, _)| name).to_vec();
    names.dedup();
    PossibleValuesParser::new(names)
}

impl EnvelopeOptions {
    /// Returns `None` for a raw signature.
    pub(crate) fn format(&self) -> Result<Option<Format>> {
        let Self { format, namespace, ssh_type, predicate_type, predicate } = self;
        ensure!(
            *format == FormatName::Ssh || (namespace.is_none() && ssh_type.is_none()),
            "--namespace and --ssh-type need --format ssh"
        );
        ensure!(
            *format == FormatName::Dsse || predicate_type.is_none(),
            "--predicate-type needs --format dsse"
        );
        Ok(Some(match (format, predicate_type) {
            (FormatName::Raw, _) => return Ok(None),
            (FormatName::Cms, _) => Format::cms(),
            (FormatName::Ssh, _) => Format::ssh_as(ssh_type.as_deref().unwrap_or_default()),
            (FormatName::Dsse, None) => Format::dsse(),
            (FormatName::Dsse, Some(kind)) => {
                let predicate = predicate.as_deref().map(files::read_text).transpose()?;
                Format::dsse_about(kind, predicate.as_deref().unwrap_or("{}"))?
            }
        }))
    }
}
