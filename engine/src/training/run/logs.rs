//! Everything that shows how a run is going: the bar, the CSV log, TensorBoard's file and the curve.

use super::curve::{Curve, Curves, Point};
use super::events::{EventFile, Scalar, unix_time};
use super::files::{RunFiles, cannot_write};
use crate::error::Result;
use crate::training::learner::{BehaviorLearner, Learner, Progress};
use indicatif::{HumanCount, ProgressBar, ProgressState, ProgressStyle};
use serde::{Deserialize, Serialize};
use std::fmt::Write;
use std::fs::File;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Instant;

/// Checkpoints store this type, so its fields are part of their format.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct SavedLogs {
    seconds: f64,
    /// What a killed run wrote to the CSV log after this is cut off.
    log_bytes: u64,
    curves: Curves,
    /// A checkpoint stores it apart, since its first versions have none.
    #[serde(skip)]
    pub(super) ratings: Curve,
}

/// A line of the CSV log.
#[derive(Serialize)]
struct LogRow {
    steps: u64,
    seconds: f32,
    behavior: String,
    episodes: u64,
    mean_episode_reward: Option<f32>,
    mean_group_reward: Option<f32>,
    mean_episode_decisions: Option<f32>,
    policy_loss: f32,
    value_loss: f32,
    entropy: f32,
    kl_divergence: f32,
    learning_rate: f32,
    /// The outer `None` leaves the column out.
    #[serde(skip_serializing_if = "Option::is_none")]
    rating: Option<Option<f32>>,
}

pub(super) struct Logs {
    bar: ProgressBar,
    log: csv::Writer<File>,
    log_path: PathBuf,
    events: EventFile,
    events_path: PathBuf,
    /// Only a log that began in self-play has one.
    has_rating_column: bool,
    curves: Curves,
    ratings: Curve,
    curve_path: PathBuf,
    started: Instant,
    /// The time of the runs that this one goes on from.
    earlier_seconds: f64,
    _lock: File,
}

impl Logs {
    /// For a run that makes these steps. With nothing `saved`, it is a fresh one.
    pub(super) fn open(
        files: &RunFiles,
        saved: Option<SavedLogs>,
        steps: Range<u64>,
        is_self_play: bool,
    ) -> Result<Self> {
        let lock = files.claim()?;
        if saved.is_none() {
            files.set_aside_last_run()?;
        }
        let SavedLogs { seconds, log_bytes, curves, ratings } = saved.unwrap_or_default();
        let log_path = files.log();
        let events_path = files.new_events(unix_time().as_micros());
        Ok(Self {
            bar: progress_bar(steps),
            log: open_log(&log_path, log_bytes).map_err(cannot_write(&log_path))?,
            has_rating_column: has_rating_column(&log_path).unwrap_or(is_self_play),
            log_path,
            events: EventFile::create(&events_path).map_err(cannot_write(&events_path))?,
            events_path,
            curves,
            ratings,
            curve_path: files.curve(),
            started: Instant::now(),
            earlier_seconds: seconds,
            _lock: lock,
        })
    }

    fn seconds(&self) -> f64 {
        self.earlier_seconds + self.started.elapsed().as_secs_f64()
    }

    pub(super) fn show_steps(&mut self, steps: u64) {
        self.bar.set_position(steps);
    }

    pub(super) fn write_update(&mut self, progress: &Progress, learner: &mut Learner) -> Result {
        let Progress { steps, episodes, stats, learning_rate, .. } = *progress;
        let name = learner.behaviors()[progress.behavior].name();
        let rating = learner.rating();
        let row = LogRow {
            steps,
            seconds: self.seconds() as f32,
            behavior: as_spreadsheet_text(name),
            episodes: episodes.map_or(0, |means| means.count),
            mean_episode_reward: episodes.map(|means| means.reward as f32),
            mean_group_reward: episodes.map(|means| means.group_reward as f32),
            mean_episode_decisions: episodes.map(|means| means.decisions as f32),
            policy_loss: stats.policy_loss,
            value_loss: stats.value_loss,
            entropy: stats.entropy,
            kl_divergence: stats.divergence,
            learning_rate,
            rating: self.has_rating_column.then_some(rating.map(|rating| rating as f32)),
        };
        self.log.serialize(&row).map_err(cannot_write(&self.log_path))?;
        self.log.flush().map_err(cannot_write(&self.log_path))?;
        if let Some(means) = episodes {
            self.curves
                .add(name, Point { steps, reward: means.reward, group_reward: means.group_reward });
        }
        let mut scalars = row.scalars(name);
        let mut message = describe_rewards(learner.behaviors());
        if let Some(rating) = rating {
            self.ratings.add(Point { steps, reward: rating, group_reward: 0.0 });
            scalars.push(Scalar::new("self_play/rating".into(), rating as f32));
            message += &format!(", rating {rating:.0}");
        }
        self.bar.set_message(message);
        scalars.extend(
            learner.statistics().take().map(|(name, value)| Scalar::new(name.into(), value)),
        );
        self.events.write(steps, scalars).map_err(cannot_write(&self.events_path))
    }

    /// Also draws the curve so far.
    pub(super) fn save(&mut self) -> Result<SavedLogs> {
        self.draw_curve()?;
        let log = self.log.get_ref().metadata().map_err(cannot_write(&self.log_path))?;
        Ok(SavedLogs {
            seconds: self.seconds(),
            log_bytes: log.len(),
            curves: self.curves.clone(),
            ratings: self.ratings.clone(),
        })
    }

    pub(super) fn close(&mut self) -> Result {
        self.bar.finish_and_clear();
        self.draw_curve()
    }

    fn draw_curve(&self) -> Result {
        let svg = self.curves.to_svg(&self.ratings).map_err(cannot_write(&self.curve_path))?;
        std::fs::write(&self.curve_path, svg).map_err(cannot_write(&self.curve_path))
    }
}

impl LogRow {
    fn scalars(&self, behavior: &str) -> Vec<Scalar> {
        let values = [
            ("mean_episode_reward", self.mean_episode_reward),
            ("mean_group_reward", self.mean_group_reward),
            ("mean_episode_decisions", self.mean_episode_decisions),
            ("policy_loss", Some(self.policy_loss)),
            ("value_loss", Some(self.value_loss)),
            ("entropy", Some(self.entropy)),
            ("kl_divergence", Some(self.kl_divergence)),
            ("learning_rate", Some(self.learning_rate)),
        ];
        let scalar = |(name, value): (&str, Option<f32>)| {
            Some(Scalar::new(format!("{behavior}/{name}"), value?))
        };
        values.into_iter().filter_map(scalar).collect()
    }
}

/// Opens the log to append to its first `kept_bytes`.
fn open_log(path: &std::path::Path, kept_bytes: u64) -> std::io::Result<csv::Writer<File>> {
    let file = File::options().create(true).write(true).truncate(false).open(path)?;
    let len = file.metadata()?.len().min(kept_bytes);
    file.set_len(len)?;
    let file = File::options().append(true).open(path)?;
    Ok(csv::WriterBuilder::new().has_headers(len == 0).from_writer(file))
}

/// `None` if the log has no header yet.
fn has_rating_column(path: &std::path::Path) -> Option<bool> {
    let mut reader = csv::Reader::from_path(path).ok()?;
    let header = reader.headers().ok()?;
    (!header.is_empty()).then(|| header.iter().any(|name| name == "rating"))
}

/// A spreadsheet would run a cell that begins like a formula.
fn as_spreadsheet_text(text: &str) -> String {
    let is_like_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_like_formula { format!("'{text}") } else { text.to_owned() }
}

fn describe_rewards(behaviors: &[BehaviorLearner]) -> String {
    let describe = |behavior: &BehaviorLearner| {
        let reward =
            behavior.episodes().map_or("unknown".into(), |means| format!("{:.2}", means.reward));
        if behaviors.len() == 1 { reward } else { format!("{} {reward}", behavior.name()) }
    };
    Vec::from_iter(behaviors.iter().map(describe)).join(", ")
}

/// It draws on stderr, and only if that is a terminal.
fn progress_bar(steps: Range<u64>) -> ProgressBar {
    let template = "{wide_bar} {percent}%, mean reward {msg}, {rate} steps/s, {eta} left";
    let rate = |state: &ProgressState, out: &mut dyn Write| {
        write!(out, "{}", HumanCount(state.per_sec() as u64)).unwrap_or(());
    };
    let style = ProgressStyle::with_template(template).expect("the template is a valid constant");
    let bar = ProgressBar::new(steps.end).with_style(style.with_key("rate", rate));
    let bar = bar.with_message("unknown").with_position(steps.start);
    // The steps of earlier runs would otherwise count towards the rate.
    bar.reset_eta();
    bar
}
