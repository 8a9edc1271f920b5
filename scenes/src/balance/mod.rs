//! The `balance` scene: each agent tilts a platform to keep a ball on it.
//!
//! It follows the contract of Unity's 3DBall, in Unity's axes, so that its policy plays here.

mod drawing;
mod physics;

use crate::file::numbers::{Real, Ticks};
use crate::{Canvas, Error, Launch, Scene, memory, start_draws};
use bevy_app::{App, FixedUpdate};
use bevy_ecs::prelude::*;
use physics::{Dropped, LANES, Table};
use serde::Deserialize;
use std::sync::Arc;
use throng::policies::{Decision, ModelSource};
use throng::prelude::*;
use throng::{Episode, Outcome, Policy};

const REWARD_PER_TICK: f32 = 0.02;
const REWARD_FOR_A_DROP: f32 = -1.0;
/// A multiple of the lanes. It takes some 50 µs, which is longer than waking a worker.
const TABLES_IN_A_CHUNK: usize = 8192;

#[derive(Resource, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Balance {
    gravity: Real<0, 1000>,
    episode_ticks: Ticks,
}

impl Scene for Balance {
    const NAME: &'static str = "balance";
    const SUMMARY: &'static str = "Tilt a platform to keep a ball on it (Unity's 3DBall contract)";
    const RON: &'static str = include_str!("balance.ron");
    const TRAINING: &'static str = "(
        steps: 1_000_000,
        batch: 32_768,
        learning_rate: 0.001,
        discount: 0.95,
        entropy: 0.01,
        hidden: [32, 32],
        activation: relu,
    )";
    const TRAINING_AGENTS: Option<usize> = Some(256);
    const FIXED_PARAMETERS: &'static [&'static str] = &["episode_ticks"];

    fn scripted_policy(&self) -> Arc<dyn Policy> {
        Arc::new(Scripted::new("balance controller", control))
    }

    fn default_model(&self) -> Result<Option<ModelSource>, Error> {
        Ok(Some(ModelSource::from_bytes("balance.onnx", include_bytes!("balance.onnx"))?))
    }

    fn build(&self, app: &mut App, launch: &Launch) -> Result<(), Error> {
        let behavior = Behavior::new("Balance").field("state", 8).continuous_actions(2);
        launch.add_behavior::<Table>(app, behavior.episode_limit(self.episode_ticks.get()))?;
        app.add_systems(Observe, observe).add_systems(
            FixedUpdate,
            (
                step.in_set(ThrongSystems::Act),
                reward.in_set(ThrongSystems::Reward),
                reset.in_set(ThrongSystems::Reset),
            ),
        );
        let agent = |_| (Agent::<Table>::default(), Table::default(), Dropped(false));
        memory::spawn(app.world_mut(), (0..launch.options().agents).map(agent), "agents")?;
        Ok(())
    }

    /// The ball stayed up until the tick limit.
    fn is_win(episode: &Episode, _: &World) -> bool {
        episode.outcome == Outcome::Interrupted
    }

    fn draw(&self, world: &mut World, canvas: &mut Canvas) {
        drawing::draw(world, canvas);
    }
}

/// Steers each axis towards a tilt that opposes the ball's offset and speed.
fn control(decision: &mut Decision) {
    let &[tilt_z, tilt_x, x, _, z, speed_x, _, speed_z] = decision.observation else { return };
    let wanted = |offset: f32, speed: f32| 0.06 * offset + 0.11 * speed;
    let turns = [wanted(x, speed_x) - tilt_z, -wanted(z, speed_z) - tilt_x];
    decision.continuous.copy_from_slice(&turns.map(|turn| (4.0 * turn).clamp(-1.0, 1.0)));
}

fn observe(mut rows: Observations<Table>, tables: Query<(&Agent<Table>, &Table)>) -> Result {
    for (agents, tables) in tables.contiguous_iter()? {
        rows.fill_table("state", agents, |index| tables[index].observation());
    }
    Ok(())
}

fn step(
    actions: Actions,
    engine: Res<Engine>,
    scene: Res<Balance>,
    mut tables: Query<(&Agent<Table>, &mut Table, &mut Dropped)>,
) -> Result {
    for (agents, mut tables, mut dropped) in tables.contiguous_iter_mut()? {
        let chunks = agents
            .chunks(TABLES_IN_A_CHUNK)
            .zip(tables.bypass_change_detection().chunks_mut(TABLES_IN_A_CHUNK))
            .zip(dropped.bypass_change_detection().chunks_mut(TABLES_IN_A_CHUNK));
        engine.pool().for_each(chunks, |((agents, tables), dropped)| {
            step_chunk(&actions, scene.gravity.0, agents, tables, dropped);
        });
    }
    Ok(())
}

fn step_chunk(
    actions: &Actions,
    gravity: f32,
    agents: &[Agent<Table>],
    tables: &mut [Table],
    dropped: &mut [Dropped],
) {
    // Finding the actions branches, so it is kept out of the arithmetic's loop.
    const BLOCK: usize = 32 * LANES;
    let mut turns = [physics::NO_TURN; BLOCK];
    let blocks = agents.chunks(BLOCK).zip(tables.chunks_mut(BLOCK)).zip(dropped.chunks_mut(BLOCK));
    for ((agents, tables), dropped) in blocks {
        turns.fill(physics::NO_TURN);
        for run in actions.runs(agents) {
            turns[run.indices()].as_flattened_mut().copy_from_slice(run.continuous());
        }
        let (tables, last_tables) = tables.as_chunks_mut();
        let (dropped, last_dropped) = dropped.as_chunks_mut();
        let (turns, rest) = turns.as_chunks().0.split_at(tables.len());
        for ((tables, turns), dropped) in tables.iter_mut().zip(turns).zip(dropped) {
            physics::step(tables, turns, gravity, dropped);
        }
        if let (Some(turns), count @ 1..) = (rest.first(), last_tables.len()) {
            let (mut tables, mut dropped) = ([Table::default(); LANES], [Dropped(false); LANES]);
            tables[..count].copy_from_slice(last_tables);
            physics::step(&mut tables, turns, gravity, &mut dropped);
            last_tables.copy_from_slice(&tables[..count]);
            last_dropped.copy_from_slice(&dropped[..count]);
        }
    }
}

fn reward(mut agents: Agents, tables: Query<(&Agent<Table>, &Dropped)>) -> Result {
    const BLOCK: usize = 64;
    for (table, dropped) in tables.contiguous_iter()? {
        let reward =
            |index: usize| if dropped[index].0 { REWARD_FOR_A_DROP } else { REWARD_PER_TICK };
        agents.reward_table(table, reward);
        for (table, dropped) in table.chunks(BLOCK).zip(dropped.chunks(BLOCK)) {
            // Few balls drop, and a whole block is tested in a few instructions.
            if dropped.iter().fold(false, |any, dropped| any | dropped.0) {
                let ending = table.iter().zip(dropped).filter(|(_, dropped)| dropped.0);
                ending.for_each(|(agent, _)| agents.end_episode(agent));
            }
        }
    }
    Ok(())
}

fn reset(agents: Agents, mut tables: Query<&mut Table>) -> Result {
    for start in agents.starting::<Table>() {
        *tables.get_mut(start.entity)? = Table::random(start_draws(agents.seed(), &start));
    }
    Ok(())
}
