//! Scene files and transcripts of the Python pipe from release 0.1.0, and the bits that it played.
//!
//! `docs/compatibility.md` says what to do if a test fails.

use crate::support::{Folder, text};
use std::fs::File;
use std::path::{Path, PathBuf};
use throng::policies::Precision;
use throng::{Latency, ThrongWorldExt};
use throng_scenes::{Catalog, LoadedScene, Options, PolicyChoice, Simulation};

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples").join(name)
}

/// A scene's file as `throng scenes NAME` printed it, with every parameter.
fn released_scene(name: &str) -> LoadedScene {
    Catalog::builtin().open(sample(&format!("scenes_version_1/{name}.ron"))).unwrap()
}

/// A short run in lockstep. It starts no process, so that it runs under an emulator.
fn play(name: &str, change: impl FnOnce(&mut Options)) -> Simulation {
    let mut scene = released_scene(name);
    scene.options.agents = 7;
    scene.options.ticks = 60;
    scene.options.seed = 3;
    scene.options.threads = Some(0);
    scene.options.lockstep = true;
    change(&mut scene.options);
    scene.set("episode_ticks", "40").unwrap();
    let mut simulation = Simulation::new(&scene).unwrap();
    assert_eq!(simulation.run(|_| {}).faults, 0, "{name}");
    simulation
}

/// The `model_hash` and the `action_checksum`.
fn hashes(name: &str, change: impl FnOnce(&mut Options)) -> [String; 2] {
    let report = play(name, change).report();
    [report.model_hash, report.action_checksum]
}

#[test]
fn pinned_lockstep_built_in_policies() {
    assert_eq!(hashes("balance", |_| {}), ["83136657297cfe36", "8cd2b71a8b9fc1fa"]);
    assert_eq!(hashes("corridor", |_| {}), ["306de5ff78dc6819", "97fd82c26eb948f0"]);
    assert_eq!(hashes("forage", |_| {}), ["3107606e1ba98deb", "a0e97edf1b122a3e"]);
    assert_eq!(hashes("recall", |_| {}), ["ea6924754abc8ec5", "b0b72d00bdd2341d"]);
    assert_eq!(hashes("skirmish", |_| {}), ["d7e5755d66b5ed76", "7833f54e1ed79551"]);
}

#[test]
fn pinned_lockstep_int16() {
    let int16 = |options: &mut Options| options.precision = Precision::Int16;
    assert_eq!(hashes("balance", int16), ["581b6d3100702ff3", "8cd2b71a8b9fc1fa"]);
    assert_eq!(hashes("forage", int16), ["668e7ceea1cf55fd", "cd3089742ce1a247"]);
    assert_eq!(hashes("recall", int16), ["7c1469a0d6d78be2", "b0b72d00bdd2341d"]);
}

#[test]
fn pinned_lockstep_scripts_and_random() {
    let scripted = |options: &mut Options| options.policy = PolicyChoice::Scripted;
    assert_eq!(hashes("balance", scripted), ["04c9efa38279d3c8", "3a837cf32f0b87ba"]);
    assert_eq!(hashes("corridor", scripted), ["90bebddf0fe1f6fa", "97fd82c26eb948f0"]);
    assert_eq!(hashes("forage", scripted), ["0fb3b5466c51231b", "bacadc956e0bea2f"]);
    assert_eq!(hashes("recall", scripted), ["6a2f34e227d84d8e", "51e9f6567ae9f885"]);
    let random = |options: &mut Options| options.policy = PolicyChoice::Random;
    assert_eq!(hashes("balance", random), ["236ad84c11c58f10", "295d6350a0d4dcdc"]);
    assert_eq!(hashes("skirmish", random), ["236ad84c11c58f10", "42d3a815dde8fd9d"]);
}

#[test]
fn pinned_lockstep_schedules() {
    let checksum = |change: fn(&mut Options)| play("balance", change).report().action_checksum;
    assert_eq!(checksum(|options| options.greedy = true), "39404ec37f1baff4");
    assert_eq!(checksum(|options| options.aligned = true), "55aec4638a71d9d8");
    assert_eq!(checksum(|options| options.period = Some(11)), "e99f02de99d27ec9");
    assert_eq!(checksum(|options| options.latency = Latency::Ticks(0)), "8e481c1f3d447295");
    assert_eq!(checksum(|options| options.latency = Latency::Ticks(4)), "438943e21447dc5f");
    assert_eq!(checksum(|options| options.max_decisions = Some(1)), "58dd23dc28c2d598");
}

#[test]
fn pinned_lockstep_decision_hashes() {
    let hash = |name| format!("{:016x}", play(name, |_| {}).world_mut().decision_hash().unwrap());
    assert_eq!(hash("balance"), "31d9289fe732081e");
    assert_eq!(hash("corridor"), "3ff5ed26ee1e0221");
    assert_eq!(hash("forage"), "d91812eedc8f062e");
    assert_eq!(hash("recall"), "2b91d14adc3c3a4d");
}

#[test]
fn the_keys_that_lockstep_refuses_still_mean_the_same() {
    let options = Catalog::builtin().open(sample("version_1_timed.ron")).unwrap().options;
    assert_eq!(options.policy, PolicyChoice::Random);
    assert_eq!(options.opponent, Some(PolicyChoice::SelfPlay));
    assert_eq!(options.latency, Latency::WhenReady);
    assert_eq!(options.precision, Precision::Int16);
    assert_eq!(options.budget_us, Some(900));
    assert!(options.realtime);
}

/// `engine/python/tests/test_released_pipe.py` plays the other side of the same transcripts.
#[test]
fn the_game_answers_the_released_python_package_with_the_same_bytes() {
    let games = [
        ("balance", "--agents=3 --aligned=true --set=episode_ticks=8"),
        ("skirmish", "--agents=3 --opponent=self --aligned=true --set=episode_ticks=10"),
    ];
    for (scene, flags) in games {
        let folder = Folder::new();
        let line = format!("run --pipe --lockstep=true {flags} --seed=5 -- {scene}");
        let replies = File::open(sample(&format!("{scene}_from_python.pipe"))).unwrap();
        let output = folder.command(&line).stdin(replies).output().unwrap();
        assert!(output.status.success(), "{scene}: {}", text(&output.stderr));
        let released = std::fs::read(sample(&format!("{scene}_from_game.pipe"))).unwrap();
        let difference = output.stdout.iter().zip(&released).position(|(now, then)| now != then);
        assert_eq!(difference, None, "{scene}: the first byte that differs");
        assert_eq!(output.stdout.len(), released.len(), "{scene}");
    }
}
