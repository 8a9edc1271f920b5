//! The `recall` scene: a cue that is seen early decides which goal is right.
//!
//! It shows recurrent memory, the entity list, and arenas that share their coordinates.

mod drawing;

use crate::file::numbers::{Count, Real, Ticks};
use crate::{Canvas, Error, Launch, Scene, memory, start_draws};
use bevy_app::{App, FixedUpdate};
use bevy_ecs::prelude::*;
use bevy_math::Vec2;
use bevy_transform::components::Transform;
use serde::Deserialize;
use std::sync::Arc;
use throng::policies::{Decision, ModelSource};
use throng::prelude::*;
use throng::{Episode, Policy};
use throng_sensors::{
    Arena, Detectable, EntityFeature, EntityListSensor2d, EntityListSettings, Layers, Space2d, Tag,
};

/// The room reaches this far to each side of where the agent starts.
const HALF_ROOM: Vec2 = Vec2::new(4.0, 2.5);
/// The goals stand this far to the left and right, and up to this far up or down.
const GOAL_SPREAD: Vec2 = Vec2::new(3.5, 1.5);
const GOAL_RADIUS: f32 = 1.0;
const CUE_POSITION: Vec2 = Vec2::new(0.0, 1.0);
/// The room's diagonal fits in it.
const SIGHT: f32 = 10.0;
const REWARD_FOR_A_GOAL: f32 = 1.0;
/// The direction of each choice.
const MOVES: [Vec2; 5] = [Vec2::ZERO, Vec2::NEG_X, Vec2::X, Vec2::NEG_Y, Vec2::Y];
/// The goal of each colour, and then the cue of each.
const TAGS: [&str; 4] = ["red goal", "blue goal", "red cue", "blue cue"];
const THINGS: usize = 3;
/// A position and a one-hot tag.
const PER_THING: usize = 2 + TAGS.len();

#[derive(Resource, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Recall {
    cue_decisions: Count<1, 10_000>,
    wait_decisions: Count<0, 10_000>,
    swap_chance: Real<0, 1>,
    speed: Real<0, 1>,
    guidance: Real<0, 1>,
    time_cost: Real<0, 1>,
    episode_ticks: Ticks,
}

/// The entities that an agent sees: the red goal, the blue goal and the cue.
#[derive(Component)]
struct Room([Entity; THINGS]);

#[derive(Component, Default)]
struct Trial {
    right_goal: Vec2,
    wrong_goal: Vec2,
    /// The actions that have landed.
    decisions: u64,
    /// The last tick on which the cue could be seen, once it is gone.
    cue_until: Option<u64>,
    /// How much nearer the right goal it came on this tick.
    progress: f32,
}

/// Whether the agent's last episode finished at the right goal.
#[derive(Component, Default)]
struct WasRight(bool);

impl Scene for Recall {
    const NAME: &'static str = "recall";
    const SUMMARY: &'static str = "Remember a cue to pick the right goal; memory, entity list";
    const RON: &'static str = include_str!("recall.ron");
    const TRAINING: &'static str = "(steps: 500_000, memory: 32)";
    const TRAINING_AGENTS: Option<usize> = Some(256);
    const FIXED_PARAMETERS: &'static [&'static str] = &["episode_ticks"];
    /// Each brings three more entities.
    const MAX_AGENTS: usize = 2_000_000;

    fn scripted_policy(&self) -> Arc<dyn Policy> {
        Arc::new(Scripted::new("recall follower", follow_the_cue).with_memory(2))
    }

    fn default_model(&self) -> Result<Option<ModelSource>, Error> {
        Ok(Some(ModelSource::from_bytes("recall.onnx", include_bytes!("recall.onnx"))?))
    }

    fn trained_model(&self) -> Result<Option<ModelSource>, Error> {
        let model =
            ModelSource::from_bytes("the trained recall policy", include_bytes!("trained.onnx"))?;
        Ok(Some(model.manifest(include_bytes!("trained.manifest.ron"))?))
    }

    fn build(&self, app: &mut App, launch: &Launch) -> Result<(), Error> {
        let list = EntityListSettings::default().max_entities(THINGS).range(SIGHT).tags(TAGS);
        let list = list.features([EntityFeature::Position, EntityFeature::Tag]);
        let behavior = Behavior::new("Recall")
            .sensor("things", EntityListSensor2d::new(list)?)
            .field("position", 2)
            .discrete_actions([MOVES.len()]);
        launch.add_behavior::<Trial>(app, behavior.episode_limit(self.episode_ticks.get()))?;
        app.add_systems(Observe, observe).add_systems(
            FixedUpdate,
            (
                walk.in_set(ThrongSystems::Act),
                reward.in_set(ThrongSystems::Reward),
                reset.in_set(ThrongSystems::Reset),
            ),
        );
        let (world, agents) = (app.world_mut(), launch.options().agents);
        Space2d::reserve(world, THINGS * agents, 0, agents)?;
        let point = Detectable::circle(0.0)?;
        let things = (0..THINGS * agents).map(|index| {
            let arena = Arena((index / THINGS) as u32);
            (point, Tag::new(TAGS[index % THINGS]), Layers::default(), arena)
        });
        let things = memory::spawn_and_list(world, things, "goals and cues")?;
        let walkers = things.as_chunks().0.iter().enumerate().map(|(index, &things)| {
            let state = (Trial::default(), WasRight::default(), Transform::default());
            (Agent::<Trial>::default(), state, Room(things), Arena(index as u32))
        });
        memory::spawn(world, walkers, "agents")?;
        Ok(())
    }

    /// It reached the right goal.
    fn is_win(episode: &Episode, world: &World) -> bool {
        world.get::<WasRight>(episode.entity).is_some_and(|was_right| was_right.0)
    }

    fn draw(&self, world: &mut World, canvas: &mut Canvas) {
        drawing::draw(world, canvas);
    }
}

/// Keeps the cue's colour in memory, and heads for the goal of that colour.
fn follow_the_cue(decision: &mut Decision) {
    let mut things = decision.observation[..THINGS * PER_THING].chunks_exact(PER_THING);
    if let Some(cue) = things.clone().find(|thing| thing[4..].contains(&1.0)) {
        decision.memory.copy_from_slice(&cue[4..]);
    }
    if let Some(goal) = things.find(|thing| thing[2..4] == *decision.memory) {
        let gain = |choice: &usize| MOVES[*choice].dot(Vec2::from_slice(goal));
        let best = (0..MOVES.len()).max_by(|a, b| gain(a).total_cmp(&gain(b)));
        decision.discrete[0] = best.unwrap_or(0) as u32;
    }
}

fn observe(mut rows: Observations<Trial>, places: Query<&Transform>) {
    rows.fill("position", &places, |place| place.translation.truncate() / HALF_ROOM);
}

fn walk(
    actions: Actions,
    engine: Res<Engine>,
    scene: Res<Recall>,
    mut walkers: Query<(&Agent<Trial>, &Room, &mut Trial, &mut Transform)>,
    mut layers: Query<&mut Layers>,
) -> Result {
    for (agent, &Room([.., cue]), mut trial, mut place) in &mut walkers {
        let Some(action) = actions.get(agent) else { continue };
        trial.decisions += u64::from(action.is_new());
        if trial.cue_until.is_none() && trial.decisions >= scene.cue_decisions.0 {
            trial.cue_until = Some(engine.tick());
            *layers.get_mut(cue)? = Layers(0);
        }
        // A step that was chosen in sight of the cue would store it in the agent's position.
        let is_from_memory = trial.cue_until.is_some_and(|tick| action.observed_tick() > tick);
        if is_from_memory && trial.decisions > scene.cue_decisions.0 + scene.wait_decisions.0 {
            let from = place.translation.truncate();
            let step = MOVES[action.discrete()[0] as usize] * scene.speed.0;
            let to = (from + step).clamp(-HALF_ROOM, HALF_ROOM);
            trial.progress = from.distance(trial.right_goal) - to.distance(trial.right_goal);
            place.translation = to.extend(0.0);
        }
    }
    Ok(())
}

fn reward(
    mut agents: Agents,
    scene: Res<Recall>,
    mut walkers: Query<(&Agent<Trial>, &Trial, &Transform, &mut WasRight)>,
) {
    for (agent, trial, place, mut was_right) in &mut walkers {
        agents.reward(agent, scene.guidance.0 * trial.progress - scene.time_cost.0);
        let has_reached = |goal| place.translation.truncate().distance(goal) <= GOAL_RADIUS;
        was_right.0 = has_reached(trial.right_goal);
        if was_right.0 || has_reached(trial.wrong_goal) {
            agents.reward(agent, if was_right.0 { REWARD_FOR_A_GOAL } else { -REWARD_FOR_A_GOAL });
            agents.end_episode(agent);
        }
    }
}

fn reset(
    agents: Agents,
    scene: Res<Recall>,
    mut walkers: Query<(&Room, &mut Trial, &mut Transform)>,
    mut things: Query<(&mut Transform, &mut Tag, &mut Layers), Without<Room>>,
) -> Result {
    for start in agents.starting::<Trial>() {
        let mut draws = start_draws(agents.seed(), &start);
        let colour = draws.index(2);
        let red_side = if draws.uniform() < scene.swap_chance.0 { 1.0 } else { -1.0 };
        let goals =
            [red_side, -red_side].map(|side| GOAL_SPREAD * Vec2::new(side, draws.range(-1.0..1.0)));
        let (room, mut trial, mut place) = walkers.get_mut(start.entity)?;
        let (right_goal, wrong_goal) = (goals[colour], goals[1 - colour]);
        (*trial, *place) =
            (Trial { right_goal, wrong_goal, ..Trial::default() }, Transform::IDENTITY);
        let looks = [(goals[0], TAGS[0]), (goals[1], TAGS[1]), (CUE_POSITION, TAGS[2 + colour])];
        for (thing, (position, name)) in room.0.into_iter().zip(looks) {
            let (mut place, mut tag, mut layers) = things.get_mut(thing)?;
            (place.translation, *tag, *layers) =
                (position.extend(0.0), Tag::new(name), Layers::default());
        }
    }
    Ok(())
}
