//! Writes the `actions` of a starting manifest.

use super::Guess;
use super::outputs::{Class, are_separate_heads, candidates, likeliest};
use super::survey::{OutputFacts, Survey};
use crate::error::{Result, error};
use crate::model::contract::{Contract, UNIT_CLIP};
use crate::model::manifest::{Action, ActionKind, Manifest};
use crate::model::names::bare;
use crate::model::samples::{Samples, sum_tolerance};
use crate::onnx::Document;
use std::ops::Range;

fn entry(output: &OutputFacts, kind: ActionKind) -> Action {
    Action { output: output.name.to_owned(), kind, ..Action::default() }
}

fn offer(guess: &mut Guess, doubt: String, actions: Vec<Action>) {
    let instruction = "If so, use this in place of the actions above:".to_owned();
    guess.offer(doubt, instruction, Manifest { actions, ..Manifest::default() });
}

/// Fills in the actions, and returns the places of their outputs in the survey.
pub(super) fn describe(
    guess: &mut Guess,
    survey: &Survey,
    classes: &[Class],
    contract: Contract,
    document: &Document,
) -> Result<Vec<usize>> {
    if let Some(action) = contract.usual_action(document)
        && let Some(index) = survey.outputs.iter().position(|output| output.name == action.output)
    {
        guess.explain_output(&action.output, format!("that is the contract of {contract}"));
        guess.manifest.actions = vec![action.clone()];
        if contract == Contract::Godot {
            consider_deviations(guess, survey, &survey.outputs[index], true);
        } else {
            let doubt = format!(
                "`{}` may need no clip, if rl_games trained it with `clip_actions: False`.",
                action.output
            );
            offer(guess, doubt, vec![Action { clip: None, ..action }]);
        }
        return Ok(vec![index]);
    }
    let (first, reason) =
        likeliest(survey, classes).ok_or_else(|| error!(Invalid, "the graph has no outputs"))?;
    let main = &survey.outputs[first];
    guess.explain_output(main.name, reason);
    let heads = heads_with(survey, classes, first);
    if heads.len() > 1 {
        describe_heads(guess, survey, &heads, main);
    } else {
        describe_one(guess, survey, main);
    }
    let is_rival = |index: &usize| {
        let is_open = matches!(classes[*index], Class::Candidate | Class::UnnamedValue);
        is_open && !heads.iter().any(|(head, _)| head == index)
    };
    for rival in (0..classes.len()).filter(is_rival).map(|index| &survey.outputs[index]) {
        let doubt = format!("The actions may be in `{}`, and not `{}`.", rival.name, main.name);
        offer(guess, doubt, vec![entry(rival, ActionKind::Auto)]);
    }
    Ok(heads.into_iter().map(|(index, _)| index).collect())
}

/// The kind of an output, if the graph or its name leaves no doubt.
fn evident_kind(survey: &Survey, output: &OutputFacts) -> Option<ActionKind> {
    let samples = sum_tolerance(&output.ancestry)
        .and_then(|tolerance| Samples::new(survey.trial.rows(output.name), tolerance));
    if output.holds_indices() {
        Some(ActionKind::Indices)
    } else if samples.is_some_and(|samples| samples.are_probabilities()) {
        Some(ActionKind::Probabilities)
    } else if output.words.is_q_values() {
        Some(ActionKind::QValues)
    } else if output.words.is_logits() || output.ancestry.ends_with_any(&["LogSoftmax"]) {
        Some(ActionKind::Logits)
    } else if output.words.is_continuous() || output.ancestry.ends_with_any(&["Tanh"]) {
        Some(ActionKind::Values)
    } else {
        None
    }
}

/// The output `first`, and those that are further heads of the same policy, in the file's order.
fn heads_with(survey: &Survey, classes: &[Class], first: usize) -> Vec<(usize, ActionKind)> {
    let Some(kind) = evident_kind(survey, &survey.outputs[first]) else {
        return vec![(first, ActionKind::Auto)];
    };
    let mut heads = vec![(first, kind)];
    for index in candidates(classes).into_iter().filter(|&index| index != first) {
        let output = &survey.outputs[index];
        let is_separate =
            |&(head, _): &(usize, _)| are_separate_heads(&survey.outputs[head], output);
        if heads.iter().all(is_separate)
            && let Some(kind) = evident_kind(survey, output)
        {
            heads.push((index, kind));
        }
    }
    heads.sort_by_key(|&(index, _)| index);
    heads
}

fn describe_heads(
    guess: &mut Guess,
    survey: &Survey,
    heads: &[(usize, ActionKind)],
    main: &OutputFacts,
) {
    for &(index, kind) in heads {
        let output = &survey.outputs[index];
        guess.explain_output(
            output.name,
            "it is one of several heads, each with a layer of its own",
        );
        guess.manifest.actions.push(entry(output, kind));
    }
    let doubt = format!("It may be that only `{}` holds actions.", main.name);
    offer(guess, doubt, vec![entry(main, ActionKind::Auto)]);
}

fn describe_one(guess: &mut Guess, survey: &Survey, output: &OutputFacts) {
    guess.manifest.actions = vec![entry(output, ActionKind::Auto)];
    if output.holds_indices() || consider_deviations(guess, survey, output, false) {
        return;
    }
    let (name, words) = (output.name, &output.words);
    if evident_kind(survey, output).is_some() || output.width().is_none_or(|width| width < 2) {
        return;
    }
    if output.ancestry.is_dueling_head() {
        guess.manifest.actions = vec![entry(output, ActionKind::QValues)];
        guess.explain_output(name, "it has its own mean taken away, as in a dueling DQN");
        let doubt = format!("`{name}` may hold logits or continuous actions, and not Q-values.");
        offer(guess, doubt, vec![entry(output, ActionKind::Auto)]);
    } else if !words.is_action() {
        let doubt = format!(
            "`{name}` may hold the Q-values of a DQN, which must not be sampled as logits."
        );
        offer(guess, doubt, vec![entry(output, ActionKind::QValues)]);
    }
}

/// The runs of columns that change with the inputs, if exactly half of them do.
fn varying_half(survey: &Survey, output: &OutputFacts, width: usize) -> Option<Vec<Range<usize>>> {
    let rows = survey.trial.rows(output.name);
    let first = rows.first()?;
    let varies = |column: &usize| rows.iter().any(|row| row[*column] != first[*column]);
    let columns = Vec::from_iter((0..width).filter(varies));
    let runs = columns.chunk_by(|column, next| column + 1 == *next);
    let runs = Vec::from_iter(runs.map(|run| run[0]..run[0] + run.len()));
    let is_joined = output.ancestry.ends_with_any(&["Concat"]);
    (is_joined && 2 * columns.len() == width && columns.first() == Some(&0)).then_some(runs)
}

fn has_clipped_second_part(survey: &Survey, output: &OutputFacts) -> bool {
    let Some([first, second]) = survey.flow.operands(output.name, "Concat") else { return false };
    let is_clipped = |part| survey.flow.operands(part, "Clip").is_some();
    output.words.is_distribution() && is_clipped(second) && !is_clipped(first)
}

/// Allows for an output of means and log deviations. Says whether it plainly is one.
fn consider_deviations(
    guess: &mut Guess,
    survey: &Survey,
    output: &OutputFacts,
    is_godot: bool,
) -> bool {
    let is_even = |width: &usize| *width > 0 && width.is_multiple_of(2);
    let Some(width) = output.width().filter(is_even).filter(|_| !output.holds_indices()) else {
        return false;
    };
    let name = output.name;
    // RLlib clips the means to ±1.
    let may_be_rllib = is_godot || output.words.is_distribution() || bare(name) == "output";
    let values = |columns: Range<usize>| Action {
        columns: Some((columns.start, columns.end)),
        clip: if may_be_rllib { UNIT_CLIP } else { None },
        ..entry(output, ActionKind::Values)
    };
    let constant = varying_half(survey, output, width)
        .map(|means| (means, "half of its columns are constant, as log deviations are"));
    let clipped = has_clipped_second_part(survey, output).then(|| {
        let means = std::iter::once(0..width / 2).collect();
        (
            means,
            "it is named as a distribution, and its second part is clipped, as log deviations are",
        )
    });
    if let Some((means, reason)) = constant.or(clipped) {
        let means = means.into_iter().map(values).collect();
        let whole = std::mem::replace(&mut guess.manifest.actions, means);
        guess.explain_output(name, reason);
        offer(guess, format!("All of `{name}` may be actions."), whole);
        return true;
    }
    if !may_be_rllib {
        return false;
    }
    let doubt = format!(
        "`{name}` may hold the means of one action and then its log deviations, as RLlib gives them."
    );
    offer(guess, doubt, vec![values(0..width / 2)]);
    if width > 2 {
        let doubt = format!(
            "`{name}` may hold {} actions of one value each, with each mean followed by its own log deviation.",
            width / 2
        );
        let means = (0..width).step_by(2).map(|column| values(column..column + 1));
        offer(guess, doubt, means.take(crate::limits::ROLES).collect());
    }
    false
}
