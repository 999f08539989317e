//! Times operations in short alternating turns, so that a drift in the machine's speed affects all
//! equally.

use std::hint::black_box;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// One operation. It takes the number of the call, to vary its input.
pub(crate) type Call<'a> = Box<dyn Fn(usize) + 'a>;

pub(crate) fn call<'a, R>(operation: impl Fn(usize) -> R + 'a) -> Call<'a> {
    Box::new(move |number| drop(black_box(operation(number))))
}

/// Returns the microseconds that each of `calls` takes, as the median of the means of `turns`
/// turns. A turn has at least 16 calls, so that it averages over rejection sampling.
pub(crate) fn microseconds(calls: &[Call], turns: usize, turn: Duration) -> Vec<f64> {
    let mut records = vec![(0, Vec::new()); calls.len()];
    for _ in 0..turns {
        for (call, (number, means)) in calls.iter().zip(&mut records) {
            let (start, first) = (thread_time(), *number);
            while thread_time() - start < turn {
                (*number..*number + 16).for_each(call);
                *number += 16;
            }
            means.push((thread_time() - start).as_secs_f64() * 1e6 / (*number - first) as f64);
        }
    }
    let median = |(_, mut means): (usize, Vec<f64>)| {
        means.sort_by(f64::total_cmp);
        means[turns / 2]
    };
    records.into_iter().map(median).collect()
}

/// Returns the thread's CPU time. Unlike the wall clock, it leaves out the time that other programs
/// take on a busy machine.
fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().expect("CPU time is not negative")
}
