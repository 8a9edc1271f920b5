//! Episodes that wait for their turn in a demonstration file.

use crate::game::{Game, echoing, workers};
use std::path::Path;
use throng::prelude::*;
use throng::training::{Demo, DemoRecorder};

const AGENTS: u64 = 50;
const SPARE_BYTES: usize = 256 << 10;

/// Agent 0 is paused in its first episode, and all the others' short ones wait behind it.
fn blocked_recording(path: &Path) -> Game {
    let start = |settings| Game::new(settings, echoing().episode_limit(2), AGENTS);
    let needed = start(workers(0)).engine().memory().total();
    let mut game = start(workers(0).memory_limit(needed + SPARE_BYTES));
    let recorder = DemoRecorder::create(path, "Echo").unwrap();
    game.world().resource_mut::<Engine>().attach_recorder(recorder).unwrap();
    game.tick();
    game.with(0, |agents, agent| agents.set_paused(agent, true));
    game
}

/// Checks that each episode is of one agent, and returns how many there are.
fn whole_episodes(path: &Path) -> usize {
    let demo = Demo::open(path).unwrap();
    assert_eq!(demo.missing_steps(), 0);
    let episodes = Vec::from_iter(demo.steps().split_inclusive(|step| step.outcome.is_some()));
    for episode in &episodes {
        assert!(episode.iter().all(|step| step.observation[0] == episode[0].observation[0]));
        assert!(episode.is_sorted_by_key(|step| step.observation[1]));
        assert!(episode.last().unwrap().outcome.is_some());
    }
    episodes.len()
}

#[test]
fn any_number_of_episodes_can_wait_within_the_limit() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("echo.demo");
    let mut game = blocked_recording(&path);
    game.ticks(200);
    game.world().resource_mut::<Engine>().detach().unwrap();
    assert_eq!(whole_episodes(&path), 100 * (AGENTS as usize - 1));
}

#[test]
#[cfg(unix)]
fn episodes_that_cannot_wait_on_disk_stop_the_recording_and_are_saved() {
    use throng::training::Status;
    let folder = tempfile::tempdir().unwrap();
    let [old, new] = ["old", "new"].map(|name| folder.path().join(name));
    std::fs::create_dir(&old).unwrap();
    let mut game = blocked_recording(&old.join("echo.demo"));
    std::fs::rename(&old, &new).unwrap();
    game.ticks(200);
    let Status::Failed(error) = game.engine().training() else { panic!("it is still recording") };
    assert!(error.to_string().contains("cannot write the demonstration"), "{error}");
    assert!(whole_episodes(&new.join("echo.demo")) > 100);
}
