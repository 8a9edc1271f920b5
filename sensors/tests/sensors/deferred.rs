//! Sensing in the batch gives the bits of sensing at once, whatever happens to the world meanwhile.

use crate::properties::{grid_settings, list_settings, ray_settings};
use crate::worlds::{Dice, Scene, Thing, recipes, scene};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::SingleThreadedExecutor;
use bevy_ecs::system::{RunSystemOnce, SystemParamItem};
use bevy_transform::components::Transform;
use proptest::prelude::*;
use throng::prelude::*;
use throng::{ChangedPolicy, FieldRows, Shape, Snapshot};
use throng_sensors::*;

/// A game's wrapper that calls `sense`, which writes at once.
struct AtOnce<S>(S);

impl<S: Sensor> Sensor for AtOnce<S> {
    type Param = S::Param;

    fn shape(&self) -> Shape {
        self.0.shape()
    }

    fn install(&mut self, world: &mut World) {
        self.0.install(world);
    }

    fn sense(&mut self, param: SystemParamItem<Self::Param>, rows: FieldRows) {
        self.0.sense(param, rows);
    }
}

#[derive(Clone, Debug)]
struct Setup {
    rays: RaySettings,
    grid: GridSettings,
    list: EntityListSettings,
    latency: u32,
    workers: usize,
}

struct Player;

const PERIOD: u32 = 4;
/// Every fourth thing is an agent.
const AGENT_STRIDE: usize = 4;

struct Run {
    world: World,
    tick: Schedule,
    /// By thing. It is `None` while the thing is despawned.
    entities: Vec<Option<Entity>>,
    saved: Option<Snapshot>,
}

fn behavior<S: SpaceParam>(setup: &Setup, is_deferred: bool) -> Behavior {
    fn add(behavior: Behavior, name: &str, sensor: impl Sensor, is_deferred: bool) -> Behavior {
        if is_deferred {
            behavior.sensor(name, sensor)
        } else {
            behavior.sensor(name, AtOnce(sensor))
        }
    }
    let mut behavior = Behavior::new("Player");
    behavior = add(behavior, "rays", RaySensor::<S>::new(setup.rays.clone()).unwrap(), is_deferred);
    behavior =
        add(behavior, "grid", GridSensor::<S>::new(setup.grid.clone()).unwrap(), is_deferred);
    let list = EntityListSensor::<S>::new(setup.list.clone()).unwrap();
    behavior = add(behavior, "list", list, is_deferred);
    // Its action depends on every bit of its row.
    let hash = Scripted::new("hash", |decision| {
        let mix = |hash: u32, value: &f32| {
            (hash ^ value.to_bits()).wrapping_mul(0x0100_0193).rotate_left(9)
        };
        let hash = decision.observation.iter().fold(1, mix);
        decision.continuous.copy_from_slice(&[(hash >> 16) as f32, (hash & 0xffff) as f32]);
    });
    let behavior = behavior.stack("rays", 3).stack("list", 2).continuous_actions(2);
    behavior.policy(hash).every(PERIOD).latency(setup.latency)
}

impl Run {
    fn new(scene: &Scene, setup: &Setup, is_deferred: bool) -> Self {
        let (mut world, mut tick) = (World::new(), Schedule::default());
        tick.set_executor(SingleThreadedExecutor::new());
        let workers = if is_deferred { setup.workers } else { 0 };
        throng::install(&mut world, &mut tick, throng::Settings::default().workers(workers));
        let behavior = match scene.is_planar {
            true => behavior::<Space2d>(setup, is_deferred),
            false => behavior::<Space3d>(setup, is_deferred),
        };
        world.add_behavior::<Player>(behavior).unwrap();
        let mut run = Self { world, tick, entities: vec![None; scene.things.len()], saved: None };
        scene.things.iter().enumerate().for_each(|(index, thing)| run.spawn(index, thing));
        run
    }

    fn spawn(&mut self, index: usize, thing: &Thing) {
        let shape = Detectable::try_from(thing.geometry).unwrap();
        let mut entity = self.world.spawn((shape, Layers(thing.layers), thing.labels()));
        if thing.is_stationary {
            entity.insert(Stationary);
        }
        if index.is_multiple_of(AGENT_STRIDE) {
            entity.insert((Agent::<Player>::default(), AgentSetup::default().id(index as u64)));
        }
        self.entities[index] = Some(entity.id());
    }

    fn with_agent(
        &mut self,
        entity: Entity,
        change: impl Fn(&mut Agents, &Agent<Player>) + Send + Sync + 'static,
    ) {
        let system = move |mut agents: Agents, all: Query<&Agent<Player>>| {
            all.get(entity).into_iter().for_each(|agent| change(&mut agents, agent));
        };
        self.world.run_system_once(system).unwrap();
    }

    /// Changes one thing, in a way that depends only on the dice.
    fn meddle(&mut self, scene: &Scene, dice: &mut Dice) {
        let count = scene.things.len();
        // A few agents get much of the attention, so that their events follow each other closely.
        let index =
            if dice.below(2) == 0 { dice.below(count) } else { AGENT_STRIDE * dice.below(2) };
        let other = dice.below(count);
        let Some(entity) = self.entities[index] else {
            return self.spawn(index, &scene.things[index]);
        };
        match dice.below(12) {
            0 => {
                self.world.entity_mut(entity).detach_all_children();
                self.world.despawn(entity);
                self.entities[index] = None;
            }
            1 => self.with_agent(entity, |agents, agent| agents.end_episode(agent)),
            2 => self.with_agent(entity, |agents, agent| agents.set_paused(agent, true)),
            3 | 4 => self.with_agent(entity, |agents, agent| {
                agents.set_paused(agent, true);
                agents.set_paused(agent, false);
                agents.request_decision(agent);
            }),
            5 => {
                if let Some(parent) = self.entities[other].filter(|_| other < index) {
                    self.world.entity_mut(entity).insert(ChildOf(parent));
                }
            }
            6 => _ = self.world.entity_mut(entity).insert(Transform::from_xyz(f32::NAN, 0.0, 0.0)),
            7 if other.is_multiple_of(8) => {
                _ = self.world.entity_mut(entity).insert(Readings::default())
            }
            _ => _ = self.world.entity_mut(entity).insert(scene.things[other].labels()),
        }
    }

    /// One tick, and what a peer would compare after it.
    fn play(
        &mut self,
        scene: &Scene,
        dice: &mut Dice,
    ) -> (u64, u64, Option<u64>, Option<Snapshot>) {
        (0..12).for_each(|_| self.meddle(scene, dice));
        self.tick.run(&mut self.world);
        // Hashing and saving finish what is outstanding, so most ticks do neither.
        let hash = (dice.below(4) == 0).then(|| self.world.decision_hash().unwrap());
        let mut snapshot = None;
        match (dice.below(10), self.saved.take()) {
            (0, _) => {
                snapshot = Some(self.world.save_decisions().unwrap());
                self.saved = snapshot.clone();
            }
            (1..5, Some(saved)) => {
                for id in saved.agent_ids("Player").map(|id| id as usize) {
                    if self.entities[id].is_none() {
                        self.spawn(id, &scene.things[id]);
                    }
                }
                self.world.restore_decisions(&saved, ChangedPolicy::Refuse).unwrap();
            }
            (_, saved) => self.saved = saved,
        }
        let stats = self.world.resource::<Engine>().stats();
        (stats.action_checksum, stats.faults, hash, snapshot)
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, max_shrink_iters: 50, ..Default::default() })]

    #[test]
    fn deferred_and_immediate_sensing_give_the_same_bits(
        (seed, is_planar, is_exact, count, room) in recipes(),
        rays in ray_settings(),
        grid in grid_settings(),
        list in list_settings(),
        latency in 0..=PERIOD,
        workers in 0..3_usize,
    ) {
        let scene = scene(seed, is_planar, is_exact, count.min(400), room);
        let setup = Setup { rays, grid, list, latency, workers };
        let mut runs = [true, false].map(|is_deferred| (Run::new(&scene, &setup, is_deferred), Dice(seed)));
        for tick in 0..40 {
            let [deferred, at_once] = runs.each_mut().map(|(run, dice)| run.play(&scene, dice));
            prop_assert!(deferred == at_once, "tick {}", tick);
        }
        let [deferred, at_once] = runs.map(|(run, _)| run.world.resource::<Engine>().memory().sensing);
        prop_assert!(deferred > 0 && at_once == 0);
    }
}
