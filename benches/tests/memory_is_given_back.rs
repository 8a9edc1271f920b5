//! Live bytes return to where they began, and level off under churn.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use throng::prelude::*;
use throng::{Pool, Settings};
use throng_benches::allocator::Counting;
use throng_benches::herd::Herd;
use throng_benches::synthetic;

#[global_allocator]
static ALLOCATOR: Counting = Counting::new();

fn model(seed: u64) -> Model {
    synthetic::model(&[8, 64, 64, 2], seed).unwrap()
}

/// A herd with work in flight.
fn busy_herd(settings: Settings, agents: usize) -> Herd {
    let mut herd =
        Herd::new(settings, &model(0), agents, |behavior| behavior.every(3).latency(3)).unwrap();
    (0..7).for_each(|_| herd.tick());
    herd
}

/// Counts the threads that have ended, since each drops its own as it does.
struct Farewell;
static ENDED_THREADS: AtomicUsize = AtomicUsize::new(0);
thread_local!(static FAREWELL: Farewell = const { Farewell });

impl Drop for Farewell {
    fn drop(&mut self) {
        ENDED_THREADS.fetch_add(1, Relaxed);
    }
}

/// Returns when every worker is here, and so not in a tile.
fn meet_the_workers(pool: &Pool, greet: impl Fn() + Sync) {
    let meeting = std::sync::Barrier::new(pool.workers() + 1);
    pool.for_each(0..pool.workers() + 1, |_| {
        greet();
        meeting.wait();
    });
}

fn dropping_the_world_frees_everything(workers: usize) {
    let start = || busy_herd(Settings::default().workers(workers), 20_000);
    // Bevy keeps a few things for the life of the process.
    drop(start());
    let before = ALLOCATOR.live_bytes();
    let mut herd = start();
    assert!(ALLOCATOR.live_bytes() > before + 2_000_000);
    meet_the_workers(herd.engine().pool(), || FAREWELL.with(|_| {}));
    ENDED_THREADS.store(0, Relaxed);
    herd.tick();
    drop(herd);
    assert_eq!(ENDED_THREADS.load(Relaxed), workers);
    assert_eq!(ALLOCATOR.live_bytes(), before);
}

fn removing_a_behaviour_frees_what_was_reported(workers: usize) {
    let pool = Pool::new(workers).unwrap();
    let mut herd = busy_herd(Settings::default().pool(pool.clone()), 20_000);
    let (before, reported) = (ALLOCATOR.live_bytes(), herd.engine().memory().total());
    herd.world.remove_behavior(herd.behavior).unwrap();
    meet_the_workers(&pool, || {});
    let freed = before - ALLOCATOR.live_bytes();
    assert!(freed.abs_diff(reported) < reported / 100, "{freed} freed, {reported} reported");
}

/// Checks that the second half of `rounds` rounds holds no more than the first did.
fn levels_off(workers: usize, rounds: u64, mut round: impl FnMut(&mut Herd, u64)) {
    let mut herd = busy_herd(Settings::default().workers(workers), 2000);
    let mut most_live = |rounds: std::ops::Range<u64>| {
        let live = rounds.map(|index| {
            round(&mut herd, index);
            herd.tick();
            ALLOCATOR.live_bytes()
        });
        live.max().unwrap()
    };
    let (early, late) = (most_live(0..rounds / 2), most_live(rounds / 2..rounds));
    assert!(late <= early, "{early} bytes, and then {late}");
    assert_eq!(herd.engine().stats().faults, 0);
}

#[test]
fn memory_is_given_back() {
    for workers in [0, 2] {
        dropping_the_world_frees_everything(workers);
        removing_a_behaviour_frees_what_was_reported(workers);
        levels_off(workers, 600, |herd, _| herd.churn(200));
        levels_off(workers, 1000, |herd, seed| {
            let behavior = herd.behavior;
            herd.world
                .resource_mut::<Engine>()
                .set_policy(behavior, "default", model(seed))
                .unwrap();
        });
    }
}
