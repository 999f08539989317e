//! Each target on its seeds, and on mutations of them that are the same on every run.

mod findings;

use std::panic::{AssertUnwindSafe, catch_unwind};

use lattisign_fuzz::*;
use rand_chacha::ChaCha8Rng;
use rand_core::{Rng, SeedableRng};

/// What parsers of text tend to trip over.
const WORDS: &[&str] = &[
    "\r\n",
    "\u{feff}",
    "é",
    "\0",
    "\"",
    "\\",
    "\\u0000",
    "[",
    "{}",
    ",",
    "null",
    "-1",
    "1e999",
    "=",
    "4294967295",
    "*",
    ":",
    ".",
    "%ff",
];

fn mutate(rng: &mut ChaCha8Rng, seeds: &[Vec<u8>]) -> Vec<u8> {
    let mut below = |bound: usize| rng.next_u32() as usize % bound;
    let mut input = seeds[below(seeds.len())].clone();
    for _ in 0..=below(3) {
        // Half of the changes go to the front, where long inputs have their structure.
        let reach = if below(2) == 0 { input.len().min(48) } else { input.len() };
        let at = below(reach + 1);
        let other = &seeds[below(seeds.len())];
        let (cut, new) = match below(8) {
            0..3 => (1, vec![input.get(at).map_or(0, |byte| byte ^ (1 << below(8)))]),
            3 | 4 => (1, vec![below(256) as u8]),
            5 => (below(2), WORDS[below(WORDS.len())].into()),
            6 => (1 << below(12), Vec::new()),
            _ => (0, other.iter().copied().skip(below(other.len())).take(below(64)).collect()),
        };
        input.splice(at..input.len().min(at + cut), new);
    }
    input
}

fn exercise<T: Target>(mutations: usize) {
    let mut target = T::default();
    let seeds = target.seeds();
    let mut accepts = |input: &[u8]| {
        catch_unwind(AssertUnwindSafe(|| target.check(input).is_some()))
            .unwrap_or_else(|_| panic!("the input was b\"{}\"", input.escape_ascii()))
    };
    for seed in &seeds {
        assert!(accepts(seed), "a seed was refused: b\"{}\"", seed.escape_ascii());
    }
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    let accepted = (0..mutations).filter(|_| accepts(&mutate(rng, &seeds))).count();
    // Otherwise the mutations stop short of the properties, or miss the parser.
    assert!((1..mutations).contains(&accepted), "{accepted} of {mutations} were accepted");
}

macro_rules! quick_runs {
    ($($name:ident: $target:ident, $mutations:literal;)+) => {
        $(#[test]
        fn $name() {
            exercise::<$target>($mutations);
        })+
    };
}

quick_runs! {
    audit_logs_show_any_edit: Audit, 1000;
    backups_open_only_as_sealed: Backup, 500;
    bliss_values_have_one_encoding: Bliss, 2000;
    only_genuine_requests_are_certified: Certificates, 1500;
    edited_envelopes_fail: Envelopes, 1500;
    back_ends_and_aws_lc_agree: Differential, 100;
    json_messages_survive_a_round_trip: Json, 4000;
    accepted_jwts_meet_the_rules: Jwt, 4000;
    accepted_keys_work_and_survive_a_round_trip: Keys, 1000;
    names_mean_what_they_spell: Names, 2000;
    every_request_gets_a_proper_reply: Requests, 500;
    edited_signatures_and_ciphertexts_fail: Signatures, 1000;
}
