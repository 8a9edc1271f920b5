//! Checks that a game's row is what a model's inputs expect.

use super::manifest::Observation;
use crate::{Field, Layout};

/// The game's fields must line up with the model's inputs: an input may be made of several whole
/// fields, or a field of several whole inputs. Names matter only where the manifest pins them.
pub(super) fn check(
    game: &Layout,
    inputs: &Layout,
    manifest: &[Observation],
) -> Result<(), String> {
    let both = || {
        format!(
            "the model takes {inputs} ({} floats), but the game's fields are {game} ({} floats)",
            inputs.width(),
            game.width()
        )
    };
    if game.width() != inputs.width() {
        return Err(both());
    }
    for (input, observation) in inputs.fields().iter().zip(manifest) {
        let overlapping: Vec<&Field> =
            game.fields().iter().filter(|field| overlap(field, input)).collect();
        if let Some(field) = overlapping.iter().find(|field| !fits(field, input)) {
            let (name, shape) = (field.name(), field.shape());
            return Err(format!(
                "the field `{name}` {shape} does not match the input `{}` {}: {}",
                input.name(),
                input.shape(),
                both()
            ));
        }
        let found: Vec<_> = overlapping
            .iter()
            .map(|field| (field.name().to_owned(), field.shape().width()))
            .collect();
        if !observation.fields.is_empty() && found != observation.fields {
            let (pinned, found) = (list(&observation.fields), list(&found));
            return Err(format!(
                "the manifest makes the input `{}` of {pinned}, but there the game has {found}; change the game's fields, or `fields` in the manifest",
                input.name()
            ));
        }
    }
    Ok(())
}

fn list(fields: &[(String, usize)]) -> String {
    fields.iter().map(|(name, width)| format!("`{name}` [{width}]")).collect::<Vec<_>>().join(", ")
}

fn overlap(first: &Field, second: &Field) -> bool {
    first.columns().start < second.columns().end && second.columns().start < first.columns().end
}

fn fits(field: &Field, input: &Field) -> bool {
    let (ours, theirs) = (field.columns(), input.columns());
    if ours == theirs {
        // A flat field or input fits any shape. Two shaped ones must agree, to catch HWC for CHW.
        let (ours, theirs) = (field.shape().dims(), input.shape().dims());
        let significant =
            |dims: &[usize]| dims.iter().copied().filter(|&size| size != 1).collect::<Vec<_>>();
        return ours.len() <= 1 || theirs.len() <= 1 || significant(ours) == significant(theirs);
    }
    (theirs.start <= ours.start && ours.end <= theirs.end)
        || (ours.start <= theirs.start && theirs.end <= ours.end)
}
