//! The client commands, in the shells, environments and networks that people really have.

mod environment;
mod proxies;
mod redirection;
mod signature_files;
mod verdicts;
mod warnings;
mod wildcards;

use std::process::Command;

use crate::harness::{BINARY, Server};

/// Checks the exit status, and returns standard output and standard error.
#[track_caller]
fn outputs(status: i32, command: &mut Command) -> (String, String) {
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert_eq!(output.status.code(), Some(status), "{command:?}\n{stdout}\n{stderr}");
    (stdout, stderr)
}

/// Runs `lattisign` with a shell's wildcards, pipes and redirections. `"$0"` is the program.
#[track_caller]
fn shell(server: &Server, status: i32, line: &str) -> (String, String) {
    let mut shell = server.home.command("sh");
    shell.env("LATTISIGN_SERVER", format!("http://{}", server.address));
    outputs(status, shell.args(["-c", &format!("\"$0\" {line}"), BINARY]))
}
