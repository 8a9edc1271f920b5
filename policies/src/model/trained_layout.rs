//! Holds a game to the layout that its model was trained on.

use crate::error::{Result, ensure};
use crate::{Change, Layout, LayoutRecord, Spec, limits};

/// Refuses a game in which a column means something else than in training.
pub(super) fn check_meaning(trained: &LayoutRecord, game: &Spec) -> Result<(), String> {
    let mut changes = trained.changes(game);
    changes.retain(Change::changes_meaning);
    let Some(first) = changes.first() else { return Ok(()) };
    let sentences = Vec::from_iter(changes.iter().map(sentence));
    Err(format!(
        "{}. Change it back, or train again. To run the model anyway, {}",
        sentences.join("; "),
        how_to_accept(first)
    ))
}

/// A warning for each difference that leaves the columns' meaning as it was.
pub(super) fn warnings(trained: &LayoutRecord, game: &Spec) -> Vec<String> {
    let changes = trained.changes(game);
    let milder = changes.iter().filter(|change| !change.changes_meaning());
    let warning = |change| {
        let (sentence, remedy) = (sentence(change), how_to_accept(change));
        format!("{sentence}, so it may play worse. If that is meant, {remedy}")
    };
    milder.map(warning).collect()
}

fn sentence(change: &Change) -> String {
    change.sentence("training", "the game")
}

fn how_to_accept(change: &Change) -> String {
    format!("give `{}` to `Behavior::accept_change` or to `--accept-change`", change.name())
}

/// The fields and actions of the game that a model with these inputs was trained in.
pub(super) fn spec(trained: &LayoutRecord, inputs: &Layout) -> Result<Spec> {
    let mut spec = Spec::new();
    for (name, width) in trained.fields() {
        let start = spec.observations().width();
        let columns = start..start.saturating_add(width);
        let input = inputs.fields().iter().find(|input| input.columns() == columns);
        spec = spec.field(name, input.map_or(width.into(), |input| input.shape().clone()));
    }
    ensure!(
        spec.observations().width() == inputs.width(),
        Manifest,
        "the manifest's `layout` has the fields {}, but the model takes {inputs}; is it the manifest of another model?",
        spec.observations()
    );
    let spec = trained.set_actions(spec);
    let (actions, limit) = (spec.actions(), limits::ACTION_VALUES);
    ensure!(
        actions.continuous().max(actions.choices()) <= limit,
        TooLarge,
        "the manifest's `layout` is past the limit of {limit} action values"
    );
    Ok(trained.describe(spec))
}
