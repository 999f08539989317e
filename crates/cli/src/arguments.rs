//! The rules that hold for the arguments of every command.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{ArgMatches, Command, Parser};

use crate::config_file::Settings;
use crate::{environment, files};

/// The arguments for which `-` is standard output. For every other file it is standard input.
const OUTPUTS: [&str; 3] = ["out", "secret_out", "audit_log"];

/// Parses the arguments. With `--config`, it parses them again with the file's settings as the
/// defaults.
pub(crate) fn parse<T: Parser>() -> Result<T> {
    let command = || environment::ignore_empty(T::command());
    let (mut matches, mut settings) = (command().get_matches(), Settings::default());
    if let Ok(Some(path)) = innermost(&matches).try_get_one::<PathBuf>("config") {
        settings = Settings::read(path)?;
        matches = with_defaults(command(), &matches, &settings).get_matches();
    }
    // With a public key, a command uses no server and no store.
    if !innermost(&matches).try_contains_id("public_key").unwrap_or(false) {
        environment::check_empty(&T::command(), &matches, &|flag| settings.contains(flag))?;
    }
    check_standard_input(innermost(&matches))?;
    Ok(T::from_arg_matches(&matches)?)
}

fn innermost(matches: &ArgMatches) -> &ArgMatches {
    matches.subcommand().map_or(matches, |(_, inner)| innermost(inner))
}

fn with_defaults(command: Command, matches: &ArgMatches, settings: &Settings) -> Command {
    match matches.subcommand() {
        Some((name, inner)) => {
            command.mut_subcommand(name, |subcommand| with_defaults(subcommand, inner, settings))
        }
        None => settings.apply(command),
    }
}

/// Refuses `-` for two inputs. The second would read nothing, and the command might sign that.
fn check_standard_input(matches: &ArgMatches) -> Result<()> {
    let inputs = matches.ids().map(|id| id.as_str()).filter(|id| !OUTPUTS.contains(id));
    let paths = inputs.filter_map(|id| matches.try_get_many::<PathBuf>(id).ok()?).flatten();
    let readers = paths.filter(|path| files::is_standard(path)).count();
    ensure!(readers <= 1, "standard input can stand for only one file");
    Ok(())
}
