//! A world that fits any policy: agents observe a row of their own, and sum their actions.

use crate::Result;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::SingleThreadedExecutor;
use throng::policies::Draws;
use throng::prelude::*;
use throng::{BehaviorId, Settings, Spec};

/// Each tick ends the episode of one agent in this many.
const EPISODE_TICKS: u64 = 500;

/// One agent's part of the game.
#[derive(Component)]
pub struct Body {
    /// Which of the [`Senses`] are its own.
    pub index: usize,
    /// The sum of its actions.
    pub travelled: f32,
}

/// What every agent sees, one row after another.
#[derive(Resource)]
pub struct Senses {
    values: Vec<f32>,
    width: usize,
}

impl Senses {
    /// Random rows.
    pub fn new(agents: usize, width: usize) -> Self {
        let mut draws = Draws::new(1);
        Self { values: (0..agents * width).map(|_| draws.uniform()).collect(), width }
    }

    /// An agent's row.
    #[inline]
    pub fn of(&self, body: &Body) -> &[f32] {
        &self.values[body.index * self.width..][..self.width]
    }
}

/// The world, with one behaviour.
pub struct Herd {
    /// The world.
    pub world: World,
    /// The behaviour.
    pub behavior: BehaviorId,
    schedule: Schedule,
    entities: Vec<Entity>,
}

impl Herd {
    /// Agents that run `model`, in a behaviour that `timing` completes.
    ///
    /// # Errors
    /// If the engine refuses the behaviour or the agents.
    pub fn new(
        settings: Settings,
        model: &Model,
        agents: usize,
        timing: impl FnOnce(Behavior) -> Behavior,
    ) -> Result<Self> {
        Self::with_spec(settings, model.spec(), agents, |behavior| {
            timing(behavior.policy(model.clone()))
        })
    }

    /// The same, where `complete` gives the policy too.
    ///
    /// # Errors
    /// If the engine refuses the behaviour or the agents.
    pub fn with_spec(
        settings: Settings,
        spec: &Spec,
        agents: usize,
        complete: impl FnOnce(Behavior) -> Behavior,
    ) -> Result<Self> {
        let (mut world, mut schedule) = (World::new(), Schedule::default());
        throng::install(&mut world, schedule.set_executor(SingleThreadedExecutor::new()), settings);
        let behavior = world.add_behavior::<Body>(complete(Behavior::from_spec("Herd", spec)))?;
        world.reserve_agents(behavior, agents)?;
        let layout = spec.observations().clone();
        world.insert_resource(Senses::new(agents, layout.width()));
        let observe =
            move |mut rows: Observations<Body>, bodies: Query<&Body>, senses: Res<Senses>| {
                for field in layout.fields() {
                    rows.par_fill(field.name(), &bodies, |body| &senses.of(body)[field.columns()]);
                }
            };
        world.resource_mut::<Schedules>().add_systems(Observe, observe);
        schedule.add_systems(act.in_set(ThrongSystems::Act));
        let entities = world.spawn_batch((0..agents).map(newcomer)).collect();
        Ok(Self { world, behavior, schedule, entities })
    }

    /// Runs one tick.
    pub fn tick(&mut self) {
        self.schedule.run(&mut self.world);
        self.world.clear_trackers();
    }

    /// The world's engine.
    pub fn engine(&self) -> &Engine {
        self.world.resource()
    }

    /// Despawns `count` agents at random, and spawns as many.
    pub fn churn(&mut self, count: usize) {
        let mut draws = Draws::new(self.engine().tick());
        for _ in 0..count {
            let index = draws.index(self.entities.len());
            self.world.despawn(self.entities[index]);
            self.entities[index] = self.world.spawn(newcomer(index)).id();
        }
    }
}

fn newcomer(index: usize) -> impl Bundle<Effect: bevy_ecs::bundle::NoBundleEffect> {
    (Agent::<Body>::default(), Body { index, travelled: 0.0 })
}

fn act(actions: Actions, mut agents: Agents, mut bodies: Query<(&Agent<Body>, &mut Body)>) {
    let tick = agents.tick();
    bodies.iter_mut().for_each(|(agent, mut body)| {
        if let Some(action) = actions.get(agent) {
            body.travelled += action.continuous().first().unwrap_or(&1.0);
        }
        if (body.index as u64 + tick).is_multiple_of(EPISODE_TICKS) {
            agents.reward(agent, body.travelled);
            agents.end_episode(agent);
        }
    });
}
