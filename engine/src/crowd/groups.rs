//! Groups of agents that are rewarded together, as linked lists through their slots.

use crate::memory::grow;
use bevy_platform::collections::HashMap;

/// The group of an agent that is in none.
pub(crate) const NO_GROUP: u32 = 0;
const END: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
pub(crate) struct Member {
    pub(crate) group: u32,
    previous: u32,
    next: u32,
    /// The group reward of the agent's previous episode.
    pub(crate) last_reward: f32,
    /// The group reward of its current one.
    pub(crate) reward: f64,
}

/// It takes no memory in a behaviour that uses no groups.
#[derive(Default)]
pub(crate) struct Groups {
    members: Vec<Member>,
    heads: HashMap<u32, u32>,
}

impl Groups {
    pub(crate) fn grow(&mut self, slots: usize) {
        grow(&mut self.members, slots, Member::default());
    }

    pub(crate) fn get(&self, slot: usize) -> Member {
        self.members.get(slot).copied().unwrap_or_default()
    }

    pub(crate) fn get_mut(&mut self, slot: usize) -> Option<&mut Member> {
        self.members.get_mut(slot)
    }

    pub(crate) fn first(&self, group: u32) -> Option<usize> {
        self.heads.get(&group).map(|&slot| slot as usize)
    }

    pub(crate) fn after(&self, slot: usize) -> Option<usize> {
        Some(self.members[slot].next).filter(|&next| next != END).map(|next| next as usize)
    }

    pub(crate) fn assign(&mut self, slot: usize, group: u32) {
        let Member { group: old, previous, next, .. } = self.get(slot);
        if old == group {
            return;
        }
        if old != NO_GROUP {
            if next != END {
                self.members[next as usize].previous = previous;
            }
            match (previous, next) {
                (END, END) => drop(self.heads.remove(&old)),
                (END, _) => drop(self.heads.insert(old, next)),
                _ => self.members[previous as usize].next = next,
            }
        }
        let next = if group == NO_GROUP {
            END
        } else {
            self.heads.insert(group, slot as u32).unwrap_or(END)
        };
        if next != END {
            self.members[next as usize].previous = slot as u32;
        }
        self.members[slot] = Member { group, previous: END, next, ..self.members[slot] };
    }
}
