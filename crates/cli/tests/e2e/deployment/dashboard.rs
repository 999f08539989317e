//! Each query of the dashboard, against a real Prometheus that scrapes a server under load.

use std::fs::File;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use super::{list, loadtest, ops_address, read_shipped, replaced, report, text};
use crate::certificates::Authority;
use crate::database::free_port;
use crate::harness::{Home, Process, Server, assert_mentions, eventually, expect};

/// The query window, in seconds. It is longer than the test, because Prometheus does not
/// extrapolate a counter that starts at 0 within the window.
const WINDOW: f64 = 600.0;

struct Prometheus {
    _process: Process,
    home: Home,
    url: String,
}

impl Prometheus {
    fn scraping(server: &Server) -> Self {
        let home = Home::new();
        let config = read_shipped("prometheus/prometheus.yml");
        // The replicas' scrape job is left out, because it would query a name server.
        let (config, _) = config.split_once("  - job_name: lattisign-replicas").unwrap();
        home.write("prometheus.yml", replaced(config, "lattisign:7421", ops_address(server)));
        home.write("alerts.yml", read_shipped("prometheus/alerts.yml"));
        let address = format!("127.0.0.1:{}", free_port());
        let mut prometheus = home.command("prometheus");
        prometheus.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
        prometheus.args(["--web.listen-address", &address]);
        prometheus.stderr(File::create(home.path("log")).unwrap());
        let process = Process(prometheus.spawn().expect("cannot run prometheus"));
        eventually("Prometheus", || home.read("log").contains("Server is ready").then_some(()));
        Self { _process: process, home, url: format!("http://{address}/api/v1") }
    }

    fn get(&self, route: &str, parameters: &[String]) -> Value {
        let mut curl = self.home.command("curl");
        curl.args(["-sS", "--fail-with-body", "--get", &format!("{}/{route}", self.url)]);
        curl.args(parameters.iter().flat_map(|parameter| ["--data-urlencode", parameter]));
        serde_json::from_str::<Value>(&expect(0, &mut curl)).unwrap()["data"].take()
    }

    fn query(&self, query: &str, time: f64) -> Vec<(Value, f64)> {
        let found = self.get("query", &[format!("query={query}"), format!("time={time}")]);
        let sample =
            |series: &Value| (series["metric"].clone(), text(&series["value"][1]).parse().unwrap());
        list(&found["result"]).iter().map(sample).collect()
    }

    /// Waits for a scrape that begins after now, and returns its time.
    fn next_scrape(&self) -> f64 {
        let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
        let began = now();
        eventually("a scrape", || {
            std::thread::sleep(Duration::from_millis(500));
            let scraped = self.query("timestamp(up) and up == 1", now());
            scraped.first().map(|(_, time)| *time).filter(|time| *time > began)
        })
    }
}

/// Fills in the variables as Grafana does, with "All" for those that are not `chosen`.
fn expand(dashboard: &Value, query: &Value, chosen: &[(&str, &str)]) -> String {
    let window = format!("{WINDOW}s");
    let mut query = text(query).replace("$__rate_interval", &window).replace("$__range", &window);
    let variables = list(&dashboard["templating"]["list"]).iter();
    let all = variables
        .filter_map(|variable| Some((text(&variable["name"]), variable["allValue"].as_str()?)));
    for (name, value) in chosen.iter().copied().chain(all) {
        query = query.replace(&format!("${name}"), value);
    }
    query
}

#[tokio::test]
#[ignore = "needs prometheus, curl, and the load generator built"]
async fn every_panel_has_data_and_agrees_with_the_load() {
    let home = Home::new();
    Authority::new(&home.path(""), "ca").server("server");
    let server = home.serve("--ops-listen 127.0.0.1:0 --tls-cert server.crt --tls-key server.key");
    let url = format!("https://{}", server.address);
    let client = |status, arguments: &str| {
        let arguments = format!("{arguments} --server {url} --ca-cert ca.crt");
        expect(status, &mut server.home.lattisign(&arguments))
    };
    let load = |arguments: &str| {
        let arguments = format!("{arguments} --ca-cert ca.crt --duration 120 --concurrency 16");
        report(&mut loadtest(&server.home, &url, &arguments))
    };
    client(0, "key create small --algorithm ML-DSA-44");
    client(0, "key create old --algorithm Ed25519");
    let prometheus = Prometheus::scraping(&server);
    prometheus.next_scrape();

    let large = load("--transport grpc --calls 4000");
    let small = load("--transport grpc-batch --batch-size 50 --calls 80 --key small");
    let checked = load("--transport http --operation verify --calls 320");
    client(2, "key show missing");
    let time = prometheus.next_scrape();

    let dashboard: Value =
        serde_json::from_str(&read_shipped("grafana/dashboards/lattisign.json")).unwrap();
    let panels = list(&dashboard["panels"]);
    for panel in panels.iter().filter(|panel| panel["type"] != "row") {
        assert!(panel["description"].is_string(), "{panel}");
        assert!(panel["fieldConfig"]["defaults"]["unit"].is_string(), "{panel}");
        for target in list(&panel["targets"]) {
            let series = prometheus.query(&expand(&dashboard, &target["expr"], &[]), time);
            let has_data = !series.is_empty() && series.iter().all(|(_, value)| value.is_finite());
            assert!(has_data, "{}: {series:?}", panel["title"]);
        }
    }

    let shown = |title: &str, target: usize, chosen: &[(&str, &str)]| {
        let panel = panels.iter().find(|panel| panel["title"] == title).unwrap();
        prometheus.query(&expand(&dashboard, &panel["targets"][target]["expr"], chosen), time)
    };
    let count = |title, labels: &[(&str, &str)]| {
        let series = shown(title, 0, &[]).into_iter();
        let mut series =
            series.filter(|(found, _)| labels.iter().all(|(name, is)| found[name] == *is));
        (series.next().unwrap().1 * WINDOW).round() as u64
    };
    assert_eq!(count("Calls", &[("operation", "sign"), ("transport", "grpc")]), large["sent"]);
    assert_eq!(count("Calls", &[("operation", "verify"), ("transport", "http")]), checked["sent"]);
    assert_eq!(count("Calls", &[("operation", "sign_batch")]), 80);
    assert_eq!(count("Signatures", &[("algorithm", "ML-DSA-44")]), small["sent"]);
    assert_eq!(count("Errors", &[("code", "NOT_FOUND")]), 1);
    assert_eq!(shown("Ready instances", 0, &[("instance", ops_address(&server))])[0].1, 1.0);
    assert_eq!(shown("Ready instances", 0, &[("instance", "another")])[0].1, 0.0);
    assert_eq!(shown("Keys", 0, &[])[0].1, 3.0);
    assert_eq!(shown("Keys that a quantum computer could forge", 0, &[])[0].1, 1.0);
    assert!((shown("Invalid verifications", 0, &[])[0].1 - 1.0 / 16.0).abs() < 1e-9);

    assert_eq!(shown("Attempts per signature", 1, &[]).len(), 2, "only algorithms in use");
    for (algorithm, theory) in [("ML-DSA-44", 4.36), ("ML-DSA-65", 5.14)] {
        let shown = |title, target| shown(title, target, &[("algorithm", algorithm)]);
        let [mean, expected] = [0, 1].map(|target| shown("Attempts per signature", target)[0].1);
        let rejections: f64 =
            shown("Rejections per signature", 0).iter().map(|(_, count)| count).sum();
        assert_eq!(expected, theory);
        // The tolerance is seven standard errors of the mean of 4,000 signatures.
        assert!((mean / theory - 1.0).abs() < 0.1, "{algorithm}: {mean}");
        assert!((mean - rejections - 1.0).abs() < 1e-6, "{algorithm}: {mean}, {rejections}");
        println!("{algorithm}: {mean:.3} attempts against {theory}");
    }
    let bars = shown("Distribution of attempts", 0, &[("algorithm", "ML-DSA-44")]);
    let all = bars.iter().find(|(labels, _)| labels["le"] == "+Inf").unwrap();
    assert_eq!(all.1.round() as u64, small["sent"]);

    let variables = list(&dashboard["templating"]["list"]);
    let choices = variables.iter().find(|variable| variable["name"] == "algorithm").unwrap();
    let choices = expand(&dashboard, &choices["query"], &[]);
    assert_eq!(prometheus.query(choices.strip_prefix("query_result").unwrap(), time).len(), 2);

    let rules = prometheus.get("rules", &[]);
    for rule in list(&rules["groups"][0]["rules"]) {
        assert_eq!(rule["health"], "ok", "{rule}");
        // An alert may be pending, because a loaded machine can be slow for a moment.
        assert!(rule["state"] != "firing", "{rule}");
    }
    assert_mentions(&rules.to_string(), "LattisignAttemptsDrift");
}
