//! The game that the Python package's tests play. Its agents observe what they have earned and
//! done, so that a test can check each row, and it misbehaves when it is asked to.

use bevy_app::{App, FixedUpdate};
use bevy_ecs::prelude::*;
use std::process::ExitCode;
use std::sync::Arc;
use throng::training::Aggregation;
use throng::{Policy, RandomPolicy, prelude::*};
use throng_scenes::{Catalog, Error, Launch, Scene, cli, start_draws};

/// Each `_at` is a tick, or 0 for never.
#[derive(Resource, Clone, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Tally {
    panic_at: u64,
    hang_at: u64,
    /// One more counter joins.
    birth_at: u64,
    /// The first counter observes a NaN.
    blind_at: u64,
    /// A second behaviour is added, with two agents.
    owls_at: u64,
    chatter: bool,
    /// Each counter observes its value at the start of its episode.
    bonus: f32,
}

#[derive(Component, Default)]
#[require(Agent<Counter>)]
struct Counter {
    id: u32,
    episode: u32,
    ticks: u32,
    earned: f32,
    luck: f32,
    bonus: f32,
    action: [f32; 3],
}

#[derive(Component, Default)]
#[require(Agent<Owl>)]
struct Owl;

impl Scene for Tally {
    const NAME: &'static str = "tally";
    const SUMMARY: &'static str = "Count what you earn";
    const RON: &'static str = r#"(version: 1, scene: "tally", agents: 11, period: 3, parameters: (
        panic_at: 0, hang_at: 0, birth_at: 0, blind_at: 0, owls_at: 0, chatter: false, bonus: 0))"#;

    fn scripted_policy(&self) -> Arc<dyn Policy> {
        Arc::new(RandomPolicy)
    }

    fn build(&self, app: &mut App, launch: &Launch) -> Result<(), Error> {
        let counter = Behavior::new("Counter").field("who", 2).field("ledger", [2, 2]);
        let counter = counter.field("action", 3).continuous_actions(1).discrete_actions([3, 2]);
        launch.add_behavior::<Counter>(app, counter)?;
        app.add_systems(Observe, (observe, observe_owls.run_if(any_with_component::<Owl>)))
            .add_systems(FixedUpdate, (misbehave, count).chain().in_set(ThrongSystems::Act))
            .add_systems(FixedUpdate, begin.in_set(ThrongSystems::Reset));
        app.world_mut().spawn_batch((0..launch.options().agents).map(|_| Counter::default()));
        Ok(())
    }
}

fn observe(mut rows: Observations<Counter>, counters: Query<&Counter>) {
    rows.fill("who", &counters, |it| [it.id as f32, it.episode as f32]);
    rows.fill("ledger", &counters, |it| [it.earned, it.ticks as f32, it.luck, it.bonus]);
    rows.fill("action", &counters, |it| it.action);
    rows.mask(&counters, |it, mask| {
        mask.block(0, (it.id + it.episode) as usize % 3);
    });
}

fn observe_owls(mut rows: Observations<Owl>, owls: Query<&Owl>) {
    rows.fill("moon", &owls, |_| 0.5);
}

fn misbehave(world: &mut World) -> Result {
    let (scene, tick) = (world.resource::<Tally>().clone(), world.resource::<Engine>().tick());
    if scene.chatter {
        println!("tick {tick}");
    }
    assert_ne!(tick, scene.panic_at, "the abacus is on fire");
    if tick == scene.hang_at {
        eprintln!("lost in thought");
        loop {
            std::thread::park();
        }
    }
    if tick == scene.birth_at {
        world.spawn(Counter::default());
    }
    if tick == scene.owls_at {
        let owl = Behavior::new("Owl").field("moon", 1).discrete_actions([4]);
        world.add_behavior::<Owl>(owl.policy(RandomPolicy).every(2))?;
        world.spawn_batch([Owl, Owl]);
    }
    Ok(())
}

/// Episodes last from 1 to 13 ticks, and are ended and interrupted in turn.
fn count(
    actions: Actions,
    mut agents: Agents,
    scene: Res<Tally>,
    mut counters: Query<(&Agent<Counter>, &mut Counter)>,
) {
    for (agent, mut it) in &mut counters {
        if agents.episode_ticks(agent).is_none_or(|ticks| ticks == 0) {
            continue;
        }
        if let Some(action) = actions.get(agent) {
            let choices = action.discrete();
            it.action = [action.continuous()[0], choices[0] as f32, choices[1] as f32];
        }
        it.luck = if it.id == 0 && agents.tick() + 1 == scene.blind_at {
            f32::NAN
        } else {
            it.luck.max(0.0)
        };
        it.ticks += 1;
        let reward = (it.id + it.ticks) as f32;
        it.earned += reward;
        agents.reward(agent, reward);
        match (it.ticks > (5 * it.id + 3 * it.episode + 9) % 13, it.episode % 2) {
            (false, _) => {}
            (true, 0) => agents.end_episode(agent),
            (true, _) => agents.interrupt_episode(agent),
        }
    }
}

fn begin(
    mut engine: ResMut<Engine>,
    scene: Res<Tally>,
    mut counters: Query<&mut Counter>,
) -> Result {
    let behavior = engine.behavior::<Counter>().ok_or("there are no counters")?;
    for start in engine.starting_episodes(behavior).collect::<Vec<_>>() {
        engine.report_statistic("episode", start.number as f32, Aggregation::Mean);
        *counters.get_mut(start.entity)? = Counter {
            id: start.agent_id as u32,
            episode: start.number,
            luck: start_draws(engine.seed(), &start).uniform(),
            bonus: scene.bonus,
            ..Counter::default()
        };
    }
    Ok(())
}

fn main() -> ExitCode {
    println!("Welcome to Tally");
    cli::main(&Catalog::default().with::<Tally>())
}
