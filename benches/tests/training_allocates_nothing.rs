//! No thread allocates in a steady rollout or update.

use std::time::Duration;
use throng::training::{Status, TrainingRequest, TrainingRun};
use throng_benches::allocator::Counting;
use throng_scenes::{Catalog, PolicyChoice, Simulation};

#[global_allocator]
static ALLOCATOR: Counting = Counting::new();

const EPISODE_TICKS: usize = 160;
const BATCH: u64 = 1024;

/// The allocations in the ticks of a stretch that has several updates and ends every episode.
/// The logs are written between ticks, and are not counted.
fn allocations(name: &str, workers: usize, self_play: bool) -> usize {
    let folder = tempfile::tempdir().unwrap();
    let memory = if name == "recall" { 8 } else { 0 };
    let mut request = TrainingRequest::new(folder.path().join("model.onnx"));
    request.game_config =
        format!("(batch: {BATCH}, epochs: 1, hidden: [128, 128], memory: {memory})");
    request.self_play = self_play;
    let mut run = TrainingRun::new(&request).unwrap();
    let mut scene = Catalog::builtin().open(name).unwrap();
    scene.set("episode_ticks", &EPISODE_TICKS.to_string()).unwrap();
    scene.options.agents = 210;
    scene.options.threads = Some(workers);
    scene.options.opponent = self_play.then_some(PolicyChoice::SelfPlay);
    let mut simulation = Simulation::with_trainer(&scene, run.trainer()).unwrap();
    run.start().unwrap();
    let mut stretch = |ticks: usize| {
        let before = simulation.report();
        let mut count = 0;
        for _ in 0..ticks {
            count += ALLOCATOR.allocations_in(|| simulation.tick());
            run.after_tick(simulation.ticks_run()).unwrap();
        }
        let after = simulation.report();
        assert!(matches!(simulation.training(), Status::Training));
        assert!(after.decisions > before.decisions + 2 * BATCH && after.episodes > before.episodes);
        count
    };
    // Spawning grows some buffers, which come in pairs, so two generations go first.
    stretch(2 * EPISODE_TICKS + 10);
    stretch(EPISODE_TICKS + 10)
}

/// The allocations while learning is frozen and thawed, and three updates are made and landed.
fn allocations_in_play(name: &str, workers: usize, has_budget: bool) -> usize {
    let mut scene = Catalog::builtin().open(name).unwrap();
    scene.set("episode_ticks", &EPISODE_TICKS.to_string()).unwrap();
    scene.options.agents = 210;
    scene.options.threads = Some(workers);
    scene.options.policy = PolicyChoice::Trained;
    let mut learning =
        scene.play_learning().unwrap().config(format!("(batch: {BATCH}, epochs: 1)"));
    if has_budget {
        learning = learning.time_budget(Duration::from_micros(500));
    }
    let mut simulation = Simulation::new(&scene).unwrap();
    simulation.start_learning(&learning).unwrap();
    (0..2 * EPISODE_TICKS + 10).for_each(|_| simulation.tick());
    let id = simulation.engine().behaviors().next().unwrap();
    let updates =
        |simulation: &Simulation| simulation.engine().learning_progress(id).unwrap().updates;
    let wanted = updates(&simulation) + 3;
    ALLOCATOR.allocations_in(|| {
        for is_frozen in [true, false] {
            let mut engine = simulation.world_mut().resource_mut::<throng::Engine>();
            engine.learner(id).unwrap().set_frozen(is_frozen);
        }
        while updates(&simulation) < wanted {
            simulation.tick();
        }
    })
}

#[test]
fn training_allocates_nothing() {
    for name in ["pendulum", "balance", "corridor", "forage", "recall", "skirmish"] {
        for workers in [0, 2] {
            assert_eq!(allocations(name, workers, false), 0, "{name} with {workers} workers");
        }
    }
    assert_eq!(allocations("skirmish", 1, true), 0, "self-play");
    for name in ["forage", "recall"] {
        for (workers, has_budget) in [(0, false), (0, true), (2, false), (2, true)] {
            let count = allocations_in_play(name, workers, has_budget);
            assert_eq!(
                count, 0,
                "{name} in play with {workers} workers, and a budget: {has_budget}"
            );
        }
    }
}
