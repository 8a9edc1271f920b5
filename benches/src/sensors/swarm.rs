//! A crowd of round agents that walk about a square, in an order that has nothing to do with place.

use bevy_ecs::prelude::*;
use bevy_ecs::schedule::SingleThreadedExecutor;
use bevy_math::{Quat, Vec3};
use bevy_transform::components::Transform;
use std::f32::consts::TAU;
use throng::policies::Draws;
use throng::prelude::*;
use throng_benches::Result;
use throng_sensors::{Detectable, Pose, Tag};

pub(super) const TAGS: [&str; 2] = ["red", "blue"];
pub(super) const AGENT_RADIUS: f32 = 0.5;
/// 5 units a second at 50 Hz.
const STRIDE: f32 = 0.1;
/// Enough for every agent to have decided, and for every buffer to have grown.
pub(super) const WARM_UP_TICKS: usize = 3;

/// Where each agent is on each tick.
#[derive(Clone)]
pub(super) struct Layout {
    /// In 3-D, the agents stand on a floor.
    pub(super) is_planar: bool,
    side: f32,
    /// Two coordinates and a heading.
    pub(super) starts: Vec<[f32; 3]>,
}

impl Layout {
    pub(super) fn new(agents: usize, spacing: f32, is_planar: bool) -> Self {
        let (mut draws, side) = (Draws::new(1), spacing * (agents as f32).sqrt());
        let starts =
            (0..agents).map(|_| [side, side, TAU].map(|span| span * draws.uniform())).collect();
        Self { is_planar, side, starts }
    }

    fn shape(&self) -> Result<Detectable> {
        let round = if self.is_planar { Detectable::circle } else { Detectable::sphere };
        Ok(round(AGENT_RADIUS)?)
    }

    pub(super) fn pose(&self, agent: usize, tick: usize) -> Pose {
        let ([x, y, heading], walked) = (self.starts[agent], STRIDE * tick as f32);
        let [x, y] = [x - walked * heading.sin(), y + walked * heading.cos()]
            .map(|along| along.rem_euclid(self.side));
        if self.is_planar {
            Pose::planar(x, y, heading)
        } else {
            Pose { position: Vec3::new(x, 0.0, -y), rotation: Quat::from_rotation_y(heading) }
        }
    }
}

/// An agent's index in the layout.
#[derive(Component)]
pub(super) struct Walker(pub(super) usize);

pub(super) struct Swarm {
    pub(super) world: World,
    pub(super) agents: Vec<Entity>,
    schedule: Schedule,
    layout: Layout,
    ticks: usize,
}

impl Swarm {
    pub(super) fn new(layout: Layout, sensor: impl Sensor) -> Result<Self> {
        let (mut world, mut schedule) = (World::new(), Schedule::default());
        schedule.set_executor(SingleThreadedExecutor::new());
        throng::install(&mut world, &mut schedule, throng::Settings::default().workers(0));
        let behavior = Behavior::new("Walker").sensor("sensed", sensor).continuous_actions(1);
        world.add_behavior::<Walker>(behavior.policy(RandomPolicy))?;
        let shape = layout.shape()?;
        let spawn = |index| {
            world
                .spawn((
                    Agent::<Walker>::default(),
                    Walker(index),
                    shape,
                    Tag::new(TAGS[index % 2]),
                ))
                .id()
        };
        let agents = (0..layout.starts.len()).map(spawn).collect();
        let mut swarm = Self { world, agents, schedule, layout, ticks: 0 };
        for _ in 0..WARM_UP_TICKS {
            swarm.tick();
        }
        let stats = swarm.world.resource::<Engine>().stats();
        if stats.faults > 0 || stats.last_tick.decisions != swarm.agents.len() {
            return Err("not every agent was sensed".into());
        }
        Ok(swarm)
    }

    /// Adds bodies like the agents, which stay where they are put.
    pub(super) fn park(&mut self, place: Vec3, count: usize) -> Result {
        let body = (self.layout.shape()?, Transform::from_translation(place), Tag::new(TAGS[0]));
        self.world.spawn_batch(std::iter::repeat_n(body, count));
        // The index grows on this tick.
        self.tick();
        Ok(())
    }

    /// Moves every agent and ticks. Returns the nanoseconds of sensing for each agent.
    pub(super) fn tick(&mut self) -> f64 {
        self.ticks += 1;
        let mut walkers = self.world.query::<(&Walker, &mut Transform)>();
        for (walker, mut transform) in walkers.iter_mut(&mut self.world) {
            *transform = self.layout.pose(walker.0, self.ticks).into();
        }
        self.schedule.run(&mut self.world);
        let sensing = self.world.resource::<Engine>().stats().last_tick.sensing;
        sensing.as_nanos() as f64 / self.agents.len() as f64
    }
}
