//! A rolling upgrade from the first release, whose binary this builds from the repository's history.

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use serde_json::{Value, json};

use crate::api::{BOTH, Rpc::*, Via::*, with};
use crate::database::Cluster;
use crate::harness::{BINARY, Home, Server, assert_mentions, expect, until};
use crate::stored_formats::format_of;

const COMMIT: &str = "5eb0e07";
const CALLERS: usize = 4;

fn first_release() -> PathBuf {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(COMMIT);
    std::fs::create_dir_all(&directory).unwrap();
    let script = "set -o pipefail; git -C \"$0\" archive \"$1\" | tar -x && \
                  cargo build --locked --quiet --target-dir target -p lattisign";
    let mut build = Command::new("bash");
    build.args(["-c", script, concat!(env!("CARGO_MANIFEST_DIR"), "/../.."), COMMIT]);
    expect(0, build.current_dir(&directory));
    directory.join("target/debug/lattisign")
}

fn start(home: Home, binary: &Path) -> Server {
    let mut command = home.command(binary.to_str().unwrap());
    command.args(["serve", "--listen", "127.0.0.1:0", "--destruction-delay", "0"]);
    home.launch(command)
}

/// Two replicas behind a load balancer, which lets a replica finish its calls before it is stopped.
struct Deployment {
    replicas: RefCell<Vec<Rc<Server>>>,
    turn: Cell<usize>,
    /// The request that verifies each signature so far.
    signed: RefCell<Vec<Value>>,
    created: Cell<usize>,
}

impl Deployment {
    fn next(&self) -> Rc<Server> {
        self.turn.update(|turn| turn + 1);
        let replicas = self.replicas.borrow();
        replicas[self.turn.get() % replicas.len()].clone()
    }

    /// Any call that fails ends the test.
    async fn load(&self, caller: usize) {
        for round in 0.. {
            let via = BOTH[round % 2];
            let (check, _) = self.next().sign("k").await;
            assert_eq!(self.next().ok(via, Verify, check.clone()).await["valid"], true);
            self.signed.borrow_mut().push(check);
            if caller == 0 && round % 20 == 0 {
                self.change_keys_and_tokens().await;
            }
        }
    }

    async fn change_keys_and_tokens(&self) {
        let name = format!("made-{}", self.created.get());
        self.next().ok(Http, RotateKey, json!({"key": "k", "activate_after_seconds": 0})).await;
        self.next().ok(Grpc, CreateKey, json!({"name": name, "purpose": "jwt"})).await;
        self.next().ok(Http, SignJwt, json!({"key": name, "ttl_seconds": 60})).await;
        self.next().ok(Http, UpdateKey, json!({"key": name, "published": true})).await;
        self.next().ok(Grpc, DestroyKey, json!({"key": name})).await;
        self.next().new_token(&name, json!({"grants": ["sign:k"]})).await;
        self.next().ok(Http, RevokeToken, json!({"name": name})).await;
        self.created.update(|count| count + 1);
    }

    async fn run_for_a_while(&self) {
        let changes = self.created.get() + 3;
        until("more calls", async || self.created.get() >= changes).await;
    }

    /// Replaces the oldest replica.
    async fn replace_one(&self, binary: &Path) {
        let old = self.replicas.borrow_mut().remove(0);
        until("its calls to end", async || Rc::strong_count(&old) == 1).await;
        for fault in ["lattisign_store_rows_refused_total", "lattisign_worker_panics_total"] {
            assert_eq!(old.metric(fault, &[]).await, 0.0);
        }
        let (old, binary) = (Rc::into_inner(old).unwrap(), binary.to_owned());
        let new = tokio::task::spawn_blocking(move || start(old.stop(), &binary)).await.unwrap();
        self.replicas.borrow_mut().push(Rc::new(new));
        self.run_for_a_while().await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs, git and the project's history, and builds for minutes"]
async fn replicas_upgrade_roll_back_and_upgrade_again_with_no_failed_call() {
    let (old, new, cluster) = (&first_release(), Path::new(BINARY), Cluster::start());
    let replicas = Vec::from([(); 2].map(|()| Rc::new(start(cluster.home(), old))));
    replicas[0].ok(Http, CreateKey, json!({"name": "k", "algorithm": "ML-DSA-44"})).await;
    let deployment = Deployment {
        replicas: replicas.into(),
        turn: 0.into(),
        signed: Vec::new().into(),
        created: 0.into(),
    };
    let (operator, hybrid) =
        (cluster.home(), json!({"key": "k", "algorithm": "MLDSA44-Ed25519-SHA512"}));
    let steps = async {
        deployment.run_for_a_while().await;
        for binary in [new, new, old, old, new, new] {
            deployment.replace_one(binary).await;
            if binary == new {
                let newest = deployment.replicas.borrow()[1].clone();
                newest
                    .refused(Http, RotateKey, hybrid.clone())
                    .await
                    .assert("FAILED_PRECONDITION", "store upgrade");
            }
            assert_eq!(format_of(&operator).await, "1");
        }
        let mut upgrade = operator.lattisign("store upgrade");
        tokio::task::spawn_blocking(move || expect(0, &mut upgrade)).await.unwrap();
        deployment
            .next()
            .ok(Http, RotateKey, with(&hybrid, json!({"activate_after_seconds": 0})))
            .await;
        deployment.run_for_a_while().await;
    };
    let load = futures_util::future::join_all((0..CALLERS).map(|caller| deployment.load(caller)));
    tokio::select! {
        () = steps => {}
        _ = load => unreachable!("the load goes on until it is dropped"),
    }
    let signed = deployment.signed.take();
    for check in &signed {
        assert_eq!(deployment.next().ok(Grpc, Verify, check.clone()).await["valid"], true);
    }
    println!("{} signatures, and {} rounds of changes", signed.len(), deployment.created.get());
    let refusal = expect(
        2,
        operator.command(old.to_str().unwrap()).args(["serve", "--listen", "127.0.0.1:0"]),
    );
    assert_mentions(&refusal, "use a newer lattisign");

    // An SQLite store goes back and forth too.
    let mut home = Home::new();
    for (round, binary) in [old, new, old].into_iter().enumerate() {
        let server = start(home, binary);
        let rotated = server.ok(Http, RotateKey, json!({"key": "default"})).await;
        assert_eq!(rotated["current_version"], round + 2);
        home = server.stop();
    }
}
