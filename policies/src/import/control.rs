//! `If`, and sequences. Exporters use both for choices and lists that are known at load.

use super::call::{Call, resolve_axis, size, sizes};
use super::elementwise::select;
use super::indexing::split_into;
use crate::error::{Result, ensure, error};
use crate::graph::{Kind, Value};
use crate::limits;

/// The reader has flattened both branches into inputs 1 and 2. If the condition is known, the
/// importer has left out the branch that is not taken.
pub(super) fn branch(call: &mut Call) -> Result<Value> {
    let condition = call.input(0)?.reshaped([])?;
    if let Some(truth) = call.graph.as_scalar(&condition) {
        return call.input(if truth == 0.0 { 2 } else { 1 });
    }
    let (if_true, if_false) = (call.input(1)?, call.input(2)?);
    let is_sequence = |value: &Value| call.sequences.contains_key(&value.node);
    ensure!(
        if_true.shape == if_false.shape && !is_sequence(&if_true) && !is_sequence(&if_false),
        Unsupported,
        "its condition depends on the observations, so its branches must give tensors of one shape"
    );
    select(call.graph, &condition, &if_true, &if_false)
}

/// A sequence is passed around as its length, whose node is the key to its items.
fn new_sequence(call: &mut Call, items: Vec<Value>) -> Result<Value> {
    call.graph.budget.charge(32 * items.len())?;
    let length = call.graph.scalar(items.len() as f32)?.with_kind(Kind::Integer);
    call.sequences.insert(length.node, items);
    Ok(length)
}

fn items(call: &mut Call) -> Result<Vec<Value>> {
    let items = call.sequences.get(&call.input(0)?.node);
    let items = items.ok_or_else(|| error!(Invalid, "input 0 is not a sequence"))?;
    call.graph.budget.spend(1000 * items.len() as u64)?;
    Ok(items.clone())
}

pub(super) fn sequence_construct(call: &mut Call) -> Result<Value> {
    new_sequence(call, call.all_inputs()?)
}

pub(super) fn split_to_sequence(call: &mut Call) -> Result<Value> {
    let x = call.input(0)?;
    let (axis, given) = (call.axis(0, x.rank())?, call.list("split", 1)?);
    let (total, is_list) = (x.shape[axis], call.optional(1).is_some_and(|split| split.rank() > 0));
    let lengths = match given.as_deref() {
        Some(lengths) if is_list => sizes(lengths)?,
        each => {
            let each = size(each.and_then(<[i64]>::first).copied().unwrap_or(1))?;
            ensure!(each > 0, Invalid, "it splits into parts of length 0");
            let count = limits::element_count(&[total.div_ceil(each)], limits::NODE_ITEMS)?;
            (0..count).map(|part| each.min(total - part * each)).collect()
        }
    };
    let mut parts = split_into(call.graph, &x, axis, &lengths)?;
    if given.is_none() && !call.flag("keepdims", true)? {
        parts.iter_mut().for_each(|part| _ = part.shape.remove(axis));
    }
    new_sequence(call, parts)
}

pub(super) fn sequence_at(call: &mut Call) -> Result<Value> {
    let (mut items, position) = (items(call)?, call.required_scalar(1)? as i64);
    let count = items.len();
    let index = resolve_axis(position, count)
        .map_err(|_| error!(Invalid, "a sequence of {count} has no item {position}"))?;
    Ok(items.swap_remove(index))
}

pub(super) fn concat_from_sequence(call: &mut Call) -> Result<Value> {
    let items = items(call)?;
    let rank = items.first().ok_or_else(|| error!(Invalid, "the sequence is empty"))?.rank();
    match call.flag("new_axis", false)? {
        true => call.graph.stack(&items, call.axis(0, rank + 1)?),
        false => call.graph.concat(&items, call.axis(0, rank)?),
    }
}
