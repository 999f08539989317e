//! `lattisign bench` on the whole table of algorithms.

use lattisign_core::Algorithm;
use serde_json::Value;

use crate::harness::{Home, expect};

#[test]
fn bench_times_every_algorithm_with_the_operations_of_its_kind() {
    let output = expect(0, &mut Home::new().lattisign("bench --json"));
    let rows: Vec<Value> = serde_json::from_str(&output).unwrap();
    assert!(rows.iter().all(|row| row["microseconds"].as_f64().unwrap() > 0.0));

    let mut expected = Vec::new();
    for algorithm in Algorithm::all_quick() {
        let (operations, modes) = if algorithm.is_kem() {
            (["encapsulate", "decapsulate"], &["cold", "held"][..])
        } else {
            (["sign", "verify"], &["cold", "held", "batch"][..])
        };
        expected.push([algorithm.name(), "keygen", "cold"]);
        for operation in operations {
            expected.extend(modes.iter().map(|mode| [algorithm.name(), operation, mode]));
        }
    }
    let names = ["algorithm", "operation", "mode"];
    let actual = rows.iter().map(|row| names.map(|name| row[name].as_str().unwrap()));
    assert_eq!(actual.collect::<Vec<_>>(), expected);
}
