//! Compose's replicas behind its HAProxy.

use std::process::Stdio;
use std::time::Duration;

use super::{compose, loadtest, ops_address, read_shipped, replaced, report, serve_with};
use crate::database::{Cluster, free_port};
use crate::harness::{Home, Process, Server, eventually, expect, until};

/// Each run of the load generator takes two seconds. Only a hung test reaches this many.
const MAX_RUNS: usize = 120;

async fn wait_for_calls(replica: &Server) {
    until("the proxy to send calls", async || {
        let page = replica.http_at(ops_address(replica), "GET", "/metrics", "").await.body;
        let signatures = "lattisign_signatures_total{algorithm=\"ML-DSA-65\"} ";
        let count = page.lines().find_map(|line| line.strip_prefix(signatures)).unwrap();
        tokio::time::sleep(Duration::from_millis(200)).await;
        count.parse::<u32>().unwrap() >= 100
    })
    .await;
}

fn start_proxy(home: &Home, port: u16, replicas: [[u16; 2]; 2]) -> Process {
    let mut config = read_shipped("compose/haproxy.cfg");
    config = replaced(&config, "bind :7430", &format!("bind 127.0.0.1:{port}"));
    config = replaced(&config, "parse-resolv-conf", "");
    for (number, [api, ops]) in (1..).zip(replicas) {
        let address = format!("replica-{number}:7420 port 7421");
        config = replaced(&config, &address, &format!("127.0.0.1:{api} port {ops}"));
    }
    home.write("haproxy.cfg", config);
    let mut haproxy = home.command("haproxy");
    haproxy.args(["-db", "-f", "haproxy.cfg"]).stdout(Stdio::null());
    let proxy = Process(haproxy.spawn().expect("cannot run haproxy"));
    eventually("the proxy", || std::net::TcpStream::connect(("127.0.0.1", port)).ok());
    proxy
}

#[tokio::test]
#[ignore = "needs docker-compose, haproxy, PostgreSQL's server programs, and the load generator built"]
async fn replicas_are_restarted_in_turn_under_load_and_no_call_fails() {
    let cluster = Cluster::prepare();
    let sockets = cluster.path("").display().to_string();
    cluster.configure(&format!("unix_socket_directories = '{sockets}'\n"));
    cluster.resume();
    let client = cluster.home();
    client.sql("CREATE DATABASE lattisign").await;

    let mut variables = compose::variables_of("replica-1");
    let url = variables.get_mut("LATTISIGN_DATABASE_URL").unwrap();
    *url = replaced(url, "/var/run/postgresql", &format!("{sockets}&port={}", cluster.port));
    let start = |ports| serve_with(cluster.home(), "serve", variables.clone(), ports);
    let ports = [(); 2].map(|()| [free_port(), free_port()]);
    let replicas = ports.map(start);
    let port = free_port();
    let _proxy = start_proxy(&client, port, ports);

    let (restarting, finished) = tokio::sync::watch::channel(());
    let loads = ["grpc", "grpc-batch --batch-size 4", "http"].map(|transport| {
        let arguments = format!("--transport {transport} --duration 2 --concurrency 4 --drain 60");
        let mut run = loadtest(&client, &format!("http://127.0.0.1:{port}"), &arguments);
        let finished = finished.clone();
        std::thread::spawn(move || {
            let runs = (0..MAX_RUNS).take_while(|_| finished.has_changed().is_ok());
            runs.map(|_| report(&mut run)).collect::<Vec<_>>()
        })
    });
    let mut restarted = Vec::new();
    for (replica, ports) in replicas.into_iter().zip(ports) {
        wait_for_calls(&replica).await;
        replica.stop();
        let replica = start(ports);
        wait_for_calls(&replica).await;
        restarted.push(replica);
    }
    drop(restarting);

    for load in loads {
        let reports = load.join().unwrap();
        assert!((1..MAX_RUNS).contains(&reports.len()));
        for report in &reports {
            assert_eq!(report["good"]["count"], report["sent"], "{report}");
        }
        let sent: u64 = reports.iter().map(|report| report["sent"].as_u64().unwrap()).sum();
        println!("{}: {sent} sent, none failed", reports[0]["workload"]);
    }

    // The backup recipe in the manual runs with only a replica's variables and secrets.
    for command in ["backup first.backup", "restore first.backup --overwrite"] {
        let mut local = client.lattisign(command);
        expect(0, local.envs(&variables).env("LATTISIGN_DATA_DIR", client.data("")));
    }
}
