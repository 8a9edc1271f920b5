//! What a user should know about a model that loads, and about why one does not fit a game.

use super::Compiled;
use super::contract::Contract;
use super::flow::Flow;
use super::heads::{Head, takes_largest};
use super::manifest::{ActionKind, Manifest, Memory};
use super::names::Name;
use super::samples::Samples;
use crate::{ActionSpec, Spec};

const EXPORT_STATE: &str = "so it forgets everything between decisions. Export the state as an input and an output, and pair them under `memory` in a manifest";

/// Warns of recurrent state that is not carried over. `layers` are those that the importer saw.
pub(super) fn of_constant_state(flow: &Flow, heads: &[Head], layers: &[String]) -> Option<String> {
    if let Some(layer) = layers.first() {
        return Some(format!("the recurrent state of {layer} is a constant, {EXPORT_STATE}"));
    }
    // A cell that is unrolled over a window of observations starts from a constant on purpose.
    let ancestry = flow.ancestry(&heads.first()?.output);
    let sums = ancestry.computed().filter(|(.., node)| node.operator == "Add");
    let states = Vec::from_iter(sums.filter_map(|(.., sum)| gated_state(flow, &sum.inputs)));
    let forgets = !states.is_empty() && !states.iter().any(|state| flow.varies(state));
    forgets.then(|| format!("the recurrent state of its gated cell is a constant, {EXPORT_STATE}"))
}

/// The old state, if a sum has the form in which an LSTM or GRU cell mixes that with a new one.
fn gated_state<'a>(flow: &Flow<'a>, terms: &[String]) -> Option<&'a str> {
    let is = |name: &String, operator| flow.operands(name, operator).is_some();
    let is_candidate = |term: &String| {
        let factors = flow.operands(term, "Mul").unwrap_or(std::slice::from_ref(term));
        factors.iter().any(|factor| is(factor, "Tanh"))
    };
    let kept = match terms {
        [kept, new] | [new, kept] if is_candidate(new) && !is_candidate(kept) => kept,
        _ => return None,
    };
    let state = match flow.operands(kept, "Mul")? {
        [gate, state] | [state, gate] if is(gate, "Sigmoid") => state,
        _ => return None,
    };
    match flow.operands(state, "Sub") {
        Some([old, new]) if is(new, "Tanh") => Some(old),
        _ => Some(state),
    }
}

/// Warns if the graph puts a memory's new value before the old ones, as a window does not.
pub(super) fn of_window_order(flow: &Flow, windows: &[&Memory]) -> Option<String> {
    if windows.is_empty() {
        return None;
    }
    let joined = flow.joined_pairs();
    let Memory { input, output, .. } = windows
        .iter()
        .find(|memory| joined.contains(&(flow.original(&memory.output), &memory.input)))?;
    Some(format!(
        "the window `{input}` is filled oldest first, but the graph joins `{output}` to its start. If training kept the newest first, export the whole next window as an output"
    ))
}

/// Warns of a `kind` in the manifest that the output contradicts.
pub(super) fn of_kind(head: &Head) -> Option<String> {
    let name = &head.output;
    if head.kind != ActionKind::Logits {
        None
    } else if head.samples.as_ref().is_some_and(Samples::are_probabilities) {
        Some(format!(
            "`{name}` holds probabilities, but the manifest has them sampled as logits. Give it the kind Probabilities"
        ))
    } else if Name::new(name).is_q_values() {
        Some(format!(
            "`{name}` is named as Q-values, but the manifest has them sampled as logits. Give it the kind QValues, which takes the largest"
        ))
    } else {
        None
    }
}

/// Warns if the scores of a head whose kind is open look like Q-values, and would be sampled.
pub(super) fn of_sampled_q_values(flow: &Flow, heads: &[Head]) -> Option<String> {
    let head =
        heads.first().filter(|head| head.kind == ActionKind::Auto && !takes_largest(head))?;
    let is_dueling = flow.ancestry(&head.output).is_dueling_head();
    (is_dueling && !Name::new(&head.output).is_only_action()).then(|| {
        format!(
            "`{}` is sampled as logits, but looks like the Q-values of a dueling DQN. Give it the kind QValues or Logits in a manifest",
            head.output
        )
    })
}

/// rl_games clips its actions outside the graph, unless its config says otherwise.
pub(super) fn of_rl_games_clip(given: &Manifest) -> Option<String> {
    const OPT_OUT: &str = "If it was trained with `clip_actions: False`";
    if given.actions.is_empty() {
        return Some(format!(
            "`mu` is clipped to ±1, as rl_games does by default. {OPT_OUT}, or with other bounds, say so under `actions` in a manifest"
        ));
    }
    let is_unclipped =
        given.actions.iter().any(|action| action.output == "mu" && action.clip.is_none());
    is_unclipped.then(|| {
        format!(
            "rl_games clips `mu` to ±1 by default, but the manifest gives it no `clip`. {OPT_OUT}, write `clip: (-inf, inf)`"
        )
    })
}

/// Godot RL Agents lays out mixed actions in the order of the game, which the file does not hold.
pub(super) fn of_godot_order(model: &Compiled, actions: &ActionSpec) -> Option<String> {
    let is_mixed = actions.continuous() > 0 && !actions.branches().is_empty();
    let head = model.heads.first().filter(|head| head.kind == ActionKind::Auto)?;
    (model.contract == Contract::Godot && is_mixed).then(|| {
        format!(
            "`{}` is read as the continuous actions and then the choices, but Godot uses the order in which the game lists them. Say which `columns` are which in a manifest, with the kinds Values, and Signs or Logits",
            head.output
        )
    })
}

/// Names the observed inputs that nothing depends on, for a game whose row lacks them.
pub(super) fn advice_on_unused_inputs(flow: &Flow, manifest: &Manifest) -> Option<String> {
    if manifest.observations.len() < 2 {
        return None;
    }
    let actions = manifest.actions.iter().map(|action| action.output.as_str());
    let needed =
        flow.joint_ancestry(actions.chain(manifest.memory.iter().map(|it| it.output.as_str())));
    let observed = manifest.observations.iter().map(|entry| entry.input.as_str());
    let unused = Vec::from_iter(observed.filter(|input| !needed.contains(input)));
    (!unused.is_empty() && unused.len() < manifest.observations.len()).then(|| {
        format!(
            "no action depends on `{}`, which a manifest can list under `constants`",
            unused.join("`, `")
        )
    })
}

/// A likely reason why a model's actions do not fit a game's.
pub(super) fn advice_on_actions(model: &Compiled, spec: &Spec) -> Option<String> {
    let (continuous, choices) = (spec.actions().continuous(), spec.actions().choices());
    let [Head { output, kind: ActionKind::Auto | ActionKind::Values, width, .. }] =
        &model.heads[..]
    else {
        return None;
    };
    if continuous == 0 || continuous.checked_mul(2)?.checked_add(choices)? != *width {
        return None;
    }
    let means = |start, end| {
        format!("(output: {output:?}, kind: Values, columns: ({start}, {end}), clip: (-1.0, 1.0))")
    };
    let mut advice = format!(
        "half of the continuous values may be log deviations, as RLlib gives them. Pick the means under `actions` in a manifest. For one action of {continuous} values, that is {}",
        means(0, continuous)
    );
    if continuous > 1 {
        advice += &format!(
            ". If the game was trained with several actions, each one's means are followed by its own log deviations, so give each an entry: for actions of one value each, {}, {}{}",
            means(0, 1),
            means(2, 3),
            if continuous > 2 { " and so on" } else { "" }
        );
    }
    Some(advice)
}
