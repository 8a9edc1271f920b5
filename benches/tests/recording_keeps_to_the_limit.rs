//! A demonstration is recorded whole within the memory limit, by the allocator's count.

use std::path::Path;
use throng::prelude::*;
use throng::training::{Demo, DemoRecorder};
use throng::{Settings, Spec};
use throng_benches::allocator::Counting;
use throng_benches::herd::Herd;

#[global_allocator]
static ALLOCATOR: Counting = Counting::new();

const AGENTS: usize = 500;
const LIMIT: usize = 16 << 20;

fn herd(settings: Settings, path: &Path) -> Herd {
    let spec = Spec::new().field("wide", 256).continuous_actions(2);
    let complete = |behavior: Behavior| behavior.policy(RandomPolicy);
    let mut herd = Herd::with_spec(settings.workers(0), &spec, AGENTS, complete).unwrap();
    herd.tick();
    let recorder = DemoRecorder::create(path, "Herd").unwrap();
    herd.world.resource_mut::<Engine>().attach_recorder(recorder).unwrap();
    herd
}

/// Records some ticks, and returns the most memory that the engine held by the allocator's count.
fn record(settings: Settings, path: &Path, ticks: usize) -> usize {
    let mut herd = herd(settings, path);
    let outside_engine = ALLOCATOR.live_bytes() - herd.engine().memory().total();
    let mut most_held = 0;
    for _ in 0..ticks {
        herd.tick();
        let held = ALLOCATOR.live_bytes() - outside_engine;
        let reported = herd.engine().memory().total();
        assert!(held.abs_diff(reported) < reported / 20, "{held} held, {reported} reported");
        most_held = most_held.max(held);
    }
    herd.world.resource_mut::<Engine>().detach().unwrap();
    most_held
}

#[test]
fn recording_keeps_to_the_limit() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [limited, unlimited] = folders.each_ref().map(|folder| folder.path().join("herd.demo"));
    // With no limit, these ticks' records all fit in memory.
    assert!(record(Settings::default(), &unlimited, 30) > LIMIT);
    assert!(record(Settings::default().memory_limit(LIMIT), &limited, 30) <= LIMIT);
    assert!(std::fs::read(&limited).unwrap() == std::fs::read(&unlimited).unwrap());

    let long = folders[0].path().join("long.demo");
    assert!(record(Settings::default().memory_limit(LIMIT), &long, 250) <= LIMIT);
    assert!(Demo::open(&long).unwrap().steps().len() >= 249 * AGENTS);
    assert_eq!(folders[0].path().read_dir().unwrap().count(), 2);
}
