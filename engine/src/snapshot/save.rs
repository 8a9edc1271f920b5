//! Reads the decision state out: whole for a snapshot, or as a hash.

use super::{
    FIRST_VERSION, SavedAgent, SavedBehavior, SavedDifficulty, SavedFlight, SavedRows, SavedTiming,
    Snapshot, VERSION, Widths, check_between_ticks,
};
use crate::batch::{Batch, Difficulty};
use crate::core::{BehaviorState, Clock, Core};
use crate::error::Result;
use crate::held::{HeldActions, HeldTable};
use crate::stats::Digest;

pub(crate) fn save(core: &mut Core, held: &HeldActions) -> Result<Snapshot> {
    check_between_ticks(core)?;
    core.behaviors.values_mut().for_each(BehaviorState::finish_batches);
    let clock = core.context.clock;
    let behaviors = core.behaviors.values();
    let behaviors =
        behaviors.map(|behavior| save_behavior(behavior, held.of(behavior.id()), clock));
    let difficulties = Vec::from_iter(core.behaviors.values().flat_map(save_difficulties));
    Ok(Snapshot {
        version: if difficulties.is_empty() { FIRST_VERSION } else { VERSION },
        tick: clock.tick(),
        seed: core.context.seed,
        behaviors: behaviors.collect(),
        difficulties,
    })
}

fn changed_difficulties(behavior: &BehaviorState) -> impl Iterator<Item = (&str, Difficulty)> {
    behavior
        .policies()
        .difficulties()
        .filter(|(_, difficulty)| *difficulty != Difficulty::default())
}

fn save_difficulties(behavior: &BehaviorState) -> impl Iterator<Item = SavedDifficulty> {
    changed_difficulties(behavior).map(|(policy, difficulty)| SavedDifficulty {
        behavior: behavior.name().to_owned(),
        policy: policy.to_owned(),
        temperature: difficulty.temperature,
        repeat_chance: difficulty.repeat_chance,
    })
}

pub(super) fn widths_of(behavior: &BehaviorState) -> Widths {
    let spec = behavior.spec();
    let stacked = behavior.layout().stacked_fields();
    Widths {
        stacked: stacked.map(|(name, width)| (name.to_owned(), width)).collect(),
        continuous: spec.actions().continuous(),
        branches: spec.actions().branches().to_vec(),
        extras: spec.extras().width(),
        memory: behavior.recurrent().state_width(),
    }
}

fn save_agent(behavior: &BehaviorState, slot: usize, held: &HeldTable, clock: Clock) -> SavedAgent {
    SavedAgent::new(behavior.save_agent(slot, clock), held.landed(slot), held.delay(slot))
}

fn save_behavior(behavior: &BehaviorState, held: &HeldTable, clock: Clock) -> SavedBehavior {
    let roster = behavior.roster();
    let widths = widths_of(behavior);
    let mut slots: Vec<_> = roster.slots().collect();
    slots.sort_unstable_by_key(|&slot| roster[slot].id());
    let mut state = SavedRows::default();
    let mut frames = Vec::new();
    for &slot in &slots {
        state.push(held.actions().row(slot), behavior.recurrent().state(slot), &widths);
        frames.extend_from_slice(behavior.recurrent().frames(slot));
    }
    let policies = behavior.policies().fingerprints();
    let batches = behavior.batches().in_flight();
    SavedBehavior {
        name: behavior.name().to_owned(),
        timing: behavior.timing().into(),
        greedy: behavior.is_greedy(),
        next_id: roster.next_id(),
        policies: policies.map(|(name, fingerprint)| (name.to_owned(), fingerprint)).collect(),
        agents: slots.iter().map(|&slot| save_agent(behavior, slot, held, clock)).collect(),
        state,
        frames,
        flights: batches.map(|batch| save_flight(behavior, batch, &widths)).collect(),
        widths,
    }
}

fn save_flight(behavior: &BehaviorState, batch: &Batch, widths: &Widths) -> SavedFlight {
    let roster = behavior.roster();
    let current = batch.rows().iter().enumerate().filter(|(_, row)| roster.is_current(row));
    let mut by_id: Vec<_> =
        current.map(|(index, row)| (roster[row.slot as usize].id(), index)).collect();
    by_id.sort_unstable();

    let mut flight = SavedFlight {
        observed: batch.observed(),
        due: batch.due(),
        agents: Vec::new(),
        results: SavedRows::default(),
        failed: Vec::new(),
    };
    let results = batch.results();
    for (id, index) in by_id {
        if batch.has_error(index) || !results.is_good(index) {
            flight.failed.push(id);
        } else {
            flight.agents.push(id);
            flight.results.push(results.action(index), results.recurrent(index), widths);
        }
    }
    flight
}

/// A sum over agents, so that it does not depend on their slots.
pub(crate) fn state_hash(core: &Core, held: &HeldActions) -> u64 {
    let clock = core.context.clock;
    let mut total = Digest::of_name("").words([clock.tick(), core.context.seed]).finish();
    for behavior in core.behaviors.values() {
        let held = held.of(behavior.id());
        total = total.wrapping_add(settings_hash(behavior));
        for slot in behavior.roster().slots() {
            total = total.wrapping_add(agent_hash(behavior, slot, held, clock));
        }
    }
    total
}

fn settings_hash(behavior: &BehaviorState) -> u64 {
    let SavedTiming { period, aligned, stagger_group, latency, max_decisions, .. } =
        behavior.timing().into();
    let timing = [period, aligned, Some(stagger_group), latency];
    let mut digest = behavior.identity().digest();
    for (policy, Difficulty { temperature, repeat_chance }) in changed_difficulties(behavior) {
        digest =
            digest.word(Digest::of_name(policy).finish()).floats(&[temperature, repeat_chance]);
    }
    digest
        .words(timing.map(|value| value.unwrap_or(u32::MAX)))
        .word(max_decisions.unwrap_or(0) as u64)
        .word(behavior.is_greedy())
        .word(behavior.roster().next_id())
        .words(behavior.policies().fingerprints().map(|(_, fingerprint)| fingerprint))
        .finish()
}

fn agent_hash(behavior: &BehaviorState, slot: usize, held: &HeldTable, clock: Clock) -> u64 {
    let agent = save_agent(behavior, slot, held, clock);
    let record = behavior.roster().save(slot);
    // A countdown that has stopped shows once the agent resumes.
    let due = if behavior.roster()[slot].expects_decision() { agent.due } else { None };
    let halves = [record.hashed_bits(), agent.team, agent.period, agent.phase];
    let packed = halves.into_iter().fold(0, |word, half| word << 16 | u64::from(half));
    let action = held.actions().row(slot);
    let recurrent_size = behavior.policies().get(agent.policy).recurrent_size();
    let digest = behavior
        .identity()
        .digest()
        .words([agent.id, packed, due.unwrap_or(0), agent.episode_ticks])
        .words([agent.reward_bits, agent.group_reward_bits, agent.landed])
        .words([agent.group, agent.decisions, agent.episode])
        .word(u32::from(agent.policy) << 8 | u32::from(agent.priority))
        .words(action.discrete.iter().copied())
        .floats(action.continuous)
        .floats(&behavior.recurrent().state(slot)[..recurrent_size]);
    behavior.hash_frames(slot, digest).finish()
}
