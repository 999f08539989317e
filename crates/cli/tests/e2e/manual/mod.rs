//! The manual's commands, tables and links.

#[path = "../../../src/manual/generated.rs"]
mod generated;
mod guides;
mod links;
mod reference;

use std::process::Command;

use crate::database::free_port;
use crate::external_programs::run_script;
use crate::harness::{Server, assert_mentions};

/// The ports on which the guides start servers of their own.
const GUIDE_PORTS: [&str; 7] = ["7431", "7432", "7433", "7441", "7442", "7451", "7452"];

/// Runs the text's `sh` blocks as one script, with `server` in place of the README's.
/// Each `# prints: TEXT` must follow in the output, whatever its spacing.
pub(crate) fn follow(text: &str, server: &Server, bash: &mut Command) {
    let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let script = with_free_ports(&String::from_iter(blocks));
    let script = script.replace("127.0.0.1:7420", &server.address);
    let output = run_script(bash, &script).split_whitespace().collect::<Vec<_>>().join(" ");
    let promises = script.lines().filter_map(|line| Some(line.split_once("# prints: ")?.1));
    assert!(promises.clone().count() > 0);
    promises.fold(output.as_str(), |unread, promise| {
        assert_mentions(unread, promise);
        unread.split_once(promise).unwrap().1
    });
}

fn with_free_ports(script: &str) -> String {
    let ports = GUIDE_PORTS.map(|port| (port, free_port().to_string()));
    let replace = |word: &str| {
        let number = word.trim_end_matches(|last: char| !last.is_ascii_digit());
        let port = ports.iter().find(|(port, _)| *port == number);
        port.map_or(word.into(), |(port, free)| word.replace(port, free))
    };
    script.split_inclusive(|each: char| !each.is_ascii_digit()).map(replace).collect()
}

/// Follows a page that needs only the README's server.
fn follow_page(page: &str) {
    let server = Server::start("");
    follow(&crate::harness::manual(page), &server, &mut server.bash());
}
