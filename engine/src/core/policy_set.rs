//! A behaviour's named policies, and which of them can decide.

use super::Capacity;
use crate::batch::{Difficulty, LoadedPolicy, PolicyStamp};
use crate::error::{Error, Refusal, Result};
use crate::memory::MemoryUse;
use std::sync::Arc;
use throng_policies::text;

/// The name of the policy that [`Behavior::policy`](crate::Behavior::policy) sets.
pub(crate) const DEFAULT_POLICY: &str = "default";
/// An agent's record has one byte for its policy.
pub(super) const MAX_POLICIES: usize = 256;

struct NamedPolicy {
    name: String,
    loaded: Arc<LoadedPolicy>,
    stamp: PolicyStamp,
    difficulty: Difficulty,
}

/// Policies keep their indices for the life of the behaviour. The default one, if any, is first.
#[derive(Default)]
pub(crate) struct PolicySet {
    policies: Vec<NamedPolicy>,
    /// While the default policy is learning, this takes the next weights, and the two change places.
    spare: Option<Arc<LoadedPolicy>>,
    /// How many runners each has.
    runners: usize,
    /// Whether a trainer decides in place of the default policy.
    is_default_trained: bool,
}

impl PolicySet {
    /// The memory of these policies.
    pub(super) fn memory_use(&self, capacity: &Capacity) -> MemoryUse {
        memory_of(self.iter().chain(&self.spare).map(|loaded| &**loaded), capacity)
    }

    /// Their memory if `loaded` had this name, and came with this spare.
    pub(super) fn memory_use_with(
        &self,
        name: &str,
        loaded: &LoadedPolicy,
        spare: Option<&LoadedPolicy>,
        capacity: &Capacity,
    ) -> MemoryUse {
        let others = self.policies.iter().filter(|policy| policy.name != name);
        let spare = if name == DEFAULT_POLICY { spare } else { self.spare.as_deref() };
        memory_of(others.map(|policy| &*policy.loaded).chain([loaded]).chain(spare), capacity)
    }

    pub(super) fn grow(&mut self, capacity: &Capacity) {
        for loaded in self.iter().chain(&self.spare) {
            loaded.add_runners(self.runners, capacity.runners);
        }
        self.runners = capacity.runners;
    }

    /// Each policy's name and fingerprint, which is all that a snapshot holds of it.
    pub(crate) fn fingerprints(&self) -> impl Iterator<Item = (&str, u64)> {
        self.policies.iter().map(|policy| (&*policy.name, policy.loaded.policy().fingerprint()))
    }

    pub(crate) fn len(&self) -> usize {
        self.policies.len()
    }

    pub(crate) fn find(&self, name: &str) -> Option<u8> {
        let index = self.policies.iter().position(|policy| policy.name == name)?;
        Some(index as u8)
    }

    /// Like [`Self::find`], with an error that lists the names.
    pub(crate) fn index_of(&self, name: &str) -> Result<u8> {
        self.find(name).ok_or_else(|| {
            let names = self.policies.iter().map(|policy| policy.name.as_str());
            Error::invalid(Refusal::UnknownName, text::unknown("policy", name, names))
        })
    }

    pub(crate) fn get(&self, index: u8) -> &Arc<LoadedPolicy> {
        &self.policies[usize::from(index)].loaded
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<LoadedPolicy>> {
        self.policies.iter().map(|policy| &policy.loaded)
    }

    /// Each policy's name and difficulty.
    pub(crate) fn difficulties(&self) -> impl Iterator<Item = (&str, Difficulty)> {
        self.policies.iter().map(|policy| (&*policy.name, policy.difficulty))
    }

    pub(crate) fn difficulty(&self, index: u8) -> Difficulty {
        self.policies[usize::from(index)].difficulty
    }

    pub(super) fn set_difficulty(&mut self, index: u8, difficulty: Difficulty) {
        self.policies[usize::from(index)].difficulty = difficulty;
    }

    pub(crate) fn version(&self, name: &str) -> Option<u32> {
        Some(self.policies[usize::from(self.find(name)?)].stamp.version)
    }

    /// The stamp of what decides for a policy's agents. A trainer's is the default stamp.
    pub(crate) fn stamp(&self, index: u8) -> PolicyStamp {
        if self.is_trained(index) {
            PolicyStamp::default()
        } else {
            self.policies[usize::from(index)].stamp.clone()
        }
    }

    /// Adds a policy or replaces the one of this name. Returns its index if the recurrent state
    /// of its agents no longer means the same.
    pub(super) fn insert(
        &mut self,
        name: &str,
        loaded: LoadedPolicy,
        spare: Option<LoadedPolicy>,
    ) -> Option<u8> {
        if name == DEFAULT_POLICY {
            spare.iter().for_each(|spare| spare.add_runners(1, self.runners));
            self.spare = spare.map(Arc::new);
        }
        loaded.add_runners(1, self.runners);
        let loaded = Arc::new(loaded);
        let own_name = loaded.policy().name().into();
        let Some(index) = self.find(name) else {
            let stamp = PolicyStamp { name: own_name, version: 1 };
            let difficulty = Difficulty::default();
            self.policies.push(NamedPolicy { name: name.to_owned(), loaded, stamp, difficulty });
            return None;
        };
        let policy = &mut self.policies[usize::from(index)];
        let is_same = policy.loaded.policy().fingerprint() == loaded.policy().fingerprint()
            && policy.loaded.recurrent_size() == loaded.recurrent_size();
        let version = policy.stamp.version.saturating_add(1);
        policy.stamp = PolicyStamp { name: own_name, version };
        policy.loaded = loaded;
        if is_same { None } else { Some(index) }
    }

    /// Makes the newest policy a placeholder, whose agents wait until it is replaced.
    pub(super) fn mark_last_as_awaited(&mut self) {
        if let Some(policy) = self.policies.last_mut() {
            policy.stamp.version = 0;
        }
    }

    pub(super) fn has_awaited(&self) -> bool {
        self.policies.iter().any(|policy| policy.stamp.version == 0)
    }

    /// Whether there is anything to decide for a policy's agents.
    pub(super) fn is_ready(&self, index: u8) -> bool {
        self.policies[usize::from(index)].stamp.version > 0 || self.is_trained(index)
    }

    pub(crate) fn has_default(&self) -> bool {
        self.find(DEFAULT_POLICY) == Some(0)
    }

    pub(super) fn set_default_trained(&mut self, is_trained: bool) {
        self.is_default_trained = is_trained;
    }

    /// Whether a trainer decides in place of this policy.
    pub(crate) fn is_trained(&self, index: u8) -> bool {
        index == 0 && self.is_default_trained
    }
}

/// For a default policy that is learning.
#[cfg(feature = "play_learning")]
impl PolicySet {
    pub(crate) fn has_spare(&self) -> bool {
        self.spare.is_some()
    }

    /// Whether a batch still has rows on the spare, from when it was the default policy.
    pub(super) fn is_spare_in_use(&self) -> bool {
        self.spare.as_ref().is_some_and(|spare| Arc::strong_count(spare) > 1)
    }

    pub(super) fn swap_in_spare(&mut self) {
        if let Some((policy, spare)) = self.policies.first_mut().zip(self.spare.as_mut()) {
            std::mem::swap(&mut policy.loaded, spare);
            policy.stamp.version = policy.stamp.version.saturating_add(1);
        }
    }
}

fn memory_of<'a>(
    policies: impl Iterator<Item = &'a LoadedPolicy>,
    capacity: &Capacity,
) -> MemoryUse {
    let each = policies.map(|loaded| MemoryUse {
        weights: loaded.weight_bytes(),
        scratch: loaded.runner_bytes().saturating_mul(capacity.runners),
        ..MemoryUse::default()
    });
    each.fold(MemoryUse::default(), MemoryUse::plus)
}
