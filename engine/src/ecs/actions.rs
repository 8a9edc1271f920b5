//! The system parameters that read agents' actions, and that set them by hand.

use crate::core::IdleReason;
use crate::error::{Error, Result, require};
use crate::held::{ActionRow, HeldActions, HeldTable};
use crate::observe::all_finite;
use crate::typed::ActionType;
use crate::{Agent, Engine, TypedAction};
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParam;
use smallvec::{SmallVec, smallvec};
use std::ops::Range;

/// Reads the latest action of any agent.
#[derive(SystemParam)]
pub struct Actions<'w> {
    held: Res<'w, HeldActions>,
}

impl Actions<'_> {
    /// An agent's latest action. It is `None` until the episode's first decision has landed.
    #[inline]
    pub fn get<B>(&self, agent: &Agent<B>) -> Option<Action<'_>> {
        let (behavior, slot) = agent.place()?;
        let held = self.held.get(behavior)?;
        held.has_action(slot).then_some(Action { held, slot, tick: self.held.tick() })
    }

    /// The same as the type that was given to [`Behavior::action`](crate::Behavior::action).
    ///
    /// Any other type gives `None`, and is reported once as a [`Fault`](crate::Fault).
    #[inline]
    pub fn read<A: TypedAction>(&self, agent: &Agent<impl Sized>) -> Option<A> {
        self.get(agent)?.read()
    }

    /// The actions of a table's `agents`, as `contiguous_iter` gives them, or of a part of those.
    ///
    /// Agents that were spawned one after another come as one run. Despawning breaks runs up, down to
    /// single agents. An agent with no action is in none.
    ///
    /// ```
    /// # use {bevy_ecs::prelude::*, throng::prelude::*};
    /// # struct Cart;
    /// # #[derive(Component)] struct Speed(f32);
    /// fn act(actions: Actions, mut carts: Query<(&Agent<Cart>, &mut Speed)>) -> Result {
    ///     for (table, mut speeds) in carts.contiguous_iter_mut()? {
    ///         for run in actions.runs(table) {
    ///             for (speed, push) in speeds[run.indices()].iter_mut().zip(run.continuous()) {
    ///                 speed.0 += push;
    ///             }
    ///         }
    ///     }
    ///     Ok(())
    /// }
    /// ```
    #[inline]
    pub fn runs<'a, B>(&'a self, agents: &'a [Agent<B>]) -> impl Iterator<Item = ActionRun<'a>> {
        let mut next = 0;
        std::iter::from_fn(move || {
            let (start, action) =
                (next..agents.len()).find_map(|index| Some((index, self.get(&agents[index])?)))?;
            let Action { held, slot, .. } = action;
            let behavior = agents[start].behavior_id();
            let candidates = agents[start..].iter().zip(held.has_actions_from(slot)).enumerate();
            let len = candidates
                .take_while(|&(offset, (agent, has_action))| {
                    has_action && agent.is_at(behavior, slot + offset)
                })
                .count();
            next = start + len;
            Some(ActionRun { held, start, first_slot: slot, len })
        })
    }
}

/// The actions of some agents that are next to one another in a table. See [`Actions::runs`].
#[derive(Clone, Copy)]
pub struct ActionRun<'a> {
    held: &'a HeldTable,
    start: usize,
    first_slot: usize,
    len: usize,
}

impl<'a> ActionRun<'a> {
    /// Where the agents are in the slice that was given.
    #[inline]
    pub fn indices(&self) -> Range<usize> {
        self.start..self.start + self.len
    }

    /// Each agent's action, as [`Actions::read`] gives it.
    #[inline]
    pub fn read<A: TypedAction>(&self) -> impl Iterator<Item = A> + use<'a, A> {
        let held = self.held;
        (self.first_slot..self.first_slot + self.len).map_while(|slot| held.read(slot))
    }

    /// Each agent's continuous values, end to end.
    #[inline]
    pub fn continuous(&self) -> &'a [f32] {
        self.held.actions().continuous.rows(self.first_slot..self.first_slot + self.len)
    }

    /// Each agent's choices, end to end.
    #[inline]
    pub fn discrete(&self) -> &'a [u32] {
        self.held.actions().discrete.rows(self.first_slot..self.first_slot + self.len)
    }
}

impl std::fmt::Debug for ActionRun<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter
            .debug_struct("ActionRun")
            .field("indices", &self.indices())
            .finish_non_exhaustive()
    }
}

/// One agent's action. It is held until the next decision lands, or the episode ends.
#[derive(Clone, Copy)]
pub struct Action<'a> {
    held: &'a HeldTable,
    slot: usize,
    tick: u64,
}

impl<'a> Action<'a> {
    /// The whole action, as [`Actions::read`] gives it.
    #[inline]
    pub fn read<A: TypedAction>(&self) -> Option<A> {
        self.held.read(self.slot)
    }

    /// The continuous values. They are finite.
    #[inline]
    pub fn continuous(&self) -> &'a [f32] {
        self.held.actions().continuous.row(self.slot)
    }

    /// The choice in each discrete branch. Each was allowed on [`Self::observed_tick`].
    #[inline]
    pub fn discrete(&self) -> &'a [u32] {
        self.held.actions().discrete.row(self.slot)
    }

    /// An output that was declared with [`Behavior::extra`](crate::Behavior::extra).
    pub fn extra(&self, name: &str) -> Option<&'a [f32]> {
        let columns = self.held.spec().extras().field(name)?.columns();
        Some(&self.held.actions().extras.row(self.slot)[columns])
    }

    /// Whether it landed on this tick.
    #[inline]
    pub fn is_new(&self) -> bool {
        self.held.landed(self.slot) == self.tick
    }

    /// The tick on which its observation and its mask were written.
    pub fn observed_tick(&self) -> u64 {
        self.held.landed(self.slot) - u64::from(self.held.delay(self.slot))
    }
}

impl std::fmt::Debug for Action<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter
            .debug_struct("Action")
            .field("continuous", &self.continuous())
            .field("discrete", &self.discrete())
            .finish()
    }
}

/// Lets a player or a script take an agent over. It cannot share a system with [`Actions`] or
/// [`Agents`](crate::Agents).
#[derive(SystemParam)]
pub struct Overrides<'w> {
    engine: ResMut<'w, Engine>,
    held: ResMut<'w, HeldActions>,
}

impl Overrides<'_> {
    /// Sets an agent's action now. The agent makes no decisions, and keeps this action across
    /// episodes, until [`Self::release`]. For [`Action::is_new`] to show it, set it between
    /// ticks, or in [`ThrongSystems::Override`](crate::ThrongSystems::Override).
    ///
    /// # Errors
    /// If the action does not fit the behaviour's spec, or the agent has not joined.
    pub fn set<B>(
        &mut self,
        agent: &Agent<B>,
        continuous: &[f32],
        discrete: &[u32],
    ) -> Result<(), Error> {
        // An action given between ticks is new on the next one.
        let clock = self.engine.context().clock;
        let landed = clock.tick() + u64::from(clock.is_between_ticks());
        let (behavior, slot) = agent.place().ok_or(Error::UnknownAgent)?;
        let mut agent = self.engine.agent_mut(behavior, slot).ok_or(Error::UnknownAgent)?;
        let actions = agent.actions();
        let fits = continuous.len() == actions.continuous()
            && discrete.len() == actions.branches().len()
            && discrete
                .iter()
                .zip(actions.branches())
                .all(|(&choice, &size)| (choice as usize) < size);
        require!(
            fits && all_finite(continuous),
            DoesNotFit,
            "the action {continuous:?}, {discrete:?} does not fit the behaviour `{}`, which has {actions}",
            agent.behavior_name()
        );
        agent.set_idle(IdleReason::Overridden, true);
        let held = self.held.of_mut(behavior);
        held.clear(slot);
        held.set(slot, ActionRow { continuous, discrete, extras: &[] }, landed, 0);
        Ok(())
    }

    /// The same with the type that was given to [`Behavior::action`](crate::Behavior::action).
    ///
    /// # Errors
    /// If it is of another type or is not finite, or the agent has not joined.
    pub fn set_action<B, A: TypedAction>(
        &mut self,
        agent: &Agent<B>,
        action: &A,
    ) -> Result<(), Error> {
        let state = agent.behavior().and_then(|behavior| self.engine.state(behavior));
        let state = state.ok_or(Error::UnknownAgent)?;
        require!(
            self.held.of(state.id()).has_type::<A>(),
            DoesNotFit,
            "the behaviour `{}`: {}",
            state.name(),
            ActionType::explain_mismatch(state.layout().action_type(), std::any::type_name::<A>())
        );
        let mut continuous: SmallVec<[f32; 128]> = smallvec![0.0; A::CONTINUOUS];
        let mut discrete: SmallVec<[u32; 128]> = smallvec![0; A::BRANCHES];
        action.write_parts(&mut continuous, &mut discrete);
        self.set(agent, &continuous, &discrete)
    }

    /// Gives an agent back to its policy. Its last action stays until the next decision lands.
    pub fn release<B>(&mut self, agent: &Agent<B>) {
        if let Some(mut agent) = agent.in_engine(&mut self.engine) {
            agent.set_idle(IdleReason::Overridden, false);
        }
    }
}
