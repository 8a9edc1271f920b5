//! Builds a policy's graph from its manifest: the row in, and actions, memory and extras out.

use super::actions::import_action;
use super::contract::{Contract, godot_state_warning};
use super::flow::Flow;
use super::heads::{self, Head};
use super::inputs::{Bound, bind_inputs};
use super::manifest::{ActionKind, Manifest};
use super::samples::{Samples, run_trials};
use super::{Compiled, ModelSource, memory, trained_layout, warnings};
use crate::error::{Result, ensure};
use crate::graph::Value;
use crate::import::Importer;
use crate::onnx::Input;
use crate::program::Program;
use crate::{Layout, Spec, limits, text};

/// The rough cost of handing back one output value.
const OUTPUT_COST: u64 = 40;

pub(super) fn compile(source: &ModelSource) -> Result<Compiled> {
    let contract = Contract::recognise(source)?;
    let mut manifest = source.manifest.clone();
    manifest.extras.extend_from_slice(&source.extras);
    contract.describe_inputs(source, &mut manifest)?;
    let mut importer = source.importer();
    let Bound { inputs, mask_width, memory } = bind_inputs(source, &manifest, &mut importer)?;
    let mut output_advice = None;
    if manifest.actions.is_empty() {
        let found = contract.describe_actions(source, &manifest, &mut importer, mask_width)?;
        manifest.actions = found.actions;
        output_advice = found.doubt;
    }
    let mut warnings = Vec::from_iter(output_advice.clone());

    let (mut heads, mut outputs) = (Vec::new(), Vec::new());
    let mut traced_batch_advice = None;
    for action in &manifest.actions {
        let whole = named_output(&mut importer, &action.output)?;
        let action = contract.with_own_clip(action);
        let is_only = manifest.actions.len() == 1;
        let (head, value) = import_action(&mut importer.graph, &action, &whole, is_only)?;
        traced_batch_advice = traced_batch_advice.or_else(|| notice_batch(source, &head, &whole));
        heads.push(head);
        outputs.push(value);
    }
    let randomness = importer.graph.randomness();
    for (head, value) in heads.iter_mut().zip(&outputs) {
        head.randomness = randomness[value.node];
    }
    let mut windows = Vec::new();
    for (entry, old) in manifest.memory.iter().zip(&memory) {
        let output = named_output(&mut importer, &entry.output)?;
        if output.len() < old.len() {
            windows.push(entry);
        }
        outputs.push(memory::next_value(&mut importer.graph, entry, old, &output)?);
    }
    let memory_widths = Vec::from_iter(memory.iter().map(Value::len));
    let forgetful_layers = importer.forgetful_layers().to_vec();
    let mut spec = match &manifest.layout {
        Some(layout) => trained_layout::spec(layout, &inputs)?,
        None => heads::natural_actions(&heads, observed_fields(&manifest, &inputs)),
    };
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
    let flow = Flow::of(&source.document);
    warnings.extend(warnings::of_constant_state(&flow, &heads, &forgetful_layers));
    if !matches!(contract, Contract::MlAgents { .. }) {
        let widths = [inputs.width(), mask_width, memory_widths.iter().sum()];
        sample_scores(&flow, &program, widths, &mut heads);
        warnings.extend(heads.iter().filter_map(warnings::of_kind));
    }
    warnings.extend(warnings::of_window_order(&flow, &windows));
    if contract == Contract::Godot {
        warnings.extend(godot_state_warning(&source.document, &flow, &manifest));
    }
    if contract == Contract::RlGames {
        warnings.extend(warnings::of_rl_games_clip(&source.manifest));
    }
    Ok(Compiled {
        warnings,
        sampling_warning: warnings::of_sampled_q_values(&flow, &heads),
        input_advice: warnings::advice_on_unused_inputs(&flow, &manifest),
        output_advice,
        traced_batch_advice,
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

fn observed_fields(manifest: &Manifest, inputs: &Layout) -> Spec {
    let mut spec = Spec::new();
    for (observation, input) in manifest.observations.iter().zip(inputs.fields()) {
        spec = match &observation.fields[..] {
            [] => spec.field(input.name(), input.shape().clone()),
            [(name, _)] => spec.field(name, input.shape().clone()),
            pinned => pinned.iter().fold(spec, |spec, (name, width)| spec.field(name, *width)),
        };
    }
    spec
}

/// Runs the program on trial rows, if a head may hold scores whose kind is in question.
fn sample_scores(flow: &Flow, program: &Program, widths: [usize; 3], heads: &mut [Head]) {
    let is_in_question = |head: &Head| matches!(head.kind, ActionKind::Auto | ActionKind::Logits);
    let count = heads.len().min(limits::SURVEYED_TENSORS);
    if !heads[..count].iter().any(is_in_question) {
        return;
    }
    for (head, rows) in heads.iter_mut().zip(run_trials(program, widths, count)) {
        if is_in_question(head) {
            head.samples = Samples::new(rows, &flow.ancestry(&head.output));
        }
    }
}

/// Says so if an action output seems to have a row for each of several agents.
fn notice_batch(source: &ModelSource, head: &Head, whole: &Value) -> Option<String> {
    let &[batch @ 2..=usize::MAX, _, ..] = &whole.shape[..] else { return None };
    let agrees = |input: &Input| match input.shape.as_deref() {
        Some(&[rows, _, ..]) => rows == batch || input.free_axes.contains(&0),
        _ => false,
    };
    source.document.inputs.iter().any(agrees).then(|| {
        format!(
            "`{}` has {batch} rows, so the graph may work only at the batch size at which it was traced. If so, export it for one agent",
            head.output
        )
    })
}

/// A tensor that the manifest asks for, which need not be a declared output.
fn named_output(importer: &mut Importer, name: &str) -> Result<Value> {
    let document = importer.document;
    let outputs = document.outputs.iter().map(String::as_str);
    ensure!(document.has_tensor(name), Manifest, "{}", text::unknown("output", name, outputs));
    importer.tensor(name)
}
