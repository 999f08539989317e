//! Tests that need external programs on PATH.

use std::process::Command;

use crate::harness::{BINARY, Server, expect};

impl Server {
    /// Prepares bash with `lattisign` on its PATH. AWS's clients can reach only this server.
    pub(crate) fn bash(&self) -> Command {
        let (mut bash, url) = (self.home.command("bash"), format!("http://{}", self.address));
        let directory = std::path::Path::new(BINARY).parent().unwrap().display();
        bash.env("PATH", format!("{directory}:{}", std::env::var("PATH").unwrap()));
        bash.envs(["LATTISIGN_SERVER", "AWS_ENDPOINT_URL"].map(|name| (name, &url)));
        bash.envs([("AWS_EC2_METADATA_DISABLED", "true"), ("CHECKPOINT_DISABLE", "1")]);
        bash.envs(std::env::var_os("NODE_PATH").map(|path| ("NODE_PATH", path)));
        bash
    }

    pub(crate) fn shell(&self, script: &str) -> String {
        run_script(&mut self.bash(), script)
    }
}

/// Runs a script that must succeed, and ends its background jobs.
pub(crate) fn run_script(bash: &mut Command, script: &str) -> String {
    let setup = "trap 'kill $(jobs -p) 2>/dev/null || :' EXIT\n\
        fails() { if \"$@\"; then echo \"accepted: $*\" >&2; exit 1; fi; }\n";
    expect(0, bash.args(["-euo", "pipefail", "-c", &format!("{setup}{script}")]))
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[tokio::test]
#[ignore = "needs qemu-x86_64"]
async fn one_binary_picks_its_back_end_on_old_and_new_cpus() {
    use lattisign_core::{Algorithm, Backend, Input, PrivateKey, Randomness};
    use serde_json::json;

    use crate::api::{Rpc::*, Via::*, base64, bytes};
    use crate::harness::{Home, assert_mentions};

    for (cpu, backend, lacking) in [("Nehalem", "portable", "avx2"), ("Haswell", "avx2", "avx512")]
    {
        let home = Home::new();
        let emulated = |arguments: &[&str]| {
            let mut qemu = home.command("qemu-x86_64");
            qemu.args(["-cpu", cpu, BINARY]).args(arguments);
            qemu
        };
        assert_mentions(&expect(2, &mut emulated(&["bench", "--backend", lacking])), lacking);
        let serve = emulated(&["serve", "--listen", "127.0.0.1:0"]);
        let server = home.launch(serve);
        assert_eq!(server.metric("lattisign_build_info", &[backend]).await, 1.0);
        for algorithm in Algorithm::all().filter(|algorithm| algorithm.is_ml_dsa()) {
            let name = algorithm.name();
            let create = json!({"name": name, "algorithm": name, "seed": base64([5; 32])});
            server.ok(Http, CreateKey, create).await;
            let request = json!({"key": name, "message": base64("hi"), "deterministic": true});
            let signature = server.ok(Grpc, Sign, request).await["signature"].clone();
            let native = (PrivateKey::from_seed(algorithm, &[5; 32]).unwrap()).sign(
                Input::message(b"hi"),
                Randomness::Deterministic,
                Backend::detect(),
            );
            assert_eq!(bytes(&signature), native.unwrap().signature, "{name} on {cpu}");
            let request = json!({"key": name, "message": base64("hi"), "signature": signature});
            assert_eq!(server.ok(Http, Verify, request).await["valid"], true);
        }
    }
}
