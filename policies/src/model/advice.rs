//! Finds the cause behind a load error, where the first symptom would mislead.

use super::flow::Flow;
use super::structure::Guess;
use super::{ModelSource, compile};
use crate::error::{LoadError, LoadErrorKind};
use crate::graph::{Buffer, Kind};
use crate::import::{Importer, unknown_operators};
use crate::limits;
use crate::onnx::{Input, element_kind};
use std::collections::BTreeSet;

/// How many batch sizes are tried on a graph whose shapes do not fit.
const MAX_TRIED_BATCHES: usize = 8;

/// Replaces a request for a manifest by whatever would stop the model even with one.
pub(super) fn deeper_cause(source: &ModelSource, error: LoadError) -> LoadError {
    if error.kind() != LoadErrorKind::Manifest || source.manifest.is_given() {
        return error;
    }
    let described = Guess::of(source).map(|guess| source.described_by(guess.manifest));
    match described.and_then(|source| compile::compile(&source)) {
        Err(cause) if cause.kind() != LoadErrorKind::Manifest => cause,
        _ => error,
    }
}

/// Adds what the user can do about it.
pub(super) fn advise(source: &ModelSource, mut error: LoadError) -> LoadError {
    if error.kind() == LoadErrorKind::Invalid
        && let Some(advice) = traced_batch_advice(source).or_else(|| shape_advice(source))
    {
        error = error.with_advice(&advice);
    }
    let unknown = unknown_operators(&source.document).join(", ");
    if !unknown.is_empty() && !error.to_string().contains(&format!("operators: {unknown}")) {
        error = error.with_advice(&format!("the file also has unsupported operators: {unknown}"));
    }
    error
}

fn shape_advice(source: &ModelSource) -> Option<String> {
    let is_guessed = |input: &&Input| {
        input.free_axes.iter().any(|&axis| axis > 0) && source.given_shape(&input.name).is_none()
    };
    let guessed = source.document.inputs.iter().filter(is_guessed);
    // The one free axis of a recurrent state is its batch, so an input with two is likelier.
    let input = guessed.min_by_key(|input| input.free_axes.len() < 2)?;
    Some(format!(
        "the input `{}` has dimensions of no fixed size, which count as 1; give its `shape` in the manifest",
        input.name
    ))
}

fn traced_batch_advice(source: &ModelSource) -> Option<String> {
    let batch = match import_at(source, 1) {
        Ok(()) => declared_batch(source)?,
        Err(sizes) => {
            let mut batches = sizes.into_iter().filter(|&size| size > 1).take(MAX_TRIED_BATCHES);
            batches.find(|&batch| import_at(source, batch).is_ok())?
        }
    };
    Some(format!(
        "the graph works only at the batch size of {batch} at which it was traced, so export it for one agent; if that size is not a batch, give the input's `shape` in the manifest"
    ))
}

/// The fixed batch size of an input that the manifest gives a smaller one.
fn declared_batch(source: &ModelSource) -> Option<usize> {
    source.document.inputs.iter().find_map(|input| {
        let declared = *input.shape.as_ref()?.first()?;
        (*source.given_shape(&input.name)?.first()? < declared).then_some(declared)
    })
}

/// Imports the outputs with the file's own shapes, and `batch` in each input's first free axis.
///
/// If shapes do not fit, the error holds the sizes that might be the batch's.
fn import_at(source: &ModelSource, batch: usize) -> Result<(), BTreeSet<usize>> {
    let mut importer = source.importer();
    bind_at(source, &mut importer, batch).ok_or_else(BTreeSet::new)?;
    for name in &source.document.outputs {
        match importer.tensor(name) {
            Err(error) if error.kind() != LoadErrorKind::Unsupported => {
                return Err(sizes_at_failure(&importer));
            }
            _ => {}
        }
    }
    Ok(())
}

fn bind_at<'a>(source: &'a ModelSource, importer: &mut Importer<'a>, batch: usize) -> Option<()> {
    let lengths = Flow::of(&source.document).sequence_lengths();
    for input in &source.document.inputs {
        let mut shape = match &input.shape {
            Some(declared) if input.free_axes.is_empty() => declared.clone(),
            _ => source.input_shape(&input.name).ok()?,
        };
        if let Some(size) = input.free_axes.first().and_then(|&axis| shape.get_mut(axis)) {
            *size = batch;
        }
        let graph = &mut importer.graph;
        let value = if lengths.is_direct(&input.name) {
            graph.filled(shape, 1.0, Kind::Integer).ok()?
        } else {
            let width = limits::element_count(&shape, limits::WEIGHT_VALUES).ok()?;
            let row = graph.input(Buffer::Observations, width).ok()?;
            row.reshaped(shape).ok()?.with_kind(element_kind(input.element_type).ok()?)
        };
        importer.bind(&input.name, value);
    }
    Some(())
}

/// The leading dimensions of the failed node's inputs, and the sizes in a shape that it was given.
fn sizes_at_failure(importer: &Importer) -> BTreeSet<usize> {
    let mut sizes = BTreeSet::new();
    let row_width = importer.inputs_of_failed_node().next().map_or(1, |first| first.len().max(1));
    for value in importer.inputs_of_failed_node() {
        sizes.extend(value.shape.iter().take(2));
        let is_shape = value.kind == Kind::Integer && value.len() <= limits::RANK;
        if is_shape && let Some(shape) = importer.graph.as_constant(value.node) {
            let dims = Vec::from_iter(shape.values().map(|size| size.abs() as usize));
            // A reshape may merge the batch axis with others.
            let total = dims.iter().fold(1_usize, |total, &size| total.saturating_mul(size));
            sizes.insert(total / row_width);
            sizes.extend(dims);
        }
    }
    sizes
}
