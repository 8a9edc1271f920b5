//! Agents joining and leaving a behaviour, and being paused or taken over.

use super::groups::NO_GROUP;
use super::roster::{Flags, Record};
use super::{Crowd, Plan, Shared};
use crate::AgentSetup;
use crate::error::{Result, require};
use crate::memory::Headroom;
use bevy_ecs::entity::Entity;

impl Crowd {
    /// Gives an entity a slot. Its first episode begins at the next Reset.
    pub(crate) fn join(
        &mut self,
        entity: Entity,
        setup: &AgentSetup,
        shared: &Shared,
        headroom: Headroom,
    ) -> Result<usize> {
        if let Some(id) = setup.id {
            require!(self.roster.find(id).is_none(), "another agent already has the id {id}");
        }
        let policy = setup.policy.as_deref().map_or(Ok(0), |name| self.policy_index(name))?;
        let mut wanted =
            Plan { has_groups: self.plan.has_groups || setup.group != NO_GROUP, ..self.plan };
        if let Some(period) = setup.period {
            self.timing.check_period(period)?;
            wanted = wanted.with_own_period(period);
        }
        self.provision_one_more(wanted, shared, headroom)?;

        let id = setup.id.unwrap_or_else(|| self.roster.unused_id());
        let period = setup.period.unwrap_or(self.timing.period).unwrap_or(0) as u16;
        let flags =
            if setup.period.is_some() { Flags::NEW | Flags::OWN_PERIOD } else { Flags::NEW };
        let slot = self.roster.insert(Record {
            id,
            entity,
            period,
            flags,
            priority: setup.priority,
            policy,
            ..Record::VACANT
        });
        self.teams[slot] = setup.team;
        self.groups.assign(slot, setup.group);
        self.episodes[slot] = 0;
        self.clear_episode_state(slot);
        self.unsettle(slot);
        Ok(slot)
    }

    pub(crate) fn leave(&mut self, slot: usize, shared: &mut Shared) {
        self.close_account_early(slot, shared.tick);
        self.report_last_episode(slot, shared);
        self.unplace(slot);
        self.disarm(slot);
        self.began.park(slot, 0);
        self.groups.assign(slot, NO_GROUP);
        self.roster.remove(slot);
    }

    /// Sets or clears one of the reasons for which an agent does not decide.
    pub(crate) fn set_idle(&mut self, slot: usize, reason: Flags, is_idle: bool, shared: &Shared) {
        if self.roster[slot].flags.contains(reason) == is_idle {
            return;
        }
        let length = self.episode_length(slot, shared.tick);
        self.roster[slot].flags.set(reason, is_idle);
        self.set_episode_length(slot, length, shared.tick);
        if is_idle {
            let record = &mut self.roster[slot];
            // With no period, nothing else would make up for the dropped decision.
            if record.period == 0
                && record.flags.contains(Flags::IN_FLIGHT)
                && Flags::FROZEN.contains(reason)
            {
                record.flags |= Flags::REQUESTED;
            }
            self.drop_flight(slot);
            self.unplace(slot);
            self.disarm(slot);
        } else {
            self.unsettle(slot);
        }
    }

    /// Makes sure that a decision in flight never lands.
    pub(crate) fn drop_flight(&mut self, slot: usize) {
        let record = &mut self.roster[slot];
        record.epoch = record.epoch.wrapping_add(1);
        record.flags -= Flags::IN_FLIGHT | Flags::FORGET;
    }
}
