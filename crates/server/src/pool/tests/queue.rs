//! The queue's limits, its fairness, and when it wakes workers.

use std::sync::{Arc, mpsc};
use std::{thread, time::Duration};

use crate::pool::cost::Cost;
use crate::pool::queue::{Class, Flow, MIN_SINGLE_CALLS, Queue};

const SINGLE: Flow = Flow { principal: 1, class: Class::Single };
const BATCH: Flow = Flow { principal: 1, class: Class::Batch };
const OTHER: Flow = Flow { principal: 2, class: Class::Single };

fn queue(workers: usize, items: usize, bytes: usize) -> Arc<Queue<u32>> {
    Arc::new(Queue::new(workers, Cost { items, bytes, micros: usize::MAX }))
}

fn push(queue: &Arc<Queue<u32>>, flow: Flow, items: usize, bytes: usize, job: u32) -> bool {
    queue.push(flow, vec![(Cost { items, bytes, micros: 50 * items }, job)]).is_ok()
}

fn take(queue: &Queue<u32>) -> Vec<u32> {
    let mut batch = Vec::new();
    queue.take(Cost::default(), &mut batch);
    batch
}

#[test]
fn each_class_is_bounded_in_items_and_bytes() {
    let queue = queue(1, 2, 100);
    let has_room = || queue.require_room_for_single_call(SINGLE.principal).is_ok();
    assert!(push(&queue, SINGLE, 1, 60, 0));
    assert!(push(&queue, BATCH, 512, 0, 0), "an empty class takes anything");
    assert!(!push(&queue, BATCH, 1, 0, 0));
    assert!(!push(&queue, SINGLE, 1, 41, 0));
    assert!(has_room());
    assert!(push(&queue, SINGLE, 1, 40, 0));
    assert!(!has_room());
    assert!(!push(&queue, SINGLE, 1, 0, 0));
    assert_eq!(queue.depth(), 514);
    take(&queue);
    assert!(has_room());
}

#[test]
fn a_class_that_one_caller_has_filled_takes_another_callers_share() {
    let queue = queue(1, 100, 100);
    let accepted = |flow| (0..1000).filter(|_| push(&queue, flow, 1, 0, 0)).count();
    assert_eq!(accepted(SINGLE), 100);
    assert!(queue.require_room_for_single_call(OTHER.principal).is_ok());
    assert_eq!([accepted(OTHER), accepted(SINGLE)], [50, 0]);
}

#[test]
fn callers_get_equal_cpu_time_however_much_each_has_queued() {
    let queue = queue(1, 1000, 1000);
    (0..500).for_each(|_| drop(queue.push(OTHER, vec![(Cost::new(1000, 0), 1000)])));
    (0..100).for_each(|_| assert!(push(&queue, SINGLE, 1, 0, 50)));
    let order = std::iter::repeat_with(|| take(&queue)).flatten();
    let first: Vec<_> = order.take(105).collect();
    let micros = |each| first.iter().filter(|job| **job == each).sum::<u32>();
    assert_eq!([micros(50), micros(1000)], [5000, 5000]);
}

#[test]
fn callers_with_one_job_at_a_time_do_not_starve_a_busy_flow() {
    let queue = queue(1, 1000, 1000);
    let push_slow = |principal: u32| {
        let flow = Flow { principal: principal.into(), class: Class::Single };
        drop(queue.push(flow, vec![(Cost::new(3000, 0), principal)]));
    };
    [1; 100].into_iter().chain([2, 3]).for_each(push_slow);
    let taken = (0..90).map(|_| take(&queue)[0]).inspect(|&job| {
        if job != 1 {
            push_slow(job)
        }
    });
    assert_eq!(taken.filter(|job| *job == 1).count(), 30);
}

#[test]
fn single_calls_go_before_the_next_chunk_of_a_batch() {
    let queue = queue(1, 1000, 1000);
    (100..103).for_each(|job| assert!(push(&queue, BATCH, 32, 0, job)));
    assert_eq!(take(&queue), [100]);
    (0..10).for_each(|job| assert!(push(&queue, SINGLE, 1, 0, job)));
    let batches = [(); 4].map(|()| take(&queue));
    assert_eq!(batches, [(0..8).collect(), vec![8, 9], vec![101], vec![102]]);
}

#[test]
fn a_batch_of_single_calls_grows_with_their_number() {
    for (waiting, taken) in [(5, 5), (35, 8), (64, 16), (128, 32), (900, 32)] {
        let queue = queue(1, 1000, 1000);
        (0..waiting).for_each(|job| assert!(push(&queue, SINGLE, 1, 0, job)));
        assert_eq!(take(&queue).len(), taken);
    }
}

#[test]
fn a_batch_is_shorter_while_callers_compete() {
    let queue = queue(1, 1000, 1000);
    (0..900).for_each(|job| assert!(push(&queue, SINGLE, 1, 0, job)));
    assert!(push(&queue, OTHER, 1, 0, 900));
    assert_eq!(take(&queue).len(), 16);
}

#[test]
fn a_burst_wakes_a_worker_at_its_end_or_once_it_is_long() {
    for burst in [15, 16] {
        let queue = queue(1, 1000, 1000);
        thread::scope(|scope| {
            let worker = scope.spawn(|| take(&queue));
            while !queue.is_idle() {
                thread::yield_now();
            }
            let push = |_| queue.push(SINGLE, vec![(Cost::new(1, 0), 7)]).unwrap();
            let mut wakes: Vec<_> = (0..burst).filter_map(push).collect();
            assert_eq!(wakes.len(), 1);
            if burst == 15 {
                thread::sleep(Duration::from_millis(20));
                assert_eq!(queue.depth(), 15);
                wakes.clear();
            }
            assert_eq!(worker.join().unwrap().len(), MIN_SINGLE_CALLS);
        });
    }
}

#[test]
fn no_job_is_left_waiting_while_workers_sleep() {
    let queue = queue(3, 1000, 1000);
    let (done, finished) = mpsc::channel();
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let (mut batch, mut cost) = (Vec::new(), Cost::default());
                while let Some(taken) = queue.take(cost, &mut batch) {
                    cost = taken;
                    batch.drain(..).for_each(|job| done.send(job).unwrap());
                }
            });
        }
        let all_done = (0..500).all(|round| {
            let mut burst = 0..=round % 40;
            burst.clone().all(|job| push(&queue, SINGLE, 1, 0, job))
                && burst.all(|_| finished.recv_timeout(Duration::from_secs(60)).is_ok())
        });
        queue.close();
        assert!(all_done);
    });
}
