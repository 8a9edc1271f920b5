//! No thread allocates in a steady rollout or update.

use throng::training::{Status, TrainingRequest, TrainingRun};
use throng_benches::allocator::Counting;
use throng_scenes::{Catalog, Simulation};

#[global_allocator]
static ALLOCATOR: Counting = Counting::new();

const EPISODE_TICKS: usize = 160;
const BATCH: u64 = 1024;

/// The allocations in the ticks of a stretch that has several updates and ends every episode.
/// The logs are written between ticks, and are not counted.
fn allocations(name: &str, workers: usize) -> usize {
    let folder = tempfile::tempdir().unwrap();
    let mut request = TrainingRequest::new(folder.path().join("model.onnx"));
    request.game_config = format!("(batch: {BATCH}, epochs: 1, hidden: [128, 128])");
    let mut run = TrainingRun::new(&request).unwrap();
    let mut scene = Catalog::builtin().open(name).unwrap();
    scene.set("episode_ticks", &EPISODE_TICKS.to_string()).unwrap();
    scene.options.agents = 210;
    scene.options.threads = Some(workers);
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

#[test]
fn training_allocates_nothing() {
    for name in ["pendulum", "balance", "corridor", "forage", "skirmish"] {
        for workers in [0, 2] {
            assert_eq!(allocations(name, workers), 0, "{name} with {workers} workers");
        }
    }
}
