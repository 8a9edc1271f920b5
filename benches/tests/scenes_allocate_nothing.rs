//! No thread allocates in a steady tick of any built-in scene, sensors and episode ends included.

use throng_benches::allocator::Counting;
use throng_scenes::{Catalog, Simulation};

#[global_allocator]
static ALLOCATOR: Counting = Counting::new();

/// Long enough for a `skirmish` bout to be decided.
const EPISODE_TICKS: usize = 160;
/// Enough that, when they decide together, their rows are written in parallel.
const AGENTS: usize = 600;

#[test]
fn scenes_allocate_nothing() {
    let mut failures = Vec::new();
    for name in ["balance", "corridor", "forage", "skirmish", "recall"] {
        for (threads, latency, aligned) in [(0, 0, false), (0, 3, false), (2, 1, true)] {
            let mut scene = Catalog::builtin().open(name).unwrap();
            scene.set("episode_ticks", &EPISODE_TICKS.to_string()).unwrap();
            let options = &mut scene.options;
            (options.agents, options.threads) = (AGENTS, Some(threads));
            (options.latency, options.aligned) = (latency.into(), aligned);
            let mut simulation = Simulation::new(&scene).unwrap();
            // Spawning grows some buffers, which come in pairs, so two generations go first.
            (0..2 * EPISODE_TICKS + 10).for_each(|_| simulation.tick());
            let before = simulation.report();
            let allocations = ALLOCATOR
                .allocations_in(|| (0..EPISODE_TICKS + 10).for_each(|_| simulation.tick()));
            let after = simulation.report();
            assert!(after.episodes >= before.episodes + AGENTS as u64, "{after}");
            assert!(after.decisions > before.decisions && after.faults == 0, "{after}");
            if allocations > 0 {
                failures
                    .push(format!("{name}, {threads} workers, latency {latency}: {allocations}"));
            }
        }
    }
    assert!(failures.is_empty(), "allocations in {failures:#?}");
}
