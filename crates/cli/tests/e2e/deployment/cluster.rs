//! The manifests and workload identity against a real kube-apiserver. No pod is run.

use std::fs;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::kubernetes::{build, copy_with_secrets, find, parse};
use super::{list, replaced, text};
use crate::database::free_port;
use crate::harness::{BINARY, Home, Process, assert_mentions, eventually, expect, manual};

struct ApiServer {
    url: String,
    home: Home,
    _processes: [Process; 2],
}

impl ApiServer {
    fn start() -> Self {
        let home = Home::new();
        let [client, peer, port] = [(); 3].map(|()| free_port());
        let url = format!("https://127.0.0.1:{port}");
        home.write("tokens.csv", "made-up,admin,1,system:masters\n");
        expect(0, home.command("openssl").args(["genrsa", "-out", "sa.key", "2048"]));
        let etcd = format!(
            "etcd --listen-client-urls http://127.0.0.1:{client} \
             --advertise-client-urls http://127.0.0.1:{client} \
             --listen-peer-urls http://127.0.0.1:{peer} \
             --initial-advertise-peer-urls http://127.0.0.1:{peer} \
             --initial-cluster default=http://127.0.0.1:{peer}"
        );
        let api_server = format!(
            "kube-apiserver --etcd-servers http://127.0.0.1:{client} --bind-address 127.0.0.1 \
             --advertise-address 127.0.0.1 --endpoint-reconciler-type none --secure-port {port} \
             --cert-dir certs --token-auth-file tokens.csv --authorization-mode RBAC \
             --service-account-issuer {url} --service-cluster-ip-range 10.0.0.0/24 \
             --service-account-key-file sa.key --service-account-signing-key-file sa.key"
        );
        let _processes = [etcd, api_server].map(|line| {
            let mut words = line.split_whitespace();
            let mut command = home.command(words.next().unwrap());
            Process(
                command.args(words).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(),
            )
        });
        let started = Self { url, home, _processes };
        eventually("kube-apiserver to be ready", || {
            std::thread::sleep(std::time::Duration::from_millis(300));
            started.kubectl("get --raw /readyz").output().unwrap().status.success().then_some(())
        });
        started
    }

    fn kubectl(&self, arguments: &str) -> Command {
        let mut command = self.home.command("kubectl");
        command.args(["--server", &self.url, "--token", "made-up"]);
        command.args(["--certificate-authority", "certs/apiserver.crt"]);
        command.args(arguments.split_whitespace());
        command
    }

    fn run(&self, arguments: &str) -> String {
        expect(0, &mut self.kubectl(arguments))
    }
}

fn variables(container: &Value) -> impl Iterator<Item = (&str, &str)> {
    let all = list(&container["env"]).iter();
    all.filter_map(|variable| Some((text(&variable["name"]), variable["value"].as_str()?)))
}

#[tokio::test]
#[ignore = "needs etcd, kube-apiserver, kubectl, kustomize, openssl and python3 with PyYAML"]
async fn the_manifests_pass_a_dry_run_and_the_example_pod_signs_as_its_service_account() {
    let (cluster, home) = (ApiServer::start(), copy_with_secrets());
    let root = home.read("kubernetes/kustomization.yaml");
    home.write(
        "kubernetes/kustomization.yaml",
        replaced(&root, "components: []", "components: [workload-identity]"),
    );
    let built =
        [build(&home, "kubernetes"), build(&home, "kubernetes/example-signer")].join("---\n");
    // A dry run makes nothing, so what admission looks up must exist before it.
    for namespace in ["lattisign", "build"] {
        cluster.run(&format!("create namespace {namespace}"));
        cluster.run(&format!(
            "label namespace {namespace} pod-security.kubernetes.io/warn=restricted"
        ));
        cluster.run(&format!("create serviceaccount builder -n {namespace}"));
    }
    let dry_run =
        "apply -f built --server-side --dry-run=server --validate=strict --warnings-as-errors";
    for (status, yaml) in
        [(0, &built), (1, &replaced(&built, "runAsNonRoot: true", "runAsNonRoot: false"))]
    {
        cluster.home.write("built", yaml);
        expect(status, &mut cluster.kubectl(dry_run));
    }

    let objects = parse(&home, &built);
    let deployed = &find(&objects, "Deployment", "lattisign")["spec"]["template"]["spec"];
    let (name, issuer) =
        variables(&deployed["containers"][0]).find(|(name, _)| name.contains("OIDC")).unwrap();
    const ISSUER: &str = "https://kubernetes.default.svc.cluster.local";
    let issuer = replaced(&replaced(issuer, ISSUER, &cluster.url), "/etc/lattisign/cluster/", "");
    home.write("ca.crt", cluster.home.read("certs/apiserver.crt"));
    home.write("token", cluster.run("create token builder -n lattisign"));
    let mut serve = home.serve_command("--audit-log audit");
    serve.env(name, issuer);
    let mut server = home.launch(serve);
    let page = manual("reference/access.md").replace("\\\n", "");
    let bind =
        page.lines().find(|line| line.starts_with("lattisign token create builder")).unwrap();
    server.run(0, &replaced(&bind["lattisign ".len()..], ISSUER, &cluster.url));

    let pod = &find(&objects, "Pod", "signer")["spec"];
    let audience =
        text(&pod["volumes"][0]["projected"]["sources"][0]["serviceAccountToken"]["audience"]);
    let account = text(&pod["serviceAccountName"]);
    let token = |flags: &str| cluster.run(&format!("create token {account} {flags}"));
    let container = &pod["containers"][0];
    let mount = format!("{}/", text(&container["volumeMounts"][0]["mountPath"]));
    fs::create_dir(server.home.path("pod")).unwrap();
    let run_pod = |status, jwt: &str| {
        server.home.write("pod/token", jwt);
        let arguments = list(&container["args"]).iter().map(text);
        let arguments = arguments.map(|word| {
            word.replace("/usr/local/bin/lattisign", "ca.crt").replace("/work/", "pod/")
        });
        let mut sign = server.home.command(BINARY);
        sign.envs(variables(container).map(|(name, value)| (name, value.replace(&mount, "pod/"))));
        sign.env_remove("LATTISIGN_CA_CERT")
            .env("LATTISIGN_SERVER", format!("http://{}", server.address));
        expect(status, sign.args(arguments))
    };
    for wrong in ["-n build", &format!("-n lattisign --audience {audience}")] {
        assert_mentions(&run_pod(2, &token(wrong)), "audience and claims");
    }
    let jwt = token(&format!("-n build --audience {audience}"));
    run_pod(0, &jwt);
    assert_eq!(server.last_audited()["caller_subject"], "system:serviceaccount:build:builder");
    server.token = None;
    server
        .vault("POST auth/kubernetes/login", json!({"role": "builder", "jwt": jwt}))
        .await
        .json(200);
}
