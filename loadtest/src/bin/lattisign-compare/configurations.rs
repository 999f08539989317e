//! What the audit log, TLS and PostgreSQL add to a signature's CPU time, also beside another build.

use std::{fs, path::Path, process::Command};

use anyhow::{Result, ensure};
use lattisign_loadtest::{Protocol, Shape};

use crate::bench::{Bench, median, prepare, signing};
use crate::overhead::server_time;
use crate::process;
use crate::scorecard::Scorecard;

const MAX_COST_OF_EVERYTHING: f64 = 1.3;

pub(crate) async fn compare(
    bench: &Bench,
    baseline: Option<&Path>,
    database_url: Option<&str>,
) -> Result<Scorecard> {
    let directory = tempfile::tempdir()?;
    let file = |name: &str| directory.path().join(name).display().to_string();
    let (certificate, key) = process::write_certificate(directory.path())?;
    // Every server has the same secrets, so that all of them can open one PostgreSQL store.
    let init = Command::new(&bench.lattisign).args(["init", "--out", &file("secrets")]).output()?;
    ensure!(init.status.success(), "{}", String::from_utf8_lossy(&init.stderr));

    let mut configurations = vec![("Plain", [false; 3]), ("Audit", [true, false, false])];
    configurations.push(("TLS", [false, true, false]));
    if database_url.is_some() {
        configurations.extend([("PostgreSQL", [false, false, true]), ("All three", [true; 3])]);
    }
    // The baseline starts first, so that PostgreSQL gets a format that both binaries can read.
    let binaries: Vec<_> = baseline.into_iter().chain([&*bench.lattisign]).collect();
    let mut servers = Vec::new();
    for (_, [audit, tls, postgres]) in &configurations {
        for binary in &binaries {
            let data_dir = directory.path().join(servers.len().to_string());
            fs::create_dir(&data_dir)?;
            for secret in ["master.key", "admin.token"] {
                fs::copy(directory.path().join("secrets").join(secret), data_dir.join(secret))?;
            }
            let log = file(&format!("{}.log", servers.len()));
            let mut flags = Vec::new();
            flags.extend(audit.then_some(["--audit-log", &log]).into_iter().flatten());
            flags.extend(
                tls.then_some(["--tls-cert", &certificate, "--tls-key", &key])
                    .into_iter()
                    .flatten(),
            );
            flags.extend(
                database_url
                    .filter(|_| *postgres)
                    .into_iter()
                    .flat_map(|url| ["--database-url", url]),
            );
            servers.push(process::lattisign(binary, &data_dir, &flags)?);
        }
    }

    let mut card = Scorecard::new("CPU time for a signature, by configuration");
    for (name, protocol, batch, concurrency) in [
        ("Unary gRPC", Protocol::Grpc, None, 64),
        ("HTTP", Protocol::Http, None, 64),
        ("Batches of 64", Protocol::Grpc, Some(64), 8),
        ("Unary gRPC", Protocol::Grpc, None, 1),
    ] {
        let load = bench.closed_loop(concurrency);
        let mut turns = vec![Vec::new(); servers.len()];
        for _ in 0..bench.turns {
            for (server, times) in servers.iter().zip(&mut turns) {
                let workload = prepare(&server.1, Shape { batch, ..signing(protocol) }).await?;
                times.push(server_time(server, &workload, &load).await?.0);
            }
        }
        let method = format!(
            "{name}, {concurrency} in flight: microseconds, the median of {} alternating turns. The \
             target is no more than the baseline, and under load at most {MAX_COST_OF_EVERYTHING} \
             times the plain server.",
            bench.turns
        );
        card.table(&method, &["", "lattisign", "Times plain", "Baseline"]);
        let times: Vec<_> = turns.into_iter().map(median).collect();
        for ((name, _), pair) in configurations.iter().zip(times.chunks(binaries.len())) {
            let (&ours, theirs) = pair.split_last().expect("our own binary is the last");
            let ratio = ours / times[theirs.len()];
            let shown = theirs.first().map(|time| format!("{time:.1}")).unwrap_or_default();
            card.check_row(
                &[name, &format!("{ours:.1}"), &format!("{ratio:.2}"), &shown],
                (ratio <= MAX_COST_OF_EVERYTHING || concurrency == 1)
                    && theirs.iter().all(|theirs| ours <= *theirs),
            );
        }
    }
    Ok(card)
}
