//! The phases of a tick as system sets, and the engine's own systems in them.

use super::messages::TickMessages;
use super::sensor::{Sensors, run_sensors};
use crate::held::HeldActions;
use crate::inspect::LastDecisions;
use crate::trace::span;
use crate::training::ExtraPass;
use crate::{Engine, Fault, Settings};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{ScheduleLabel, SingleThreadedExecutor};
use bevy_ecs::system::SystemState;
use bevy_platform::time::Instant;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// The phases of one tick, in order. A game's systems go in `Override`, `Act`, `Reward` and `Reset`.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ThrongSystems {
    /// 1. Takes back the batches that are due, and scatters their actions and memory.
    Collect,
    /// 2. Picks the agents that decide, and gives each a row.
    Select,
    /// 3. Runs the [`Observe`] schedule and the sensors, if there are rows.
    Observe,
    /// 4. Starts the batches. At latency 0, also finishes them.
    Dispatch,
    /// 5. The game reads [`Actions`](crate::Actions).
    Act,
    /// 6. The game gives rewards and ends episodes, through [`Agents`](crate::Agents).
    Reward,
    /// 7. The game resets the agents that begin an episode. Throng has just cleared their state.
    Reset,
    /// All of the phases. To pause Throng, put the run condition on this set, not on a phase.
    Tick,
    /// Not part of a tick: the slices that `ThrongPlugin::slice_in` runs between ticks.
    Slice,
    /// Between Dispatch and Act: a player or a script replaces actions, through
    /// [`Overrides`](crate::Overrides).
    Override,
}

/// The schedule in which a game writes [`Observations`](crate::Observations).
///
/// It is skipped on a tick with no rows, and runs again for a trainer when episodes end, so its
/// systems should have no other effects.
#[derive(ScheduleLabel, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Observe;

/// Installs Throng in a world that has no `App`. Each run of `schedule` is one tick.
///
/// Unless `Messages<Fault>` already exists, it is added, and each message is kept for two ticks.
/// Add observing systems through the world's `Schedules`; `examples/server.rs` shows how.
pub fn install(world: &mut World, schedule: &mut Schedule, settings: Settings) {
    world.insert_resource(Engine::new(settings));
    world.init_resource::<HeldActions>();
    world.init_resource::<Sensors>();
    // Every system there needs the engine exclusively, so threads could only add cost.
    world
        .get_resource_or_init::<Schedules>()
        .entry(Observe)
        .set_executor(SingleThreadedExecutor::new());
    if !world.contains_resource::<Messages<Fault>>() {
        world.init_resource::<Messages<Fault>>();
        schedule.add_systems(expire_faults.before(ThrongSystems::Collect));
    }
    use ThrongSystems as Phase;
    schedule.configure_sets(
        (
            Phase::Collect,
            Phase::Select,
            Phase::Observe,
            Phase::Dispatch,
            Phase::Override,
            Phase::Act,
            Phase::Reward,
            Phase::Reset,
        )
            .chain()
            .in_set(Phase::Tick),
    );
    schedule.add_systems((
        collect.in_set(Phase::Collect),
        select.in_set(Phase::Select),
        observe.in_set(Phase::Observe),
        dispatch.in_set(Phase::Dispatch),
        (observe_endings, begin_episodes)
            .chain()
            .after(Phase::Reward)
            .before(Phase::Reset)
            .in_set(Phase::Tick),
    ));
}

fn expire_faults(mut faults: ResMut<Messages<Fault>>) {
    faults.update();
}

fn collect(mut engine: ResMut<Engine>, mut held: ResMut<HeldActions>) {
    span!("throng::collect");
    engine.collect(&mut held);
}

/// The engine and its held actions, for a system that also needs the whole world.
type EngineAccess = SystemState<(ResMut<'static, Engine>, Res<'static, HeldActions>)>;

fn select(world: &mut World, access: &mut EngineAccess) {
    span!("throng::select");
    run_extra_pass(world, access, ExtraPass::Overridden);
    world.resource_mut::<Engine>().select();
}

fn observe(world: &mut World) {
    if world.resource::<Engine>().context().stats.last_tick.decisions > 0 {
        let start = Instant::now();
        write_rows(world);
        world.resource_mut::<Engine>().set_observe_time(start.elapsed());
    }
}

/// Runs the game's observing systems, and then the sensors.
fn write_rows(world: &mut World) {
    span!("throng::observe");
    world.resource_mut::<Engine>().begin_observing();
    // A game that removed the schedule gets faults for its unwritten fields.
    let outcome = world.try_schedule_scope(Observe, |world, schedule| {
        // Unwinding through the scope would drop the schedule.
        let outcome = catch_unwind(AssertUnwindSafe(|| schedule.run(world)));
        if outcome.is_err() {
            // The old executor would skip the systems that had already run.
            schedule.set_executor(SingleThreadedExecutor::new());
        }
        outcome
    });
    if let Ok(Err(panic)) = outcome {
        resume_unwind(panic);
    }
    run_sensors(world);
    if let Some(mut engine) = world.get_resource_mut::<Engine>() {
        engine.end_observing();
    }
}

fn run_extra_pass(world: &mut World, access: &mut EngineAccess, pass: ExtraPass) {
    if !world.resource::<Engine>().wants_extra_pass(pass) {
        return;
    }
    let Ok((mut engine, held)) = access.get_mut(world) else { return };
    if !engine.open_extra_pass(pass, &held) {
        return;
    }
    write_rows(world);
    // It fails only if an observing system removed the engine.
    if let Ok((mut engine, held)) = access.get_mut(world) {
        engine.close_extra_pass(&held);
    }
}

fn observe_endings(world: &mut World, access: &mut EngineAccess) {
    run_extra_pass(world, access, ExtraPass::Terminal);
}

fn dispatch(mut engine: ResMut<Engine>, mut held: ResMut<HeldActions>, mut marked: LastDecisions) {
    span!("throng::dispatch");
    engine.dispatch(&mut held, &mut marked);
}

fn begin_episodes(
    mut engine: ResMut<Engine>,
    mut held: ResMut<HeldActions>,
    mut messages: TickMessages,
) {
    span!("throng::reset");
    engine.reset(&mut held);
    messages.write(&mut engine);
}
