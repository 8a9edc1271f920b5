//! A world whose agents' rows can be read back, through a policy that returns its observation.

use bevy_ecs::prelude::*;
use bevy_ecs::system::RunSystemOnce;
use throng::prelude::*;

/// The name of the sensor's field.
pub(crate) const FIELD: &str = "sensed";

pub(crate) struct Watcher;

pub(crate) fn watcher() -> Agent<Watcher> {
    Agent::default()
}

pub(crate) struct Harness {
    pub(crate) world: World,
    tick: Schedule,
}

impl Harness {
    pub(crate) fn new(sensor: impl Sensor) -> Self {
        Self::with(World::new(), 0, sensor, |behavior| behavior)
    }

    pub(crate) fn with(
        mut world: World,
        workers: usize,
        sensor: impl Sensor,
        change: impl FnOnce(Behavior) -> Behavior,
    ) -> Self {
        let mut tick = Schedule::default();
        throng::install(&mut world, &mut tick, throng::Settings::default().workers(workers));
        let echo = Scripted::new("echo", |decision| {
            decision.continuous.copy_from_slice(decision.observation);
        });
        let behavior = Behavior::new("Watcher").continuous_actions(sensor.shape().width());
        world.add_behavior::<Watcher>(change(behavior.sensor(FIELD, sensor).policy(echo))).unwrap();
        Self { world, tick }
    }

    pub(crate) fn spawn(&mut self, bundle: impl Bundle) -> Entity {
        self.world.spawn(bundle).id()
    }

    pub(crate) fn tick(&mut self) {
        self.tick.run(&mut self.world);
    }

    /// Ticks until new agents have decided, and returns each agent's row or the first fault.
    pub(crate) fn try_rows(&mut self, agents: &[Entity]) -> Result<Vec<Vec<f32>>, Box<Fault>> {
        (0..2).for_each(|_| self.tick());
        if let Some(fault) = self.world.resource_mut::<Messages<Fault>>().drain().next() {
            return Err(fault.into());
        }
        Ok(self.last_rows(agents))
    }

    pub(crate) fn last_rows(&mut self, agents: &[Entity]) -> Vec<Vec<f32>> {
        let agents = agents.to_vec();
        let read = move |actions: Actions, all: Query<&Agent<Watcher>>| {
            let row = |agent| actions.get(agent).unwrap().continuous().to_vec();
            all.iter_many(&agents).map(row).collect::<Vec<_>>()
        };
        self.world.run_system_once(read).unwrap()
    }

    pub(crate) fn rows(&mut self, agents: &[Entity]) -> Vec<Vec<f32>> {
        self.try_rows(agents).unwrap()
    }

    pub(crate) fn row(&mut self, agent: Entity) -> Vec<f32> {
        self.rows(&[agent]).remove(0)
    }

    /// The fault that an agent gets in place of a decision.
    pub(crate) fn fault(&mut self) -> Fault {
        *self.try_rows(&[]).unwrap_err()
    }
}

#[track_caller]
pub(crate) fn assert_close(found: &[f32], expected: &[f32]) {
    assert_within(found, expected, 1e-5);
}

#[track_caller]
pub(crate) fn assert_within(found: &[f32], expected: &[f32], tolerance: f32) {
    let is_close = |(a, b): (&f32, &f32)| (a - b).abs() <= tolerance;
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_close),
        "found    {found:?}\nexpected {expected:?}"
    );
}
