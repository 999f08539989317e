//! The manual's tables of commands and settings, which come from the help.

mod generated;

use clap::{Arg, Command, CommandFactory};

use crate::cli::Cli;

#[test]
fn the_settings_are_those_of_serve() {
    let root = Cli::command();
    let rows = root.find_subcommand("serve").unwrap().get_arguments().map(|flag| {
        let help = flag.get_help().unwrap().to_string();
        let stated = flag.get_default_values().first().map(|value| value.to_str().unwrap());
        let (meaning, default) = match help.split_once(" [default: ") {
            Some((meaning, default)) => (meaning, default.trim_end_matches(']')),
            None => (help.as_str(), stated.unwrap_or_default()),
        };
        [format!("`{}`", usage(flag)), format!("{meaning}."), default.into()]
    });
    generated::check("configuration.md", "settings", ["Flag", "Meaning", "Default"], rows);
}

#[cfg(unix)]
#[test]
fn the_commands_are_those_of_the_binary() {
    let rows =
        Cli::command().get_subcommands().flat_map(|each| rows_of("", each)).collect::<Vec<_>>();
    generated::check("cli.md", "commands", ["Command", "What it does", "Its own flags"], rows);
}

fn rows_of(parent: &str, command: &Command) -> Vec<[String; 3]> {
    let name = format!("{parent}{} ", command.get_name());
    if command.has_subcommands() {
        return command.get_subcommands().flat_map(|each| rows_of(&name, each)).collect();
    }
    let arguments = command.get_positionals().map(usage).collect::<Vec<_>>().join(" ");
    // The flags that have a variable find the server or the store, and are described once.
    let own = command.get_arguments().filter(|flag| flag.get_env().is_none());
    let flags = own.filter_map(Arg::get_long).filter(|flag| *flag != "json");
    vec![[
        format!("`{}`", (name + &arguments).trim_end()),
        format!("{}.", command.get_about().unwrap()),
        flags.map(|flag| format!("`--{flag}`")).collect::<Vec<_>>().join(" "),
    ]]
}

fn usage(argument: &Arg) -> String {
    let value = argument.get_value_names().map(|names| names[0].to_string()).unwrap_or_default();
    match argument.get_long() {
        Some(long) if argument.get_action().takes_values() => format!("--{long} {value}"),
        Some(long) => format!("--{long}"),
        None if argument.is_required_set() => value,
        None => format!("[{value}]"),
    }
}
