//! Where work runs, and what happens when it panics, is late or is abandoned.

use std::time::{Duration, Instant};
use std::{sync::Arc, thread};

use futures_util::{FutureExt, future::join_all};

use crate::config::Config;
use crate::error::{Code, Result};
use crate::pool::{Cost, Engine, Pool, Task, Work, job};
use crate::telemetry::Metrics;

fn pool() -> Pool {
    let config = Config { workers: std::num::NonZeroUsize::MIN, ..Config::new("unused".into()) };
    Pool::start(&config, Engine::new(&config, Arc::new(Metrics::new(&config)))).unwrap()
}

async fn until_idle(pool: &Pool) {
    while !pool.fast.queue.is_idle() {
        tokio::task::yield_now().await;
    }
}

async fn run<T: Send + 'static>(pool: &Pool, micros: usize, compute: fn() -> T) -> Result<T> {
    let task = Task::new(Cost::new(micros, 0), move |_| Ok(compute()));
    pool.run(1, vec![task], None, &None).await?.remove(0)
}

/// Doubles its number, and panics on 0.
struct Double(u32);

impl Work for Double {
    type Output = u32;

    fn cost(&self, _: &Engine) -> Cost {
        Cost::new(1, 0)
    }

    fn run(_: &Engine, items: Vec<Self>) -> Vec<Result<u32>> {
        assert!(items.iter().all(|item| item.0 != 0));
        items.iter().map(|item| Ok(item.0 * 2)).collect()
    }
}

#[tokio::test]
async fn only_a_lone_cheap_call_runs_inline_and_slow_work_has_its_own_threads() {
    let pool = pool();
    let name = || thread::current().name().unwrap().to_owned();
    for (micros, thread) in
        [(120, name()), (121, "worker-0".into()), (3001, "slow-worker-0".into())]
    {
        until_idle(&pool).await;
        assert_eq!(run(&pool, micros, name).await.unwrap(), thread);
    }
    let burst = join_all((0..8).map(|_| run(&pool, 1, name))).await;
    assert!(burst[1..].iter().all(|thread| thread.as_ref().unwrap() == "worker-0"));
}

/// hyper polls an HTTP/1.1 call again at once, before the other connections have been read.
#[tokio::test]
async fn a_call_that_is_polled_twice_in_a_row_has_not_yet_arrived_alone() {
    let pool = pool();
    until_idle(&pool).await;
    let mut call = std::pin::pin!(run(&pool, 1, || 7));
    assert!((0..3).all(|_| call.as_mut().now_or_never().is_none()));
    assert_eq!(call.await.unwrap(), 7);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn slow_work_has_a_lower_priority() {
    let (pool, nice) = (pool(), || rustix::process::getpriority_process(None).unwrap());
    assert_eq!(run(&pool, 1000, nice).await.unwrap(), nice());
    assert_eq!(run(&pool, 10_000, nice).await.unwrap(), (nice() + 10).min(19));
}

#[tokio::test]
async fn a_panic_fails_its_batch_and_is_counted_and_the_pool_goes_on() {
    let pool = pool();
    until_idle(&pool).await;
    for micros in [1, 1000, 10_000] {
        let failure = run(&pool, micros, || panic!("on purpose")).await;
        assert_eq!(Code::of::<()>(&failure), Code::Internal);
        assert_eq!(run(&pool, micros, || 7).await.unwrap(), 7);
    }
    let (first, mut first_reply) = job::new(vec![Double(1)], None, None);
    let (second, mut second_reply) = job::new(vec![Double(0)], None, None);
    first.run(&mut vec![second], &pool.engine).send();
    assert!(first_reply.try_recv().is_err() && second_reply.try_recv().is_err());
    assert_eq!(pool.engine.metrics.worker_panics.get(), 4);
}

#[tokio::test]
async fn abandoned_and_late_work_is_not_started_and_other_types_wait() {
    let (first, first_reply) = job::new(vec![Double(1), Double(2)], None, None);
    let (abandoned, _) = job::new(vec![Double(0)], None, None);
    let (late, late_reply) = job::new(vec![Double(0)], Some(Instant::now()), None);
    let (task, _task_reply) = job::new(vec![Task::new(Cost::new(0, 0), |_| Ok(0))], None, None);
    let (last, last_reply) = job::new(vec![Double(3)], None, None);
    let mut others = vec![abandoned, late, task, last];
    first.run(&mut others, &pool().engine).send();
    assert_eq!(others.len(), 1);
    assert_eq!(Code::of(&late_reply.await.unwrap()), Code::DeadlineExceeded);
    for (reply, doubled) in [(first_reply, &[2, 4][..]), (last_reply, &[6])] {
        assert_eq!(Vec::from_iter(reply.await.unwrap().unwrap().into_iter().flatten()), doubled);
    }
}

#[tokio::test]
async fn a_caller_that_is_no_longer_polled_holds_up_nobody() {
    let pool = pool();
    // There are many rounds, so that the worker is asleep in some.
    for micros in [1, 1000].repeat(50) {
        let mut stalled = std::pin::pin!(run(&pool, micros, || 1));
        stalled.as_mut().now_or_never();
        let other = tokio::time::timeout(Duration::from_secs(60), run(&pool, micros, || 2));
        assert_eq!(other.await.unwrap().unwrap(), 2);
    }
}

#[tokio::test]
async fn offloaded_work_that_is_abandoned_frees_its_input_at_once() {
    let (pool, input) = (pool(), Arc::new(()));
    let (release, until_released) = std::sync::mpsc::channel::<()>();
    let mut busy =
        Box::pin(pool.offload(1, &None, Cost::new(5000, 0), move || until_released.recv()));
    assert!(busy.as_mut().now_or_never().is_none());
    let copy = input.clone();
    assert!(pool.offload(1, &None, Cost::new(5000, 0), move || copy).now_or_never().is_none());
    assert_eq!(Arc::strong_count(&input), 1);
    drop(release);
}
