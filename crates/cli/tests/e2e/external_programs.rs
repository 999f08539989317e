//! Tests that need external programs on PATH.

use crate::harness::{BINARY, Server, assert_mentions, expect, manual};

impl Server {
    /// Runs a script that must succeed, with `lattisign` on its PATH. AWS's clients can reach only
    /// this server.
    pub(crate) fn shell(&self, script: &str) -> String {
        let (mut shell, url) = (self.home.command("bash"), format!("http://{}", self.address));
        let directory = std::path::Path::new(BINARY).parent().unwrap().display();
        shell.env("PATH", format!("{directory}:{}", std::env::var("PATH").unwrap()));
        shell.envs(["LATTISIGN_SERVER", "AWS_ENDPOINT_URL"].map(|name| (name, &url)));
        shell.env("AWS_EC2_METADATA_DISABLED", "true");
        shell.envs(std::env::var_os("NODE_PATH").map(|path| ("NODE_PATH", path)));
        let setup = "trap 'kill $(jobs -p) 2>/dev/null || :' EXIT\n\
            fails() { if \"$@\"; then echo \"accepted: $*\" >&2; exit 1; fi; }\n";
        expect(0, shell.args(["-euo", "pipefail", "-c", &format!("{setup}{script}")]))
    }
}

/// Runs a page's `sh` blocks as one script. Each `# prints: TEXT` must follow in the output.
fn follow_manual(page: &str) {
    let server = Server::start("");
    let page = manual(page).replace("127.0.0.1:7420", &server.address);
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let script = blocks.collect::<String>();
    let output = server.shell(&script);
    let promises: Vec<_> =
        script.lines().filter_map(|line| line.split_once("# prints: ")).collect();
    assert!(!promises.is_empty());
    promises.iter().fold(output.as_str(), |rest, (_, promised)| {
        assert_mentions(rest, promised);
        rest.split_once(promised).unwrap().1
    });
}

#[test]
#[ignore = "needs bash, curl, grpcurl and jq"]
fn curl_and_grpcurl_work_as_the_manual_shows() {
    follow_manual("api.md");
}

#[test]
#[ignore = "needs bash, curl, jq and Python with cryptography"]
fn tokens_work_as_the_manual_shows() {
    follow_manual("jwt.md");
}

#[test]
#[ignore = "needs bash"]
fn the_commands_work_as_the_manual_shows() {
    follow_manual("cli.md");
}

#[test]
#[ignore = "needs bash and OpenSSL 3.5"]
fn openssl_works_as_the_manual_shows_on_3_gib_too() {
    follow_manual("interop.md");
}

#[test]
#[ignore = "needs bash"]
fn the_operators_recipes_work_as_the_manual_shows() {
    follow_manual("operations.md");
}

#[test]
#[ignore = "needs bash, cosign, git, OpenSSH 10.5 and OpenSSL 3.5"]
fn signature_formats_work_as_the_manual_shows() {
    follow_manual("formats.md");
}

#[test]
#[ignore = "needs bash and OpenSSL 3.5"]
fn a_certificate_authority_works_as_the_manual_shows() {
    follow_manual("ca.md");
}

#[test]
#[ignore = "needs bash, cosign and Python with boto3"]
fn aws_clients_work_as_the_manual_shows() {
    follow_manual("aws-kms.md");
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[tokio::test]
#[ignore = "needs qemu-x86_64"]
async fn one_binary_picks_its_back_end_on_old_and_new_cpus() {
    use lattisign_core::{Algorithm, Backend, Input, PrivateKey, Randomness};
    use serde_json::json;

    use crate::api::{Rpc::*, Via::*, base64, bytes};
    use crate::harness::Home;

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
