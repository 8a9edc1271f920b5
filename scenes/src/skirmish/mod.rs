//! The `skirmish` scene: two small teams, each with its own policy, shoot it out on a board.
//!
//! It shows wide rows, action masks, group rewards, and agents that are paused while they lie fallen.

mod board;
mod bout;
mod drawing;
mod view;

use crate::file::numbers::{Count, Real, Ticks};
use crate::memory::{self, Claim};
use crate::{Canvas, Error, Launch, Scene, start_draws};
use bevy_app::{App, FixedUpdate};
use bevy_ecs::prelude::*;
use bout::{Bout, CHOICES, SEATS, team_of};
use serde::Deserialize;
use std::sync::Arc;
use throng::policies::ModelSource;
use throng::prelude::*;
use throng::{Episode, Policy};

const REWARD_FOR_A_WIN: f32 = 1.0;
/// What the engine adds for an agent as it joins a group: 24 bytes, and a share of a growing map.
const GROUP_BYTES: usize = 48;

#[derive(Resource, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Skirmish {
    health: Count<1, 100>,
    outnumbered_health: Count<1, 100>,
    magazine: Count<1, 100>,
    range: Count<1, { board::SIDE as u64 }>,
    pillars: Real<0, 1>,
    episode_ticks: Ticks,
}

#[derive(Resource)]
struct Bouts(Vec<Bout>);

/// Which fighter an agent is.
#[derive(Component, Clone, Copy)]
struct Seat {
    bout: usize,
    seat: usize,
}

fn group_of(bout: usize, team: usize) -> u32 {
    (2 * bout + team + 1) as u32
}

impl Scene for Skirmish {
    const NAME: &'static str = "skirmish";
    const SUMMARY: &'static str = "Two teams with two policies fight; 1,000 observations, masks";
    const RON: &'static str = include_str!("skirmish.ron");
    const TRAINING: &'static str = "(
        steps: 3_000_000,
        epochs: 2,
        learning_rate: 0.001,
        discount: 0.93,
        lambda: 0.8,
        entropy: 0.015,
        activation: relu,
    )";
    const TRAINING_AGENTS: Option<usize> = Some(448);
    /// Their rows take 4 GB when all decide at once.
    const MAX_AGENTS: usize = 1_000_000;
    const HAS_OPPONENT: bool = true;

    fn scripted_policy(&self) -> Arc<dyn Policy> {
        Arc::new(Scripted::new("skirmish fighter", view::fight))
    }

    fn trained_model(&self) -> Result<Option<ModelSource>, Error> {
        let model =
            ModelSource::from_bytes("the trained skirmish policy", include_bytes!("trained.onnx"))?;
        Ok(Some(model.manifest(include_bytes!("trained.manifest.ron"))?))
    }

    fn build(&self, app: &mut App, launch: &Launch) -> Result<(), Error> {
        let behavior = Behavior::new("Skirmish")
            .field("surroundings", view::SURROUNDINGS)
            .field("fighters", view::FIGHTERS)
            .discrete_actions([CHOICES]);
        launch.add_behavior::<Seat>(app, behavior)?;
        // The agents are shared evenly between as few bouts as will hold them.
        let agents = launch.options().agents;
        let count = agents.div_ceil(SEATS);
        let sizes = (0..count).map(|bout| agents / count + usize::from(bout < agents % count));
        let bouts = sizes.map(|size| Bout { size, ..Bout::default() });
        let bouts = memory::collect(bouts, format_args!("{count} bouts"))?;
        memory::check(agents * size_of::<Seat>(), format_args!("the seats of {agents} agents"))?;
        let mut seats = Vec::with_capacity(agents);
        for (bout, &Bout { size, .. }) in bouts.iter().enumerate() {
            seats.extend((0..size).map(|seat| Seat { bout, seat }));
        }
        let fighters = seats.into_iter().map(|at| {
            let team = team_of(at.seat);
            (Agent::<Seat>::default(), launch.team(team as u16).group(group_of(at.bout, team)), at)
        });
        let groups =
            Claim::new(agents * GROUP_BYTES, format_args!("the groups of {agents} agents"))?;
        memory::spawn(app.world_mut(), fighters, "agents")?;
        drop(groups);
        app.insert_resource(Bouts(bouts));
        app.add_systems(Observe, observe).add_systems(
            FixedUpdate,
            (
                fight.in_set(ThrongSystems::Act),
                reward.in_set(ThrongSystems::Reward),
                (reset, revive).chain().in_set(ThrongSystems::Reset),
            ),
        );
        Ok(())
    }

    /// Its team won.
    fn is_win(episode: &Episode, _: &World) -> bool {
        episode.group_reward > 0.0
    }

    fn draw(&self, world: &mut World, canvas: &mut Canvas) {
        drawing::draw(self, world, canvas);
    }
}

fn observe(
    mut rows: Observations<Seat>,
    rules: Res<Skirmish>,
    bouts: Res<Bouts>,
    seats: Query<&Seat>,
) {
    rows.par_write("surroundings", &seats, |at, cursor| {
        view::surroundings(&bouts.0[at.bout], at.seat, cursor);
    });
    rows.par_write("fighters", &seats, |at, cursor| {
        view::fighters(&bouts.0[at.bout], at.seat, &rules, cursor);
    });
    rows.mask(&seats, |at, mask| {
        mask.retain(0, |choice| bouts.0[at.bout].allows(at.seat, choice, &rules));
    });
}

fn fight(
    actions: Actions,
    rules: Res<Skirmish>,
    mut bouts: ResMut<Bouts>,
    seats: Query<(&Agent<Seat>, &Seat)>,
) {
    for (agent, at) in &seats {
        let action = actions.get(agent).filter(|action| action.is_new());
        bouts.0[at.bout].fighters[at.seat].order = action.map(|it| it.discrete()[0] as usize);
    }
    bouts.0.iter_mut().for_each(|bout| bout.step(&rules));
}

fn reward(
    mut agents: Agents,
    rules: Res<Skirmish>,
    bouts: Res<Bouts>,
    seats: Query<(&Agent<Seat>, &Seat)>,
) {
    for (agent, at) in &seats {
        let fighter = &bouts.0[at.bout].fighters[at.seat];
        agents.reward(agent, fighter.reward);
        // The fallen stay in their group, and share in how the bout ends.
        agents.set_paused(agent, !fighter.is_standing());
    }
    for (index, bout) in bouts.0.iter().enumerate() {
        let beaten = [0, 1].map(|team| bout.is_beaten(team));
        for team in [0, 1] {
            let group = group_of(index, team);
            if beaten.contains(&true) {
                let lead = f32::from(beaten[1 - team]) - f32::from(beaten[team]);
                agents.reward_group(group, lead * REWARD_FOR_A_WIN);
                agents.end_group_episode(group);
            } else if bout.ticks >= rules.episode_ticks.get() {
                // The engine's own limit would not count the ticks on which a fighter lay fallen.
                agents.interrupt_group_episode(group);
            }
        }
    }
}

fn reset(
    agents: Agents,
    rules: Res<Skirmish>,
    mut bouts: ResMut<Bouts>,
    seats: Query<&Seat>,
) -> Result {
    for start in agents.starting::<Seat>() {
        // All of a bout's fighters start together.
        if let Seat { bout, seat: 0 } = *seats.get(start.entity)? {
            let bout = &mut bouts.0[bout];
            *bout = Bout::new(bout.size, &rules, start_draws(agents.seed(), &start));
        }
    }
    Ok(())
}

fn revive(mut agents: Agents, bouts: Res<Bouts>, seats: Query<(&Agent<Seat>, &Seat)>) {
    for (agent, _) in seats.iter().filter(|(_, at)| bouts.0[at.bout].ticks == 0) {
        agents.set_paused(agent, false);
    }
}
