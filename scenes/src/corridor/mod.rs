//! The `corridor` scene: walk past the lure of a near, small goal to a far, large one.
//!
//! It follows the contract of Unity's Basic, and shows decisions on request.

mod drawing;

use crate::file::numbers::{Count, Ticks};
use crate::{Canvas, Error, Launch, Scene, memory, start_draws};
use bevy_app::{App, FixedUpdate};
use bevy_ecs::prelude::*;
use serde::Deserialize;
use std::cmp::Ordering;
use std::sync::Arc;
use throng::policies::ModelSource;
use throng::prelude::*;
use throng::{Episode, Outcome, Policy};

const CELLS: u64 = 20;
const STAY: u32 = 0;
const LEFT: u32 = 1;
const RIGHT: u32 = 2;
const REWARD_PER_ACTION: f32 = -0.01;
const SMALL_REWARD: f32 = 0.1;
const LARGE_REWARD: f32 = 1.0;

type Cell = Count<0, { CELLS - 1 }>;

#[derive(Resource, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Corridor {
    start: Cell,
    small_goal: Cell,
    large_goal: Cell,
    start_delay: Count<0, 1000>,
    episode_ticks: Ticks,
}

#[derive(Component, Default)]
struct Walker {
    cell: u64,
    /// The tick on which it asks for its next decision.
    asks_at: u64,
    /// Where its last episode finished.
    finished_on: u64,
}

impl Scene for Corridor {
    const NAME: &'static str = "corridor";
    const SUMMARY: &'static str = "Walk to the larger of two goals (Unity's Basic contract)";
    const RON: &'static str = include_str!("corridor.ron");
    const TRAINING: &'static str = "(steps: 200_000)";
    const TRAINING_AGENTS: Option<usize> = Some(256);
    const FIXED_PARAMETERS: &'static [&'static str] = &["episode_ticks"];

    fn scripted_policy(&self) -> Arc<dyn Policy> {
        let goal = self.large_goal.0 as usize;
        Arc::new(Scripted::new("corridor walker", move |decision| {
            let cell = decision.observation.iter().position(|&value| value == 1.0);
            decision.discrete[0] = match cell.unwrap_or(goal).cmp(&goal) {
                Ordering::Less => RIGHT,
                Ordering::Equal => STAY,
                Ordering::Greater => LEFT,
            };
        }))
    }

    fn default_model(&self) -> Result<Option<ModelSource>, Error> {
        Ok(Some(ModelSource::from_bytes("corridor.onnx", include_bytes!("corridor.onnx"))?))
    }

    fn build(&self, app: &mut App, launch: &Launch) -> Result<(), Error> {
        let [start, small, large] =
            [self.start, self.small_goal, self.large_goal].map(|cell| cell.0);
        if start == small || start == large || small == large {
            let cause = format!(
                "`start`, `small_goal` and `large_goal` are {start}, {small} and {large}; they must differ"
            );
            return Err(launch.mistake(if small == large { "small_goal" } else { "start" }, cause));
        }
        let behavior = Behavior::new("Corridor").field("position", CELLS as usize);
        let behavior = behavior.discrete_actions([3]).episode_limit(self.episode_ticks.get());
        launch.add_behavior::<Walker>(app, behavior.on_request())?;
        app.add_systems(Observe, observe).add_systems(
            FixedUpdate,
            (
                walk.in_set(ThrongSystems::Act),
                reward.in_set(ThrongSystems::Reward),
                reset.in_set(ThrongSystems::Reset),
            ),
        );
        if launch.options().period.is_none() {
            app.add_systems(FixedUpdate, ask.after(reset).in_set(ThrongSystems::Reset));
        }
        let agent = |_| (Agent::<Walker>::default(), Walker::default());
        memory::spawn(app.world_mut(), (0..launch.options().agents).map(agent), "agents")?;
        Ok(())
    }

    /// It reached the large goal.
    fn is_win(episode: &Episode, world: &World) -> bool {
        let goal = world.resource::<Self>().large_goal.0;
        episode.outcome == Outcome::Ended
            && world.get::<Walker>(episode.entity).is_some_and(|walker| walker.finished_on == goal)
    }

    fn draw(&self, world: &mut World, canvas: &mut Canvas) {
        drawing::draw(self, world, canvas);
    }
}

fn observe(mut rows: Observations<Walker>, walkers: Query<&Walker>) {
    rows.par_write("position", &walkers, |walker, cursor| {
        cursor.one_hot(walker.cell as usize, CELLS as usize);
    });
}

/// The choice that landed on this tick. An action is carried out once, however long it is held.
fn new_choice(actions: &Actions, agent: &Agent<Walker>) -> Option<u32> {
    actions.get(agent).filter(|action| action.is_new()).map(|action| action.discrete()[0])
}

fn walk(actions: Actions, engine: Res<Engine>, mut walkers: Query<(&Agent<Walker>, &mut Walker)>) {
    for (agent, mut walker) in &mut walkers {
        let Some(choice) = new_choice(&actions, agent) else { continue };
        walker.cell = match choice {
            LEFT => walker.cell.saturating_sub(1),
            RIGHT => (walker.cell + 1).min(CELLS - 1),
            _ => walker.cell,
        };
        walker.asks_at = engine.tick();
    }
}

fn reward(
    mut agents: Agents,
    actions: Actions,
    scene: Res<Corridor>,
    walkers: Query<(&Agent<Walker>, &Walker)>,
) {
    for (agent, walker) in walkers.iter().filter(|(agent, _)| new_choice(&actions, agent).is_some())
    {
        agents.reward(agent, REWARD_PER_ACTION);
        for (goal, prize) in [(scene.small_goal, SMALL_REWARD), (scene.large_goal, LARGE_REWARD)] {
            if walker.cell == goal.0 {
                agents.reward(agent, prize);
                agents.end_episode(agent);
            }
        }
    }
}

fn reset(agents: Agents, scene: Res<Corridor>, mut walkers: Query<&mut Walker>) -> Result {
    for start in agents.starting::<Walker>() {
        let delay = start_draws(agents.seed(), &start).index(scene.start_delay.0 as usize + 1);
        let mut walker = walkers.get_mut(start.entity)?;
        let asks_at = agents.tick() + delay as u64;
        *walker = Walker { cell: scene.start.0, asks_at, finished_on: walker.cell };
    }
    Ok(())
}

fn ask(mut agents: Agents, walkers: Query<(&Agent<Walker>, &Walker)>) {
    let tick = agents.tick();
    for (agent, _) in walkers.iter().filter(|(_, walker)| walker.asks_at == tick) {
        agents.request_decision(agent);
    }
}
