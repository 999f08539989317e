//! Prints every algorithm's sizes, attempts and times beside the published ones, as Markdown, and
//! draws size against speed. Fails if a size or a mean number of attempts disagrees.
//!
//! The one optional argument is the plot's file, relative to the workspace.

mod measure;
mod plot;
mod published;
mod row;
#[path = "../turns/mod.rs"]
mod turns;

use std::error::Error;
use std::path::Path;

use lattisign_core::{Algorithm, Backend};

use measure::SIGNATURES;
use published::FAMILIES;
use row::Row;

fn main() -> Result<(), Box<dyn Error>> {
    let file = match std::env::args().skip(1).find(|argument| !argument.starts_with("--")) {
        Some(file) => Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(file),
        None => Path::new(env!("CARGO_TARGET_TMPDIR")).join("algorithms.svg"),
    };
    let backend = Backend::detect();
    let mut sets = Vec::new();
    for family in &FAMILIES {
        for set in family.sets {
            sets.push((family.names.replace('*', set.label).parse::<Algorithm>()?, family, set));
        }
    }
    // The papers are about lattices.
    let mut lattices = Algorithm::all().filter(|it| it.family().is_none() && !it.is_slh_dsa());
    if let Some(missing) = lattices.find(|&algorithm| sets.iter().all(|set| set.0 != algorithm)) {
        return Err(format!("{missing} has no published figures: add them").into());
    }

    eprintln!("Timing {} algorithms on the {backend} back end", sets.len());
    let times = measure::times(sets.iter().map(|set| set.0), backend);
    eprintln!("Making {SIGNATURES} signatures with each");
    let rows: Vec<_> = std::thread::scope(|scope| {
        let rows = sets.into_iter().zip(times).map(|((algorithm, family, published), times)| {
            let outputs = move || measure::outputs(algorithm, backend);
            scope.spawn(move || Row { algorithm, family, published, times, outputs: outputs() })
        });
        rows.collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
    });

    let (kems, signers): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.algorithm.is_kem());
    print_signers(&signers);
    print_kems(&kems);
    std::fs::write(&file, plot::size_against_speed(&signers, &kems, backend)?)
        .map_err(|error| format!("cannot write {}: {error}", file.display()))?;
    eprintln!("\nThe plot is in {}", file.canonicalize()?.display());

    let wrong: Vec<_> = rows.iter().filter(|row| !row.agrees()).map(|row| row.algorithm).collect();
    if !wrong.is_empty() {
        return Err(format!("sizes or attempts disagree with those published for {wrong:?}").into());
    }
    eprintln!("All sizes match, and all mean attempts are within 5%");
    Ok(())
}

fn print_signers(rows: &[&Row]) {
    println!(
        "\n| Algorithm | Public / private / signature, bytes | Published | Attempts | Published \
         | Cold keygen / sign / verify, µs | Published | Held sign / verify, µs |"
    );
    println!("|{}", "---|".repeat(8));
    for row in rows {
        let [ours, theirs] = [row.outputs.attempts, row.published.attempts].map(Option::unwrap);
        let times =
            row.published.microseconds.map(|time| time.map_or("–".into(), |t| format!("{t:.0}")));
        let times =
            if row.published.microseconds == [None; 3] { "".into() } else { times.join(" / ") };
        let (sizes, [cold, held]) = (row.size_cells(), row.time_cells());
        println!(
            "| {} | {sizes} | {ours:.2} | {theirs} | {cold} | {times} | {held} |",
            row.algorithm
        );
    }
}

fn print_kems(rows: &[&Row]) {
    println!(
        "\n| Algorithm | Public / private / ciphertext, bytes | Published \
         | Cold keygen / encapsulate / decapsulate, µs | Held encapsulate / decapsulate, µs |"
    );
    println!("|{}", "---|".repeat(5));
    for row in rows {
        println!("| {} | {} | {} |", row.algorithm, row.size_cells(), row.time_cells().join(" | "));
    }
}
