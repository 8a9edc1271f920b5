//! The system parameter for rewards, episodes, requests and each agent's own settings.

use crate::crowd::groups::NO_GROUP;
use crate::crowd::roster::Flags;
use crate::crowd::{Crowd, Plan, Shared};
use crate::error::{Error, Result};
use crate::{Agent, BehaviorId, Engine, Episode, EpisodeStart, FaultKind};
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParam;
use std::ops::{Deref, DerefMut};

impl Engine {
    #[inline]
    pub(crate) fn agent<B>(&self, agent: &Agent<B>) -> Option<(&Crowd, usize)> {
        Some((self.crowd(agent.behavior_id())?, agent.slot()?))
    }

    #[inline]
    pub(crate) fn agent_mut<B>(
        &mut self,
        agent: &Agent<B>,
    ) -> Option<(&mut Crowd, &mut Shared, usize)> {
        let (crowd, shared) = self.crowd_mut(agent.behavior_id())?;
        Some((crowd, shared, agent.slot()?))
    }

    /// An agent, once its behaviour has grown to what `wanted` makes of its plan.
    fn agent_with_room<B>(
        &mut self,
        agent: &Agent<B>,
        wanted: impl FnOnce(&Crowd) -> Result<Plan>,
    ) -> Result<(&mut Crowd, usize)> {
        let (crowd, slot) = self.agent(agent).ok_or(Error::UnknownAgent)?;
        let plan = wanted(crowd)?;
        if plan != crowd.plan {
            let (crowd, shared, headroom) = self.growing(agent.behavior_id())?;
            crowd.provision(plan, shared, headroom)?;
        }
        Ok((self.crowd_mut(agent.behavior_id()).ok_or(Error::UnknownAgent)?.0, slot))
    }

    /// A behaviour's episodes that finished on this tick. Read it from Reset on.
    pub fn finished_episodes(&self, behavior: BehaviorId) -> impl Iterator<Item = Episode> + '_ {
        self.crowd(behavior).into_iter().flat_map(Crowd::finished)
    }

    /// A behaviour's agents that begin an episode on this tick, by id. Read it from Reset on.
    pub fn starting_episodes(
        &self,
        behavior: BehaviorId,
    ) -> impl Iterator<Item = EpisodeStart> + '_ {
        self.crowd(behavior).into_iter().flat_map(Crowd::starting)
    }
}

/// Rewards agents, ends their episodes, and changes their settings, for any behaviour.
///
/// It dereferences to the [`Engine`]. A method that returns no error ignores an agent that has
/// not joined a behaviour.
///
/// ```
/// # use {bevy_ecs::prelude::*, throng::prelude::*};
/// # struct Ball;
/// # #[derive(Component)] struct Height(f32);
/// fn reward(mut agents: Agents, balls: Query<(&Agent<Ball>, &Height)>) {
///     for (agent, height) in &balls {
///         agents.reward(agent, height.0.signum());
///         if height.0 < 0.0 {
///             agents.end_episode(agent);
///         }
///     }
/// }
///
/// fn reset(agents: Agents, mut heights: Query<&mut Height>) -> Result {
///     for start in agents.starting::<Ball>() {
///         heights.get_mut(start.entity)?.0 = 4.0;
///     }
///     Ok(())
/// }
/// ```
#[derive(SystemParam)]
pub struct Agents<'w> {
    engine: ResMut<'w, Engine>,
}

impl Deref for Agents<'_> {
    type Target = Engine;

    #[inline]
    fn deref(&self) -> &Engine {
        &self.engine
    }
}

impl DerefMut for Agents<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Engine {
        self.engine.bypass_change_detection()
    }
}

/// Rewards and episodes.
impl Agents<'_> {
    /// Adds to an agent's reward. NaN or an infinity is a fault, and is ignored.
    #[inline]
    pub fn reward<B>(&mut self, agent: &Agent<B>, reward: f32) {
        match self.agent_mut(agent) {
            Some((crowd, _, slot)) if reward.is_finite() => {
                crowd.rewards[slot] += f64::from(reward)
            }
            Some((crowd, shared, slot)) => {
                shared.faults.report(crowd.fault(FaultKind::NonFiniteReward, Some(slot)))
            }
            None => {}
        }
    }

    /// Ends an agent's episode at the next Reset, because it has reached a final state.
    pub fn end_episode<B>(&mut self, agent: &Agent<B>) {
        if let Some((crowd, _, slot)) = self.agent_mut(agent) {
            crowd.end_episode(slot, Flags::ENDED);
        }
    }

    /// Cuts an agent's episode off at the next Reset, as the tick limit does.
    pub fn interrupt_episode<B>(&mut self, agent: &Agent<B>) {
        if let Some((crowd, _, slot)) = self.agent_mut(agent) {
            crowd.end_episode(slot, Flags::INTERRUPTED);
        }
    }

    /// The agents of marker `B` that begin an episode on this tick, by id. Read it from Reset on.
    pub fn starting<B: 'static>(&self) -> impl Iterator<Item = EpisodeStart> + '_ {
        self.starting_episodes(self.behavior::<B>().unwrap_or(BehaviorId::NONE))
    }

    /// The episodes of marker `B` that finished on this tick. Read it from Reset on.
    pub fn finished<B: 'static>(&self) -> impl Iterator<Item = Episode> + '_ {
        self.finished_episodes(self.behavior::<B>().unwrap_or(BehaviorId::NONE))
    }

    /// An agent's reward so far in this episode.
    pub fn episode_reward<B>(&self, agent: &Agent<B>) -> Option<f32> {
        self.agent(agent).map(|(crowd, slot)| crowd.rewards[slot] as f32)
    }

    /// The length so far of an agent's episode.
    pub fn episode_ticks<B>(&self, agent: &Agent<B>) -> Option<u64> {
        self.agent(agent).map(|(crowd, slot)| crowd.episode_length(slot, self.tick()))
    }
}

/// Teams and groups. A group may span behaviours.
impl Agents<'_> {
    /// An agent's team.
    pub fn team<B>(&self, agent: &Agent<B>) -> Option<u16> {
        self.agent(agent).map(|(crowd, slot)| crowd.teams[slot])
    }

    /// Moves an agent to a team.
    pub fn set_team<B>(&mut self, agent: &Agent<B>, team: u16) {
        if let Some((crowd, _, slot)) = self.agent_mut(agent) {
            crowd.teams[slot] = team;
        }
    }

    /// An agent's group, if it is in one.
    pub fn group<B>(&self, agent: &Agent<B>) -> Option<u32> {
        self.agent(agent)
            .map(|(crowd, slot)| crowd.groups.get(slot).group)
            .filter(|&group| group != NO_GROUP)
    }

    /// Moves an agent to a group, or with 0 out of its group.
    ///
    /// # Errors
    /// If the agent has not joined, or the behaviour's first group passes the memory limit.
    pub fn set_group<B>(&mut self, agent: &Agent<B>, group: u32) -> Result<(), Error> {
        let (crowd, slot) =
            self.agent_with_room(agent, |crowd| Ok(Plan { has_groups: true, ..crowd.plan }))?;
        crowd.groups.assign(slot, group);
        Ok(())
    }

    fn for_each_member(
        &mut self,
        group: u32,
        mut visit: impl FnMut(&mut Crowd, &mut Shared, usize),
    ) {
        let Engine { crowds, shared, .. } = &mut **self;
        for crowd in crowds.iter_mut().flatten() {
            let mut next = crowd.groups.first(group);
            while let Some(slot) = next {
                next = crowd.groups.after(slot);
                visit(crowd, shared, slot);
            }
        }
    }

    /// Adds to the group reward of each present member. It is kept apart from their own rewards.
    pub fn reward_group(&mut self, group: u32, reward: f32) {
        self.for_each_member(group, |crowd, shared, slot| match crowd.groups.get_mut(slot) {
            Some(member) if reward.is_finite() => member.reward += f64::from(reward),
            _ => shared.faults.report(crowd.fault(FaultKind::NonFiniteReward, Some(slot))),
        });
    }

    /// Ends the episode of each member of a group.
    pub fn end_group_episode(&mut self, group: u32) {
        self.for_each_member(group, |crowd, _, slot| crowd.end_episode(slot, Flags::ENDED));
    }

    /// Interrupts the episode of each member of a group.
    pub fn interrupt_group_episode(&mut self, group: u32) {
        self.for_each_member(group, |crowd, _, slot| crowd.end_episode(slot, Flags::INTERRUPTED));
    }
}

/// When and how an agent decides.
impl Agents<'_> {
    /// An agent's id, which is unique within its behaviour and never changes.
    pub fn id<B>(&self, agent: &Agent<B>) -> Option<u64> {
        self.agent(agent).map(|(crowd, slot)| crowd.roster[slot].id)
    }

    /// Makes an agent due at the next Select, or once its decision in flight has landed.
    /// Requests made before it is served count as one.
    pub fn request_decision<B>(&mut self, agent: &Agent<B>) {
        if let Some((crowd, shared, slot)) = self.agent_mut(agent) {
            crowd.request(slot, shared);
        }
    }

    /// Gives an agent a period of its own, or with `None` lets it decide only on request.
    /// Setting the period that it already has costs almost nothing.
    ///
    /// # Errors
    /// If the period is out of range or below the latency, or needs memory past the limit.
    pub fn set_period<B>(
        &mut self,
        agent: &Agent<B>,
        period: impl Into<Option<u32>>,
    ) -> Result<(), Error> {
        let period = period.into();
        let (crowd, slot) = self.agent_with_room(agent, |crowd| {
            crowd.timing.check_period(period)?;
            Ok(crowd.plan.with_own_period(period))
        })?;
        crowd.roster[slot].flags |= Flags::OWN_PERIOD;
        if u32::from(crowd.roster[slot].period) != period.unwrap_or(0) {
            crowd.change_period(slot, period);
        }
        Ok(())
    }

    /// Takes back an agent's own period, so that it follows its behaviour's again.
    pub fn reset_period<B>(&mut self, agent: &Agent<B>) {
        if let Some((crowd, _, slot)) = self.agent_mut(agent) {
            crowd.roster[slot].flags -= Flags::OWN_PERIOD;
            if u32::from(crowd.roster[slot].period) != crowd.timing.period.unwrap_or(0) {
                crowd.change_period(slot, crowd.timing.period);
            }
        }
    }

    /// Under a cap or a budget, serves an agent as if it had been due `priority` ticks earlier.
    pub fn set_priority<B>(&mut self, agent: &Agent<B>, priority: u8) {
        if let Some((crowd, _, slot)) = self.agent_mut(agent) {
            crowd.set_priority(slot, priority);
        }
    }

    /// Stops or restarts an agent's decisions and its episode's clock. It keeps its last action
    /// and its memory, and a decision in flight is dropped. Bevy's `Disabled` does the same.
    pub fn set_paused<B>(&mut self, agent: &Agent<B>, is_paused: bool) {
        if let Some((crowd, shared, slot)) = self.agent_mut(agent) {
            crowd.set_idle(slot, Flags::PAUSED, is_paused, shared);
        }
    }

    /// Moves an agent to another of its behaviour's policies, and clears its recurrent memory.
    ///
    /// # Errors
    /// If the agent has not joined, or the behaviour has no policy of this name.
    pub fn use_policy<B>(&mut self, agent: &Agent<B>, name: &str) -> Result<(), Error> {
        let (crowd, _, slot) = self.agent_mut(agent).ok_or(Error::UnknownAgent)?;
        crowd.use_policy(slot, crowd.policy_index(name)?);
        Ok(())
    }
}
