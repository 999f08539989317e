//! Prints our speed as a multiple of the fastest peer's, as Markdown.
//!
//! The libraries run in short alternating turns, so that a drift in the machine's speed affects all
//! equally. Arguments are the algorithms to run; the default is ML-DSA. With `--together` all
//! algorithms alternate in one run, and those that no peer implements are compared with the first
//! algorithm's peers.

mod contenders;

use std::time::{Duration, Instant};

use lattisign_core::{Algorithm, Backend};

use contenders::{Contender, Library, Mode, Operation, ROUND};

/// Each contender gets this many turns, of this length at least.
const TURNS: usize = 40;
const TURN: Duration = Duration::from_millis(15);

fn main() -> Result<(), lattisign_core::Error> {
    let names = std::env::args().skip(1).filter(|argument| !argument.starts_with("--"));
    let mut algorithms = names.map(|name| name.parse()).collect::<Result<Vec<Algorithm>, _>>()?;
    if algorithms.is_empty() {
        algorithms.extend(Algorithm::all().filter(|algorithm| algorithm.is_ml_dsa()));
    }
    let together = std::env::args().any(|argument| argument == "--together");
    for group in algorithms.chunks(if together { algorithms.len() } else { 1 }) {
        let mut contenders: Vec<_> = group.iter().copied().flat_map(contenders::all).collect();
        let times = mean_microseconds(&mut contenders);
        let times: Vec<_> = contenders.iter().zip(times).collect();
        group.iter().for_each(|&algorithm| print_table(algorithm, &times));
    }
    Ok(())
}

fn mean_microseconds(contenders: &mut [Contender]) -> Vec<f64> {
    let mut totals = vec![(Duration::ZERO, 0); contenders.len()];
    for _ in 0..TURNS {
        for (contender, (time, operations)) in contenders.iter_mut().zip(&mut totals) {
            let start = Instant::now();
            while start.elapsed() < TURN {
                (contender.run)();
                *operations += ROUND;
            }
            *time += start.elapsed();
        }
    }
    totals.iter().map(|&(time, operations)| time.as_secs_f64() * 1e6 / operations as f64).collect()
}

fn print_table(algorithm: Algorithm, times: &[(&Contender, f64)]) {
    let backends = Backend::available();
    let names: Vec<_> = backends.iter().map(|backend| backend.name()).collect();
    println!("\n| {algorithm}, µs | fastest peer | {} |", names.join(" | "));
    println!("|---|---|{}", "---|".repeat(backends.len()));

    let own = || times.iter().filter(|(contender, _)| contender.algorithm == algorithm);
    let is_peer =
        |(contender, _): &&(&Contender, f64)| matches!(contender.library, Library::Peer(_));
    let peer = own().find(is_peer).or(times.iter().find(is_peer));
    let baseline = peer.expect("no peer has this algorithm: use --together").0.algorithm;

    let rows = own().filter(|(ours, _)| ours.library == Library::Ours(Backend::portable()));
    for &(&Contender { operation, mode, .. }, _) in rows {
        let (peer, peer_time) = fastest_peer(times, baseline, operation, mode);
        print!(
            "| {} | {peer_time:.1} ({peer}) |",
            format!("{mode:?} {operation:?}").to_lowercase()
        );
        for (contender, time) in own() {
            let is_ours = matches!(contender.library, Library::Ours(_));
            if is_ours && (contender.operation, contender.mode) == (operation, mode) {
                print!(" {time:.1} ({:.2}×) |", peer_time / time);
            }
        }
        println!();
    }
}

/// Returns the fastest peer to compare with. A cold operation is compared with the peers' cold
/// operations, and any other with each peer's fastest mode.
fn fastest_peer(
    times: &[(&Contender, f64)],
    algorithm: Algorithm,
    operation: Operation,
    mode: Mode,
) -> (Library, f64) {
    let peers = times.iter().filter(|(peer, _)| {
        matches!(peer.library, Library::Peer(_))
            && (peer.algorithm, peer.operation) == (algorithm, operation)
            && (mode != Mode::Cold || peer.mode == Mode::Cold)
    });
    let (peer, time) = peers.min_by(|a, b| a.1.total_cmp(&b.1)).expect("every row has peers");
    (peer.library, *time)
}
