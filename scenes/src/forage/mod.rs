//! The `forage` scene: a crowd in one world looks for food, and its members are born and die.
//!
//! It shows rays, a grid, continuous and discrete actions together, and a changing population.

mod drawing;
mod meadow;
mod parameters;
mod script;

pub(crate) use parameters::Forage;

use crate::memory::{self, Claim};
use crate::{Canvas, Error, Launch, PolicyChoice, Scene};
use bevy_app::{App, FixedUpdate};
use bevy_ecs::prelude::*;
use bevy_math::Vec3;
use bevy_transform::components::Transform;
use meadow::Meadow;
use script::Script;
use std::f32::consts::{PI, TAU};
use std::sync::Arc;
use throng::policies::{Draws, LayoutRecord, ModelSource};
use throng::prelude::*;
use throng::{Episode, Outcome, Policy, Spec};
use throng_sensors::{Detectable, GridSensor2d, Pose, RaySensor2d, Tag};

const REWARD_FOR_FOOD: f32 = 1.0;
const REWARD_FOR_STARVING: f32 = -1.0;
/// A newborn's id is this much above that of the forager that it replaces.
const GENERATION: u64 = 1 << 32;

#[derive(Component)]
struct Forager {
    id: u64,
    /// Radians anticlockwise from +Y.
    heading: f32,
    energy: f32,
    /// How far it came on the last tick, as a part of a full sprint.
    pace: f32,
    /// The plot whose plant it touches.
    plot: Option<usize>,
}

/// What a forager knows of itself.
#[derive(Observation)]
struct Condition {
    energy: f32,
    pace: f32,
}

#[derive(Action)]
struct Movement {
    #[throng(range = -1.0..=1.0)]
    throttle: f32,
    #[throng(range = -1.0..=1.0)]
    turn: f32,
    sprint: bool,
}

/// The shape of every forager.
#[derive(Resource)]
struct Outline(Detectable);

impl Scene for Forage {
    const NAME: &'static str = "forage";
    const SUMMARY: &'static str = "A crowd looks for food in one world; rays, grid, births, deaths";
    const RON: &'static str = include_str!("forage.ron");
    const TRAINING: &'static str = "(steps: 3_000_000)";
    const TRAINING_AGENTS: Option<usize> = Some(256);
    const FIXED_PARAMETERS: &'static [&'static str] =
        &["patch", "food.plots", "food.radius", "forager.radius", "rays", "grid", "episode_ticks"];
    /// With its plants and obstacles, that is four times as many entities.
    const MAX_AGENTS: usize = 2_000_000;

    fn scripted_policy(&self) -> Arc<dyn Policy> {
        let script = Script::new(self);
        let policy = Scripted::new("forager", move |decision| script.decide(decision));
        Arc::new(policy.with_memory(script::MEMORY))
    }

    fn default_model(&self) -> Result<Option<ModelSource>, Error> {
        Ok(Some(ModelSource::from_bytes("forage.onnx", include_bytes!("forage.onnx"))?))
    }

    fn trained_model(&self) -> Result<Option<ModelSource>, Error> {
        let model =
            ModelSource::from_bytes("the trained forage policy", include_bytes!("trained.onnx"))?;
        Ok(Some(model.manifest(include_bytes!("trained.manifest.ron"))?))
    }

    fn build(&self, app: &mut App, launch: &Launch) -> Result<(), Error> {
        self.check(launch)?;
        let behavior = Behavior::new("Forage")
            .sensor("rays", RaySensor2d::new(self.rays.clone())?)
            .sensor("grid", GridSensor2d::new(self.grid.clone())?)
            .observation::<Condition>("self")
            .action::<Movement>();
        let id = launch
            .add_behavior::<Forager>(app, behavior.episode_limit(self.episode_ticks.get()))?;
        let (world, options) = (app.world_mut(), launch.options());
        if options.policy == PolicyChoice::Default
            && let Some(spec) = world.resource::<Engine>().spec(id)
        {
            warn_of_changed_sensors(spec)?;
        }
        let meadow = Meadow::spawn(world, self, launch)?;
        let outline = Outline(Detectable::circle(self.forager.radius.0)?);
        let forager = |id| newborn(id as u64, options.seed, self, &meadow, &outline);
        memory::spawn(world, (0..options.agents).map(forager), "agents")?;
        let births = claim_births(world, options.agents, size_of_val(&forager(0)))?;
        app.insert_resource(meadow).insert_resource(outline).insert_resource(births);
        app.add_systems(Observe, observe).add_systems(
            FixedUpdate,
            (
                roam.in_set(ThrongSystems::Act),
                eat.in_set(ThrongSystems::Reward),
                (meadow::grow, replace_the_dead).chain().in_set(ThrongSystems::Reset),
            ),
        );
        Ok(())
    }

    /// It died of old age.
    fn is_win(episode: &Episode, _: &World) -> bool {
        episode.outcome == Outcome::Interrupted
    }

    fn scored_as(episode: &Episode) -> (u64, u32) {
        (episode.agent_id % GENERATION, (episode.agent_id / GENERATION) as u32)
    }

    fn draw(&self, world: &mut World, canvas: &mut Canvas) {
        drawing::draw(self, world, canvas);
    }
}

/// The default model has no manifest, so that every scene file which fits its widths runs.
fn warn_of_changed_sensors(spec: &Spec) -> Result<(), Error> {
    let trained = LayoutRecord::parse(include_str!("layout.ron")).map_err(Error::Input)?;
    for change in trained.changes(spec) {
        let sentence = change.sentence("training", "the game");
        log::warn!("`forage.onnx`: {sentence}, so it may play badly");
    }
    Ok(())
}

/// Keeps room for [`replace_the_dead`] on a tick on which a whole generation dies.
fn claim_births(world: &World, agents: usize, newborn_bytes: usize) -> Result<Claim, Error> {
    /// The two commands, and the engine's record of the finished episode.
    const OTHER_BYTES: usize = 128;
    // The lists that hold these double as they grow, and may leave as much again behind as they move.
    let list_bytes = agents.saturating_mul(4 * (newborn_bytes + OTHER_BYTES));
    let bytes = list_bytes.saturating_add(memory::entity_list_growth(world, agents));
    Claim::new(bytes, format_args!("the births of {agents} agents"))
}

/// Where it is born depends only on the seed and its id.
fn newborn(
    id: u64,
    seed: u64,
    scene: &Forage,
    meadow: &Meadow,
    outline: &Outline,
) -> impl Bundle<Effect: bevy_ecs::bundle::NoBundleEffect> + use<> {
    let mut draws = Draws::new(seed).fork(id);
    let (position, heading) = (meadow.birthplace(scene, &mut draws), draws.range(-PI..PI));
    (
        (Agent::<Forager>::default(), AgentSetup::default().id(id)),
        Forager { id, heading, energy: 1.0, pace: 0.0, plot: None },
        Transform::from(Pose::planar(position.x, position.y, heading)),
        (outline.0, Tag::new(parameters::FORAGER)),
    )
}

fn observe(mut rows: Observations<Forager>, foragers: Query<&Forager>) {
    rows.fill("self", &foragers, |forager| Condition {
        energy: forager.energy,
        pace: forager.pace,
    });
}

fn roam(
    actions: Actions,
    scene: Res<Forage>,
    mut meadow: ResMut<Meadow>,
    mut foragers: Query<(&Agent<Forager>, &mut Forager, &mut Transform)>,
) {
    let body = &scene.forager;
    let full_sprint = (body.speed.0 * body.sprint_speed.0).max(f32::MIN_POSITIVE);
    for (agent, mut forager, mut place) in &mut foragers {
        let mut hunger = body.hunger.0;
        if let Some(Movement { throttle, turn, sprint }) = actions.read(agent) {
            // A throttle of 0 is half speed, so that a policy that has learnt nothing still explores.
            let mut speed = body.speed.0 * 0.5 * (1.0 + throttle);
            if sprint {
                (speed, hunger) = (speed * body.sprint_speed.0, hunger * body.sprint_hunger.0);
            }
            let heading = forager.heading + turn * body.turn_degrees.0.to_radians();
            forager.heading =
                if heading.abs() > PI { heading - TAU.copysign(heading) } else { heading };
            let from = place.translation.truncate();
            let mut pose = Pose::planar(from.x, from.y, forager.heading);
            let to = meadow.constrain(&scene, from + pose.rotate(Vec3::Y).truncate() * speed);
            pose.position = to.extend(0.0);
            (*place, forager.pace) = (pose.into(), (from.distance(to) / full_sprint).min(1.0));
        }
        forager.energy -= hunger;
    }
    // Plots are looked up in no order. In a short loop of its own, the waits for memory overlap.
    for (agent, mut forager, place) in &mut foragers {
        if actions.get(agent).is_some() {
            forager.plot = meadow.touched_plot(&scene, place.translation.truncate());
        }
        // The lowest id eats, whichever comes first in the query.
        if let Some(plot) = forager.plot {
            let eater = &mut meadow.plots[plot].eater;
            *eater = Some(eater.map_or(forager.id, |other| other.min(forager.id)));
        }
    }
}

fn eat(
    mut agents: Agents,
    scene: Res<Forage>,
    meadow: Res<Meadow>,
    mut foragers: Query<(&Agent<Forager>, &mut Forager)>,
) {
    for (agent, mut forager) in &mut foragers {
        let plot = forager.plot.take().map(|plot| &meadow.plots[plot]);
        if let Some(plant) = plot.filter(|it| it.eater == Some(forager.id)).and_then(|it| it.plant)
        {
            let goodness = if plant.is_poison { -1.0 } else { 1.0 };
            forager.energy = (forager.energy + goodness * scene.food.energy.0).min(1.0);
            agents.reward(agent, goodness * REWARD_FOR_FOOD);
        }
        if forager.energy <= 0.0 {
            agents.reward(agent, REWARD_FOR_STARVING);
            agents.end_episode(agent);
        }
    }
}

/// A newborn begins its episode on the next tick.
fn replace_the_dead(
    mut commands: Commands,
    agents: Agents,
    scene: Res<Forage>,
    meadow: Res<Meadow>,
    outline: Res<Outline>,
) {
    for Episode { entity, agent_id, .. } in agents.finished::<Forager>() {
        commands.entity(entity).despawn();
        let id = agent_id.wrapping_add(GENERATION);
        commands.spawn(newborn(id, agents.seed(), &scene, &meadow, &outline));
    }
}
