//! A real Vault in its development mode, with a Transit mount.

use std::ops::Deref;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::database::free_port;
use crate::harness::{Process, Server, until};

/// It dereferences to a server that is only the test's way of making calls, which go to Vault.
pub(crate) struct Vault {
    caller: Server,
    _process: Process,
}

impl Vault {
    pub(crate) async fn start() -> Self {
        let mut caller = Server::start("");
        (caller.address, caller.token) =
            (format!("127.0.0.1:{}", free_port()), Some("made-up".into()));
        // Vault's cluster port is the next one.
        free_port();
        let mut command = caller.home.command("vault");
        command.args(["server", "-dev", "-dev-no-store-token", "-dev-root-token-id=made-up"]);
        command.arg(format!("-dev-listen-address={}", caller.address));
        command.envs([("CHECKPOINT_DISABLE", "1"), ("OPTOUT_LICENSE_REPORTING", "true")]);
        let process = Process(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        let mount = async || {
            std::net::TcpStream::connect(&caller.address).is_ok()
                && caller.vault("POST sys/mounts/transit", json!({"type": "transit"})).await.status
                    == 204
        };
        until("Vault to start", mount).await;
        Self { caller, _process: process }
    }
}

impl Deref for Vault {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.caller
    }
}

impl Server {
    /// Points a client of Vault at this server.
    pub(crate) fn as_vault_of<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("VAULT_ADDR", format!("http://{}", self.address));
        command.env("VAULT_TOKEN", self.token.as_ref().unwrap()).env("CHECKPOINT_DISABLE", "1")
    }
}
