//! Builds a policy's graph from its manifest: the row in, and actions, memory and extras out.

use super::contract::Contract;
use super::heads::{self, Head};
use super::manifest::{Action, ActionKind, Manifest, Numbers, Observation};
use super::{Compiled, ModelSource};
use crate::error::{Result, ensure};
use crate::graph::{Buffer, Graph, Kind, Value};
use crate::import::{Importer, standard_normal};
use crate::kernels::{binary::Binary, unary::Unary};
use crate::onnx::element_kind;
use crate::program::Program;
use crate::{Layout, Spec, limits, text};
use std::collections::BTreeSet;

/// The rough cost of handing back one output value.
const OUTPUT_COST: u64 = 40;

pub(super) fn compile(source: &ModelSource) -> Result<Compiled> {
    let contract = Contract::recognise(source)?;
    let mut manifest = source.manifest.clone();
    manifest.extras.extend_from_slice(&source.extras);
    contract.describe_inputs(&source.document, &mut manifest)?;
    let mut importer = source.importer();
    let Bound { inputs, mask_width, memory_widths } =
        bind_inputs(source, &manifest, &mut importer)?;
    if manifest.actions.is_empty() {
        manifest.actions = contract.describe_actions(&mut importer, mask_width)?;
    }

    let (mut heads, mut outputs) = (Vec::new(), Vec::new());
    for action in &manifest.actions {
        let (head, value) = import_action(&mut importer, action, manifest.actions.len() == 1)?;
        heads.push(head);
        outputs.push(value);
    }
    for (memory, &width) in manifest.memory.iter().zip(&memory_widths) {
        let value = named_output(&mut importer, &memory.output)?;
        let (input, output, found) = (&memory.input, &memory.output, value.len());
        ensure!(
            found == width,
            Manifest,
            "the memory `{input}` has {width} values, but `{output}` has {found}"
        );
        outputs.push(value);
    }
    let mut spec = heads::natural_actions(&heads, Spec::new());
    for (observation, input) in manifest.observations.iter().zip(inputs.fields()) {
        spec = match &observation.fields[..] {
            [] => spec.field(input.name(), input.shape().clone()),
            [(name, _)] => spec.field(name, input.shape().clone()),
            pinned => pinned.iter().fold(spec, |spec, (name, width)| spec.field(name, *width)),
        };
    }
    for extra in &manifest.extras {
        let value = named_output(&mut importer, &extra.output)?;
        ensure!(value.len() > 0, Manifest, "the extra output `{}` is empty", extra.output);
        let is_new = spec.extras().field(&extra.name).is_none();
        ensure!(is_new, Manifest, "two extra outputs are named `{}`", extra.name);
        spec = spec.extra(&extra.name, value.len());
        outputs.push(value);
    }

    let handing_back = OUTPUT_COST * outputs.iter().map(|output| output.len() as u64).sum::<u64>();
    // These are computed anyway. As outputs, they stay in the scratch memory to be explained.
    outputs.extend(heads.iter().flat_map(|head| &head.drawn_from).flatten().cloned());
    let program = Program::compile(importer.graph, &outputs)?;
    Ok(Compiled {
        name: source.name.clone(),
        fingerprint: source.fingerprint(&manifest),
        contract,
        manifest,
        step_costs: [program.step_costs(), &[handing_back]].concat(),
        program,
        kernel: source.kernel,
        inputs,
        mask_width,
        heads,
        memory_widths,
        spec,
        parameters: source
            .document
            .weights
            .values()
            .fold(0, |sum, tensor| tensor.len().saturating_add(sum)),
    })
}

/// A tensor that the manifest asks for, which need not be a declared output.
fn named_output(importer: &mut Importer, name: &str) -> Result<Value> {
    let document = importer.document;
    let outputs = document.outputs.iter().map(String::as_str);
    ensure!(document.has_tensor(name), Manifest, "{}", text::unknown("output", name, outputs));
    importer.tensor(name)
}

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

struct Bound {
    inputs: Layout,
    mask_width: usize,
    memory_widths: Vec<usize>,
}

fn bind_inputs<'a>(
    source: &'a ModelSource,
    manifest: &Manifest,
    importer: &mut Importer<'a>,
) -> Result<Bound> {
    let mut seen = BTreeSet::new();
    for name in manifest.inputs() {
        ensure!(seen.insert(name), Manifest, "the manifest gives the input `{name}` two roles");
    }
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
    let memory_widths = memory.iter().map(Value::len).collect();
    values.extend(memory);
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
    Ok(Bound { inputs, mask_width, memory_widths })
}

/// Applies one list of numbers from the manifest, if it is given.
fn adjust(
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

fn clip(graph: &mut Graph, x: Value, bounds: Option<(f32, f32)>, name: &str) -> Result<Value> {
    let Some((low, high)) = check_bounds(bounds, name)? else { return Ok(x) };
    graph.unary(&x, Unary::Clip { low, high })
}

fn check_bounds(bounds: Option<(f32, f32)>, name: &str) -> Result<Option<(f32, f32)>> {
    ensure!(
        bounds.is_none_or(|(low, high)| low <= high),
        Manifest,
        "`clip` of `{name}` must be (lowest, highest)"
    );
    Ok(bounds)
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

fn import_action(importer: &mut Importer, action: &Action, is_only: bool) -> Result<(Head, Value)> {
    let name = &action.output;
    let whole = named_output(importer, name)?;
    let graph = &mut importer.graph;
    let limit = limits::ACTION_VALUES;
    ensure!(whole.len() <= limit, TooLarge, "`{name}` is past the limit of {limit} action values");
    let (start, end) = action.columns.unwrap_or((0, whole.len()));
    ensure!(
        start < end && end <= whole.len(),
        Manifest,
        "`{name}` has {} values, so no columns {start} to {end}",
        whole.len()
    );
    let mut value = graph.view(&whole, start, vec![end - start])?;
    let choices = graph.choice_counts(&whole).map(|counts| counts[start..end].to_vec());
    let is_scaled = action.scale.is_some() || action.offset.is_some();
    let kind = match action.kind {
        ActionKind::Auto if is_scaled => ActionKind::Values,
        ActionKind::Auto if choices.is_some() || whole.kind != Kind::Float => ActionKind::Indices,
        kind => kind,
    };
    ensure!(
        kind != ActionKind::Auto || is_only,
        Manifest,
        "`{name}` needs a `kind`: Values, Logits, Probabilities or Indices"
    );
    ensure!(
        kind == ActionKind::Values || !is_scaled,
        Manifest,
        "`{name}` has a `scale` or `offset`, so its `kind` must be Values"
    );
    let branches = match kind {
        ActionKind::Indices if action.branches.is_empty() => choices.unwrap_or_default(),
        _ => action.branches.clone(),
    };
    let covered = match kind {
        ActionKind::Indices => branches.len(),
        ActionKind::Logits | ActionKind::Probabilities => {
            branches.iter().fold(0_usize, |sum, &size| sum.saturating_add(size))
        }
        ActionKind::Auto | ActionKind::Values => 0,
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
        kind == ActionKind::Probabilities || (kind == ActionKind::Auto && graph.is_softmax(&whole));
    let (output, width) = (name.clone(), value.len());
    let drawn_from = match kind {
        ActionKind::Indices => graph.choice_probabilities(&whole)[start..end].to_vec(),
        _ => Vec::new(),
    };
    let mut head =
        Head { output, kind, width, branches, are_probabilities, clip: None, drawn_from };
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
