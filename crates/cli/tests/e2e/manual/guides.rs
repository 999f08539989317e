//! The README's example and each guide, run as they are written.

use std::path::Path;

use super::{follow, follow_page};
use crate::database::Cluster;
use crate::external_programs::run_script;
use crate::harness::{Home, Server, manual};
use crate::moto::Moto;
use crate::stored_formats::with_fixtures;
use crate::transit::real_vault::Vault;

#[test]
#[ignore = "needs bash, curl, jq and OpenSSL 3.5"]
fn readme() {
    follow_page("../README.md");
}

#[test]
#[ignore = "needs bash and Python"]
fn ci_signing() {
    follow_page("guides/ci-signing.md");
}

#[test]
#[ignore = "needs bash, curl, jq and Python with jwcrypto"]
fn jwt() {
    follow_page("guides/jwt.md");
}

#[test]
#[ignore = "needs bash, git and OpenSSH 10.5"]
fn git() {
    follow_page("guides/git.md");
}

#[test]
#[ignore = "needs bash and OpenSSL 3.5"]
fn ca() {
    follow_page("guides/ca.md");
}

#[test]
#[ignore = "needs bash"]
fn leaked_key() {
    follow_page("guides/leaked-key.md");
}

#[test]
#[ignore = "needs bash"]
fn upgrade_from_format_1() {
    let files = ["admin.token", "master.key", "lattisign.db"];
    let server = with_fixtures(Home::new(), 1, &files).serve("");
    follow(&manual("guides/upgrade.md"), &server, &mut server.bash());
}

#[tokio::test]
#[ignore = "needs bash, OpenSSL, vault and PostgreSQL's server programs"]
async fn production() {
    let (vault, cluster, server) = (Vault::start().await, Cluster::start(), Server::start(""));
    let mut bash = server.bash();
    vault
        .as_vault_of(&mut bash)
        .env("LATTISIGN_DATABASE_URL", cluster.home().database_url.unwrap());
    follow(&manual("guides/production.md"), &server, &mut bash);
}

/// Returns the parts of the migration guide for Vault and for AWS KMS.
fn migration() -> (String, String) {
    let page = manual("guides/migrate.md");
    let (vault, aws) = page.split_once("\n## From AWS KMS\n").unwrap();
    (vault.into(), aws.into())
}

#[tokio::test]
#[ignore = "needs bash, vault, and Python with hvac"]
async fn a_caller_goes_from_vault_to_ml_dsa_with_no_failed_call() {
    let (vault, server) = (Vault::start().await, Server::start(""));
    let caller =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/python/vault_caller.py");
    std::fs::copy(caller, server.home.path("vault_caller.py")).unwrap();
    follow(&migration().0, &server, vault.as_vault_of(&mut server.bash()));
}

#[test]
#[ignore = "needs bash, aws and moto"]
fn a_caller_goes_from_aws_kms_to_ml_dsa() {
    let (moto, server) = (Moto::start(), Server::start(""));
    let create = "id=$(aws kms create-key --key-spec ECC_NIST_P256 --key-usage SIGN_VERIFY \
            --query KeyMetadata.KeyId --output text)
        aws kms create-alias --alias-name alias/invoices --target-key-id $id";
    run_script(server.bash().envs(moto.variables.clone()), create);
    follow(&migration().1, &server, server.bash().envs(moto.variables.clone()));
}
