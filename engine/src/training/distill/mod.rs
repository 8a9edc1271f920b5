//! Distillation: finds the smallest network that plays about as well as a given policy.
//!
//! `throng distill` and `TrainingPlugin` share it. It is not a stable API.

mod course;
mod scoring;
mod student;
mod summary;
mod trainer;

pub use summary::DistillationSummary;

use super::run::{RunFiles, Stall};
use super::{Exchange, Reply, Status, Trainer};
use crate::error::{Error, Result, require};
use crate::pool::lock;
use std::fs::File;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use throng_policies::{Kernel, Policy};
use trainer::Distiller;

/// What a user has asked for.
#[derive(Clone)]
#[non_exhaustive]
pub struct DistillationRequest {
    /// The student's file.
    pub out: PathBuf,
    /// `None` is the behaviour's own default policy.
    pub teacher: Option<Arc<dyn Policy>>,
    /// What the user called the teacher. If that is a file, it is never replaced.
    pub teacher_name: PathBuf,
    /// The behaviour to distil, in a game that has several.
    pub behavior: Option<String>,
    /// How much of the teacher's lead over random play a student may lose, in per cent.
    pub margin: f64,
    /// The decisions that each student learns from.
    pub steps: u64,
    /// The episodes in each score. By default there are as many as the margin calls for.
    pub episodes: Option<u64>,
    /// The instruction set.
    pub kernel: Kernel,
}

impl DistillationRequest {
    /// The range of [`Self::steps`].
    pub const STEPS: RangeInclusive<u64> = 100..=1_000_000_000;
    /// The range of [`Self::episodes`].
    pub const EPISODES: RangeInclusive<u64> = 2..=10_000_000;

    /// One with the default settings.
    pub fn new(teacher_name: impl Into<PathBuf>, out: impl Into<PathBuf>) -> Self {
        Self {
            out: out.into(),
            teacher: None,
            teacher_name: teacher_name.into(),
            behavior: None,
            margin: 3.0,
            steps: 500_000,
            episodes: None,
            kernel: Kernel::best(),
        }
    }

    /// Reads a value for [`Self::margin`], such as `2` or `2%`.
    ///
    /// # Errors
    /// If it is not a percentage.
    pub fn parse_margin(text: &str) -> Result<f64, String> {
        let margin = text.trim().trim_end_matches('%').parse().ok();
        let margin = margin.filter(|margin| (0.0..100.0).contains(margin));
        margin
            .ok_or_else(|| format!("`{text}` is not a percentage from 0 to under 100, such as 2.5"))
    }
}

#[derive(Clone)]
struct SharedDistiller(Arc<Mutex<Distiller>>);

impl Trainer for SharedDistiller {
    fn attached(&mut self, exchange: &mut Exchange) -> Result<(), Error> {
        lock(&self.0).find_teacher(exchange)
    }

    fn exchange(&mut self, exchange: &mut Exchange) -> Result<Reply, Error> {
        lock(&self.0).exchange(exchange)
    }
}

/// It is run as a [`TrainingRun`](super::TrainingRun) is.
pub struct DistillationRun {
    files: RunFiles,
    distiller: SharedDistiller,
    stall: Stall,
    lock: Option<File>,
}

impl DistillationRun {
    /// It writes nothing.
    ///
    /// # Errors
    /// If the student could not be written where it is asked for.
    pub fn new(request: DistillationRequest) -> Result<Self, Error> {
        let files = RunFiles::new(&request.out)?;
        require!(
            !is_same_file(&request.out, &request.teacher_name),
            Conflict,
            "{} is the teacher; give another `--out`",
            request.out.display()
        );
        let distiller = SharedDistiller(Arc::new(Mutex::new(Distiller::new(request))));
        Ok(Self { files, distiller, stall: Stall::new(), lock: None })
    }

    /// The trainer to attach to the engine.
    pub fn trainer(&self) -> impl Trainer {
        self.distiller.clone()
    }

    /// Call it once the trainer is attached.
    ///
    /// # Errors
    /// If the student's folder cannot be written, or another run is writing there.
    pub fn start(&mut self) -> Result<(), Error> {
        self.lock = Some(self.files.claim()?);
        Ok(())
    }

    /// Returns a line for each policy that has been scored since the last call.
    ///
    /// # Errors
    /// If no agent has decided for a long time.
    pub fn after_tick(&mut self, ticks: u64) -> Result<String, Error> {
        let mut distiller = lock(&self.distiller.0);
        self.stall.check(distiller.decisions(), ticks)?;
        Ok(distiller.take_lines())
    }

    /// Writes the student. `status` is the engine's, or the error that stopped the run.
    ///
    /// # Errors
    /// If the run failed or was stopped, or no student was good enough.
    pub fn finish(self, status: &Status) -> Result<DistillationSummary, Error> {
        if let Status::Failed(error) = status {
            return Err(error.clone());
        }
        let stopped = || {
            Error::training(
                "distillation was stopped before a student was good enough, so there is no model",
            )
        };
        let (export, results) = lock(&self.distiller.0).take_outcome().ok_or_else(stopped)?;
        let model = self.files.write_model(&export, self.files.out())?;
        Ok(DistillationSummary::new(results, self.files.out(), model.fingerprint()))
    }
}

fn is_same_file(first: &Path, second: &Path) -> bool {
    first
        .canonicalize()
        .is_ok_and(|first| second.canonicalize().is_ok_and(|second| first == second))
}
