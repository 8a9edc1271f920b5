//! Scores a policy on a fixed set of episodes, so that policies can be compared.
//!
//! A run of so many ticks favours whatever ends episodes quickly, since it finishes more of them.

use crate::score::Tally;
use crate::{Error, LoadedScene, Score, Simulation};
use serde::Serialize;
use throng::Latency;

/// The result of [`LoadedScene::evaluate`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// 16 hexadecimal digits that change with the policy's weights, and not with its file's name.
    pub model_hash: String,
    /// The score. The opponent's episodes are not in it.
    pub score: Score,
    /// Faults during the run.
    pub faults: u64,
    /// The run's action checksum.
    pub action_checksum: String,
}

impl LoadedScene {
    /// Runs until every agent has finished `episodes_per_agent` episodes, and scores exactly those.
    /// It runs as fast as it can, and ignores the option `ticks`.
    ///
    /// # Errors
    /// If the run cannot start, would depend on the clock, or is not done after `most_ticks`.
    pub fn evaluate(&self, episodes_per_agent: u32, most_ticks: u64) -> Result<Evaluation, Error> {
        self.check_repeatable()?;
        let mut scene = self.clone();
        scene.options.realtime = false;
        let mut simulation = Simulation::new(&scene)?;
        let engine = simulation.engine();
        for timing in engine.behaviors().filter_map(|behavior| engine.timing(behavior)) {
            check_latency(timing.latency)?;
        }
        let wanted = (simulation.agents() as u64).saturating_mul(episodes_per_agent.into());
        let (mut tally, mut finished) = (Tally::default(), 0);
        while finished < wanted {
            if simulation.ticks_run() >= most_ticks {
                return Err(Error::Input(format!(
                    "only {finished} of {wanted} episodes finished within the limit of {most_ticks} ticks"
                )));
            }
            simulation.tick();
            for scored in simulation.episodes().filter(|scored| scored.number < episodes_per_agent)
            {
                finished += 1;
                if !scored.is_opponent {
                    tally.add(&scored);
                }
            }
        }
        let report = simulation.report();
        Ok(Evaluation {
            model_hash: report.model_hash,
            score: tally.score(),
            faults: report.faults,
            action_checksum: report.action_checksum,
        })
    }

    pub(crate) fn check_repeatable(&self) -> Result<(), Error> {
        if self.options.budget_us.is_some() {
            return Err(unrepeatable());
        }
        check_latency(self.options.latency)
    }
}

fn check_latency(latency: Latency) -> Result<(), Error> {
    if latency == Latency::WhenReady { Err(unrepeatable()) } else { Ok(()) }
}

fn unrepeatable() -> Error {
    Error::Input("an evaluation must repeat, so it needs a fixed latency and no time budget".into())
}
