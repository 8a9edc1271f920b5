//! Writes the `actions` of a starting manifest.

use super::Guess;
use super::outputs::{Class, are_separate_heads, likeliest};
use super::survey::{OutputFacts, Survey};
use crate::error::{Result, error};
use crate::model::contract::{Contract, UNIT_CLIP};
use crate::model::manifest::{Action, ActionKind, Manifest};
use crate::model::names::bare;
use crate::model::samples::Samples;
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
    let head_entries =
        || Vec::from_iter(heads.iter().map(|&index| head_entry(survey, &survey.outputs[index])));
    let mut chosen = vec![first];
    if are_all_actions(survey, classes, &heads, main) {
        for &index in &heads {
            let reason = "it is one of several heads, each with a layer of its own";
            guess.explain_output(survey.outputs[index].name, reason);
        }
        guess.manifest.actions = head_entries();
        let doubt = format!("It may be that only `{}` holds actions.", main.name);
        offer(guess, doubt, vec![entry(main, ActionKind::Auto)]);
        chosen = heads;
    } else {
        describe_one(guess, survey, main);
        if heads.len() > 1 {
            let entries = head_entries();
            let names =
                Vec::from_iter(entries.iter().map(|entry| entry.output.as_str())).join("` and `");
            offer(guess, format!("The actions may be spread over `{names}`."), entries);
        }
    }
    let is_rival = |index: &usize| classes[*index].is_open() && !chosen.contains(index);
    for rival in (0..classes.len()).filter(is_rival).map(|index| &survey.outputs[index]) {
        let doubt = format!("The actions may be in `{}`, and not `{}`.", rival.name, main.name);
        offer(guess, doubt, vec![entry(rival, ActionKind::Auto)]);
    }
    Ok(chosen)
}

/// The kind of an output, if the graph or its name leaves no doubt.
fn evident_kind(survey: &Survey, output: &OutputFacts) -> Option<ActionKind> {
    let samples = || Samples::new(survey.trial.rows(output.name), &output.ancestry);
    if output.holds_indices() {
        Some(ActionKind::Indices)
    } else if samples().is_some_and(|samples| samples.are_probabilities()) {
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

/// The output `first`, and those that may be further heads of the same policy, in the file's order.
fn heads_with(survey: &Survey, classes: &[Class], first: usize) -> Vec<usize> {
    let mut heads = vec![first];
    for index in (0..classes.len()).filter(|&index| index != first && classes[index].is_open()) {
        let output = &survey.outputs[index];
        let is_separate = |&head: &usize| are_separate_heads(&survey.outputs[head], output);
        if output.shape.is_ok() && heads.iter().all(is_separate) {
            heads.push(index);
        }
    }
    heads.sort_unstable();
    heads
}

/// The entry of one head among several, each of which needs a kind.
fn head_entry(survey: &Survey, output: &OutputFacts) -> Action {
    entry(output, evident_kind(survey, output).unwrap_or(ActionKind::Values))
}

/// Whether several heads are likelier to hold the actions together than `main` alone.
fn are_all_actions(
    survey: &Survey,
    classes: &[Class],
    heads: &[usize],
    main: &OutputFacts,
) -> bool {
    if heads.len() < 2 {
        return false;
    }
    let outputs = || heads.iter().map(|&index| &survey.outputs[index]);
    let has_value = heads.iter().any(|&index| classes[index].is_value());
    let q_heads = outputs().filter(|output| output.words.is_q_values()).count();
    let has_critic = q_heads > 0 && q_heads < heads.len();
    let is_evident =
        |output: &OutputFacts| output.words.is_action() || evident_kind(survey, output).is_some();
    let is_one_of_several =
        main.words.is_action() && !main.words.is_only_action() && main.is_discrete();
    let is_named_number =
        |output: &OutputFacts| output.width() == Some(1) && !output.words.is_made_up();
    let is_likely =
        outputs().all(is_evident) || is_one_of_several || outputs().all(is_named_number);
    !has_value && !has_critic && is_likely
}

fn describe_one(guess: &mut Guess, survey: &Survey, output: &OutputFacts) {
    guess.manifest.actions = vec![entry(output, ActionKind::Auto)];
    if output.holds_indices() || consider_deviations(guess, survey, output, false) {
        return;
    }
    if evident_kind(survey, output).is_some() || output.width().is_none_or(|width| width < 2) {
        return;
    }
    let name = output.name;
    let takes_its_largest = |other: &OutputFacts| {
        let scores = survey.flow.operands(other.name, "ArgMax").and_then(<[String]>::first);
        scores.is_some_and(|scores| survey.flow.original(scores) == survey.flow.original(name))
    };
    let reason = if output.ancestry.is_dueling_head() && !output.words.is_only_action() {
        "it has its own mean taken away, as in a dueling DQN"
    } else if survey.outputs.iter().any(takes_its_largest) {
        "the graph takes the largest of its scores, and Throng can do so within the mask"
    } else {
        if bare(name) != "actions" && bare(name) != "action" {
            let doubt = format!(
                "`{name}` may hold the Q-values of a DQN, which must not be sampled as logits."
            );
            offer(guess, doubt, vec![entry(output, ActionKind::QValues)]);
        }
        return;
    };
    guess.manifest.actions = vec![entry(output, ActionKind::QValues)];
    guess.explain_output(name, reason);
    let doubt = format!("`{name}` may hold logits or continuous actions, and not Q-values.");
    offer(guess, doubt, vec![entry(output, ActionKind::Auto)]);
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
    let Some(width) = output.width() else { return false };
    if width == 0 || !width.is_multiple_of(2) || output.holds_indices() {
        return false;
    }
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

/// Has Throng choose in the graph's place, for a graph that cannot be given the game's masks.
pub(super) fn choose_outside_graph(guess: &mut Guess, survey: &Survey, output: &OutputFacts) {
    if !output.holds_indices() {
        return;
    }
    let chosen_by =
        |operator, kind| Some((survey.flow.operands(output.name, operator)?.first()?, kind));
    let scores = chosen_by("ArgMax", ActionKind::QValues)
        .or_else(|| chosen_by("Multinomial", ActionKind::Logits));
    let Some((scores, kind)) = scores else {
        let doubt = format!(
            "`{}` does not follow the game's masks, so export the scores behind it if the game has any.",
            output.name
        );
        return offer(guess, doubt, Vec::new());
    };
    for action in guess.manifest.actions.iter_mut().filter(|action| action.output == output.name) {
        *action = Action { output: scores.clone(), kind, ..Action::default() };
    }
    let reason =
        format!("it cannot follow the game's masks, so Throng chooses from its scores `{scores}`");
    guess.explain_output(output.name, reason);
}
