//! One behaviour at run time: its agents, policies and batches. Each file is one of its jobs.

mod capacity;
mod dispatch;
mod episodes;
pub(crate) mod fields;
pub(crate) mod groups;
mod land;
mod membership;
mod placement;
mod policies;
pub(crate) mod roster;
mod select;

pub(crate) use capacity::Plan;
pub use episodes::{Episode, EpisodeStart, Outcome};
pub(crate) use fields::{FieldInfo, declare_fields};
pub(crate) use policies::{DEFAULT_POLICY, PolicyStamp};

use crate::batch::{Batch, Mounted};
use crate::fault::Faults;
use crate::inspect::Marks;
use crate::memory::Table;
use crate::pool::{Pool, Reservation};
use crate::schedule::{Backlog, CostEstimate, Stagger, Timetable};
use crate::stats::Digest;
use crate::training::Ledger;
use crate::{BehaviorId, Fault, FaultKind, Stats, Timing};
use groups::Groups;
use roster::Roster;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;
use throng_policies::Spec;

/// What all behaviours share.
pub(crate) struct Shared {
    pub(crate) pool: Pool,
    pub(crate) seed: u64,
    pub(crate) lockstep: bool,
    pub(crate) is_training: bool,
    pub(crate) max_decisions: Option<usize>,
    pub(crate) time_budget: Option<Duration>,
    /// The tick that is running, or that ran last. The first is 1.
    pub(crate) tick: u64,
    /// The first tick whose Select is still to come.
    pub(crate) next_select: u64,
    pub(crate) stats: Stats,
    pub(crate) faults: Faults,
}

impl Shared {
    /// Checks a behaviour's timing against what the whole engine is doing.
    pub(crate) fn check_timing(&self, timing: &Timing) -> crate::error::Result {
        if self.is_training {
            Timing::check_for_training(Some(timing.latency), timing.time_budget)?;
        }
        timing.check(self.lockstep)
    }
}

pub(crate) struct Crowd {
    pub(crate) id: BehaviorId,
    pub(crate) name: Arc<str>,
    pub(crate) name_digest: Digest,
    pub(crate) spec: Spec,
    pub(crate) fields: Vec<FieldInfo>,
    pub(crate) timing: Timing,
    pub(crate) greedy: bool,
    pub(crate) episode_limit: Option<u32>,
    pub(crate) policies: Vec<(String, Arc<Mounted>)>,
    /// One for each of `policies`.
    pub(crate) policy_stamps: Vec<PolicyStamp>,
    #[cfg(feature = "asset")]
    pub(crate) assets: Vec<crate::asset::Link>,
    /// What has been allocated.
    pub(crate) plan: Plan,
    board_room: Option<Reservation>,

    // By slot.
    pub(crate) roster: Roster,
    /// Armed for an agent's next decision. Parked at the due tick while it waits in the backlog.
    pub(crate) due: Timetable,
    /// Armed at the tick on which an episode began. Parked at its length while it is frozen.
    pub(crate) began: Timetable,
    pub(crate) rewards: Vec<f64>,
    pub(crate) episodes: Vec<u32>,
    pub(crate) teams: Vec<u16>,
    pub(crate) groups: Groups,
    pub(crate) memory: Table<f32>,
    /// The older frames of the stacked fields.
    pub(crate) frames: Table<f32>,
    pub(crate) marks: Marks,

    stagger: Stagger,
    backlog: Backlog,
    /// How many agents are in the backlog.
    pub(crate) waiting: usize,
    /// Slots with an episode to end or begin, or a phase to be given.
    pub(crate) unsettled: Vec<u32>,
    /// Slots that are due on this tick, and then those that decide.
    pub(crate) picked: Vec<u32>,
    /// The most that may decide on this tick.
    pub(crate) allowance: usize,
    pub(crate) cost: CostEstimate,
    /// The calling thread's time in this behaviour's policies since this tick's Collect began.
    pub(crate) policy_time: Duration,
    /// The latest Reset's changes of episode, in the order of agent ids.
    turnovers: Vec<episodes::Turnover>,
    /// For each slot that is in `turnovers`, its position there.
    turnover_of: Vec<u32>,
    /// Episodes of agents that were despawned after they ended: reported, then still to report.
    departed: [Vec<Episode>; 2],

    /// The batch between Select and Dispatch.
    pub(crate) open: Option<Batch>,
    /// Oldest first.
    pub(crate) flying: VecDeque<Batch>,
    pub(crate) spare: Vec<Batch>,
    /// Kept while a trainer or a recorder is attached.
    pub(crate) ledger: Option<Box<Ledger>>,
}

impl Crowd {
    pub(crate) fn new(
        id: BehaviorId,
        name: &str,
        spec: Spec,
        fields: Vec<FieldInfo>,
        timing: Timing,
    ) -> Self {
        Self {
            id,
            name: name.into(),
            name_digest: Digest::of_name(name),
            frames: Table::new(0, fields.iter().map(|field| field.history.len()).sum()),
            spec,
            fields,
            timing,
            greedy: false,
            episode_limit: None,
            policies: Vec::new(),
            policy_stamps: Vec::new(),
            #[cfg(feature = "asset")]
            assets: Vec::new(),
            plan: Plan::default(),
            board_room: None,
            roster: Roster::default(),
            due: Timetable::default(),
            began: Timetable::default(),
            rewards: Vec::new(),
            episodes: Vec::new(),
            teams: Vec::new(),
            groups: Groups::default(),
            memory: Table::default(),
            marks: Marks::default(),
            stagger: Stagger::default(),
            backlog: Backlog::default(),
            waiting: 0,
            unsettled: Vec::new(),
            picked: Vec::new(),
            allowance: 0,
            cost: CostEstimate::default(),
            policy_time: Duration::ZERO,
            turnovers: Vec::new(),
            turnover_of: Vec::new(),
            departed: Default::default(),
            open: None,
            flying: VecDeque::new(),
            spare: Vec::new(),
            ledger: None,
        }
    }

    /// A fault in this behaviour, of the agent in `slot` if that is given.
    pub(crate) fn fault(&self, kind: FaultKind, slot: Option<usize>) -> Fault {
        let record = slot.map(|slot| &self.roster[slot]);
        Fault {
            behavior: Some((self.id, self.name.clone())),
            entity: record.map(|record| record.entity),
            agent_id: record.map(|record| record.id),
            ..Fault::new(kind)
        }
    }

    /// Reports an error that there is no caller to return to.
    pub(crate) fn refusal(&self, error: &crate::Error) -> Fault {
        Fault { detail: Some(error.to_string().into()), ..self.fault(FaultKind::Refused, None) }
    }
}
