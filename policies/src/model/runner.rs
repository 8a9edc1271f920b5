//! Runs a model on a tile, and turns its outputs into actions.

use super::contract::Contract;
use super::heads::{self, Route, Target};
use super::{Compiled, observations, trained_layout, warnings};
use crate::aligned::AlignedFloats;
use crate::ops::Rows;
use crate::program::Inputs;
use crate::sampling::{BRANCH_STREAMS, Sample, choose, probabilities, temper};
use crate::{Explanation, Kernel, Runner, RunnerSetup, Spec, Tile, TileInputs, TileOutputs, text};
use std::ops::Range;
use std::sync::Arc;

/// The index given for a row whose choice failed.
const NO_CHOICE: u32 = u32::MAX;

pub(super) struct ModelRunner {
    model: Arc<Compiled>,
    spec: Spec,
    kernel: Kernel,
    routes: Vec<Route>,
    /// For each extra of the game's, the program output that holds it.
    extras: Vec<usize>,
    scratch: AlignedFloats,
    /// The tile's masks as 1 and 0.
    masks: Vec<f32>,
    /// The tile's old memory, since an output may be a view of it.
    memory: Vec<f32>,
}

impl ModelRunner {
    pub(super) fn new(model: Arc<Compiled>, setup: &RunnerSetup) -> Result<Self, String> {
        let (spec, actions) = (setup.spec, setup.spec.actions());
        let trained = model.manifest.layout.as_ref();
        // A changed setting is checked first, since it also explains a changed width.
        if let Some(trained) = trained {
            trained_layout::check_meaning(trained, spec)?;
        }
        observations::check(spec.observations(), &model.inputs, &model.manifest.observations)
            .map_err(|cause| {
                with_advice(cause, [model.traced_batch_advice.clone(), model.input_advice.clone()])
            })?;
        let routes = route_actions(&model, spec)?;
        if let Some(trained) = trained {
            trained.check_sizes(spec)?;
        }
        if model.mask_width != 0 && actions.choices() != 0 && model.mask_width != actions.choices()
        {
            return Err(format!(
                "the model takes a mask of {} choices, but the game declares {actions}",
                model.mask_width
            ));
        }
        let offered = model.spec.extras().fields();
        let mut extras = Vec::new();
        for wanted in spec.extras().fields() {
            let (name, shape) = (wanted.name(), wanted.shape());
            let unknown = || {
                format!(
                    "{} (list it under `extras` in the manifest)",
                    text::unknown("extra output", name, offered.iter().map(|field| field.name()))
                )
            };
            let index =
                offered.iter().position(|field| field.name() == name).ok_or_else(unknown)?;
            if offered[index].shape().width() != shape.width() {
                return Err(format!(
                    "the extra output `{name}` is {} in the model, but {shape} in the game",
                    offered[index].shape()
                ));
            }
            extras.push(model.heads.len() + model.memory_widths.len() + index);
        }
        let rows = model.program.tile_rows();
        Ok(Self {
            spec: spec.clone(),
            kernel: if setup.lockstep { model.kernel.lockstep() } else { model.kernel },
            routes,
            extras,
            scratch: model.program.scratch(),
            masks: vec![1.0; rows * model.mask_width],
            memory: vec![0.0; rows * model.memory_widths.iter().sum::<usize>()],
            model,
        })
    }

    fn write_route(&self, route: &Route, head: Rows, tile: &TileInputs, out: &mut TileOutputs) {
        let actions = self.spec.actions();
        let values = |row: usize| &head.row(row)[route.columns.clone()];
        let allowed =
            |row: usize, mask: &Range<usize>| &tile.masks[row * actions.choices()..][mask.clone()];
        let mut each_choice = |branch: usize, pick: &dyn Fn(usize) -> Option<usize>| {
            for (row, choices) in
                out.discrete.chunks_exact_mut(actions.branches().len()).enumerate()
            {
                choices[branch] = pick(row).map_or(NO_CHOICE, |choice| choice as u32);
            }
        };
        match route.target {
            Target::Continuous { start: 0, clip: None }
                if head.stride == actions.continuous() && route.columns == (0..head.stride) =>
            {
                out.continuous.copy_from_slice(head.span(0..tile.draws.len()));
            }
            Target::Continuous { start, clip } => {
                for (row, slots) in
                    out.continuous.chunks_exact_mut(actions.continuous()).enumerate()
                {
                    for (slot, &value) in slots[start..].iter_mut().zip(values(row)) {
                        *slot = clip.map_or(value, |(low, high)| value.clamp(low, high));
                    }
                }
            }
            Target::Index { branch } => each_choice(branch, &|row| {
                let index = values(row)[0];
                (index >= 0.0 && index == index as u32 as f32).then_some(index as usize)
            }),
            Target::Scores { branch, ref mask, are_probabilities, takes_largest } => {
                each_choice(branch, &|row| {
                    let sample = (!tile.greedy && !takes_largest).then(|| Sample {
                        uniform: tile.draws[row].fork(BRANCH_STREAMS + branch as u64).uniform(),
                        temperature: tile.temperature,
                    });
                    let scores = values(row).iter().copied();
                    match are_probabilities {
                        true => choose(scores.map(libm::logf), allowed(row, mask), sample),
                        false => choose(scores, allowed(row, mask), sample),
                    }
                })
            }
            Target::Sign { branch, ref mask } => each_choice(branch, &|row| {
                choose([0.0, values(row)[0]].into_iter(), allowed(row, mask), None)
            }),
        }
    }
}

pub(super) fn route_actions(model: &Compiled, spec: &Spec) -> Result<Vec<Route>, String> {
    let actions = spec.actions();
    heads::route(&model.heads, actions, model.contract == Contract::Godot).ok_or_else(|| {
        let given = heads::describe(&model.heads);
        let advice = [
            model.traced_batch_advice.clone(),
            model.output_advice.clone(),
            warnings::advice_on_actions(model, spec),
        ];
        with_advice(format!("the model gives {given}, but the game declares {actions}"), advice)
    })
}

fn with_advice(cause: String, advice: impl IntoIterator<Item = Option<String>>) -> String {
    advice.into_iter().flatten().fold(cause, |text, advice| format!("{text}; {advice}"))
}

fn program_inputs<'a>(
    model: &Compiled,
    kernel: Kernel,
    tile: &TileInputs<'a>,
    masks: &'a [f32],
    memory: &'a [f32],
) -> Inputs<'a> {
    let buffers = [
        Rows::gapless(tile.observations, model.inputs.width()),
        Rows::gapless(masks, model.mask_width),
        Rows::gapless(memory, model.memory_widths.iter().sum()),
    ];
    Inputs {
        kernel,
        buffers,
        draws: tile.draws,
        greedy: tile.greedy,
        temperature: tile.temperature,
    }
}

/// Lays `parts` end to end in each of the rows of `out`.
fn join<'a>(parts: impl Iterator<Item = Rows<'a>>, out: &mut [f32], rows: usize) {
    let (width, mut start) = (out.len() / rows, 0);
    for part in parts {
        for (row, slots) in out.chunks_exact_mut(width).enumerate() {
            slots[start..start + part.width].copy_from_slice(part.row(row));
        }
        start += part.width;
    }
}

impl Runner for ModelRunner {
    fn run(&mut self, Tile { inputs: tile, outputs: out }: &mut Tile, steps: Range<usize>) {
        let (model, rows) = (&*self.model, tile.draws.len());
        if rows == 0 {
            return;
        }
        if steps.start == 0 {
            self.masks
                .iter_mut()
                .zip(tile.masks)
                .for_each(|(slot, &allowed)| *slot = allowed.into());
            self.memory[..out.memory.len()].copy_from_slice(out.memory);
        }
        let inputs = program_inputs(model, self.kernel, tile, &self.masks, &self.memory);
        model.program.run(&mut self.scratch, &inputs, steps.clone());
        if steps.end < model.step_costs.len() {
            return;
        }
        let output = |index| model.program.output(index, &self.scratch, &inputs);
        for route in &self.routes {
            self.write_route(route, output(route.head), tile, out);
        }
        join((model.heads.len()..).take(model.memory_widths.len()).map(output), out.memory, rows);
        join(self.extras.iter().copied().map(output), out.extras, rows);
    }

    fn explain(&self, tile: &Tile, row: usize, explanation: &mut Explanation) {
        let (model, actions) = (&*self.model, self.spec.actions());
        let inputs = program_inputs(model, self.kernel, &tile.inputs, &self.masks, &self.memory);
        let output = |index| model.program.output(index, &self.scratch, &inputs).row(row);
        let (first_extra, extras) =
            (model.heads.len() + model.memory_widths.len(), model.spec.extras().fields());
        explanation.value = extras
            .iter()
            .position(|extra| extra.name() == "value" && extra.shape().width() == 1)
            .map(|index| output(first_extra + index)[0]);
        let allowed = &tile.inputs.masks[row * actions.choices()..];
        let mut next_softmax = first_extra + extras.len();
        for Route { head, columns, target } in &self.routes {
            match *target {
                Target::Scores { ref mask, are_probabilities, takes_largest: false, .. } => {
                    let logit = |&score| if are_probabilities { libm::logf(score) } else { score };
                    probabilities(
                        output(*head)[columns.clone()].iter().map(logit),
                        &allowed[mask.clone()],
                        tile.inputs.temperature,
                        &mut explanation.probabilities[mask.clone()],
                    );
                }
                Target::Index { branch }
                    if model.heads[*head].drawn_from[columns.start].is_some() =>
                {
                    let softmax = output(next_softmax);
                    next_softmax += 1;
                    let mask = actions.branch_columns().nth(branch);
                    if let Some(mask) = mask.filter(|mask| mask.len() == softmax.len()) {
                        let chances = &mut explanation.probabilities[mask];
                        chances.copy_from_slice(softmax);
                        temper(chances, tile.inputs.temperature);
                    }
                }
                Target::Scores { takes_largest: true, .. }
                | Target::Index { .. }
                | Target::Continuous { .. }
                | Target::Sign { .. } => {}
            }
        }
    }

    fn scratch_bytes(&self) -> usize {
        self.scratch.bytes() + 4 * (self.masks.len() + self.memory.len())
    }
}
