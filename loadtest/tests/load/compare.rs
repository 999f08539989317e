//! `lattisign-compare` gets to the end of each measurement. What it finds depends on the machine.

use std::process::Command;

use crate::Ran;

#[test]
#[ignore = "needs vault on PATH, two CPUs, and the lattisign binary that a workspace test builds"]
fn every_measurement_judges_its_targets() {
    for (args, min_verdicts) in [
        ("vault", 2),
        ("overhead", 4),
        ("callers", 3),
        ("kms", 2),
        // Nothing listens there, so the spans are made and then dropped.
        ("traces http://127.0.0.1:1", 1),
        ("overload", 11),
        ("configurations", 12),
        ("flood --connections 20 --keys 10", 9),
        ("memory --keys 100 --budget-mib 1", 4),
    ] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lattisign-compare"));
        let ran = Ran::of(command.args(args.split(' ')).args(["--turns", "1", "--turn-ms", "200"]));
        let [met, missed] = ["| yes |", "| **no** |"].map(|cell| ran.stdout.matches(cell).count());
        assert_eq!(ran.status, i32::from(missed > 0), "{args}: {}", ran.stderr);
        assert!(met + missed >= min_verdicts, "{args}: {}", ran.stdout);
    }
}
