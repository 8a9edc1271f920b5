//! Binds each input of a graph to what its role gives it.

use super::ModelSource;
use super::manifest::{Manifest, Observation};
use super::scaling::{adjust, clip};
use crate::Layout;
use crate::error::{Result, ensure};
use crate::graph::{Buffer, Graph, Kind, Value};
use crate::import::{Importer, standard_normal};
use crate::kernels::binary::Binary;
use crate::onnx::element_kind;
use std::collections::BTreeSet;

/// Lays graph inputs end to end in one of the program's buffers.
pub(super) fn lay_out_inputs<'a>(
    source: &ModelSource,
    graph: &mut Graph,
    buffer: Buffer,
    names: impl Iterator<Item = &'a String>,
) -> Result<Vec<Value>> {
    let inputs =
        names.map(|name| Ok((name, source.input_shape(name)?))).collect::<Result<Vec<_>>>()?;
    let width = inputs
        .iter()
        .fold(0_usize, |width, (_, shape)| width.saturating_add(shape.iter().product()));
    let (row, mut offset) = (graph.input(buffer, width)?, 0);
    let place = |(name, shape): (&String, Vec<usize>)| {
        let value = graph.view(&row, offset, shape)?.with_kind(input_kind(source, name)?);
        offset += value.len();
        Ok(value)
    };
    inputs.into_iter().map(place).collect()
}

fn input_kind(source: &ModelSource, name: &str) -> Result<Kind> {
    element_kind(source.document.input(name).map_or(0, |input| input.element_type))
}

pub(super) fn bind_empty_inputs<'a>(
    source: &'a ModelSource,
    importer: &mut Importer<'a>,
) -> Result<()> {
    for input in &source.document.inputs {
        if let Some(shape) = source.empty_shape(input) {
            let empty = importer.graph.filled(shape, 0.0, input_kind(source, &input.name)?)?;
            importer.bind(&input.name, empty);
        }
    }
    Ok(())
}

pub(super) struct Bound {
    /// One field for each input that is observed.
    pub(super) inputs: Layout,
    pub(super) mask_width: usize,
    pub(super) memory: Vec<Value>,
}

pub(super) fn bind_inputs<'a>(
    source: &'a ModelSource,
    manifest: &Manifest,
    importer: &mut Importer<'a>,
) -> Result<Bound> {
    let mut seen = BTreeSet::new();
    for name in manifest.inputs() {
        ensure!(seen.insert(name), Manifest, "the manifest gives the input `{name}` two roles");
    }
    bind_empty_inputs(source, importer)?;
    let graph = &mut importer.graph;
    let mut values = lay_out_inputs(
        source,
        graph,
        Buffer::Observations,
        manifest.observations.iter().map(|entry| &entry.input),
    )?;
    let mut inputs = Layout::default();
    for (observation, value) in manifest.observations.iter().zip(&mut values) {
        let has_batch_axis = value.rank() > 1 && value.shape[0] == 1;
        inputs.push(&observation.input, value.shape[usize::from(has_batch_axis)..].to_vec().into());
        *value = normalize(graph, observation, value)?;
    }
    // The order from here on is that of `Manifest::inputs`.
    let memory = lay_out_inputs(
        source,
        graph,
        Buffer::Memory,
        manifest.memory.iter().map(|entry| &entry.input),
    )?;
    values.extend_from_slice(&memory);
    for fixed in &manifest.constants {
        values.push(graph.filled(
            source.input_shape(&fixed.input)?,
            fixed.value,
            input_kind(source, &fixed.input)?,
        )?);
    }
    let mask = lay_out_inputs(source, graph, Buffer::Masks, manifest.mask.iter())?;
    let mask_width = mask.first().map_or(0, Value::len);
    values.extend(mask);
    for (index, name) in manifest.noise.iter().enumerate() {
        values.push(standard_normal(
            graph,
            source.input_shape(name)?,
            (source.document.nodes.len() + index) as u64,
        )?);
    }
    for (input, value) in
        manifest.inputs().filter_map(|name| source.document.input(name)).zip(values)
    {
        importer.bind(&input.name, value);
    }
    Ok(Bound { inputs, mask_width, memory })
}

fn normalize(graph: &mut Graph, observation: &Observation, x: &Value) -> Result<Value> {
    let Observation { input, fields, mean, std, clip: bounds, .. } = observation;
    let (pinned, width) =
        (fields.iter().fold(0_usize, |sum, field| sum.saturating_add(field.1)), x.len());
    ensure!(
        fields.is_empty() || pinned == width,
        Manifest,
        "the fields of `{input}` add up to {pinned} floats, but it takes {width}"
    );
    let centred = adjust(graph, x.clone(), Binary::Sub, mean, &format!("`mean` of `{input}`"))?;
    let scaled = adjust(graph, centred, Binary::Div, std, &format!("`std` of `{input}`"))?;
    clip(graph, scaled, *bounds, input)
}
