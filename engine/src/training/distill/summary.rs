//! What distillation has found, as it is printed.

use super::scoring::Score;
use indicatif::HumanCount;
use serde::Serialize;
use std::fmt;
use std::path::Path;

/// One policy that has been scored.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Scored {
    pub(super) name: String,
    #[serde(flatten)]
    pub(super) score: Score,
    /// For one decision. A script has none that can be counted.
    pub(super) multiply_adds: Option<u64>,
}

impl fmt::Display for Scored {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Score { score, standard_error, .. } = self.score;
        write!(formatter, "{:<32} scores {score:>9.3} ± {standard_error:.3}", self.name)?;
        if let Some(count) = self.multiply_adds {
            write!(formatter, " with {} multiply-adds", HumanCount(count))?;
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Results {
    /// The one that was chosen, which is also the last of `students`.
    pub(super) student: Scored,
    pub(super) teacher: Scored,
    pub(super) random: Scored,
    pub(super) students: Vec<Scored>,
    pub(super) margin: f64,
    pub(super) needed_score: f64,
}

/// The result of a run. Its fields are the keys of `--json`.
#[derive(Clone, Debug, Serialize)]
pub struct DistillationSummary {
    model: String,
    model_hash: String,
    #[serde(flatten)]
    results: Results,
}

impl DistillationSummary {
    pub(super) fn new(results: Results, model: &Path, fingerprint: u64) -> Self {
        Self {
            model: model.display().to_string(),
            model_hash: format!("{fingerprint:016x}"),
            results,
        }
    }
}

impl fmt::Display for DistillationSummary {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Results { student, teacher, .. } = &self.results;
        write!(formatter, "Wrote {} ({}), the {}", self.model, self.model_hash, student.name)?;
        if let Some((own, teachers)) = student.multiply_adds.zip(teacher.multiply_adds) {
            let percent = 100.0 * own as f64 / teachers as f64;
            write!(formatter, ", which has {percent:.1}% of the teacher's multiply-adds")?;
        }
        writeln!(formatter, ".")
    }
}
