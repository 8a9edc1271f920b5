//! Tries whether an input blocks choices, as an action mask does.

use super::survey::{InputFacts, OutputFacts};
use super::trial::Trial;

/// How many choices are tried.
const TRIED_CHOICES: usize = 6;
/// A logit that falls by this much has lost over 99% of its chance.
const COLLAPSE: f32 = 5.0;

/// The number with which `input` allows a choice of `output`, if it is a mask: 1, or else 0.
pub(super) fn allowing_value(
    trial: &Trial,
    input: &InputFacts,
    output: &OutputFacts,
) -> Option<f32> {
    if !output.ancestry.is_direct(input.name) || input.width() < 2 {
        return None;
    }
    let acts_as_mask = |&allowed: &f32| match output.holds_indices() {
        true => forces_choices(trial, input, output, allowed),
        false => collapses_scores(trial, input, output, allowed),
    };
    [1.0, 0.0].into_iter().find(|allowed| acts_as_mask(allowed) == Some(true))
}

/// Whether allowing one choice in each branch makes the graph choose it.
fn forces_choices(
    trial: &Trial,
    input: &InputFacts,
    output: &OutputFacts,
    allowed: f32,
) -> Option<bool> {
    let branches = output.choice_counts.clone().unwrap_or_else(|| vec![input.width()]);
    if branches.iter().sum::<usize>() != input.width() || branches.contains(&0) {
        return None;
    }
    for choice in 0..TRIED_CHOICES {
        let mut mask = Vec::new();
        for size in &branches {
            mask.extend(
                (0..*size).map(|at| if at == choice % size { allowed } else { 1.0 - allowed }),
            );
        }
        let chosen = trial.run(output.name, 0, &[(input.name, &mask)])?;
        if !chosen.into_iter().eq(branches.iter().map(|size| (choice % size) as f32)) {
            return Some(false);
        }
    }
    Some(true)
}

/// Whether blocking a choice takes its score to a far lower number, or to zero.
fn collapses_scores(
    trial: &Trial,
    input: &InputFacts,
    output: &OutputFacts,
    allowed: f32,
) -> Option<bool> {
    // Continuous actions may come before the scores.
    let offset = output.width()?.checked_sub(input.width())?;
    let mut mask = vec![allowed; input.width()];
    let open = trial.run(output.name, 0, &[(input.name, &mask)])?;
    let mut collapsed = 0;
    for choice in 0..input.width().min(TRIED_CHOICES) {
        mask[choice] = 1.0 - allowed;
        let before = open[offset + choice];
        let after = trial.run(output.name, 0, &[(input.name, &mask)])?[offset + choice];
        mask[choice] = allowed;
        let vanishes = (0.0..before / 1000.0).contains(&after) || (after == 0.0 && before != 0.0);
        if after < before - COLLAPSE || vanishes {
            collapsed += 1;
        } else if before != 0.0 || after != 0.0 {
            return Some(false);
        }
    }
    Some(collapsed > 0)
}
