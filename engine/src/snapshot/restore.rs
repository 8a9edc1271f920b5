//! Matches a snapshot with the world before anything is changed, and then puts it back.

use super::check::MAX_TICK;
use super::save::widths_of;
use super::{
    ChangedPolicy, FIRST_VERSION, SavedBehavior, Snapshot, VERSION, Widths, check_between_ticks,
};
use crate::batch::Difficulty;
use crate::behavior_id::ByBehavior;
use crate::core::{BehaviorState, Capacity, Clock, Context, Core, IdleReason, Restorer};
use crate::error::{Error, Result};
use crate::held::{HeldActions, HeldTable};
use crate::schedule::Timing;

/// A snapshot that fits the world. Its memory has been granted, so it must be applied.
#[must_use]
pub(crate) struct Restoration<'a> {
    snapshot: &'a Snapshot,
    matches: ByBehavior<Match<'a>>,
}

/// How a saved behaviour maps onto the live one.
struct Match<'a> {
    saved: &'a SavedBehavior,
    /// The slot of each saved agent.
    slots: Vec<usize>,
    /// For each saved policy.
    policies: Vec<PolicyMatch>,
    /// For each live policy that was saved.
    difficulties: Vec<(u8, Difficulty)>,
    capacity: Capacity,
}

#[derive(Clone, Copy)]
struct PolicyMatch {
    /// The live policy that its agents are to use.
    index: u8,
    is_same: bool,
}

fn refusal(cause: String) -> Error {
    Error::Snapshot { cause }
}

impl<'a> Restoration<'a> {
    pub(crate) fn prepare(
        snapshot: &'a Snapshot,
        core: &mut Core,
        on_change: ChangedPolicy,
    ) -> Result<Self> {
        check_between_ticks(core)?;
        if !(FIRST_VERSION..=VERSION).contains(&snapshot.version) {
            return Err(refusal(format!(
                "it has format version {}; this Throng reads versions {FIRST_VERSION} to {VERSION}",
                snapshot.version
            )));
        }
        if snapshot.tick > MAX_TICK {
            return Err(refusal("its tick is damaged".into()));
        }
        let mut matches = ByBehavior::default();
        let mut memory = core.context.memory.clone();
        for saved in &snapshot.behaviors {
            let name = &saved.name;
            let Some(behavior) = core.behavior_named(name) else {
                return Err(refusal(format!("this world has no behaviour named `{name}`")));
            };
            if matches.get(behavior.id()).is_some() {
                return Err(refusal(format!(
                    "it is damaged, and has the behaviour `{name}` twice"
                )));
            }
            let found = Match::new(saved, behavior, &core.context, snapshot, on_change)?;
            behavior.request_memory(&found.capacity, &mut memory)?;
            matches.insert(behavior.id(), found);
        }
        core.context.memory = memory;
        Ok(Self { snapshot, matches })
    }

    /// The slots of a behaviour's agents that the snapshot does not have.
    pub(crate) fn unsaved_slots(&self, behavior: &BehaviorState) -> Vec<usize> {
        let roster = behavior.roster();
        let mut is_saved = vec![false; roster.used_slots().end];
        if let Some(found) = self.matches.get(behavior.id()) {
            found.slots.iter().for_each(|&slot| is_saved[slot] = true);
        }
        roster.slots().filter(|&slot| !is_saved[slot]).collect()
    }

    pub(crate) fn apply(self, core: &mut Core, held: &mut HeldActions) {
        core.context.clock = Clock::after(self.snapshot.tick);
        core.context.seed = self.snapshot.seed;
        held.set_tick(self.snapshot.tick);
        for behavior in core.behaviors.values_mut() {
            let held = held.of_mut(behavior.id());
            let unsaved = self.unsaved_slots(behavior);
            let mut restorer = match self.matches.get(behavior.id()) {
                Some(found) => found.restore(behavior, &mut core.context, held),
                None => {
                    let timing = behavior.timing();
                    Restorer::new(behavior, &mut core.context, timing)
                }
            };
            for slot in unsaved {
                restorer.start_over(slot);
                held.clear(slot);
            }
        }
    }
}

impl<'a> Match<'a> {
    fn new(
        saved: &'a SavedBehavior,
        behavior: &BehaviorState,
        context: &Context,
        snapshot: &Snapshot,
        on_change: ChangedPolicy,
    ) -> Result<Self> {
        let name = &saved.name;
        let widths = Widths { memory: saved.widths.memory, ..widths_of(behavior) };
        if widths != saved.widths {
            return Err(refusal(format!(
                "the behaviour `{name}` was saved with {}, but has {}",
                describe(&saved.widths),
                describe(&widths)
            )));
        }
        if !saved.is_valid(snapshot.tick) {
            return Err(refusal(format!("its data for the behaviour `{name}` is damaged")));
        }
        let timing = Timing::from(saved.timing);
        let in_behavior = |cause| refusal(format!("in the behaviour `{name}`, {cause}"));
        context.check_timing(&timing).map_err(in_behavior)?;
        let policies = match_policies(saved, behavior, on_change)?;
        let difficulties = match_difficulties(snapshot, saved, behavior).map_err(in_behavior)?;

        let slot_of = |id| {
            behavior.roster().find(id).ok_or_else(|| {
                refusal(format!(
                    "the behaviour `{name}` has no agent with the id {id}; spawn each of `Snapshot::agent_ids` first"
                ))
            })
        };
        let slots = saved.agents.iter().map(|agent| slot_of(agent.id)).collect::<Result<_>>()?;
        let capacity = capacity_for(saved, behavior.capacity()).fitted(&timing, context);
        Ok(Self { saved, slots, policies, difficulties, capacity })
    }

    fn restore<'b>(
        &self,
        behavior: &'b mut BehaviorState,
        context: &'b mut Context,
        held: &mut HeldTable,
    ) -> Restorer<'b> {
        let saved = self.saved;
        // Whether an entity is disabled is the world's to say.
        let is_disabled = |&slot: &usize| behavior.roster()[slot].is_idle_for(IdleReason::Disabled);
        let disabled: Vec<bool> = self.slots.iter().map(is_disabled).collect();
        let frames_width = behavior.layout().history_width();

        let mut restorer = Restorer::new(behavior, context, saved.timing.into());
        restorer.settings(self.capacity, saved.greedy, saved.next_id);
        for &(policy, difficulty) in &self.difficulties {
            restorer.difficulty(policy, difficulty);
        }
        for (index, (agent, &slot)) in saved.agents.iter().zip(&self.slots).enumerate() {
            let mut state = agent.state();
            state.record.policy = self.policies[usize::from(agent.policy)].index;
            let (action, recurrent) = saved.state.row(index, &saved.widths);
            let frames = &saved.frames[index * frames_width..][..frames_width];
            restorer.agent(slot, &state, recurrent, frames);
            held.set(slot, action, agent.landed, agent.delay);
        }
        for flight in &saved.flights {
            let result = |index| Some(flight.results.row(index, &saved.widths));
            let good = flight.agents.iter().enumerate().map(|(index, &id)| (id, result(index)));
            let failed = flight.failed.iter().map(|&id| (id, None));
            restorer.batch(flight.observed, flight.due, good.chain(failed));
        }
        for (index, (agent, &slot)) in saved.agents.iter().zip(&self.slots).enumerate() {
            let has_same_policy = self.policies[usize::from(agent.policy)].is_same;
            restorer.finish_agent(slot, disabled[index], has_same_policy);
        }
        restorer
    }
}

fn match_policies(
    saved: &SavedBehavior,
    behavior: &BehaviorState,
    on_change: ChangedPolicy,
) -> Result<Vec<PolicyMatch>> {
    let live = behavior.policies();
    let mut matches = Vec::new();
    for (saved_index, (name, fingerprint)) in saved.policies.iter().enumerate() {
        let index = live.find(name);
        let is_same =
            index.is_some_and(|index| live.get(index).policy().fingerprint() == *fingerprint);
        let is_used = || saved.agents.iter().any(|agent| usize::from(agent.policy) == saved_index);
        if !is_same && on_change == ChangedPolicy::Refuse && is_used() {
            return Err(Error::PolicyChanged {
                behavior: saved.name.clone(),
                policy: name.clone(),
            });
        }
        matches.push(PolicyMatch { index: index.unwrap_or(0), is_same });
    }
    Ok(matches)
}

fn match_difficulties(
    snapshot: &Snapshot,
    saved: &SavedBehavior,
    behavior: &BehaviorState,
) -> Result<Vec<(u8, Difficulty)>> {
    let live = behavior.policies();
    let mut difficulties = Vec::new();
    for (name, _) in &saved.policies {
        let Some(index) = live.find(name) else { continue };
        let difficulty = snapshot.difficulty(&saved.name, name);
        difficulty.check(live.get(index).policy(), behavior.spec())?;
        difficulties.push((index, difficulty));
    }
    Ok(difficulties)
}

/// Raises `capacity` to hold the saved groups, periods and batches.
fn capacity_for(saved: &SavedBehavior, mut capacity: Capacity) -> Capacity {
    for agent in &saved.agents {
        capacity.has_groups |= agent.group != 0 || agent.group_reward_bits != 0;
        let record = agent.state().record.view();
        if record.has_own_period() {
            capacity = capacity.with_own_period(record.period());
        }
    }
    capacity.batches = capacity.batches.max(saved.flights.len());
    for flight in &saved.flights {
        capacity.rows = capacity.rows.max(flight.agents.len() + flight.failed.len());
    }
    capacity
}

fn describe(Widths { stacked, continuous, branches, extras, .. }: &Widths) -> String {
    format!(
        "{continuous} continuous actions, branches {branches:?}, {extras} extra outputs and stacked frames {stacked:?}"
    )
}
