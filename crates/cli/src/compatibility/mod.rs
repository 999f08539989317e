//! Every command, flag, default and environment variable, against compatibility/commands.txt.

mod defaults;
mod snapshot;

use std::{any::TypeId, collections::BTreeSet};

use clap::{Arg, Command, CommandFactory};
use lattisign_core::{Algorithm, Backend, Error};
use tracing::Level;

#[test]
fn commands_keep_their_flags_and_variables() {
    let mut root = crate::cli::Cli::command().disable_help_subcommand(true);
    // Building the command copies the global flags into the subcommands.
    root.build();
    let mut facts = BTreeSet::new();
    list("lattisign", &root, &mut facts);
    // Secrets have no flag, so clap does not know their variables.
    let secrets = [lattisign_client::internal::TOKEN_VARIABLE, crate::password::VARIABLE];
    facts.extend(secrets.map(|variable| format!("lattisign: reads {variable}")));
    facts.extend(defaults::facts());
    facts.insert(format!(
        "lattisign key create: --algorithm defaults to `{}`",
        Algorithm::default()
    ));
    snapshot::check("commands.txt", &facts);
}

fn list(name: &str, command: &Command, facts: &mut BTreeSet<String>) {
    // All required arguments share one line, so that adding one counts as a break.
    let required =
        command.get_arguments().filter(|argument| argument.is_required_set()).map(spelling);
    let required = Vec::from_iter(required.collect::<BTreeSet<_>>());
    facts.insert(format!("{name}: needs [{}]", required.join(", ")));
    for argument in command.get_arguments().filter(|argument| argument.get_id() != "help") {
        let spelling = spelling(argument);
        facts.extend(of_argument(argument).iter().map(|fact| format!("{name}: {spelling} {fact}")));
    }
    for subcommand in command.get_subcommands() {
        list(&format!("{name} {}", subcommand.get_name()), subcommand, facts);
    }
}

fn spelling(argument: &Arg) -> String {
    match (argument.get_long(), argument.get_index()) {
        (Some(long), _) => format!("--{long}"),
        (None, index) => format!("argument {}", index.expect("every flag has a long name")),
    }
}

fn of_argument(argument: &Arg) -> Vec<String> {
    let counts = argument.get_num_args().unwrap();
    let mut facts = Vec::new();
    facts.extend((counts.min_values() == 0).then(|| "stands alone".into()));
    facts.extend(counts.takes_values().then(|| "takes a value".into()));
    facts
        .extend(matches!(argument.get_action(), clap::ArgAction::Append).then(|| "repeats".into()));
    facts.extend(argument.get_short().map(|short| format!("is also -{short}")));
    facts.extend(argument.get_env().map(|variable| format!("is also {}", variable.display())));
    let values = argument.get_possible_values();
    facts.extend(values.iter().map(|value| format!("takes `{}`", value.get_name())));
    facts.extend(parsed_names(argument).iter().map(|name| format!("takes `{name}`")));
    let defaults = argument.get_default_values().iter().filter(|_| counts.takes_values());
    facts.extend(defaults.map(|value| format!("defaults to `{}`", value.display())));
    facts
}

/// The names that a type's own parser knows, which clap cannot list.
fn parsed_names(argument: &Arg) -> Vec<&'static str> {
    let parsed = argument.get_value_parser().type_id();
    if parsed == TypeId::of::<Backend>() {
        // A back end that this CPU lacks gives a different error, so it still counts as known.
        let is_known =
            |name: &&str| !matches!(name.parse::<Backend>(), Err(Error::UnknownBackend(_)));
        ["auto", "portable", "avx2", "avx512", "neon", "neon-sha3"]
            .into_iter()
            .filter(is_known)
            .collect()
    } else if parsed == TypeId::of::<Level>() {
        let is_known = |name: &&str| name.parse::<Level>().is_ok();
        ["error", "warn", "info", "debug"].into_iter().filter(is_known).collect()
    } else {
        Vec::new()
    }
}
