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
pub(super) struct Announcer<'w> {
    faults: MessageWriter<'w, Fault>,
    finished: Option<ResMut<'w, Messages<EpisodeFinished>>>,
    started: Option<ResMut<'w, Messages<EpisodeStarted>>>,
}

impl Announcer<'_> {
    /// Writes what happened on the tick whose episodes have just been reset.
    pub(super) fn announce(&mut self, engine: &mut Engine) {
        if !engine.shared.faults.outbox.is_empty() {
            self.faults.write_batch(engine.shared.faults.outbox.drain(..));
        }
        if let Some(messages) = &mut self.finished {
            for crowd in engine.crowds() {
                for episode in crowd.finished() {
                    messages.write(EpisodeFinished { behavior: crowd.id, episode });
                }
            }
        }
        if let Some(messages) = &mut self.started {
            for crowd in engine.crowds() {
                for episode in crowd.starting() {
                    messages.write(EpisodeStarted { behavior: crowd.id, episode });
                }
            }
        }
    }
}
