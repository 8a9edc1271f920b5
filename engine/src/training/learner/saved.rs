//! One behaviour as a checkpoint holds it.

use super::episodes::RecentEpisodes;
use super::opponents::Version;
use crate::error::{Error, Refusal, Result, require};
use crate::learning::{Contract, SavedPpo, check_layout};
use crate::schedule::Timing;
use crate::training::warn;
use serde::{Deserialize, Serialize};
use throng_policies::{LayoutRecord, Spec};

/// Checkpoints store this type, so its fields are part of their format.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::training) struct SavedBehavior {
    pub(super) name: String,
    pub(super) contract: Contract,
    pub(super) period: Option<u32>,
    pub(super) latency: Option<u32>,
    pub(super) steps: u64,
    pub(super) episodes: RecentEpisodes,
    pub(super) ppo: SavedPpo,
    /// As RON. A checkpoint stores it apart, since its first version has none.
    #[serde(skip)]
    pub(in crate::training) layout: Option<String>,
    /// Likewise, from the third version on.
    #[serde(skip)]
    pub(in crate::training) history: History,
}

/// Where the actor came from. Checkpoints store this type too.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(in crate::training) struct History {
    pub(super) was_cloned: bool,
    /// Its opponents in self-play.
    pub(super) versions: Vec<Version>,
}

impl SavedBehavior {
    /// Refuses a game that has other fields or actions, and warns of another timing.
    pub(super) fn check_game(&self, spec: &Spec, timing: Timing) -> Result {
        let name = &self.name;
        if let Some(layout) = &self.layout {
            let layout = LayoutRecord::parse(layout).map_err(|cause| {
                Error::training(format!("cannot resume: the layout of `{name}`: {cause}"))
            })?;
            check_layout(&layout, "the checkpoint", name, spec).map_err(|cause| {
                Error::invalid(Refusal::DoesNotFit, format!("cannot resume: {cause}"))
            })?;
        }
        let contract = Contract::of(spec);
        require!(
            self.contract == contract,
            DoesNotFit,
            "cannot resume: in the checkpoint `{name}` has {}, but in the game it has {}",
            self.contract.describe(),
            contract.describe()
        );
        let before = describe_timing(self.period, self.latency);
        let now = describe_timing(timing.period, timing.latency.ticks());
        if before != now {
            warn(format_args!("`{name}` was trained with {before}, and goes on with {now}"));
        }
        Ok(())
    }
}

fn describe_timing(period: Option<u32>, latency: Option<u32>) -> String {
    let period = period.map_or("decisions on request".into(), |ticks| format!("period {ticks}"));
    format!("{period} and latency {}", latency.unwrap_or(0))
}
