//! Variables that are set but empty, as Compose passes unset ones and a failed `$(…)` leaves them.

use std::env;
use std::ffi::OsStr;

use anyhow::{Result, bail};
use clap::{Arg, ArgMatches, Command};

/// Falling back to the default of one of these could reach another server or store, or turn a
/// protection off. Any other variable that is empty counts as unset.
const NO_SAFE_DEFAULT: [&str; 13] = [
    "LATTISIGN_AUDIT_LOG",
    "LATTISIGN_CA_CERT",
    "LATTISIGN_CLIENT_CERT",
    "LATTISIGN_CLIENT_KEY",
    "LATTISIGN_DATABASE_URL",
    "LATTISIGN_DATA_DIR",
    "LATTISIGN_MASTER_KEY_COMMAND",
    "LATTISIGN_MASTER_KEY_FILE",
    "LATTISIGN_SERVER",
    "LATTISIGN_TLS_CERT",
    "LATTISIGN_TLS_CLIENT_CA",
    "LATTISIGN_TLS_KEY",
    "LATTISIGN_TOKEN_FILE",
];

/// Hides empty variables from the parser, in this command and in all its subcommands.
pub(crate) fn ignore_empty(command: Command) -> Command {
    let hide = |flag: Arg| if empty_variable(&flag).is_some() { flag.env(None) } else { flag };
    command.mut_args(hide).mut_subcommands(ignore_empty)
}

/// Fails if the chosen command would fall back to an unsafe default because a variable is empty.
/// `is_configured` tells whether the configuration file sets a flag.
pub(crate) fn check_empty(
    command: &Command,
    matches: &ArgMatches,
    is_configured: &dyn Fn(&str) -> bool,
) -> Result<()> {
    for argument in command.get_arguments() {
        let variable = empty_variable(argument).and_then(OsStr::to_str);
        let (Some(variable), Some(flag)) = (variable, argument.get_long()) else { continue };
        let source = matches.value_source(argument.get_id().as_str());
        let is_given =
            source == Some(clap::parser::ValueSource::CommandLine) || is_configured(flag);
        if NO_SAFE_DEFAULT.contains(&variable) && !is_given {
            bail!("{variable} is set but empty; give it a value, or unset it to use the default");
        }
    }
    let Some((name, inner)) = matches.subcommand() else { return Ok(()) };
    let subcommand = command.find_subcommand(name).expect("the parser has matched it");
    check_empty(subcommand, inner, is_configured)
}

fn empty_variable(argument: &Arg) -> Option<&OsStr> {
    let is_empty = |value: std::ffi::OsString| value.as_encoded_bytes().trim_ascii().is_empty();
    argument.get_env().filter(|variable| env::var_os(variable).is_some_and(is_empty))
}
