//! Groups of agents that are rewarded together, as linked lists through their slots.

use crate::table::grow;
use bevy_platform::collections::HashMap;

/// The group of an agent that is in none.
pub(super) const NO_GROUP: u32 = 0;
const END: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct Member {
    group: u32,
    previous: u32,
    next: u32,
    /// The group reward of the agent's previous episode.
    last_reward: f32,
    /// The group reward of its current one.
    reward: f64,
}

/// It takes no memory in a behaviour that uses no groups.
#[derive(Default)]
pub(super) struct Groups {
    members: Vec<Member>,
    heads: HashMap<u32, u32>,
}

impl Groups {
    pub(super) fn bytes(slots: usize) -> usize {
        size_of::<Member>().saturating_mul(slots)
    }

    pub(super) fn grow(&mut self, slots: usize) {
        grow(&mut self.members, slots, Member::default());
    }

    #[inline]
    fn member(&self, slot: usize) -> Member {
        self.members.get(slot).copied().unwrap_or_default()
    }

    #[inline]
    pub(super) fn group(&self, slot: usize) -> u32 {
        self.member(slot).group
    }

    #[inline]
    pub(super) fn reward(&self, slot: usize) -> f64 {
        self.member(slot).reward
    }

    pub(super) fn last_reward(&self, slot: usize) -> f32 {
        self.member(slot).last_reward
    }

    pub(super) fn set_reward(&mut self, slot: usize, reward: f64) {
        if let Some(member) = self.members.get_mut(slot) {
            member.reward = reward;
        }
    }

    pub(super) fn begin_episode(&mut self, slot: usize) {
        if let Some(member) = self.members.get_mut(slot) {
            member.last_reward = member.reward as f32;
            member.reward = 0.0;
        }
    }

    pub(super) fn first(&self, group: u32) -> Option<usize> {
        self.heads.get(&group).map(|&slot| slot as usize)
    }

    pub(super) fn after(&self, slot: usize) -> Option<usize> {
        let next = self.members[slot].next;
        (next != END).then_some(next as usize)
    }

    pub(super) fn assign(&mut self, slot: usize, group: u32) {
        let old = self.group(slot);
        if old == group {
            return;
        }
        if old != NO_GROUP {
            self.unlink(slot);
        }
        self.members[slot].group = group;
        if group != NO_GROUP {
            self.link(slot);
        }
    }

    fn unlink(&mut self, slot: usize) {
        let Member { group, previous, next, .. } = self.members[slot];
        if next != END {
            self.members[next as usize].previous = previous;
        }
        if previous != END {
            self.members[previous as usize].next = next;
        } else if next != END {
            self.heads.insert(group, next);
        } else {
            self.heads.remove(&group);
        }
    }

    /// Puts a slot at the head of its group's list.
    fn link(&mut self, slot: usize) {
        let next = self.heads.insert(self.members[slot].group, slot as u32).unwrap_or(END);
        if next != END {
            self.members[next as usize].previous = slot as u32;
        }
        self.members[slot].previous = END;
        self.members[slot].next = next;
    }
}
