//! Reusable writers of one field.

use crate::error::require;
use crate::trace::span;
use crate::{BehaviorId, Engine, Error, FieldRows};
use bevy_ecs::prelude::*;
use bevy_ecs::system::{
    BoxedSystem, RunSystemError, StaticSystemParam, SystemParam, SystemParamItem,
};
use bevy_platform::time::Instant;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use throng_policies::{Description, Shape};

/// Something that knows the shape of a field and how to write it.
///
/// [`Behavior::sensor`](crate::Behavior::sensor) declares the field and runs the sensor, after the
/// [`Observe`](crate::Observe) schedule, on the ticks on which that behaviour has rows. A costly sensor
/// should only copy what it needs, and leave the rest to the batch with [`FieldRows::defer`].
///
/// ```
/// # use {bevy_ecs::{prelude::*, system::SystemParamItem}, throng::{prelude::*, FieldRows, Shape}};
/// #[derive(Component)]
/// struct Health(f32);
///
/// struct HealthSensor { full: f32 }
///
/// impl Sensor for HealthSensor {
///     type Param = Query<'static, 'static, &'static Health>;
///
///     fn shape(&self) -> Shape {
///         1.into()
///     }
///
///     fn sense(&mut self, healths: SystemParamItem<Self::Param>, mut rows: FieldRows) {
///         rows.par_for_each(|entity, cursor| {
///             if let Ok(health) = healths.get(entity) {
///                 cursor.push(health.0 / self.full);
///             }
///         });
///     }
/// }
/// ```
pub trait Sensor: Send + Sync + 'static {
    /// What it reads from the world. This cannot include the [`Engine`]; [`FieldRows`] gives the
    /// tick, and each agent's id, team and episode time.
    type Param: SystemParam + 'static;

    /// The shape of the field, before any stacking.
    fn shape(&self) -> Shape;

    /// Whether its field holds the agent's goal, as [`Behavior::goal`](crate::Behavior::goal) says.
    fn is_goal(&self) -> bool {
        false
    }

    /// Names its columns, and gives the settings that they depend on. A model remembers this, and
    /// is refused by a game in which it differs.
    fn describe(&self) -> Option<Description> {
        None
    }

    /// Says whether it can run in this world. It is called once, before its behaviour is added.
    /// [`Cursor::fail`](crate::Cursor::fail) gives up on one agent later.
    ///
    /// # Errors
    /// With its own reason. The behaviour is then refused, with [`Error::Sensor`].
    fn check(&self, _world: &World) -> Result<(), Box<dyn std::error::Error>> {
        Ok(())
    }

    /// Adds any resources or systems that it needs. It is called once, as its behaviour is added.
    fn install(&mut self, _world: &mut World) {}

    /// Writes the field for each deciding agent.
    fn sense(&mut self, param: SystemParamItem<Self::Param>, rows: FieldRows);

    /// What the engine calls on each tick. By default it is [`Self::sense`].
    ///
    /// A sensor that leaves its work to the batch, through [`FieldRows::defer`], can do so here and
    /// keep a `sense` that writes at once, for those who call it directly.
    fn capture(&mut self, param: SystemParamItem<Self::Param>, rows: FieldRows) {
        self.sense(param, rows);
    }
}

/// A sensor of any type, whose behaviour has yet to be added.
pub(super) trait PendingSensor: Send + Sync {
    fn check(&self, behavior: &str, world: &World) -> Result<(), Error>;

    /// Makes its system, once its behaviour has an id.
    fn install(self: Box<Self>, world: &mut World, behavior: BehaviorId) -> BoxedSystem;
}

pub(super) struct NewSensor<S> {
    pub(super) field: String,
    pub(super) sensor: S,
}

impl<S: Sensor> PendingSensor for NewSensor<S> {
    fn check(&self, behavior: &str, world: &World) -> Result<(), Error> {
        let width = self.sensor.shape().width();
        let named = self.sensor.describe().map_or(0, |description| description.width());
        require!(
            named == 0 || named == width,
            DoesNotFit,
            "the sensor of the field `{}` of the behaviour `{behavior}` has {width} floats, but its description names {named}",
            self.field
        );
        self.sensor.check(world).map_err(|cause| Error::Sensor {
            behavior: behavior.to_owned(),
            field: self.field.clone(),
            cause: cause.to_string(),
        })
    }

    fn install(self: Box<Self>, world: &mut World, behavior: BehaviorId) -> BoxedSystem {
        let Self { field, mut sensor } = *self;
        sensor.install(world);
        let sense = move |mut engine: ResMut<Engine>, param: StaticSystemParam<S::Param>| {
            span!("throng::sensor", field);
            let start = Instant::now();
            if let Some(rows) = engine.field_rows(behavior, &field, None) {
                sensor.capture(param.into_inner(), rows);
                engine.add_sensor_time(behavior, &field, start.elapsed());
            }
        };
        let mut system = IntoSystem::into_system(sense);
        system.initialize(world);
        Box::new(system)
    }
}

/// The systems of all sensors. They live here, so that removing a behaviour can drop its own.
#[derive(Resource, Default)]
pub(super) struct Sensors(pub(super) Vec<(BehaviorId, BoxedSystem)>);

pub(super) fn run_sensors(world: &mut World) {
    if world.resource::<Sensors>().0.is_empty() {
        return;
    }
    world.resource_mut::<Engine>().begin_sensors();
    let mut sensors = std::mem::take(&mut world.resource_mut::<Sensors>().0);
    let outcome = catch_unwind(AssertUnwindSafe(|| run_each(&mut sensors, world)));
    // A game that catches the panic still has its sensors.
    world.resource_mut::<Sensors>().0 = sensors;
    outcome.unwrap_or_else(|panic| resume_unwind(panic));
}

fn run_each(sensors: &mut [(BehaviorId, BoxedSystem)], world: &mut World) {
    for (behavior, system) in sensors {
        let has_rows = world.resource::<Engine>().rows(*behavior).is_some();
        if has_rows && let Err(RunSystemError::Failed(cause)) = system.run((), world) {
            let mut engine = world.resource_mut::<Engine>();
            if let Some(state) = engine.state(*behavior) {
                let fault = state.identity().refusal(format!("a sensor could not run: {cause}"));
                engine.report(fault);
            }
        }
    }
}
