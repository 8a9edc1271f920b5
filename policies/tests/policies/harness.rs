//! Runs models and compares what they give.

use crate::builder::Graph;
use std::fmt::Debug;
use throng_policies::*;

/// The source on every kernel, with the optimiser on and off.
pub(crate) fn every_way(source: &ModelSource) -> impl Iterator<Item = (String, ModelSource)> {
    Kernel::available().into_iter().flat_map(move |kernel| {
        [true, false].map(|optimize| {
            let way = format!("{} kernel, optimize {optimize}", kernel.name());
            (way, source.clone().kernel(kernel).optimize(optimize))
        })
    })
}

pub(crate) fn run_probe(probe: &mut Probe, rows: usize, inputs: &[f32]) -> Vec<f32> {
    let mut outputs = vec![f32::NAN; rows * probe.outputs().width()];
    probe.run(rows, inputs, &mut outputs);
    outputs
}

/// Asserts that all declared outputs, end to end, are `expected` in every way of running.
#[track_caller]
pub(crate) fn assert_gives(graph: &Graph, inputs: &[f32], expected: &[f32]) {
    for (way, source) in every_way(&graph.source()) {
        let found = run_probe(&mut source.probe(source.output_names()).unwrap(), 1, inputs);
        assert_eq!(difference(&found, expected, 1e-6), None, "{way}: {found:?}");
    }
}

/// The first value that is not within `tolerance * (1 + |expected|)`.
pub(crate) fn difference(found: &[f32], expected: &[f32], tolerance: f32) -> Option<String> {
    if found.len() != expected.len() {
        return Some(format!("{} values should be {}", found.len(), expected.len()));
    }
    let is_close = |(&found, &expected): (&f32, &f32)| match expected.is_finite() {
        true => (found - expected).abs() <= tolerance * (1.0 + expected.abs()),
        false => found == expected || (found.is_nan() && expected.is_nan()),
    };
    let at = found.iter().zip(expected).position(|pair| !is_close(pair))?;
    Some(format!("value {at} is {} and should be {}", found[at], expected[at]))
}

#[track_caller]
pub(crate) fn assert_close(found: &[f32], expected: &[f32]) {
    assert_eq!(difference(found, expected, 1e-5), None, "{found:?}");
}

#[track_caller]
pub(crate) fn assert_mentions(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}

#[track_caller]
pub(crate) fn assert_refused<T: Debug>(
    result: Result<T, LoadError>,
    kind: LoadErrorKind,
    parts: &[&str],
) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert_mentions(&error.to_string(), parts);
}

pub(crate) fn random_floats(seed: u64, count: usize) -> Vec<f32> {
    let mut draws = Draws::new(seed);
    (0..count).map(|_| draws.range(-1.0..1.0)).collect()
}

/// One agent's inputs to a decision.
#[derive(Clone, Default)]
pub(crate) struct Row {
    pub(crate) observations: Vec<f32>,
    /// Empty allows everything.
    pub(crate) mask: Vec<bool>,
    /// Empty is all zeros.
    pub(crate) memory: Vec<f32>,
    pub(crate) draws: Draws,
}

impl Row {
    pub(crate) fn of(observations: &[f32]) -> Self {
        Self { observations: observations.to_vec(), ..Self::default() }
    }

    pub(crate) fn masked(self, mask: &[u8]) -> Self {
        Self { mask: mask.iter().map(|&allowed| allowed == 1).collect(), ..self }
    }

    /// Random observations, memory and stream, with some choices blocked.
    pub(crate) fn random(model: &Model, seed: u64) -> Self {
        let (spec, mut draws) = (model.spec(), Draws::new(seed));
        let branches = spec.actions().branches().iter();
        let choices = branches.flat_map(|&size| 0..size);
        Self {
            observations: random_floats(draws.bits(), spec.observations().width()),
            mask: choices.map(|choice| choice == 0 || draws.uniform() < 0.7).collect(),
            memory: random_floats(draws.bits(), model.memory_size()),
            draws,
        }
    }
}

/// One agent's results.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Outcome {
    pub(crate) continuous: Vec<f32>,
    pub(crate) discrete: Vec<u32>,
    pub(crate) memory: Vec<f32>,
    pub(crate) extras: Vec<f32>,
    /// For each branch, if the model explains it.
    pub(crate) probabilities: Vec<Option<Vec<f32>>>,
    pub(crate) value: Option<f32>,
}

impl Outcome {
    pub(crate) fn floats(&self) -> Vec<f32> {
        [&self.continuous[..], &self.memory, &self.extras].concat()
    }

    pub(crate) fn bits(&self) -> Vec<u32> {
        let chances = self.probabilities.iter().flatten().flatten().copied();
        self.floats()
            .into_iter()
            .chain(chances)
            .map(f32::to_bits)
            .chain(self.discrete.clone())
            .collect()
    }
}

/// A model, run for a game's spec as the engine would.
pub(crate) struct Game {
    model: Model,
    spec: Spec,
    runner: Box<dyn Runner>,
    pub(crate) greedy: bool,
    pub(crate) temperature: f32,
    /// How many steps run between pauses.
    pub(crate) steps_at_once: usize,
}

impl Game {
    pub(crate) fn new(model: &Model) -> Self {
        Self::with_spec(model, model.spec())
    }

    pub(crate) fn with_spec(model: &Model, spec: &Spec) -> Self {
        Self::with_setup(model, &RunnerSetup::new(spec))
    }

    pub(crate) fn with_setup(model: &Model, setup: &RunnerSetup) -> Self {
        let (runner, steps_at_once) = (model.runner(setup).unwrap(), model.step_costs().len());
        Self {
            model: model.clone(),
            spec: setup.spec.clone(),
            runner,
            greedy: false,
            temperature: 1.0,
            steps_at_once,
        }
    }

    pub(crate) fn greedy(self) -> Self {
        Self { greedy: true, ..self }
    }

    pub(crate) fn decide(&mut self, row: &Row) -> Outcome {
        self.decide_all(&[row]).remove(0)
    }

    pub(crate) fn decide_all(&mut self, rows: &[&Row]) -> Vec<Outcome> {
        rows.chunks(self.model.tile_rows()).flat_map(|rows| self.run_tile(rows)).collect()
    }

    fn run_tile(&mut self, rows: &[&Row]) -> Vec<Outcome> {
        fn or_filled<T: Copy>(given: &[T], filler: T, len: usize) -> Vec<T> {
            if given.is_empty() { vec![filler; len] } else { given.to_vec() }
        }
        fn part<T: Clone>(all: &[T], row: usize, rows: usize) -> Vec<T> {
            all[row * all.len() / rows..(row + 1) * all.len() / rows].to_vec()
        }
        let (choices, memory_size) = (self.spec.actions().choices(), self.model.memory_size());
        let observations = Vec::from_iter(rows.iter().map(|row| &row.observations[..])).concat();
        let masks = Vec::from_iter(rows.iter().flat_map(|row| or_filled(&row.mask, true, choices)));
        let memory = rows.iter().flat_map(|row| or_filled(&row.memory, 0.0, memory_size));
        let draws = Vec::from_iter(rows.iter().map(|row| row.draws));
        let mut buffers = TileBuffers::new(&self.spec, &self.model);
        let mut tile = buffers.tile(TileInputs::new(&observations, &masks, &draws));
        tile.inputs.greedy = self.greedy;
        tile.inputs.temperature = self.temperature;
        tile.outputs.memory.copy_from_slice(&Vec::from_iter(memory));
        let steps = self.model.step_costs().len();
        for first in (0..steps).step_by(self.steps_at_once) {
            self.runner.run(&mut tile, first..steps.min(first + self.steps_at_once));
        }
        let outcome = |row| {
            let mut chances = vec![0.0; choices];
            let mut explanation = Explanation::new(&mut chances);
            self.runner.explain(&tile, row, &mut explanation);
            let value = explanation.value;
            let branches =
                self.spec.actions().branch_columns().map(|branch| chances[branch].to_vec());
            Outcome {
                probabilities: branches
                    .map(|branch| (!branch[0].is_nan()).then_some(branch))
                    .collect(),
                value,
                continuous: part(tile.outputs.continuous, row, rows.len()),
                discrete: part(tile.outputs.discrete, row, rows.len()),
                memory: part(tile.outputs.memory, row, rows.len()),
                extras: part(tile.outputs.extras, row, rows.len()),
            }
        };
        (0..rows.len()).map(outcome).collect()
    }
}

/// Asserts that rows give the same bits alone and all over a batch, with the noise on.
pub(crate) fn assert_batch_invariant(model: &Model, batch: usize) {
    // A prime, so that each row comes to lie at many places of a tile.
    const DISTINCT: usize = 7;
    let rows = Vec::from_iter((0..DISTINCT as u64).map(|seed| Row::random(model, seed)));
    let mut game = Game::new(model);
    let alone = Vec::from_iter(rows.iter().map(|row| game.decide(row).bits()));
    let together = game.decide_all(&Vec::from_iter(rows.iter().cycle().take(batch)));
    for (position, outcome) in together.iter().enumerate() {
        assert!(outcome.floats().iter().all(|value| value.is_finite()), "{model:?}: {outcome:?}");
        assert_eq!(outcome.bits(), alone[position % DISTINCT], "{model:?}, row {position}");
    }
}

/// Asserts that pausing between steps changes no bit.
pub(crate) fn assert_pausable(model: &Model) {
    let rows = Vec::from_iter((0..7).map(|seed| Row::random(model, seed)));
    let run = |steps_at_once| {
        let mut game = Game { steps_at_once, ..Game::new(model) };
        Vec::from_iter(game.decide_all(&Vec::from_iter(&rows)).iter().map(Outcome::bits))
    };
    let whole = run(model.step_costs().len());
    for steps_at_once in [1, 2, 5] {
        assert_eq!(run(steps_at_once), whole, "{model:?}, {steps_at_once} steps at once");
    }
}
