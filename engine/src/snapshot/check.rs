//! Checks a snapshot against the world before anything is changed. A save file may hold anything.

use super::{ChangedPolicy, SavedAgent, SavedBehavior, SavedRows, Widths};
use crate::Timing;
use crate::crowd::roster::Flags;
use crate::crowd::{Crowd, Plan, Shared};
use crate::error::{Error, Result};
use crate::observe::all_finite;

/// No real run gets this far, and sums of smaller ticks cannot overflow.
pub(super) const LAST_TICK: u64 = 1 << 60;

/// How a saved behaviour maps onto the live one.
pub(super) struct Fit {
    /// The slot of each saved agent.
    pub(super) slots: Vec<usize>,
    /// For each saved policy, the live one, and whether it is unchanged.
    pub(super) policies: Vec<(u8, bool)>,
    pub(super) plan: Plan,
}

impl SavedRows {
    fn is_sound(&self, rows: usize, widths: &Widths) -> bool {
        let holds = |len: usize, width: usize| rows.checked_mul(width) == Some(len);
        let floats = [
            (&self.continuous, widths.continuous),
            (&self.extras, widths.extras),
            (&self.memory, widths.memory),
        ];
        floats.into_iter().all(|(values, width)| holds(values.len(), width) && all_finite(values))
            && holds(self.discrete.len(), widths.branches.len())
            && self
                .discrete
                .iter()
                .zip(widths.branches.iter().cycle())
                .all(|(&choice, &size)| (choice as usize) < size)
    }
}

impl SavedAgent {
    fn is_sound(&self, saved: &SavedBehavior, tick: u64) -> bool {
        let flags = Flags::from_bits_retain(self.flags);
        let is_scheduled = flags.contains(Flags::PLACED) || self.due.is_some();
        Flags::SAVED.contains(flags)
            && !(is_scheduled && flags.intersects(Flags::IDLE))
            && usize::from(self.policy) < saved.policies.len()
            && u32::from(self.period) <= Timing::MAX_PERIOD
            && self.phase < self.period.max(1)
            && self.due.is_none_or(|due| due <= tick + 1 + u64::from(Timing::MAX_PERIOD))
            && self.episode_ticks <= tick
            && self.landed <= tick + 1
            && u64::from(self.delay) <= self.landed
            && f64::from_bits(self.reward_bits).is_finite()
            && f64::from_bits(self.group_reward_bits).is_finite()
    }
}

impl SavedBehavior {
    fn is_sound(&self, tick: u64) -> bool {
        let mut flying: Vec<u64> = self
            .flights
            .iter()
            .flat_map(|flight| flight.agents.iter().chain(&flight.failed))
            .copied()
            .collect();
        flying.sort_unstable();
        let can_fly = |id: &u64| {
            let agent = self
                .agents
                .binary_search_by_key(id, |agent| agent.id)
                .map(|index| &self.agents[index]);
            agent.is_ok_and(|agent| {
                agent.due.is_none() && !Flags::from_bits_retain(agent.flags).intersects(Flags::IDLE)
            })
        };
        let frame_width: usize = self.widths.stacked.iter().map(|field| field.1).sum();
        self.agents.is_sorted_by(|first, second| first.id < second.id)
            && self.agents.iter().all(|agent| agent.is_sound(self, tick))
            && self.state.is_sound(self.agents.len(), &self.widths)
            && Some(self.frames.len()) == self.agents.len().checked_mul(frame_width)
            && all_finite(&self.frames)
            && flying.is_sorted_by(|first, second| first < second)
            && flying.iter().all(can_fly)
            && self.flights.len() <= 2 * Timing::MAX_LATENCY as usize
            && self.flights.iter().all(|flight| {
                let horizon = tick + 1..=tick + u64::from(Timing::MAX_LATENCY);
                flight.observed <= tick
                    && flight.due.is_none_or(|due| horizon.contains(&due))
                    && flight.results.is_sound(flight.agents.len(), &self.widths)
            })
    }

    pub(super) fn fit(
        &self,
        crowd: &Crowd,
        shared: &Shared,
        tick: u64,
        on_change: ChangedPolicy,
    ) -> Result<Fit> {
        let name = &self.name;
        let refuse = |cause: String| Error::Snapshot { cause };
        let widths = Widths { memory: self.widths.memory, ..crowd.widths() };
        if widths != self.widths {
            return Err(refuse(format!(
                "the behaviour `{name}` was saved with {}, but has {}",
                describe(&self.widths),
                describe(&widths)
            )));
        }
        if !self.is_sound(tick) {
            return Err(refuse(format!("its data for the behaviour `{name}` is damaged")));
        }
        let timing = Timing::from(self.timing);
        shared
            .check_timing(&timing)
            .map_err(|cause| refuse(format!("in the behaviour `{name}`, {cause}")))?;

        let mut policies = Vec::new();
        for (policy, fingerprint) in &self.policies {
            let index = crowd.policy_index(policy).ok();
            let is_same = index.is_some_and(|index| {
                crowd.policies[usize::from(index)].1.policy.fingerprint() == *fingerprint
            });
            let is_used =
                || self.agents.iter().any(|agent| usize::from(agent.policy) == policies.len());
            if !is_same && on_change == ChangedPolicy::Refuse && is_used() {
                return Err(Error::PolicyChanged {
                    behavior: name.clone(),
                    policy: policy.clone(),
                });
            }
            policies.push((index.unwrap_or(0), is_same));
        }

        let missing = |id| {
            refuse(format!(
                "the behaviour `{name}` has no agent with the id {id}; spawn each of `Snapshot::agent_ids` first"
            ))
        };
        let slots = self
            .agents
            .iter()
            .map(|agent| crowd.roster.find(agent.id).ok_or_else(|| missing(agent.id)))
            .collect::<Result<_>>()?;

        let mut plan = crowd.plan;
        for agent in &self.agents {
            let flags = Flags::from_bits_retain(agent.flags);
            plan.has_groups |= agent.group != 0 || agent.group_reward_bits != 0;
            if flags.contains(Flags::OWN_PERIOD) {
                plan = plan.with_own_period(Some(agent.period.into()).filter(|&period| period > 0));
            }
        }
        plan.batches = plan.batches.max(self.flights.len());
        plan.rows = self
            .flights
            .iter()
            .map(|flight| flight.agents.len() + flight.failed.len())
            .fold(plan.rows, usize::max);
        Ok(Fit { slots, policies, plan: plan.fitted(&timing, shared) })
    }
}

fn describe(Widths { stacked, continuous, branches, extras, .. }: &Widths) -> String {
    format!(
        "{continuous} continuous actions, branches {branches:?}, {extras} extra outputs and stacked frames {stacked:?}"
    )
}
