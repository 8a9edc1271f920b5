//! The system parameter for rewards, episodes, requests and each agent's own settings.

use crate::core::{AgentMut, BehaviorState, IdleReason};
use crate::error::Error;
use crate::pool::lock;
use crate::{Agent, BehaviorId, Engine, Episode, EpisodeStart, Outcome};
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParam;
use std::ops::{Deref, DerefMut};
use std::sync::Mutex;

/// Rewarding this many takes some 30 µs, which is about as long as waking a worker.
const AGENTS_IN_A_CHUNK: usize = 32_768;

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

impl Agents<'_> {
    /// An agent's behaviour and slot, if it has joined one.
    #[inline]
    fn find<B>(&self, agent: &Agent<B>) -> Option<(&BehaviorState, usize)> {
        let (behavior, slot) = agent.place()?;
        Some((self.state(behavior)?, slot))
    }

    #[inline]
    fn find_mut<B>(&mut self, agent: &Agent<B>) -> Option<AgentMut<'_>> {
        agent.in_engine(self)
    }
}

/// Rewards and episodes.
impl Agents<'_> {
    /// Adds to an agent's reward. NaN or an infinity is a fault, and is ignored.
    #[inline]
    pub fn reward<B>(&mut self, agent: &Agent<B>, reward: f32) {
        if let Some(mut agent) = self.find_mut(agent) {
            agent.add_reward(reward);
        }
    }

    /// Adds `reward(index)` to each of a table's `agents`, as `contiguous_iter` gives them. Idle
    /// workers help when there are many.
    ///
    /// ```
    /// # use {bevy_ecs::prelude::*, throng::prelude::*};
    /// # struct Ball;
    /// # #[derive(Component)] struct Height(f32);
    /// fn reward(mut agents: Agents, balls: Query<(&Agent<Ball>, &Height)>) -> Result {
    ///     for (table, heights) in balls.contiguous_iter()? {
    ///         agents.reward_table(table, |index| heights[index].0.signum());
    ///     }
    ///     Ok(())
    /// }
    /// ```
    pub fn reward_table<B>(&mut self, agents: &[Agent<B>], reward: impl Fn(usize) -> f32 + Sync) {
        let engine: &Engine = self;
        let bad_rewards = Mutex::new(Vec::new());
        engine.pool().for_each(agents.chunks(AGENTS_IN_A_CHUNK).enumerate(), |(chunk, agents)| {
            let first = chunk * AGENTS_IN_A_CHUNK;
            let reject = |index, bad| lock(&bad_rewards).push((first + index, bad));
            add_rewards(engine, agents, |index| reward(first + index), reject);
        });
        let mut bad_rewards = lock(&bad_rewards);
        bad_rewards.sort_unstable_by_key(|&(index, _)| index);
        for &(index, bad) in bad_rewards.iter() {
            self.reward(&agents[index], bad);
        }
    }

    /// Ends an agent's episode at the next Reset, because it has reached a final state.
    pub fn end_episode<B>(&mut self, agent: &Agent<B>) {
        if let Some(mut agent) = self.find_mut(agent) {
            agent.end_episode(Outcome::Ended);
        }
    }

    /// Cuts an agent's episode off at the next Reset, as the tick limit does.
    pub fn interrupt_episode<B>(&mut self, agent: &Agent<B>) {
        if let Some(mut agent) = self.find_mut(agent) {
            agent.end_episode(Outcome::Interrupted);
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
        let (behavior, slot) = self.find(agent)?;
        Some(behavior.episodes().reward(slot) as f32)
    }

    /// The length so far of an agent's episode. In a terminal observation, it is the whole length.
    pub fn episode_ticks<B>(&self, agent: &Agent<B>) -> Option<u64> {
        let (behavior, slot) = self.find(agent)?;
        Some(behavior.episodes().length(slot, self.tick()))
    }
}

/// Adds the rewards that are finite, and hands the others to `reject`.
#[inline]
fn add_rewards<B>(
    engine: &Engine,
    agents: &[Agent<B>],
    reward: impl Fn(usize) -> f32,
    reject: impl Fn(usize, f32),
) {
    let mut index = 0;
    while let Some(agent) = agents.get(index) {
        let behavior = agent.behavior_id();
        let Some(state) = engine.state(behavior) else {
            index += 1;
            continue;
        };
        let rewards = state.episodes().rewards();
        for agent in agents[index..].iter().take_while(|agent| agent.behavior_id() == behavior) {
            let reward = reward(index);
            if !reward.is_finite() {
                reject(index, reward);
            } else if let Some(slot) = agent.slot() {
                rewards.add(slot, reward);
            }
            index += 1;
        }
    }
}

/// Teams and groups. A group may span behaviours.
impl Agents<'_> {
    /// An agent's team.
    pub fn team<B>(&self, agent: &Agent<B>) -> Option<u16> {
        let (behavior, slot) = self.find(agent)?;
        Some(behavior.episodes().team(slot))
    }

    /// Moves an agent to a team.
    pub fn set_team<B>(&mut self, agent: &Agent<B>, team: u16) {
        if let Some(mut agent) = self.find_mut(agent) {
            agent.set_team(team);
        }
    }

    /// An agent's group, if it is in one.
    pub fn group<B>(&self, agent: &Agent<B>) -> Option<u32> {
        let (behavior, slot) = self.find(agent)?;
        let group = behavior.episodes().group(slot);
        (group != 0).then_some(group)
    }

    /// Moves an agent to a group, or with 0 out of its group.
    ///
    /// # Errors
    /// If the agent has not joined, or the behaviour's first group passes the memory limit.
    pub fn set_group<B>(&mut self, agent: &Agent<B>, group: u32) -> Result<(), Error> {
        self.find_mut(agent).ok_or(Error::UnknownAgent)?.set_group(group)
    }

    /// Adds to the group reward of each present member. It is kept apart from their own rewards.
    pub fn reward_group(&mut self, group: u32, reward: f32) {
        self.for_each_member(group, |mut agent| agent.add_group_reward(reward));
    }

    /// Ends the episode of each member of a group.
    pub fn end_group_episode(&mut self, group: u32) {
        self.for_each_member(group, |mut agent| agent.end_episode(Outcome::Ended));
    }

    /// Interrupts the episode of each member of a group.
    pub fn interrupt_group_episode(&mut self, group: u32) {
        self.for_each_member(group, |mut agent| agent.end_episode(Outcome::Interrupted));
    }
}

/// When and how an agent decides.
impl Agents<'_> {
    /// An agent's id, which is unique within its behaviour and never changes.
    pub fn id<B>(&self, agent: &Agent<B>) -> Option<u64> {
        let (behavior, slot) = self.find(agent)?;
        Some(behavior.roster()[slot].id())
    }

    /// Makes an agent due at the next Select, or once its decision in flight has landed.
    /// Requests made before it is served count as one. If a fault costs an agent with no period its
    /// decision, the request stands.
    pub fn request_decision<B>(&mut self, agent: &Agent<B>) {
        if let Some(mut agent) = self.find_mut(agent) {
            agent.request_decision();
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
        self.find_mut(agent).ok_or(Error::UnknownAgent)?.set_own_period(period.into())
    }

    /// Takes back an agent's own period, so that it follows its behaviour's again.
    pub fn reset_period<B>(&mut self, agent: &Agent<B>) {
        if let Some(mut agent) = self.find_mut(agent) {
            agent.reset_period();
        }
    }

    /// Under a cap or a budget, serves an agent as if it had been due `priority` ticks earlier.
    pub fn set_priority<B>(&mut self, agent: &Agent<B>, priority: u8) {
        if let Some(mut agent) = self.find_mut(agent) {
            agent.set_priority(priority);
        }
    }

    /// Stops or restarts an agent's decisions and its episode's clock. It keeps its last action,
    /// its memory and its turn, and a decision in flight is dropped. Bevy's `Disabled` does the same.
    pub fn set_paused<B>(&mut self, agent: &Agent<B>, is_paused: bool) {
        if let Some(mut agent) = self.find_mut(agent) {
            agent.set_idle(IdleReason::Paused, is_paused);
        }
    }

    /// Moves an agent to another of its behaviour's policies, and clears its recurrent memory.
    ///
    /// # Errors
    /// If the agent has not joined, or the behaviour has no policy of this name.
    pub fn use_policy<B>(&mut self, agent: &Agent<B>, name: &str) -> Result<(), Error> {
        self.find_mut(agent).ok_or(Error::UnknownAgent)?.use_policy(name)
    }
}
