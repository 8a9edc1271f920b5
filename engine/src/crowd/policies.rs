//! A behaviour's named policies: adding them, swapping them, and choosing one for an agent.

use super::roster::Flags;
use super::{Crowd, Plan, Shared};
use crate::Latency;
use crate::batch::Mounted;
use crate::error::{Error, Result, check_range};
use crate::memory::Headroom;
use std::sync::Arc;
use throng_policies::{Policy, text};

/// The name of the policy that [`Behavior::policy`](crate::Behavior::policy) sets.
pub(crate) const DEFAULT_POLICY: &str = "default";
/// An agent's record has one byte for its policy.
pub(super) const MAX_POLICIES: usize = 256;

/// Tells apart the policies that have had one name in a behaviour.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
pub(crate) struct PolicyStamp {
    /// The policy's own name.
    #[cfg_attr(feature = "reflect", reflect(ignore))]
    pub(crate) name: Arc<str>,
    /// It is 0 while the agents wait for an asset.
    pub(crate) version: u32,
}

impl Crowd {
    pub(crate) fn policy_index(&self, name: &str) -> Result<u8> {
        let names = self.policies.iter().map(|(name, _)| name.as_str());
        let unknown = || Error::Invalid { cause: text::unknown("policy", name, names.clone()) };
        Ok(names.clone().position(|known| known == name).ok_or_else(unknown)? as u8)
    }

    pub(crate) fn policy_version(&self, name: &str) -> Option<u32> {
        let index = self.policies.iter().position(|(known, _)| known == name)?;
        Some(self.policy_stamps[index].version)
    }

    /// Adds a policy, or replaces the one of that name for every batch from now on.
    pub(crate) fn set_policy(
        &mut self,
        name: &str,
        policy: Arc<dyn Policy>,
        shared: &Shared,
        headroom: Headroom,
    ) -> Result {
        let mismatch = |cause| Error::Mismatch { behavior: self.name.to_string(), cause };
        let mounted = Mounted::new(policy, &self.spec, shared.lockstep).map_err(mismatch)?;
        let index = self.policy_index(name).map_or(self.policies.len(), usize::from);
        let policies = self.policies.len().max(index + 1);
        check_range("the number of policies in one behaviour", policies, 1..=MAX_POLICIES)?;
        let memory_size = self.plan.memory_size.max(mounted.memory_size);
        let plan = Plan { policies, memory_size, ..self.plan }.fitted(&self.timing, shared);
        let kept =
            self.policies.iter().filter(|(known, _)| known != name).map(|(_, policy)| &**policy);
        headroom.check(
            &self.name,
            self.memory_use(),
            self.memory_with(&plan, kept.chain([&mounted])),
        )?;

        self.allocate(plan, shared);
        mounted.add_seats(1, plan.seats);
        self.warn_of_other_timing(&*mounted.policy);
        self.policy_stamps.resize_with(policies, PolicyStamp::default);
        let stamp = &mut self.policy_stamps[index];
        (stamp.name, stamp.version) =
            (mounted.policy.name().into(), stamp.version.saturating_add(1));
        let Some((_, old)) = self.policies.get_mut(index) else {
            self.policies.push((name.to_owned(), Arc::new(mounted)));
            return Ok(());
        };
        let is_same = (old.policy.fingerprint(), old.memory_size)
            == (mounted.policy.fingerprint(), mounted.memory_size);
        *old = Arc::new(mounted);
        if !is_same && memory_size > 0 {
            for slot in self.roster.span() {
                if usize::from(self.roster[slot].policy) == index {
                    self.forget(slot);
                }
            }
        }
        Ok(())
    }

    /// Whether a trainer decides in place of this policy.
    pub(crate) fn is_trained(&self, policy: u8) -> bool {
        policy == 0 && self.ledger.as_ref().is_some_and(|ledger| ledger.is_trained)
    }

    pub(crate) fn use_policy(&mut self, slot: usize, policy: u8) {
        if std::mem::replace(&mut self.roster[slot].policy, policy) != policy {
            self.forget(slot);
        }
    }

    /// Clears an agent's memory, and ignores any that is on its way back.
    pub(crate) fn forget(&mut self, slot: usize) {
        self.memory.clear(slot);
        let flags = &mut self.roster[slot].flags;
        flags.set(Flags::FORGET, flags.contains(Flags::IN_FLIGHT));
    }

    pub(super) fn warn_of_other_timing(&self, policy: &dyn Policy) {
        let warn = |what: &str, trained: u32, now: String| {
            log::warn!(
                "`{}` was trained with a {what} of {trained}, but the behaviour `{}` has {now}; it may play worse",
                policy.name(),
                self.name
            );
        };
        if let Some(period) =
            policy.trained_period().filter(|&period| Some(period) != self.timing.period)
        {
            warn(
                "period",
                period,
                self.timing.period.map_or("none".into(), |period| period.to_string()),
            );
        }
        match (policy.trained_latency(), self.timing.latency) {
            (Some(trained), Latency::Ticks(ticks)) if trained != ticks => {
                warn("latency", trained, ticks.to_string())
            }
            (Some(trained), Latency::WhenReady) => {
                warn("latency", trained, "\"when ready\"".into())
            }
            _ => {}
        }
    }
}
