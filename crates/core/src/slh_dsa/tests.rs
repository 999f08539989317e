//! NIST's vectors for verifying give M′ itself, which the public API never takes.

use serde_json::Value;

use super::params::SETS;
use super::signature::verify;
use crate::Backend;

#[test]
#[ignore = "needs NIST's vectors in LATTISIGN_VECTORS"]
fn verification() {
    let folder = std::env::var("LATTISIGN_VECTORS").expect("see docs/internals/testing.md");
    let text = std::fs::read_to_string(format!("{folder}/slh-dsa/sigVer.json")).unwrap();
    let (json, mut count) = (serde_json::from_str::<Value>(&text).unwrap(), 0);
    for group in json["testGroups"].as_array().unwrap() {
        let params = match group["parameterSet"].as_str().unwrap() {
            "SLH-DSA-SHA2-192s" => &SETS[0][2],
            "SLH-DSA-SHAKE-128f" => &SETS[1][1],
            other => panic!("{other}"),
        };
        for case in group["tests"].as_array().unwrap() {
            let [key, message, signature] = ["pk", "message", "signature"]
                .map(|field| hex::decode(case[field].as_str().unwrap()).unwrap());
            for backend in Backend::available() {
                let valid = verify(params, backend.kernels(), &key, &[&message], &signature);
                assert_eq!(case["testPassed"], valid, "case {} on {backend}", case["tcId"]);
            }
            count += 1;
        }
    }
    assert_eq!(count, 14);
}
