//! When each call is to be sent.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

use crate::load::Load;
use crate::timer::Timer;

/// How long past the end an open loop may go on sending the calls that it is behind with.
const CATCH_UP: Duration = Duration::from_secs(1);

pub(crate) struct Schedule {
    start: Instant,
    /// The end of the warm-up.
    pub(crate) measured_from: Instant,
    /// No call is sent after this, except for a closed loop's first measured call.
    pub(crate) cutoff: Instant,
    max_measured: u64,
    /// The number of calls handed out, and how many of those came after the warm-up.
    taken: AtomicU64,
    measured: AtomicU64,
    pace: Option<Pace>,
}

/// The pace of an open loop. Call `n` is due `n / calls_per_second` after the start, whatever the
/// server does.
struct Pace {
    calls_per_second: f64,
    warmup_calls: u64,
    calls: u64,
    /// A permit for each call that is due and not yet taken.
    due: Semaphore,
}

pub(crate) struct Ticket {
    pub(crate) number: u64,
    /// Latency is counted from here, so a stall is charged to every call that it held up.
    pub(crate) intended: Instant,
    pub(crate) measured: bool,
}

impl Schedule {
    pub(crate) fn starting_now(load: &Load, items_per_call: u64) -> Self {
        let start = Instant::now();
        let max_measured = load.calls.unwrap_or(u64::MAX);
        let pace = load.rate.map(|rate| {
            let calls_per_second = rate / items_per_call as f64;
            let calls_in = |time: Duration| (time.as_secs_f64() * calls_per_second).ceil() as u64;
            let warmup_calls = calls_in(load.warmup);
            let calls = warmup_calls + calls_in(load.duration).min(max_measured);
            Pace { calls_per_second, warmup_calls, calls, due: Semaphore::new(0) }
        });
        let measured_from = start + load.warmup;
        let cutoff =
            measured_from + load.duration + pace.as_ref().map_or(Duration::ZERO, |_| CATCH_UP);
        Self {
            start,
            measured_from,
            cutoff,
            max_measured,
            taken: 0.into(),
            measured: 0.into(),
            pace,
        }
    }

    /// The next call, once it is due, or `None` when the run is over.
    pub(crate) async fn next(&self) -> Option<Ticket> {
        let Some(pace) = &self.pace else {
            let now = Instant::now();
            let measured = now >= self.measured_from;
            let earlier = if measured { self.measured.fetch_add(1, Relaxed) } else { 0 };
            // The warm-up's calls can outlast the measurement, which would then have none.
            let over = earlier >= self.max_measured || (earlier > 0 && now >= self.cutoff);
            let number = self.taken.fetch_add(1, Relaxed);
            return (!over).then_some(Ticket { number, intended: now, measured });
        };
        pace.due.acquire().await.ok()?.forget();
        let number = self.taken.fetch_add(1, Relaxed);
        if number >= pace.calls || Instant::now() >= self.cutoff {
            pace.due.close();
            return None;
        }
        let intended = self.start + pace.offset(number);
        Some(Ticket { number, intended, measured: number >= pace.warmup_calls })
    }

    /// Releases the calls of an open loop as they fall due.
    pub(crate) async fn keep_pace(&self) -> io::Result<()> {
        let Some(pace) = &self.pace else { return Ok(()) };
        let (timer, mut released) = (Timer::new()?, 0);
        while released < pace.calls {
            timer.sleep_until(self.start + pace.offset(released)).await?;
            let due = (self.start.elapsed().as_secs_f64() * pace.calls_per_second) as u64 + 1;
            let due = due.clamp(released + 1, pace.calls);
            pace.due.add_permits((due - released) as usize);
            released = due;
            // Even at a rate that leaves no time to sleep, the callers must get their turn.
            tokio::task::yield_now().await;
        }
        // The caller that takes this extra permit ends the run.
        pace.due.add_permits(1);
        Ok(())
    }

    /// The calls that an open loop is to measure, and the time that they are spread over.
    pub(crate) fn planned(&self) -> Option<(u64, Duration)> {
        let pace = self.pace.as_ref()?;
        let calls = pace.calls - pace.warmup_calls;
        Some((calls, pace.offset(calls)))
    }
}

impl Pace {
    fn offset(&self, call: u64) -> Duration {
        Duration::from_secs_f64(call as f64 / self.calls_per_second)
    }
}

#[tokio::test]
async fn late_calls_keep_their_intended_times() {
    let (warmup, duration) = (Duration::from_millis(2), Duration::from_secs(600));
    let load = Load { rate: Some(4000.0), calls: Some(3), warmup, duration, ..Load::default() };
    let schedule = Schedule::starting_now(&load, 4);
    schedule.keep_pace().await.unwrap();
    let mut tickets = Vec::new();
    while let Some(ticket) = schedule.next().await {
        tickets.push(((ticket.intended - schedule.start).as_micros(), ticket.measured));
    }
    assert_eq!(tickets, [(0, false), (1000, false), (2000, true), (3000, true), (4000, true)]);
}

#[tokio::test]
async fn a_closed_loop_measures_one_call_however_late() {
    let schedule = Schedule::starting_now(&Load { duration: Duration::ZERO, ..Load::default() }, 1);
    assert!(schedule.next().await.is_some_and(|ticket| ticket.measured));
    assert!(schedule.next().await.is_none());
}
