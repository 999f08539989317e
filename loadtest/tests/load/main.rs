//! Runs the tools as their users do. The tests check counts, never timings.

#[cfg(target_os = "linux")]
mod compare;
mod faulty;
mod real;

use std::process::Command;

use serde_json::Value;

/// The exit status and output of a run of `lattisign-loadtest`.
struct Ran {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Ran {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        Self { status: output.status.code().unwrap(), stdout, stderr }
    }

    /// The first report of a run with `--json`.
    #[track_caller]
    fn report(&self, status: i32) -> Value {
        assert_eq!(self.status, status, "{}{}", self.stdout, self.stderr);
        serde_json::from_str::<Value>(&self.stdout).unwrap()[0].take()
    }
}

/// Prepares the tool so that it ignores the settings and the token of whoever runs the tests.
fn loadtest(url: &str, data_dir: &std::path::Path, args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lattisign-loadtest"));
    command.env_remove("LATTISIGN_TOKEN").env("LATTISIGN_SERVER", url);
    command.env("LATTISIGN_DATA_DIR", data_dir).current_dir(data_dir);
    command.args(["--warmup", "0"]).args(args.split_whitespace());
    command
}
