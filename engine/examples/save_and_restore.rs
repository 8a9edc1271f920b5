//! A save game holds the game's own state and a `Snapshot`. A world that loads it goes on exactly
//! as the first one did, with the agents' memory and the decisions that were in flight.
//!
//! `cargo run -p throng --example save_and_restore`

use bevy_app::{App, FixedUpdate};
use bevy_ecs::prelude::*;
use throng::{ChangedPolicy, Snapshot, prelude::*};

#[derive(Component, Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[require(Agent<Walker>)]
struct Walker {
    id: u64,
    position: f32,
}

fn main() -> Result {
    let mut first = start((0..100).map(|id| Walker { id, position: 0.0 }))?;
    let walkers = run(&mut first, 50);
    let file = postcard::to_allocvec(&(walkers, first.world_mut().save_decisions()?))?;

    let (walkers, snapshot): (Vec<Walker>, Snapshot) = postcard::from_bytes(&file)?;
    let mut second = start(walkers)?;
    second.world_mut().restore_decisions(&snapshot, ChangedPolicy::Refuse)?;

    let (original, restored) = (run(&mut first, 50), run(&mut second, 50));
    assert_eq!(original, restored);
    println!("{} bytes were saved; 50 ticks on, both worlds have {:?}", file.len(), restored[0]);
    Ok(())
}

fn start(walkers: impl IntoIterator<Item = Walker>) -> Result<App> {
    let drift = Scripted::new("drift", |decision| {
        decision.memory[0] += decision.draws.range(-1.0..1.0) - 0.01 * decision.observation[0];
        decision.continuous[0] = decision.memory[0];
    });
    let walker = Behavior::new("Walker").field("position", 1).continuous_actions(1);
    let mut app = App::new();
    app.add_plugins(ThrongPlugin::default())
        .add_behavior::<Walker>(walker.policy(drift.with_memory(1)).every(3).latency(2))?
        .add_systems(Observe, observe)
        .add_systems(FixedUpdate, walk.in_set(ThrongSystems::Act));
    // A snapshot finds its agents by id, and not by entity.
    let with_id = |walker: Walker| (walker, AgentSetup::default().id(walker.id));
    app.world_mut().spawn_batch(walkers.into_iter().map(with_id));
    Ok(app)
}

fn run(app: &mut App, ticks: usize) -> Vec<Walker> {
    (0..ticks).for_each(|_| app.world_mut().run_schedule(FixedUpdate));
    app.world_mut().query::<&Walker>().iter(app.world()).copied().collect()
}

fn observe(mut rows: Observations<Walker>, walkers: Query<&Walker>) {
    rows.fill("position", &walkers, |walker| walker.position);
}

fn walk(actions: Actions, mut walkers: Query<(&Agent<Walker>, &mut Walker)>) {
    for (agent, mut walker) in &mut walkers {
        walker.position += actions.get(agent).map_or(0.0, |action| action.continuous()[0]);
    }
}
