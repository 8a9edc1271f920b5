//! What can be done to one agent, from its joining to its leaving.

use super::BehaviorState;
use crate::core::{Capacity, Context, IdleReason, NewRecord, Outcome};
use crate::error::{Result, require};
use crate::fault::FaultKind;
use bevy_ecs::entity::Entity;
use throng_policies::ActionSpec;

/// An agent that asks to join.
#[derive(Clone, Copy)]
pub(crate) struct NewAgent<'a> {
    pub(crate) entity: Entity,
    pub(crate) id: Option<u64>,
    pub(crate) policy: Option<&'a str>,
    /// `Some(None)` means on request.
    pub(crate) own_period: Option<Option<u32>>,
    pub(crate) priority: u8,
    pub(crate) team: u16,
    pub(crate) group: u32,
    /// Whether the game gave these settings, or they are the defaults.
    pub(crate) has_setup: bool,
}

/// One agent, with all that changing it may touch.
pub(crate) struct AgentMut<'a> {
    behavior: &'a mut BehaviorState,
    context: &'a mut Context,
    slot: usize,
}

impl<'a> AgentMut<'a> {
    #[inline]
    pub(crate) fn new(
        behavior: &'a mut BehaviorState,
        context: &'a mut Context,
        slot: usize,
    ) -> Self {
        Self { behavior, context, slot }
    }

    /// Gives an entity a slot. Its first episode begins at the next Reset.
    pub(crate) fn join(
        behavior: &'a mut BehaviorState,
        context: &'a mut Context,
        agent: NewAgent,
    ) -> Result<Self> {
        if let Some(id) = agent.id {
            require!(
                behavior.roster.find(id).is_none(),
                Duplicate,
                "another agent already has the id {id}"
            );
        }
        let policy = match agent.policy {
            Some(name) => behavior.policies.index_of(name)?,
            None => 0,
        };
        let timing = behavior.timing();
        let mut wanted = behavior.capacity;
        wanted.has_groups |= agent.group != 0;
        let mut period = timing.short_period();
        if let Some(own_period) = agent.own_period {
            timing.check_period(own_period)?;
            period = own_period.map(|period| period as u16);
            wanted = wanted.with_own_period(period);
        }
        behavior.reserve_one_more(wanted, context)?;

        let slot = behavior.roster.join(NewRecord {
            entity: agent.entity,
            id: agent.id,
            period,
            has_own_period: agent.own_period.is_some(),
            priority: agent.priority,
            policy,
            has_setup: agent.has_setup,
        });
        behavior.episodes.join(slot, agent.team, agent.group);
        behavior.recurrent.clear(slot);
        Ok(Self { behavior, context, slot })
    }

    pub(crate) fn leave(self) {
        let Self { behavior, context, slot } = self;
        if behavior.roster[slot].ending().is_some() {
            context.stats.episodes += 1;
        }
        behavior.episodes.leave(&behavior.roster[slot], slot, context.clock.tick());
        behavior.scheduler.remove(&mut behavior.roster, slot, context.clock.next_select());
        behavior.roster.leave(slot);
    }

    pub(crate) fn slot(&self) -> usize {
        self.slot
    }

    pub(crate) fn behavior_name(&self) -> &str {
        self.behavior.name()
    }

    pub(crate) fn actions(&self) -> &ActionSpec {
        self.behavior.spec().actions()
    }

    #[inline]
    pub(crate) fn add_reward(&mut self, reward: f32) {
        if reward.is_finite() {
            self.behavior.episodes.rewards().add(self.slot, reward);
        } else {
            self.report_bad_reward();
        }
    }

    pub(crate) fn add_group_reward(&mut self, reward: f32) {
        if reward.is_finite() {
            self.behavior.episodes.add_group_reward(self.slot, reward);
        } else {
            self.report_bad_reward();
        }
    }

    #[inline]
    fn report_bad_reward(&mut self) {
        #[cold]
        fn report(behavior: &BehaviorState, context: &mut Context, slot: usize) {
            let record = &behavior.roster[slot];
            context
                .faults
                .report(behavior.identity.agent_fault(FaultKind::NonFiniteReward, record));
        }
        report(self.behavior, self.context, self.slot);
    }

    pub(crate) fn end_episode(&mut self, outcome: Outcome) {
        self.behavior.roster.end_episode(self.slot, outcome);
    }

    pub(crate) fn set_team(&mut self, team: u16) {
        self.behavior.episodes.set_team(self.slot, team);
    }

    pub(crate) fn set_group(&mut self, group: u32) -> Result {
        self.reserve(Capacity { has_groups: true, ..self.behavior.capacity })?;
        self.behavior.episodes.set_group(self.slot, group);
        Ok(())
    }

    pub(crate) fn request_decision(&mut self) {
        let BehaviorState { scheduler, roster, .. } = self.behavior;
        scheduler.request(roster, self.slot, self.context.clock.next_select());
    }

    pub(crate) fn set_own_period(&mut self, period: Option<u32>) -> Result {
        self.behavior.scheduler.timing().check_period(period)?;
        let period = period.map(|period| period as u16);
        self.reserve(self.behavior.capacity.with_own_period(period))?;
        self.set_period(period, true);
        Ok(())
    }

    pub(crate) fn reset_period(&mut self) {
        self.set_period(self.behavior.scheduler.timing().short_period(), false);
    }

    fn set_period(&mut self, period: Option<u16>, is_own: bool) {
        let BehaviorState { scheduler, roster, .. } = self.behavior;
        scheduler.set_period(roster, self.slot, period, is_own, self.context.clock.next_select());
    }

    pub(crate) fn set_priority(&mut self, priority: u8) {
        let BehaviorState { scheduler, roster, .. } = self.behavior;
        scheduler.set_priority(roster, self.slot, priority);
    }

    /// Sets or clears one of the reasons for which an agent does not decide.
    pub(crate) fn set_idle(&mut self, reason: IdleReason, is_idle: bool) {
        let BehaviorState { scheduler, roster, episodes, .. } = self.behavior;
        if roster[self.slot].is_idle_for(reason) == is_idle {
            return;
        }
        let clock = self.context.clock;
        if is_idle {
            scheduler.pause(roster, self.slot, reason, clock.next_select());
        } else {
            scheduler.resume(roster, self.slot, reason, clock.next_select());
        }
        episodes.update_clock(&roster[self.slot], self.slot, clock.tick());
    }

    pub(crate) fn use_policy(&mut self, name: &str) -> Result {
        let policy = self.behavior.policies.index_of(name)?;
        if self.behavior.roster[self.slot].policy() != policy {
            self.behavior.roster.set_policy(self.slot, policy);
            self.behavior.clear_recurrent_state(self.slot);
        }
        Ok(())
    }

    fn reserve(&mut self, wanted: Capacity) -> Result {
        if wanted == self.behavior.capacity {
            return Ok(());
        }
        self.behavior.reserve(wanted, self.context)
    }
}
