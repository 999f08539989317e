//! The systemd unit.

use super::{assert_metrics_are_on_the_ops_port, read_shipped, replaced, serve_with};
use crate::harness::{BINARY, Home, expect};

#[tokio::test]
#[ignore = "needs systemd-analyze"]
async fn the_unit_is_valid_and_confined_and_its_settings_start_the_server() {
    let home = Home::new();
    let unit = read_shipped("systemd/lattisign.service");
    let unit = replaced(&unit, "/usr/local/bin/lattisign", BINARY);
    home.write("lattisign.service", &unit);
    let analyze = |arguments: &[&str]| {
        let mut analyze = home.command("systemd-analyze");
        analyze.args(arguments).arg("./lattisign.service");
        analyze
    };
    // Without the option, an unknown setting is only a warning.
    expect(0, &mut analyze(&["verify", "--recursive-errors=no"]));
    expect(0, &mut analyze(&["security", "--offline=true", "--threshold=20"]));
    home.write("lattisign.service", replaced(&unit, "ProtectHome", "ProtectHouse"));
    expect(1, &mut analyze(&["verify", "--recursive-errors=no"]));

    let values = |key| unit.lines().filter_map(move |line| line.strip_prefix(key));
    let variables = values("Environment=").map(|setting| setting.split_once('=').unwrap());
    let variables = variables.map(|(name, value)| (name.into(), value.into())).collect();
    let arguments = values("ExecStart=").next().unwrap().strip_prefix(BINARY).unwrap();
    let server = serve_with(home, arguments, variables, [0, 0]);
    assert_metrics_are_on_the_ops_port(&server).await;
    server.sign("default").await;
}
