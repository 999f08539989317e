//! The defaults of `serve`. They are those of [`Config`], so clap does not know them.

use clap::{Args, Command, FromArgMatches};
use lattisign_server::Config;

use crate::serve;

const ONLY_TUNING: [&str; 2] = ["max-connections", "drain-timeout"];

/// Builds `serve` so that it ignores the environment of whoever runs the tests.
fn command() -> Command {
    serve::Args::augment_args(Command::new("serve")).mut_args(|argument| argument.env(None))
}

fn config(flags: &[&str]) -> Config {
    let matches = command().get_matches_from([&["serve", "--data-dir", "data"], flags].concat());
    serve::Args::from_arg_matches(&matches).unwrap().into_config().unwrap()
}

/// Lists each default that the help states, after checking that passing it changes nothing.
pub(super) fn facts() -> Vec<String> {
    let command = command();
    let stated = command.get_arguments().filter_map(|argument| {
        let help = argument.get_help()?.to_string();
        let value = help.split_once("[default: ")?.1.split([']', ',']).next()?;
        (!value.contains(' ')).then(|| (argument.get_long().unwrap(), value.to_owned()))
    });
    let mut facts = Vec::new();
    for (flag, value) in stated {
        let given = config(&[&format!("--{flag}"), &value]);
        assert_eq!(format!("{given:?}"), format!("{:?}", config(&[])), "--{flag} {value}");
        if !ONLY_TUNING.contains(&flag) {
            facts.push(format!("lattisign serve: --{flag} defaults to `{value}`"));
        }
    }
    facts
}

#[test]
fn without_flags_files_are_in_the_data_directory_and_every_option_is_off() {
    let config = config(&[]);
    assert_eq!(config.master_key_files, [config.data_dir.join("master.key")]);
    assert_eq!(config.admin_token_file, config.data_dir.join("admin.token"));
    assert_eq!(config.workers, std::thread::available_parallelism().unwrap());
    let files = [config.tls_cert, config.tls_key, config.tls_client_ca, config.audit_log];
    assert_eq!(files, [None, None, None, None]);
    assert!(config.database_url.is_none() && config.ops_listen.is_none());
    assert!(!config.allow_plaintext && !config.allow_research_algorithms);
}
