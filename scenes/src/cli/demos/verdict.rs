//! Compares the columns of two demonstrations, as far as their lengths allow.

use super::disagreement::{self, Disagreement};
use super::profile::Profile;
use super::sample::{self, MANY_EPISODES, MIN_STEPS, Sample};
use throng::policies::Spec;
use throng::training::DemoStep;

pub(super) const FILE_NAMES: [&str; 2] = ["first", "second"];

pub(super) struct Verdict {
    /// Sentences on what could not be judged, and why.
    pub(super) limits: Vec<String>,
    /// It is `None` if a recording is too short to judge.
    pub(super) disagreement: Option<Disagreement>,
}

/// The specs have rows of the same width.
pub(super) fn judge(steps: [&[DemoStep]; 2], specs: [&Spec; 2]) -> Verdict {
    let mut limits = Vec::new();
    for (name, steps) in FILE_NAMES.iter().zip(steps) {
        if steps.len() < MIN_STEPS {
            limits.push(format!(
                "The {name} recording is too short to judge: it has {} of the {MIN_STEPS} steps \
                 that it needs.",
                steps.len()
            ));
        }
    }
    if !limits.is_empty() {
        return Verdict { limits, disagreement: None };
    }

    let mut samples = steps.map(Sample::of);
    if let Some(length) = sample::cut_to_match(&mut samples) {
        if samples.iter().any(|sample| sample.steps().count() < MIN_STEPS) {
            limits.push(format!(
                "The recordings are too short to judge: one has its episodes cut off at {length} \
                 steps, and up to there they do not both have {MIN_STEPS} steps in all."
            ));
            return Verdict { limits, disagreement: None };
        }
        limits.push(format!(
            "One file's episodes are cut off sooner, so only the first {length} steps of each \
             episode are compared."
        ));
    }
    for (name, sample) in FILE_NAMES.iter().zip(&samples) {
        if sample.episode_count() < MANY_EPISODES {
            limits.push(format!(
                "The {name} file has {} of the {MANY_EPISODES} episodes that a full comparison needs, \
                 so only gross differences show, and none in a column that it keeps constant.",
                sample.episode_count()
            ));
        }
    }

    let with_actions = specs[0].actions() == specs[1].actions();
    let first = Profile::of(&samples[0], specs[0], with_actions);
    let second = Profile::of(&samples[1], specs[1], with_actions);
    let disagreement = disagreement::find(&first, &second);
    if disagreement.unknown_signs > 0 {
        limits.push(format!(
            "A flip would not show in {} of the {} columns. Longer recordings may show more.",
            disagreement.unknown_signs,
            first.columns.len()
        ));
    }
    Verdict { limits, disagreement: Some(disagreement) }
}
