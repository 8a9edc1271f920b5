//! No thread allocates in a steady tick of any built-in scene, sensors and episode ends included.

use throng_benches::allocator::Counting;
use throng_scenes::{Catalog, Simulation};

#[global_allocator]
static ALLOCATOR: Counting = Counting::new();

/// Long enough for a `skirmish` bout to be decided.
const EPISODE_TICKS: usize = 160;
/// Enough that, when they decide together, their rows are written in parallel.
const AGENTS: usize = 600;
/// Enough that the workers also help to select, to land and to reward.
const CROWD: usize = 70_000;

/// Returns a description of the case if it allocated.
fn check(
    name: &str,
    (agents, episode_ticks): (usize, usize),
    (threads, latency, aligned): (usize, u32, bool),
) -> Option<String> {
    let mut scene = Catalog::builtin().open(name).unwrap();
    scene.set("episode_ticks", &episode_ticks.to_string()).unwrap();
    let options = &mut scene.options;
    options.agents = agents;
    options.threads = Some(threads);
    options.latency = latency.into();
    options.aligned = aligned;
    let mut simulation = Simulation::new(&scene).unwrap();
    // Spawning grows some buffers, which come in pairs, so two generations go first.
    (0..2 * episode_ticks + 10).for_each(|_| simulation.tick());
    let before = simulation.report();
    let allocations =
        ALLOCATOR.allocations_in(|| (0..episode_ticks + 10).for_each(|_| simulation.tick()));
    let after = simulation.report();
    assert!(after.episodes >= before.episodes + agents as u64, "{after}");
    assert!(after.decisions > before.decisions && after.faults == 0, "{after}");
    (allocations > 0)
        .then(|| format!("{agents} of {name}, {threads} workers, latency {latency}: {allocations}"))
}

#[test]
fn scenes_allocate_nothing() {
    let mut failures = Vec::new();
    for name in ["balance", "corridor", "forage", "skirmish", "recall"] {
        for mode in [(0, 0, false), (0, 3, false), (2, 1, true)] {
            failures.extend(check(name, (AGENTS, EPISODE_TICKS), mode));
        }
    }
    failures.extend(check("pendulum", (AGENTS, EPISODE_TICKS), (2, 1, false)));
    failures.extend(check("balance", (CROWD, 20), (2, 1, false)));
    assert!(failures.is_empty(), "allocations in {failures:#?}");
}
