//! A behaviour's id and name, and the faults that name it.

use super::Record;
use crate::behavior_id::BehaviorId;
use crate::fault::{Fault, FaultKind};
use crate::stats::Digest;
use std::fmt::Display;
use std::sync::Arc;

pub(crate) struct Identity {
    id: BehaviorId,
    name: Arc<str>,
    digest: Digest,
}

impl Identity {
    pub(super) fn new(id: BehaviorId, name: &str) -> Self {
        Self { id, name: name.into(), digest: Digest::of_name(name) }
    }

    #[inline]
    pub(crate) fn id(&self) -> BehaviorId {
        self.id
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// The name's hash. It keys random streams and checksums, which must not depend on the id.
    #[inline]
    pub(crate) fn digest(&self) -> Digest {
        self.digest
    }

    pub(crate) fn fault(&self, kind: FaultKind) -> Fault {
        Fault { behavior: Some((self.id, self.name.clone())), ..Fault::new(kind) }
    }

    pub(crate) fn agent_fault(&self, kind: FaultKind, agent: &Record) -> Fault {
        self.blame(Fault::new(kind), agent)
    }

    /// Makes a fault one of this behaviour and this agent.
    pub(crate) fn blame(&self, fault: Fault, agent: &Record) -> Fault {
        let behavior = Some((self.id, self.name.clone()));
        Fault { behavior, entity: Some(agent.entity()), agent_id: Some(agent.id()), ..fault }
    }

    /// The fault for an error that there is no caller to return to.
    pub(crate) fn refusal(&self, cause: impl Display) -> Fault {
        self.fault(FaultKind::Refused).with_detail(cause)
    }
}
