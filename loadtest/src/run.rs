//! One bounded run.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::task::JoinSet;

use crate::checker::SampleReport;
use crate::load::Load;
use crate::report::{Outcomes, Report};
use crate::request::Operation;
use crate::schedule::Schedule;
use crate::tally::{Counted, Sample, Tally};
use crate::target::Target;
use crate::transport::{Caller, Failure};
use crate::workload::Workload;

/// This pause keeps callers from spinning on a server that is down.
const PAUSE_AFTER_LOST_CONNECTION: Duration = Duration::from_millis(100);

struct Run {
    workload: Arc<Workload>,
    schedule: Schedule,
    tally: Mutex<Tally>,
}

/// Puts the load on the target. About once a second, `progress` gets the good and the failed items.
pub async fn run(
    target: &Target,
    workload: &Arc<Workload>,
    load: &Load,
    mut progress: impl FnMut(u64, u64),
) -> Result<Report> {
    let callers =
        Caller::connect(target, workload.protocol, load.concurrency, load.connections).await?;
    let run = Arc::new(Run {
        workload: workload.clone(),
        tally: Mutex::new(Tally { sample: Sample::of_at_most(load.sample), ..Tally::default() }),
        schedule: Schedule::starting_now(load, workload.items_per_call()),
    });
    let mut tasks = JoinSet::new();
    for caller in callers {
        tasks.spawn(run.clone().keep_calling(caller));
    }
    let paced = run.clone();
    tasks.spawn(async move { Ok(paced.schedule.keep_pace().await?) });

    let mut give_up =
        std::pin::pin!(tokio::time::sleep_until((run.schedule.cutoff + load.drain).into()));
    let second = Duration::from_secs(1);
    let mut seconds =
        tokio::time::interval_at((run.schedule.measured_from + second).into(), second);
    loop {
        tokio::select! {
            ended = tasks.join_next() => match ended {
                Some(outcome) => outcome??,
                None => break,
            },
            () = &mut give_up => break,
            _ = seconds.tick() => {
                let (good, failed) = { let tally = run.tally(); (tally.good.items, tally.failed.items) };
                progress(good, failed);
            }
        }
    }
    tasks.shutdown().await;
    let sample = std::mem::take(&mut run.tally().sample.kept);
    Ok(run.report(load, workload.calls.checker.check(target, &sample).await))
}

impl Run {
    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().expect("nothing panics under this lock")
    }

    async fn keep_calling(self: Arc<Self>, mut caller: Caller) -> Result<()> {
        while let Some(ticket) = self.schedule.next().await {
            let request = self.workload.request(ticket.number);
            let items = request.items.len();
            // Verdicts and decapsulations are known beforehand, so all of them are checked.
            let sampled = matches!(request.operation, Operation::Sign | Operation::Encapsulate);
            let mut keep = None;
            if ticket.measured {
                let (mut tally, now) = (self.tally(), Instant::now());
                tally.sent += items as u64;
                tally.last_sent = Some(now);
                tally.send_delay.record(now - ticket.intended);
                let choice = if sampled { tally.sample.wants() } else { None };
                keep = choice.map(|choice| request.items.start + choice % items);
            }

            let reply = caller.call(&request.path, request.body.clone()).await;
            let answered = Instant::now();
            let lost = reply.as_ref().is_err_and(Failure::is_connection);
            let parsed = reply.map(|reply| self.workload.calls.checker.read(request, reply, keep));
            {
                let tally = &mut *self.tally();
                if let Ok(Err(fault)) = &parsed {
                    *tally.wrong.entry(fault.to_string()).or_default() += 1;
                }
                if ticket.measured {
                    let (items, latency) = (items as u64, answered - ticket.intended);
                    let (good, failed) = match parsed {
                        Err(Failure { code, message }) => {
                            tally.failures.entry(code).or_insert((0, message)).0 += items;
                            (0, items)
                        }
                        Ok(Ok(parsed)) => {
                            let failed = parsed.errors.len() as u64;
                            for error in parsed.errors {
                                tally.failures.entry(error.code).or_insert((0, error.message)).0 +=
                                    1;
                            }
                            if let Some((item, result)) = keep.zip(parsed.kept) {
                                tally.sample.keep(item, result);
                            }
                            (items - failed, failed)
                        }
                        Ok(Err(_)) => (0, 0),
                    };
                    tally.answered += items;
                    tally.last_answered = Some(answered);
                    tally.good.add(good, latency);
                    tally.failed.add(failed, latency);
                    tally.operations[request.operation as usize].add(good, latency);
                }
            }
            if lost {
                tokio::time::sleep(PAUSE_AFTER_LOST_CONNECTION).await;
            }
        }
        Ok(())
    }

    fn report(&self, load: &Load, checked: SampleReport) -> Report {
        let mut tally = std::mem::take(&mut *self.tally());
        for fault in checked.faults {
            *tally.wrong.entry(fault.into()).or_default() += 1;
        }
        let (planned_calls, mut min_time) = self.schedule.planned().unwrap_or_default();
        let unanswered = tally.sent - tally.answered;
        if unanswered > 0 {
            // A server that stalled is not credited with the rate that it had before.
            min_time = min_time.max(load.duration);
        }
        let seconds_until = |last: Option<Instant>| {
            let time = last.map_or(load.duration, |last| last - self.schedule.measured_from);
            time.max(min_time).as_secs_f64()
        };
        let seconds = seconds_until(tally.last_answered);
        let outcomes = |counted: &Counted| Outcomes {
            count: counted.items,
            per_second: counted.items as f64 / seconds,
            latency_us: counted.times.latency(),
        };
        let [sign, verify, encapsulate, decapsulate] = tally.operations.each_ref().map(outcomes);
        Report {
            workload: self.workload.description.clone(),
            rate: load.rate,
            concurrency: load.concurrency,
            seconds,
            sent: tally.sent,
            sent_per_second: tally.sent as f64 / seconds_until(tally.last_sent),
            unsent: (planned_calls * self.workload.items_per_call()).saturating_sub(tally.sent),
            unanswered,
            send_delay_us: load.rate.and(tally.send_delay.latency()),
            good: outcomes(&tally.good),
            sign,
            verify,
            encapsulate,
            decapsulate,
            failed: outcomes(&tally.failed),
            failures: tally.failures.into_iter().map(Into::into).collect(),
            signatures_checked: checked.signatures,
            encapsulations_checked: checked.encapsulations,
            check_cut_short: checked.cut_short,
            wrong: tally.wrong,
        }
    }
}
