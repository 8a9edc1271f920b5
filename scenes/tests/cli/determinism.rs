//! The same seed gives the same bits, whatever the workers, and in lockstep whatever the CPU.

use crate::support::*;
use throng_scenes::Simulation;

pub(crate) const SCENES: [&str; 6] =
    ["balance", "corridor", "forage", "skirmish", "recall", "pendulum"];

fn depends_on_the_seed_and_not_on_workers(arguments: &str) {
    let of = |threads, seed| checksum(&format!("{arguments} --threads {threads} --seed {seed}"));
    let alone = of(0, 1);
    assert_eq!([of(1, 1), of(2, 1)], [alone.clone(), alone.clone()], "{arguments}");
    assert_ne!(of(0, 2), alone, "{arguments}");
}

#[test]
fn ten_thousand_sampling_agents_repeat() {
    for latency in [0, 2] {
        let arguments = format!("balance --agents 10000 --ticks 40 --latency {latency}");
        depends_on_the_seed_and_not_on_workers(&arguments);
        assert_ne!(checksum(&arguments), checksum(&format!("{arguments} --greedy")));
    }
}

/// There are enough agents for observations to be written in parallel, and episodes end.
#[test]
fn every_scene_repeats() {
    for scene in SCENES {
        let arguments =
            format!("{scene} --agents 700 --aligned --ticks 100 --set episode_ticks=70");
        depends_on_the_seed_and_not_on_workers(&format!("{arguments} --latency 0"));
        depends_on_the_seed_and_not_on_workers(&format!("{arguments} --latency 1"));
    }
}

/// It starts no process, so that it runs under an emulator.
fn pinned(name: &str, agents: usize, ticks: u64, expected: &str) {
    let mut scene = scene(name, agents, ticks);
    (scene.options.lockstep, scene.options.seed) = (true, 1);
    scene.set("episode_ticks", &(ticks / 2).to_string()).unwrap();
    let report = Simulation::new(&scene).unwrap().run(|_| {});
    assert!(report.faults == 0 && report.episodes >= agents as u64, "{report}");
    assert_eq!(
        report.action_checksum, expected,
        "if the scene or its policy was changed on purpose, pin the new checksum; \
         if it differs only on this CPU, lockstep is broken"
    );
}

#[test]
fn pinned_lockstep_balance() {
    pinned("balance", 43, 300, "2de116e1bb649dc5");
}

#[test]
fn pinned_lockstep_forage() {
    pinned("forage", 60, 400, "fdc90d42b86e0265");
}

#[test]
fn pinned_lockstep_recall() {
    pinned("recall", 20, 200, "8d9ffc3e283fc081");
}

#[test]
fn pinned_lockstep_skirmish() {
    pinned("skirmish", 12, 400, "961a2bcc1b54c020");
}
