//! The messages that a tick writes: faults, and for a game that asks for them, episodes.

use crate::{BehaviorId, Engine, Episode, EpisodeStart, Fault};
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParam;

/// A message that an episode finished. Turn it on with `app.add_message::<EpisodeFinished>()`.
///
/// It is written just before [`ThrongSystems::Reset`](crate::ThrongSystems::Reset), and can be read
/// in any schedule. It is off by default because Bevy's queue grows with the busiest frame, which
/// [`Agents::finished`](crate::Agents::finished) does not.
#[derive(Message, Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub struct EpisodeFinished {
    /// The agent's behaviour.
    pub behavior: BehaviorId,
    /// The agent, its reward, and how it finished.
    pub episode: Episode,
}

/// A message that an episode began. Turn it on with `app.add_message::<EpisodeStarted>()`.
///
/// It is written when [`EpisodeFinished`] is.
#[derive(Message, Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub struct EpisodeStarted {
    /// The agent's behaviour.
    pub behavior: BehaviorId,
    /// The agent, and which of its episodes it is.
    pub episode: EpisodeStart,
}

#[derive(SystemParam)]
pub(super) struct TickMessages<'w> {
    faults: MessageWriter<'w, Fault>,
    finished: Option<ResMut<'w, Messages<EpisodeFinished>>>,
    started: Option<ResMut<'w, Messages<EpisodeStarted>>>,
}

impl TickMessages<'_> {
    /// Writes what happened on the tick whose episodes have just been reset.
    pub(super) fn write(&mut self, engine: &mut Engine) {
        for fault in engine.take_faults() {
            self.faults.write(fault);
        }
        for behavior in engine.behaviors() {
            if let Some(messages) = &mut self.finished {
                for episode in engine.finished_episodes(behavior) {
                    messages.write(EpisodeFinished { behavior, episode });
                }
            }
            if let Some(messages) = &mut self.started {
                for episode in engine.starting_episodes(behavior) {
                    messages.write(EpisodeStarted { behavior, episode });
                }
            }
        }
    }
}
