//! Learning during play: a behaviour's default policy goes on learning while the game runs.
//!
//! This is not a trainer. The policy decides as any other does, and a `learner` copies rows from
//! some of its agents' `lanes` as they land. When it has a batch, an `update` runs in short steps
//! behind the decisions, and writes a spare policy, which then takes the first one's place.

mod lanes;
mod learner;
mod options;
mod saved;
mod step_timer;
mod update;

pub use learner::LearningProgress;
pub use options::PlayLearning;

use crate::batch::Batch;
use crate::behavior_id::{BehaviorId, ByBehavior};
use crate::core::{BehaviorState, Context, Core};
use crate::error::{Error, Result};
use learner::Learner;

/// The controls of a behaviour that is learning, from [`Engine::learner`](crate::Engine::learner).
pub struct PlayLearner<'a> {
    learner: &'a mut Learner,
    state: &'a mut BehaviorState,
    context: &'a Context,
}

impl PlayLearner<'_> {
    /// Stops learning, or takes it up again. The policy plays on as it is, and an update that is
    /// under way is dropped.
    pub fn set_frozen(&mut self, is_frozen: bool) {
        self.learner.set_frozen(is_frozen, self.context);
    }

    /// All that has been learnt up to the weights that are playing now, for [`Self::load`].
    pub fn save(&self) -> Vec<u8> {
        self.learner.save()
    }

    /// Goes on from what [`Self::save`] gave. Its weights play from the next Select on.
    ///
    /// # Errors
    /// If the bytes are damaged, were learnt from another model, or are of a behaviour whose fields
    /// or actions have changed. Nothing changes then.
    pub fn load(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.learner.load(bytes, self.state, self.context)
    }

    /// Forgets all that has been learnt, and goes back to the model that learning began with.
    pub fn revert(&mut self) {
        self.learner.revert(self.state, self.context);
    }
}

/// Every behaviour that is learning. The engine calls it at each point of a tick that matters.
#[derive(Default)]
pub(crate) struct Learners(ByBehavior<Learner>);

impl Learners {
    pub(crate) fn start(
        &mut self,
        id: BehaviorId,
        learning: &PlayLearning,
        core: &mut Core,
    ) -> Result {
        let (state, context) = core.behavior_mut(id)?;
        let learner = Learner::start(learning, state, context)?;
        self.remove(id, context);
        self.0.insert(id, learner);
        Ok(())
    }

    pub(crate) fn remove(&mut self, id: BehaviorId, context: &mut Context) {
        if let Some(learner) = self.0.remove(id) {
            learner.close(context);
        }
    }

    /// A learner is of no use once another policy has taken the place of its own.
    pub(crate) fn remove_if_replaced(&mut self, state: &BehaviorState, context: &mut Context) {
        if !state.policies().has_spare() {
            self.remove(state.id(), context);
        }
    }

    pub(crate) fn controls<'a>(
        &'a mut self,
        id: BehaviorId,
        core: &'a mut Core,
    ) -> Option<PlayLearner<'a>> {
        let (state, context) = core.behavior_mut(id).ok()?;
        self.remove_if_replaced(state, context);
        Some(PlayLearner { learner: self.0.get_mut(id)?, state, context })
    }

    pub(crate) fn progress(&self, state: &BehaviorState) -> Option<LearningProgress> {
        let learner = self.0.get(state.id())?;
        state.policies().has_spare().then(|| learner.progress())
    }

    /// In Collect: lands new weights if they are due.
    pub(crate) fn collect(&mut self, state: &mut BehaviorState, context: &mut Context) {
        self.remove_if_replaced(state, context);
        if let Some(learner) = self.0.get_mut(state.id()) {
            learner.land_weights(state, context);
        }
    }

    /// Call it just before a batch lands.
    pub(crate) fn take_rows(&mut self, state: &BehaviorState, batch: &Batch) {
        if let Some(learner) = self.0.get_mut(state.id()) {
            learner.take_rows(state, batch);
        }
    }

    /// At the end of Dispatch: starts the updates that are ready, and runs their slices.
    pub(crate) fn dispatch(&mut self, core: &mut Core) {
        for (id, learner) in self.0.iter_mut() {
            if let Ok((state, context)) = core.behavior_mut(id) {
                learner.advance(state, context);
            }
        }
    }

    /// Call it just before the episodes that are ending are reset.
    pub(crate) fn end_episodes(&mut self, state: &BehaviorState) {
        if let Some(learner) = self.0.get_mut(state.id()) {
            let roster = state.roster();
            let pending = roster.pending().iter().map(|&slot| slot as usize);
            pending
                .filter(|&slot| roster[slot].ending().is_some())
                .for_each(|slot| learner.end_episode(state, slot));
        }
    }

    /// Call it just before an agent leaves.
    pub(crate) fn agent_leaves(&mut self, state: &BehaviorState, slot: usize) {
        if let Some(learner) = self.0.get_mut(state.id()) {
            learner.end_episode(state, slot);
        }
    }

    /// The rows and the updates under way belong to a time that is gone.
    pub(crate) fn snapshot_restored(&mut self, context: &Context) {
        self.0.values_mut().for_each(|learner| learner.start_afresh(context));
    }
}
