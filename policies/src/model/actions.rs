//! Imports the output of one entry of a manifest's `actions`.

use super::heads::Head;
use super::manifest::{Action, ActionKind};
use super::scaling::{adjust, check_bounds, clip};
use crate::error::{Result, ensure};
use crate::graph::{Graph, Kind, Value};
use crate::kernels::binary::Binary;
use crate::limits;
use crate::ops::Randomness;

/// `whole` is the tensor that it names.
pub(super) fn import_action(
    graph: &mut Graph,
    action: &Action,
    whole: &Value,
    is_only: bool,
) -> Result<(Head, Value)> {
    let name = &action.output;
    let limit = limits::ACTION_VALUES;
    ensure!(whole.len() <= limit, TooLarge, "`{name}` is past the limit of {limit} action values");
    let (start, end) = action.columns.unwrap_or((0, whole.len()));
    ensure!(
        start < end && end <= whole.len(),
        Manifest,
        "`{name}` has {} values, so no columns {start} to {end}",
        whole.len()
    );
    let mut value = graph.view(whole, start, vec![end - start])?;
    let choices = graph.choice_counts(whole).map(|counts| counts[start..end].to_vec());
    let is_scaled = action.scale.is_some() || action.offset.is_some();
    let kind = match action.kind {
        ActionKind::Auto if is_scaled => ActionKind::Values,
        ActionKind::Auto if choices.is_some() || whole.kind != Kind::Float => ActionKind::Indices,
        kind => kind,
    };
    ensure!(
        kind != ActionKind::Auto || is_only,
        Manifest,
        "`{name}` needs a `kind`: Values, Logits, Probabilities, QValues, Signs or Indices"
    );
    ensure!(
        kind == ActionKind::Values || !is_scaled,
        Manifest,
        "`{name}` has a `scale` or `offset`, so its `kind` must be Values"
    );
    let branches = match kind {
        ActionKind::Indices if action.branches.is_empty() => choices.unwrap_or_default(),
        ActionKind::Signs if action.branches.is_empty() => vec![2; value.len()],
        _ => action.branches.clone(),
    };
    let covered = match kind {
        ActionKind::Indices => branches.len(),
        ActionKind::Signs if branches.iter().all(|&size| size == 2) => branches.len(),
        ActionKind::Logits | ActionKind::Probabilities | ActionKind::QValues => {
            branches.iter().fold(0_usize, |sum, &size| sum.saturating_add(size))
        }
        ActionKind::Auto | ActionKind::Values | ActionKind::Signs => 0,
    };
    let fits = branches.is_empty()
        || (covered == value.len() && branches.iter().all(|size| (1..=limit).contains(size)));
    ensure!(
        fits,
        Manifest,
        "`{name}` has {} values of kind {kind:?}, which do not fit the branches {branches:?}",
        value.len()
    );
    ensure!(
        action.clip.is_none() || matches!(action.kind, ActionKind::Auto | ActionKind::Values),
        Manifest,
        "`{name}` has a `clip`, so its `kind` must be Values"
    );
    let are_probabilities =
        kind == ActionKind::Probabilities || (kind == ActionKind::Auto && graph.is_softmax(whole));
    let (output, width) = (name.clone(), value.len());
    let drawn_from = match kind {
        ActionKind::Indices => graph.choice_probabilities(whole)[start..end].to_vec(),
        _ => Vec::new(),
    };
    let mut head = Head {
        output,
        kind,
        width,
        branches,
        are_probabilities,
        samples: None,
        clip: None,
        drawn_from,
        randomness: Randomness::default(),
    };
    if kind == ActionKind::Values {
        value = clip(graph, value, action.clip, name)?;
        value = adjust(graph, value, Binary::Mul, &action.scale, &format!("`scale` of `{name}`"))?;
        value =
            adjust(graph, value, Binary::Add, &action.offset, &format!("`offset` of `{name}`"))?;
    } else {
        head.clip = check_bounds(action.clip, name)?;
    }
    Ok((head, value))
}
