//! Adding a behaviour from a place that cannot return an error.

use crate::warnings::report_error;
use crate::{Behavior, Engine, Fault, FaultKind, ThrongWorldExt};
use bevy_ecs::prelude::*;

mod sealed {
    pub trait Sealed {}
    impl Sealed for bevy_ecs::system::Commands<'_, '_> {}
}

/// Throng's methods on [`Commands`].
pub trait ThrongCommandsExt: sealed::Sealed {
    /// Adds a behaviour for the entities with an [`Agent<B>`](crate::Agent), when the commands are
    /// applied. If it is refused, the error is logged and sent as a [`Fault`].
    fn queue_behavior<B: 'static>(&mut self, behavior: Behavior);
}

impl ThrongCommandsExt for Commands<'_, '_> {
    fn queue_behavior<B: 'static>(&mut self, behavior: Behavior) {
        self.queue(move |world: &mut World| add_or_report::<B>(world, behavior));
    }
}

pub(super) fn add_or_report<B: 'static>(world: &mut World, behavior: Behavior) {
    let Err(error) = world.add_behavior::<B>(behavior) else { return };
    report_error(&error);
    if let Some(mut engine) = world.get_resource_mut::<Engine>() {
        engine.count_fault();
        world.write_message(Fault::new(FaultKind::Refused).with_detail(error));
    }
}
