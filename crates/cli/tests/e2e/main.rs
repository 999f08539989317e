//! Tests of the real binary, as its users run it.

/// Runs each `async fn(Home)` on SQLite, and as an ignored test on PostgreSQL.
macro_rules! on_both_databases {
    ($($test:ident),+ $(,)?) => {
        $(mod $test {
            #[tokio::test]
            async fn sqlite() {
                super::$test(crate::harness::Home::new()).await;
            }

            #[tokio::test]
            #[ignore = "needs PostgreSQL's server programs"]
            async fn postgres() {
                let cluster = crate::database::Cluster::start();
                super::$test(cluster.home()).await;
            }
        })+
    };
}

mod access;
mod algorithm_change;
mod algorithms;
mod api;
mod audit;
mod audit_checkpoints;
mod audit_search;
mod authority;
mod bench;
mod callers;
#[path = "../../src/tls/certificates.rs"]
mod certificates;
mod classical;
mod client_library;
mod command_line;
mod commands;
mod compatibility;
mod controls;
mod cosign;
mod crashes;
mod custody;
mod database;
mod database_url;
#[cfg(target_os = "linux")]
mod deployment;
mod envelopes;
mod errors;
mod examples;
mod external_programs;
mod file_commands;
mod first_release;
mod harness;
mod health;
mod history;
mod interop;
mod jwt;
mod kem;
mod key_commands;
mod key_files;
mod keys;
mod kms;
mod lifecycle;
#[cfg(target_os = "linux")]
mod limits;
mod manual;
mod metrics;
mod moto;
mod openapi;
mod recovery;
mod replicas;
mod rollback;
mod saved_files;
mod secrets;
mod serving;
mod signing;
mod slh_dsa;
mod spans;
mod spellings;
mod ssh_agent;
mod stored_formats;
mod teams;
mod tls;
mod tokens;
mod traces;
mod transit;
mod web;
mod workloads;
mod x509;
