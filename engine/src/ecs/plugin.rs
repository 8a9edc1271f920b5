//! Throng in a Bevy `App`.

use super::queue::add_or_report;
use crate::{Behavior, Engine, Error, Fault, Settings, ThrongSystems, ThrongWorldExt, install};
use bevy_app::{App, FixedUpdate, Plugin, PreStartup};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{InternedScheduleLabel, ScheduleLabel};
use bevy_time::{Fixed, Time};

/// Runs one Throng tick in each `FixedUpdate`, or in the schedule that the game picks.
#[derive(Clone, Debug)]
#[must_use]
pub struct ThrongPlugin {
    settings: Settings,
    pub(crate) schedule: InternedScheduleLabel,
    slice_schedule: Option<InternedScheduleLabel>,
}

impl Default for ThrongPlugin {
    fn default() -> Self {
        Self::new(Settings::default())
    }
}

impl ThrongPlugin {
    /// A plugin with these settings.
    pub fn new(settings: Settings) -> Self {
        Self { settings, schedule: FixedUpdate.intern(), slice_schedule: None }
    }

    /// Ticks in this schedule.
    pub fn in_schedule(self, schedule: impl ScheduleLabel) -> Self {
        Self { schedule: schedule.intern(), ..self }
    }

    /// With no workers, spreads each fixed tick's slice over the frames until the next one, by
    /// running it from this schedule, which is usually `Update`.
    pub fn slice_in(self, schedule: impl ScheduleLabel) -> Self {
        Self {
            settings: self.settings.slices_between_ticks(true),
            slice_schedule: Some(schedule.intern()),
            ..self
        }
    }
}

impl Plugin for ThrongPlugin {
    fn build(&self, app: &mut App) {
        app.add_message::<Fault>().init_schedule(self.schedule);
        app.world_mut().schedule_scope(self.schedule, |world, schedule| {
            install(world, schedule, self.settings.clone())
        });
        if let Some(schedule) = self.slice_schedule {
            app.add_systems(
                schedule,
                run_slices.in_set(ThrongSystems::Slice).after(ThrongSystems::Tick),
            );
        }
        #[cfg(feature = "reflect")]
        app.register_type::<crate::Agent>()
            .register_type::<crate::AgentSetup>()
            .register_type::<crate::LastDecision>();
        #[cfg(feature = "diagnostics")]
        if app.is_plugin_added::<crate::ThrongDiagnosticsPlugin>() {
            super::diagnostics::measure_in(app, self.schedule);
        }
        #[cfg(feature = "asset")]
        super::assets::install(app);
        add_queued_behaviors(app.world_mut());
    }

    /// In case the asset server came later.
    #[cfg(feature = "asset")]
    fn finish(&self, app: &mut App) {
        super::assets::install(app);
    }
}

fn run_slices(mut engine: ResMut<Engine>, time: Option<Res<Time<Fixed>>>) {
    engine.run_slices(time.map_or(1.0, |time| time.overstep_fraction()));
}

/// The behaviours that were queued before the plugin was added.
#[derive(Resource, Default)]
struct QueuedBehaviors(Vec<(Behavior, fn(&mut World, Behavior))>);

fn add_queued_behaviors(world: &mut World) {
    for (behavior, add) in world.remove_resource::<QueuedBehaviors>().unwrap_or_default().0 {
        add(world, behavior);
    }
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for bevy_app::App {}
}

/// Throng's methods on an [`App`].
pub trait ThrongAppExt: sealed::Sealed {
    /// Adds a behaviour for the entities with an [`Agent<B>`](crate::Agent), after the plugin.
    ///
    /// # Errors
    /// As for [`ThrongWorldExt::add_behavior`].
    fn add_behavior<B: 'static>(&mut self, behavior: Behavior) -> Result<&mut Self, Error>;

    /// The same for a `Plugin::build`, which may come before [`ThrongPlugin`] and cannot return an
    /// error. If the behaviour is refused, the error is logged and sent as a [`Fault`].
    fn queue_behavior<B: 'static>(&mut self, behavior: Behavior) -> &mut Self;
}

impl ThrongAppExt for App {
    fn add_behavior<B: 'static>(&mut self, behavior: Behavior) -> Result<&mut Self, Error> {
        self.world_mut().add_behavior::<B>(behavior)?;
        Ok(self)
    }

    fn queue_behavior<B: 'static>(&mut self, behavior: Behavior) -> &mut Self {
        let world = self.world_mut();
        if world.contains_resource::<Engine>() {
            add_or_report::<B>(world, behavior);
            return self;
        }
        world.get_resource_or_init::<QueuedBehaviors>().0.push((behavior, add_or_report::<B>));
        // It finds some only if the plugin never came, and then reports that.
        self.add_systems(PreStartup, add_queued_behaviors)
    }
}
