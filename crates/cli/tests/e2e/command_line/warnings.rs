//! Warnings about where a token goes, and about units.

use super::outputs;
use crate::harness::{Server, assert_mentions};

#[cfg(target_os = "linux")]
#[test]
fn a_token_over_plain_http_to_another_host_gets_a_warning() {
    let server = Server::start("");
    server.run(0, "key update default --published true");
    // Linux connects 0.0.0.0 to loopback, and the client takes it for another host.
    let remote = server.address.replace("127.0.0.1", "http://0.0.0.0");
    let show = || server.client(&format!("key show --server {remote}"));
    let token = server.token.as_ref().unwrap();
    assert_mentions(&outputs(0, show().env("LATTISIGN_TOKEN", token)).1, "unencrypted");
    let token_file = server.home.data("admin.token");
    assert_mentions(&outputs(0, show().arg("--token-file").arg(token_file)).1, "unencrypted");
    assert_eq!(outputs(0, &mut show()).1, "", "no token is sent");
    assert_eq!(outputs(0, server.client("key show").env("LATTISIGN_TOKEN", token)).1, "");
}

#[test]
fn the_data_directorys_token_for_another_server_gets_a_warning() {
    let [ours, other] = [(); 2].map(|()| Server::start(""));
    let (ours_by_name, warning) =
        (ours.address.replace("127.0.0.1", "localhost"), "not the server that holds");
    for address in [&ours.address, &ours_by_name] {
        assert_eq!(ours.stderr_of(&format!("key list --server http://{address}")), "");
    }
    assert_mentions(
        &ours.stderr_of(&format!("key list --server http://{}", other.address)),
        warning,
    );

    // The directory's server is gone, and its record names the address of another, as when a
    // tunnel has taken the port over.
    let home = ours.kill();
    std::fs::write(home.data("serve.address"), &other.address).unwrap();
    let mut list = home.lattisign(&format!("key list --server http://{}", other.address));
    assert_mentions(&outputs(2, &mut list).1, warning);
    assert_eq!(home.serve("").stderr_of("key list"), "");
}

#[test]
fn a_token_in_a_wrapping_is_named() {
    let server = Server::start("");
    let token = server.token.as_ref().unwrap();
    for (saved, cause) in [
        (format!("\"{token}\""), "without quotes"),
        (format!("LATTISIGN_TOKEN={token}"), "a variable's name"),
        (server.run(0, "token create t --grant admin --json"), "JSON"),
        (format!("Bearer {token}"), "cannot use token: the token must be one line"),
    ] {
        server.home.write("token", saved);
        let refusal = server.run(2, "key list --token-file token");
        assert_mentions(&refusal, cause);
        assert!(!refusal.contains("lst_"), "{refusal}");
    }
    assert_mentions(
        &outputs(2, server.client("token create t --grant admin --san").arg("")).1,
        "--san",
    );
}

#[test]
fn a_likely_mix_up_of_units_gets_one_warning() {
    let server = Server::start("");
    server.run(0, "key create j --purpose jwt");
    let sign = "jwt sign --key j --claims";
    for (arguments, warning) in [
        (
            format!(r#"{sign} {{"exp":1900000000000}}"#),
            "`exp` is 1900000000000, which looks like milliseconds",
        ),
        (format!(r#"{sign} {{"exp":1.9e15,"big":1e400}}"#), "never expires"),
        (format!(r#"{sign} {{"nbf":1900000000000}} --ttl 1h"#), "never becomes valid"),
        (format!(r#"{sign} {{"iat":1900000000000}} --ttl 1h"#), "`iat`"),
        (format!(r#"{sign} {{"exp":3600}}"#), "--ttl takes a duration"),
        (format!(r#"{sign} {{"exp":1500000000}}"#), "in the past"),
        (format!(r#"{sign} {{"exp":4000000000,"nbf":4000000000}}"#), "never valid"),
        (format!("{sign} {{}} --ttl 15M"), "`M` means months, so `15M` is 456 days"),
        (format!("{sign} {{}} --ttl 900000"), "if it is milliseconds, write `15m`"),
        (format!("{sign} {{}} --ttl 1900000000"), "looks like a Unix time"),
        ("jwt sign --key j --claims= --ttl 1h".into(), "the claims are empty"),
        ("token create t --grant admin --ttl 15M".into(), "months"),
        ("key rotate j --activate-after 10M".into(), "months"),
        ("key certificate default --ttl 365".into(), "write `365d` for days"),
        ("key create k --rotation-period 6m".into(), "write `6months` for months"),
        ("key update k --rotation-period 90".into(), "is 90 seconds"),
    ] {
        let stderr = outputs(0, &mut server.client(&arguments)).1;
        assert_mentions(&stderr, warning);
        assert_eq!(stderr.lines().count(), 1, "{stderr}");
    }
    for arguments in [
        format!(r#"{sign} {{"exp":4000000000,"iat":1700000000,"id":1900000000000}}"#),
        format!("{sign} {{}} --ttl 15m"),
        "key certificate default --ttl 1h".into(),
        "key update k --rotation-period 0".into(),
    ] {
        assert_eq!(outputs(0, &mut server.client(&arguments)).1, "", "{arguments}");
    }
    server.home.write("jwt", server.run(0, &format!(r#"{sign} {{"exp":1900000000000}}"#)));
    assert_mentions(&outputs(0, &mut server.client("jwt verify jwt --key j")).1, "milliseconds");
}
