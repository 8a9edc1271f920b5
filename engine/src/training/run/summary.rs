//! What is printed when a run is over.

use indicatif::HumanCount;
use serde::Serialize;
use std::fmt;
use std::ops::Range;
use std::path::Path;

/// The result of a run. Its fields are the keys of `--json`.
#[derive(Clone, Debug, Serialize)]
pub struct TrainingSummary {
    steps: u64,
    seconds: f64,
    steps_per_second: f64,
    mean_episode_reward: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rating: Option<f64>,
    model_hash: String,
    stopped_early: bool,
    models: Vec<TrainedModel>,
    #[serde(skip)]
    folder: String,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct TrainedModel {
    pub(super) behavior: String,
    /// Its file.
    pub(super) model: String,
    pub(super) steps: u64,
    pub(super) mean_episode_reward: Option<f64>,
    pub(super) model_hash: String,
}

impl TrainingSummary {
    /// For a run that made these steps. With several models, the reward is the mean of theirs, and
    /// the hash is that of their hashes.
    pub(super) fn new(
        steps: Range<u64>,
        seconds: f64,
        stopped_early: bool,
        models: Vec<TrainedModel>,
        rating: Option<f64>,
        folder: &Path,
    ) -> Self {
        let rewards = Vec::from_iter(models.iter().filter_map(|model| model.mean_episode_reward));
        let model_hash = match &models[..] {
            [only] => only.model_hash.clone(),
            _ => {
                let hashes =
                    String::from_iter(models.iter().map(|model| model.model_hash.as_str()));
                format!("{:016x}", xxhash_rust::xxh3::xxh3_64(hashes.as_bytes()))
            }
        };
        Self {
            steps: steps.end,
            seconds,
            steps_per_second: (steps.end - steps.start) as f64 / seconds.max(1e-9),
            mean_episode_reward: (!rewards.is_empty())
                .then(|| rewards.iter().sum::<f64>() / rewards.len() as f64),
            rating,
            model_hash,
            stopped_early,
            models,
            folder: folder.display().to_string(),
        }
    }

    /// Whether it was stopped before its last step.
    pub fn stopped_early(&self) -> bool {
        self.stopped_early
    }
}

impl fmt::Display for TrainingSummary {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (steps, rate) = (HumanCount(self.steps), HumanCount(self.steps_per_second as u64));
        writeln!(formatter, "{:<13}{steps} in {:.2} s, at {rate} a second", "steps", self.seconds)?;
        for TrainedModel { behavior, model, mean_episode_reward, model_hash, .. } in &self.models {
            let reward = match mean_episode_reward {
                Some(reward) => format!("{reward:.3} over the last episodes of `{behavior}`"),
                None => format!("unknown, since no episode of `{behavior}` has ended"),
            };
            writeln!(formatter, "{:<13}{reward}", "mean reward")?;
            writeln!(formatter, "{:<13}{model} ({model_hash})", "model")?;
        }
        if let Some(rating) = self.rating {
            writeln!(formatter, "{:<13}{rating:.0}, where the first version has 1200", "rating")?;
        }
        writeln!(formatter, "{:<13}{}", "logs", self.folder)?;
        if self.stopped_early {
            writeln!(
                formatter,
                "It was stopped early. To go on, run the same command with `--resume`."
            )?;
        }
        Ok(())
    }
}
