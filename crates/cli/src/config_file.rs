//! `--config`. Each setting becomes the default of the flag of the same name, so flags and
//! variables override it, and one parser checks all three.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Arg, ArgAction, Args, Command};
use serde_json::json;
use toml::{Table, Value};

use crate::{files, serve};

/// The values in a configuration file, keyed by the flags of `serve`.
#[derive(Default)]
pub(crate) struct Settings(HashMap<String, Vec<String>>);

impl Settings {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        Self::parse(&files::read_text(path)?).with_context(|| format!("in {}", files::name(path)))
    }

    /// Makes the settings the defaults of a command's flags. A command other than `serve` ignores
    /// those for which it has no flag.
    pub(crate) fn apply(&self, command: Command) -> Command {
        command.mut_args(|argument| match argument.get_long().and_then(|flag| self.0.get(flag)) {
            Some(values) => argument.default_values(values),
            None => argument,
        })
    }

    pub(crate) fn contains(&self, flag: &str) -> bool {
        self.0.contains_key(flag)
    }

    fn parse(text: &str) -> Result<Self> {
        // The parser's own message quotes the line, which may hold the database's password.
        let table = text.parse::<Table>().map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or(text);
            anyhow!("bad TOML at line {}: {}", before.matches('\n').count() + 1, error.message())
        })?;
        let serve = serve::Args::augment_args(Command::new("serve"));
        let known = || serve.get_arguments().filter(|argument| argument.get_id() != "config");
        let mut settings = HashMap::new();
        for (name, value) in table {
            let flag = name.replace('_', "-");
            let Some(argument) = known().find(|argument| argument.get_long() == Some(&flag)) else {
                let known: Vec<_> = known().filter_map(Arg::get_long).collect();
                bail!("unknown setting `{name}`; the settings are {}", known.join(", "));
            };
            let earlier = settings.insert(flag, values(&name, argument, value)?);
            ensure!(earlier.is_none(), "`{name}` is set twice");
        }
        Ok(Self(settings))
    }
}

fn values(name: &str, argument: &Arg, value: Value) -> Result<Vec<String>> {
    let values = match value {
        Value::Array(list) if matches!(argument.get_action(), ArgAction::Append) => list,
        value => vec![value],
    };
    ensure!(!values.is_empty(), "`{name}` is an empty list; give it a value, or leave it out");
    let as_text = |value| {
        let value = match value {
            Value::String(text) => text,
            Value::Integer(number) => number.to_string(),
            Value::Boolean(flag) => flag.to_string(),
            Value::Table(table) if argument.get_id() == "oidc_issuer" => inline(table)?,
            _ => bail!("`{name}` must be a string, a whole number, true or false"),
        };
        check(argument, &value).with_context(|| format!("bad value for `{name}`"))?;
        Ok(value)
    };
    values.into_iter().map(as_text).collect()
}

/// Writes a table of strings as its flag takes it. JSON's escapes are also TOML's.
fn inline(table: Table) -> Result<String> {
    let members = table.iter().map(|(name, value)| {
        let text = value.as_str().with_context(|| format!("`{name}` must be a string"))?;
        Ok(format!("{} = {}", json!(name.replace('-', "_")), json!(text)))
    });
    Ok(format!("{{{}}}", members.collect::<Result<Vec<_>>>()?.join(", ")))
}

/// Parses the value now, so that a mistake is blamed on the file and not on a flag.
fn check(argument: &Arg, value: &str) -> Result<()> {
    let alone = Arg::new("value").value_parser(argument.get_value_parser().clone());
    match Command::new("").arg(alone).try_get_matches_from(["", "--", value]) {
        Ok(_) => Ok(()),
        Err(error) => match std::error::Error::source(&error) {
            Some(cause) => bail!("{value:?}: {cause}"),
            None => bail!("{value:?}: see `lattisign serve --help`"),
        },
    }
}
