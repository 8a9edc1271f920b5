//! Applies the numbers in a manifest to observations and actions.

use super::manifest::Numbers;
use crate::error::{Result, ensure};
use crate::graph::{Graph, Kind, Value};
use crate::kernels::{binary::Binary, unary::Unary};

/// Applies one list of numbers from the manifest, if it is given.
pub(super) fn adjust(
    graph: &mut Graph,
    x: Value,
    function: Binary,
    numbers: &Option<Numbers>,
    what: &str,
) -> Result<Value> {
    let Some(numbers) = numbers.as_ref().map(Numbers::as_slice) else { return Ok(x) };
    let (given, width) = (numbers.len(), x.len());
    ensure!(
        given == 1 || given == width,
        Manifest,
        "{what} has {given} numbers, and needs 1 or {width}"
    );
    ensure!(numbers.iter().all(|number| number.is_finite()), Manifest, "{what} must be finite");
    ensure!(
        function != Binary::Div || numbers.iter().all(|&number| number > 0.0),
        Manifest,
        "{what} must be above zero"
    );
    let shape = if given == 1 { Vec::new() } else { x.shape.clone() };
    let operand = graph.constant(numbers.to_vec().into(), shape, Kind::Float)?;
    graph.binary(&x, function, &operand)
}

pub(super) fn clip(
    graph: &mut Graph,
    x: Value,
    bounds: Option<(f32, f32)>,
    name: &str,
) -> Result<Value> {
    let Some((low, high)) = check_bounds(bounds, name)? else { return Ok(x) };
    graph.unary(&x, Unary::Clip { low, high })
}

pub(super) fn check_bounds(bounds: Option<(f32, f32)>, name: &str) -> Result<Option<(f32, f32)>> {
    ensure!(
        bounds.is_none_or(|(low, high)| low <= high),
        Manifest,
        "`clip` of `{name}` must be (lowest, highest)"
    );
    Ok(bounds)
}
