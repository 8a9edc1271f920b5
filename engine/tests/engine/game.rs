//! A game whose agents observe their id and the tick, so that an action shows whose it is.

use bevy_app::{App, FixedUpdate};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::SingleThreadedExecutor;
use bevy_ecs::system::{RunSystemOnce, SystemState};
use bevy_time::{TimePlugin, TimeUpdateStrategy};
use std::collections::BTreeMap;
use throng::prelude::*;
use throng::{BehaviorId, Episode, Policy, Settings, Stats};

/// Workers and latency: inline, shared, sliced, and in the background.
pub(crate) const MODES: [(usize, u32); 6] = [(0, 0), (2, 0), (0, 1), (0, 2), (1, 1), (2, 2)];

/// A model whose actions are minus its two observations, which in a [`Game`] are the id and the tick.
pub(crate) const NEGATE: &[u8] = include_bytes!("../../examples/assets/homing.onnx");

#[derive(Component, Clone)]
pub(crate) struct Tag(pub(crate) u64);

/// Makes an agent observe NaN.
#[derive(Component)]
pub(crate) struct Blind;

/// An action as the game read it in Act.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Seen {
    pub(crate) continuous: Vec<f32>,
    pub(crate) discrete: Vec<u32>,
    pub(crate) is_new: bool,
    pub(crate) observed: u64,
}

/// The agents that held an action on one tick, by id.
pub(crate) type Tick = BTreeMap<u64, Seen>;

#[derive(Resource, Default)]
pub(crate) struct Log {
    /// One entry for each tick.
    pub(crate) actions: Vec<Tick>,
    /// The agents that were given a row, on each tick that had rows.
    pub(crate) rows: BTreeMap<u64, Vec<u64>>,
    pub(crate) faults: Vec<Fault>,
    pub(crate) episodes: Vec<(u64, Episode)>,
}

/// Gives the id, the tick, how many decisions the episode has had, and a random number.
pub(crate) fn echo() -> impl Policy {
    let policy = Scripted::new("echo", |decision| {
        decision.memory[0] += 1.0;
        let (seen, count) = (decision.observation, decision.memory[0]);
        let action = [seen[seen.len() - 2], seen[seen.len() - 1], count, decision.draws.uniform()];
        decision.continuous.copy_from_slice(&action);
    });
    policy.with_memory(1)
}

pub(crate) fn echoing() -> Behavior {
    Behavior::new("Echo").field("who", 2).continuous_actions(4).policy(echo())
}

pub(crate) fn workers(count: usize) -> Settings {
    Settings::default().workers(count)
}

pub(crate) struct Game {
    pub(crate) app: App,
    pub(crate) behavior: BehaviorId,
}

impl Game {
    /// A game with agents 0 to `agents - 1`, whose episodes have begun. The next tick is 2.
    pub(crate) fn new(settings: Settings, behavior: Behavior, agents: u64) -> Self {
        let mut game = Self::empty(ThrongPlugin::new(settings), behavior);
        game.spawn(0..agents);
        game.tick();
        game
    }

    pub(crate) fn empty(plugin: ThrongPlugin, behavior: Behavior) -> Self {
        let mut app = App::new();
        app.add_plugins(plugin);
        Self::in_app(app, behavior)
    }

    /// A game with no agents, in an app that has a `ThrongPlugin`.
    pub(crate) fn in_app(mut app: App, behavior: Behavior) -> Self {
        app.add_plugins(TimePlugin)
            .insert_resource(TimeUpdateStrategy::FixedTimesteps(1))
            .init_resource::<Log>()
            .add_systems(Observe, observe)
            .add_systems(FixedUpdate, log_actions.in_set(ThrongSystems::Act))
            .add_systems(FixedUpdate, log_outcomes.in_set(ThrongSystems::Reset))
            .edit_schedule(FixedUpdate, |schedule| {
                schedule.set_executor(SingleThreadedExecutor::new());
            });
        let behavior = app.world_mut().add_behavior::<()>(behavior).unwrap();
        // The first update only starts the clock.
        app.update();
        Self { app, behavior }
    }

    pub(crate) fn world(&mut self) -> &mut World {
        self.app.world_mut()
    }

    pub(crate) fn engine(&self) -> &Engine {
        self.app.world().resource()
    }

    pub(crate) fn stats(&self) -> Stats {
        self.engine().stats()
    }

    pub(crate) fn log(&self) -> &Log {
        self.app.world().resource()
    }

    pub(crate) fn spawn(&mut self, ids: impl IntoIterator<Item = u64>) {
        for id in ids {
            self.spawn_with(id, AgentSetup::default());
        }
    }

    pub(crate) fn spawn_with(&mut self, id: u64, setup: AgentSetup) -> Entity {
        let agent = Agent::of(self.behavior);
        self.world().spawn((agent, setup.id(id), Tag(id))).id()
    }

    pub(crate) fn entity(&self, id: u64) -> Entity {
        let engine = self.engine();
        engine.behaviors().find_map(|behavior| engine.entity(behavior, id)).unwrap()
    }

    pub(crate) fn despawn(&mut self, ids: impl IntoIterator<Item = u64>) {
        for id in ids {
            let entity = self.entity(id);
            self.world().despawn(entity);
        }
    }

    /// Does something to one agent, between ticks.
    pub(crate) fn with<T>(&mut self, id: u64, work: impl FnOnce(&mut Agents, &Agent) -> T) -> T {
        let entity = self.entity(id);
        type All = Query<'static, 'static, &'static Agent, Allow<Disabled>>;
        let mut state = SystemState::<(Agents, All)>::new(self.world());
        let (mut agents, query) = state.get_mut(self.world()).unwrap();
        work(&mut agents, query.get(entity).unwrap())
    }

    /// Does something to each agent, given its id, between ticks.
    pub(crate) fn with_each(&mut self, mut work: impl FnMut(&mut Agents, &Agent, u64)) {
        let mut state = SystemState::<(Agents, Query<(&Agent, &Tag)>)>::new(self.world());
        let (mut agents, query) = state.get_mut(self.world()).unwrap();
        query.iter().for_each(|(agent, tag)| work(&mut agents, agent, tag.0));
    }

    pub(crate) fn set_blind(&mut self, id: u64, is_blind: bool) {
        let entity = self.entity(id);
        let mut entity = self.world().entity_mut(entity);
        if is_blind {
            entity.insert(Blind);
        } else {
            entity.remove::<Blind>();
        }
    }

    pub(crate) fn set_policy(
        &mut self,
        name: &str,
        policy: impl Policy,
    ) -> Result<(), throng::Error> {
        let behavior = self.behavior;
        self.world().resource_mut::<Engine>().set_policy(behavior, name, policy)
    }

    pub(crate) fn retime(
        &mut self,
        change: impl FnOnce(&mut throng::Timing),
    ) -> Result<(), throng::Error> {
        let behavior = self.behavior;
        let mut engine = self.world().resource_mut::<Engine>();
        let mut timing = engine.timing(behavior).unwrap();
        change(&mut timing);
        engine.set_timing(behavior, timing)
    }

    pub(crate) fn once<T: 'static, M>(&mut self, system: impl IntoSystem<(), T, M>) -> T {
        self.world().run_system_once(system).unwrap()
    }

    /// Runs one tick, and returns the actions that the game read in it.
    pub(crate) fn tick(&mut self) -> Tick {
        self.app.update();
        self.log().actions.last().unwrap().clone()
    }

    pub(crate) fn ticks(&mut self, count: usize) -> Vec<Tick> {
        (0..count).map(|_| self.tick()).collect()
    }

    /// Runs one tick, and returns the agents that were given a row, by id.
    pub(crate) fn deciders(&mut self) -> Vec<u64> {
        self.app.update();
        let mut ids = self.log().rows.get(&self.engine().tick()).cloned().unwrap_or_default();
        ids.sort_unstable();
        ids
    }

    /// The ticks on which an agent has been given a row.
    pub(crate) fn decided_on(&self, id: u64) -> Vec<u64> {
        self.log().rows.iter().filter(|(_, ids)| ids.contains(&id)).map(|(&tick, _)| tick).collect()
    }
}

pub(crate) use bevy_ecs::{entity_disabling::Disabled, query::Allow};

fn observe(
    world: &mut World,
    state: &mut SystemState<(Observations, Query<(&Tag, Has<Blind>)>, ResMut<Log>)>,
) {
    let engine = world.resource::<Engine>();
    let has_field =
        |id: &BehaviorId| engine.spec(*id).unwrap().observations().field("who").is_some();
    let (tick, behaviors) = (engine.tick(), Vec::from_iter(engine.behaviors().filter(has_field)));
    let (mut rows, tags, mut log) = state.get_mut(world).unwrap();
    for behavior in behaviors {
        rows.of(behavior).fill("who", &tags, |(tag, is_blind)| {
            log.rows.entry(tick).or_default().push(tag.0);
            (tag.0 as f32, if is_blind { f32::NAN } else { tick as f32 })
        });
    }
}

fn log_actions(
    actions: Actions,
    agents: Query<(&Agent, &Tag), Allow<Disabled>>,
    mut log: ResMut<Log>,
) {
    let seen = agents.iter().filter_map(|(agent, tag)| {
        let action = actions.get(agent)?;
        let (continuous, discrete) = (action.continuous().to_vec(), action.discrete().to_vec());
        let (is_new, observed) = (action.is_new(), action.observed_tick());
        Some((tag.0, Seen { continuous, discrete, is_new, observed }))
    });
    log.actions.push(seen.collect());
}

fn log_outcomes(engine: Res<Engine>, mut faults: MessageReader<Fault>, mut log: ResMut<Log>) {
    log.faults.extend(faults.read().cloned());
    let episodes = engine.behaviors().flat_map(|behavior| engine.finished_episodes(behavior));
    log.episodes.extend(episodes.map(|episode| (engine.tick(), episode)));
}
