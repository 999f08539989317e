//! Tests of GCKSign and BLISS, beyond those that `every_scheme` runs on all algorithms.

mod check_values;
mod figures;
mod refusals;

use lattisign_core::{Algorithm, Input, Randomness, Tier};

use crate::{backends, random_key, seeded};

fn algorithms() -> impl Iterator<Item = Algorithm> {
    family("GCKSign").chain(family("BLISS"))
}

fn family(prefix: &str) -> impl Iterator<Item = Algorithm> {
    Algorithm::all().filter(move |algorithm| algorithm.name().starts_with(prefix))
}

#[test]
fn all_are_research_and_gcksign_warns_of_key_recovery() {
    assert!(algorithms().all(|algorithm| algorithm.tier() == Tier::Research));
    for warning in family("GCKSign").map(|algorithm| algorithm.warning().unwrap()) {
        assert!(warning.contains("estimate") && warning.contains("recovered"));
        assert!(!warning.contains(|c: char| c.is_ascii_digit()), "it has no security level");
    }
}

#[test]
fn deterministic_signing_takes_zeros_for_randomness() {
    let input = Input::message(b"message");
    for (algorithm, backend) in algorithms().zip(backends().into_iter().cycle()) {
        let key = random_key(&mut seeded(1), algorithm);
        let sign = |randomness| key.sign(input, randomness, backend).unwrap().signature;
        assert_eq!(sign(Randomness::Deterministic), sign(Randomness::Provided([0; 32])));
    }
}
