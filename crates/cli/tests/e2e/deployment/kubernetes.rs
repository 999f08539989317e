//! The manifests, as kustomize builds them.

use std::fs;

use serde_json::{Value, json};

use super::{Variables, list, ops_address, replaced, serve_with, shipped, text};
use crate::database::Cluster;
use crate::harness::{Home, assert_mentions, expect};

/// Makes a copy of deploy/ with fresh secrets.
pub(super) fn copy_with_secrets() -> Home {
    let home = Home::new();
    let copy = "tar -C \"$0\" --exclude './kubernetes/secrets*' -c . | tar -x";
    expect(0, home.command("sh").args(["-c", copy]).arg(shipped("")));
    expect(0, home.command("sh").arg("kubernetes/make-secrets.sh"));
    home
}

fn validate(home: &Home, status: i32, yaml: &str) {
    home.write("built.yaml", yaml);
    // Validates for the oldest Kubernetes that the manual names, and for the newest that the tool
    // knows.
    for version in [&["--kubernetes-version", "1.30"][..], &[]] {
        let mut validate = home.command("kubernetes-validate");
        expect(status, validate.arg("--strict").args(version).arg("built.yaml"));
    }
}

pub(super) fn build(home: &Home, directory: &str) -> String {
    expect(0, home.command("kustomize").args(["build", directory]))
}

pub(super) fn parse(home: &Home, yaml: &str) -> Vec<Value> {
    let to_json = "import json, yaml; print(json.dumps([*yaml.safe_load_all(open('objects'))]))";
    home.write("objects", yaml);
    serde_json::from_str(&expect(0, home.command("python3").args(["-c", to_json]))).unwrap()
}

pub(super) fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let found =
        objects.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name);
    found.unwrap_or_else(|| panic!("no {kind} {name}"))
}

fn secret(objects: &[Value], name: &Value, key: &str) -> String {
    let lines = text(&find(objects, "Secret", text(name))["data"][key]);
    String::from_utf8(base64_simd::forgiving_decode_to_vec(lines.as_bytes()).unwrap()).unwrap()
}

#[test]
#[ignore = "needs kustomize, kubernetes-validate, openssl and python3 with PyYAML"]
fn the_manifests_are_valid_and_fit_together() {
    let home = copy_with_secrets();
    let master_key = home.read("kubernetes/secrets/master.key");
    expect(1, home.command("sh").arg("kubernetes/make-secrets.sh"));
    assert_eq!(home.read("kubernetes/secrets/master.key"), master_key);

    let built = build(&home, "kubernetes");
    validate(&home, 0, &built);
    validate(&home, 1, &replaced(&built, "readOnlyRootFilesystem", "readOnlyRoot"));

    let rules = expect(0, home.command("sh").arg("kubernetes/monitoring/rules.sh"));
    let monitoring = build(&home, "kubernetes/monitoring");
    let objects = parse(&home, &[built, monitoring, rules].join("---\n"));
    let spec = |kind| &find(&objects, kind, "lattisign")["spec"];
    let pod = &spec("Deployment")["template"];
    for selector in [
        &spec("Service")["selector"],
        &spec("PodDisruptionBudget")["selector"]["matchLabels"],
        &spec("NetworkPolicy")["podSelector"]["matchLabels"],
        &spec("PodMonitor")["selector"]["matchLabels"],
    ] {
        assert_eq!(selector, &pod["metadata"]["labels"]);
    }
    let served: Vec<_> =
        list(&spec("Service")["ports"]).iter().map(|port| &port["targetPort"]).collect();
    assert_eq!(served, ["api"]);
    assert_eq!(spec("PodMonitor")["podMetricsEndpoints"][0]["port"], "ops");
    let container = &pod["spec"]["containers"][0];
    for (port, name) in list(&container["ports"]).iter().zip(["LISTEN", "OPS_LISTEN"]) {
        let address = format!("0.0.0.0:{}", port["containerPort"]);
        let variable = json!({"name": format!("LATTISIGN_{name}"), "value": address});
        assert!(list(&container["env"]).contains(&variable), "{variable}");
    }
    assert_eq!(spec("PrometheusRule"), &parse(&home, &home.read("prometheus/alerts.yml"))[0]);
    find(&objects, "ConfigMap", "lattisign-dashboard");
}

#[tokio::test]
#[ignore = "needs kustomize, openssl, python3 with PyYAML, and PostgreSQL's server programs"]
async fn the_pods_settings_and_secrets_start_a_server_that_signs_over_tls() {
    let home = copy_with_secrets();
    let objects = parse(&home, &build(&home, "kubernetes"));
    let pod = &find(&objects, "Deployment", "lattisign")["spec"]["template"]["spec"];
    let container = &pod["containers"][0];

    let root = home.path("pod").display().to_string();
    for mount in list(&container["volumeMounts"]) {
        let volume =
            list(&pod["volumes"]).iter().find(|volume| volume["name"] == mount["name"]).unwrap();
        let name = &volume["secret"]["secretName"];
        let directory = format!("{root}{}", text(&mount["mountPath"]));
        fs::create_dir_all(&directory).unwrap();
        for key in find(&objects, "Secret", text(name))["data"].as_object().unwrap().keys() {
            fs::write(format!("{directory}/{key}"), secret(&objects, name, key)).unwrap();
        }
    }
    let value = |variable: &Value| match &variable["valueFrom"]["secretKeyRef"] {
        Value::Null => text(&variable["value"]).replace("/etc/", &format!("{root}/etc/")),
        reference => secret(&objects, &reference["name"], text(&reference["key"])),
    };
    let mut variables: Variables = list(&container["env"])
        .iter()
        .map(|variable| (text(&variable["name"]).into(), value(variable)))
        .collect();

    let cluster = Cluster::prepare();
    let rules = "host postgres all 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n";
    fs::write(cluster.path("data/pg_hba.conf"), rules).unwrap();
    cluster.resume();
    let password = format!("ALTER ROLE lattisign PASSWORD '{}'", variables["PGPASSWORD"]);
    for statement in ["CREATE DATABASE lattisign", &password] {
        cluster.home().sql(statement).await;
    }
    let url = variables.get_mut("LATTISIGN_DATABASE_URL").unwrap();
    let service = text(&find(&objects, "Service", "lattisign-postgres")["metadata"]["name"]);
    *url = replaced(url, service, &format!("127.0.0.1:{}", cluster.port));

    let arguments: Vec<_> = list(&container["args"]).iter().map(text).collect();
    let server = serve_with(home, &arguments.join(" "), variables, [0, 0]);
    for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
        let get = &container[probe]["httpGet"];
        assert_eq!(get["port"], "ops");
        let reply = server.http_at(ops_address(&server), "GET", text(&get["path"]), "").await;
        assert_eq!(reply.status, 200, "{probe}");
    }
    let mut sign = server.home.lattisign(
        "sign objects --ca-cert kubernetes/secrets/tls.crt --token-file kubernetes/secrets/admin.token",
    );
    expect(0, sign.env("LATTISIGN_SERVER", format!("https://{}", server.address)));
    assert_mentions(&server.home.read("stdout"), r#""sign""#);
    assert!(!server.home.data("").exists(), "a replica's root file system is read-only");
}
