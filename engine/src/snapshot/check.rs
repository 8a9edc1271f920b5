//! Checks that a snapshot holds only what an engine could have saved. A save file may hold anything.

use super::{SavedAgent, SavedAgentState, SavedBehavior, SavedFlight, SavedRows, Widths};
use crate::observe::all_finite;
use crate::schedule::Timing;

/// No real run gets this far, and sums of smaller ticks cannot overflow.
pub(super) const MAX_TICK: u64 = 1 << 60;

impl SavedRows {
    fn is_valid(&self, rows: usize, widths: &Widths) -> bool {
        let holds = |len: usize, width: usize| rows.checked_mul(width) == Some(len);
        let floats = [
            (&self.continuous, widths.continuous),
            (&self.extras, widths.extras),
            (&self.memory, widths.memory),
        ];
        let mut choices = self.discrete.iter().zip(widths.branches.iter().cycle());
        floats.into_iter().all(|(values, width)| holds(values.len(), width) && all_finite(values))
            && holds(self.discrete.len(), widths.branches.len())
            && choices.all(|(&choice, &size)| (choice as usize) < size)
    }
}

impl SavedAgent {
    fn is_valid(&self, policies: usize, tick: u64) -> bool {
        let SavedAgentState { record, due, episode } = self.state();
        record.is_valid()
            && usize::from(record.policy) < policies
            && due.is_none_or(|due| due <= tick + 1 + u64::from(Timing::MAX_PERIOD))
            && episode.length <= tick
            && episode.reward.is_finite()
            && episode.group_reward.is_finite()
            && self.landed <= tick + 1
            && u64::from(self.delay) <= self.landed
    }

    /// An agent with a decision in flight is not idle, and Select cannot find it due.
    fn can_be_in_flight(&self) -> bool {
        let record = self.state().record.view();
        let is_armed = self.due.is_some() && record.is_placed() && record.expects_decision();
        !record.is_idle() && !is_armed
    }
}

impl SavedFlight {
    fn is_valid(&self, widths: &Widths, tick: u64) -> bool {
        let horizon = tick + 1..=tick + u64::from(Timing::MAX_LATENCY);
        self.observed <= tick
            && self.due.is_none_or(|due| horizon.contains(&due))
            && self.results.is_valid(self.agents.len(), widths)
    }
}

impl SavedBehavior {
    pub(super) fn is_valid(&self, tick: u64) -> bool {
        let frames_width: usize = self.widths.stacked.iter().map(|(_, width)| width).sum();
        self.agents.is_sorted_by(|first, second| first.id < second.id)
            && self.agents.iter().all(|agent| agent.is_valid(self.policies.len(), tick))
            && self.state.is_valid(self.agents.len(), &self.widths)
            && Some(self.frames.len()) == self.agents.len().checked_mul(frames_width)
            && all_finite(&self.frames)
            && self.flights.len() <= 2 * Timing::MAX_LATENCY as usize
            && self.flights.iter().all(|flight| flight.is_valid(&self.widths, tick))
            && self.has_valid_agents_in_flight()
    }

    fn has_valid_agents_in_flight(&self) -> bool {
        let ids = self.flights.iter().flat_map(|flight| flight.agents.iter().chain(&flight.failed));
        let mut ids: Vec<u64> = ids.copied().collect();
        ids.sort_unstable();
        let can_be_in_flight = |id: &u64| {
            let found = self.agents.binary_search_by_key(id, |agent| agent.id);
            found.is_ok_and(|index| self.agents[index].can_be_in_flight())
        };
        ids.is_sorted_by(|first, second| first < second) && ids.iter().all(can_be_in_flight)
    }
}
