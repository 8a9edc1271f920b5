//! Entity lists and memory: their gradients, and their way out to a file and back.

use super::*;
use crate::{Draws, Kernel, ModelSource, Policy, RunnerSetup, Spec, TileBuffers, TileInputs};

const WIDTH: usize = 17;
const ROWS: usize = 7;
/// The rows that go on from the one before them.
const CONTINUED: [usize; 4] = [1, 2, 3, 6];

fn spec() -> Spec {
    let fields =
        Spec::new().field("own", 2).field("foes", [3, 3]).field("gap", 2).field("food", [2, 2]);
    fields.continuous_actions(2).discrete_actions([3])
}

fn actor(has_lists: bool, memory: usize, activation: Activation, kernel: Kernel) -> Actor {
    let spec = spec();
    let lists = spec.observations().fields().iter().filter_map(EntityList::of_field).flatten();
    let architecture = Architecture {
        lists: if has_lists { lists.collect() } else { Vec::new() },
        memory,
        is_recurrent: memory > 0,
        ..Actor::architecture(&spec, &[6, 5], activation)
    };
    let mut actor = Actor::new(&spec, architecture, Draws::new(1), kernel);
    let mut draws = Draws::new(2);
    actor.update(|all| all.iter_mut().for_each(|value| *value += draws.range(-0.3..0.3)));
    actor
}

fn every_kind() -> impl Iterator<Item = Actor> {
    let kinds = [(true, 0), (false, 4), (true, 3), (true, 20)].into_iter();
    kinds.flat_map(|(has_lists, memory)| {
        [Activation::Swish, Activation::Relu].map(|it| actor(has_lists, memory, it, Kernel::best()))
    })
}

fn random(len: usize, seed: u64) -> Vec<f32> {
    let mut draws = Draws::new(seed);
    Vec::from_iter((0..len).map(|_| draws.range(-1.0..1.0)))
}

/// Some rows have padding, and one has no foe at all.
fn observations() -> Vec<f32> {
    let mut rows = random(ROWS * WIDTH, 3);
    rows[2..5].fill(0.0);
    rows[WIDTH + 2..WIDTH + 11].fill(0.0);
    rows[3 * WIDTH - 2..3 * WIDTH].fill(0.0);
    rows
}

/// The same network by plain loops in double precision, written from the formulas.
struct Plain<'a> {
    architecture: &'a Architecture,
    parameters: &'a [f64],
}

impl Plain<'_> {
    fn take_layer(&mut self, inputs: usize, outputs: usize) -> impl Fn(&[f64]) -> Vec<f64> + use<> {
        let matrix = self.parameters.split_off(..(inputs + 1) * outputs).unwrap().to_vec();
        move |values| {
            let weighted =
                |column| values.iter().chain(&[1.0]).zip(matrix[column..].iter().step_by(outputs));
            (0..outputs)
                .map(|column| weighted(column).map(|(value, weight)| value * weight).sum())
                .collect()
        }
    }

    fn activate(&self, values: Vec<f64>) -> Vec<f64> {
        let function = |x: f64| match self.architecture.activation {
            Activation::Swish => x * sigmoid(x),
            Activation::Relu => x.max(0.0),
        };
        values.into_iter().map(function).collect()
    }

    fn row(mut self, inputs: &[f64], memory: &mut Vec<f64>) -> Vec<f64> {
        let (mut values, mut next) = (Vec::new(), 0);
        for list in &self.architecture.lists {
            values.extend(&inputs[next..list.start]);
            next = list.columns().end;
            let (first, second) = (self.take_layer(list.entity_width, 6), self.take_layer(6, 6));
            let entities = inputs[list.columns()].chunks(list.entity_width);
            let present = entities.filter(|entity| entity.iter().any(|&value| value != 0.0));
            let encoded =
                Vec::from_iter(present.map(|entity| second(&self.activate(first(entity)))));
            values.extend((0..6).map(|unit| encoded.iter().map(|it| it[unit]).fold(0.0, f64::max)));
        }
        values.extend(&inputs[next..]);
        let size = memory.len();
        if size > 0 {
            let a = self.take_layer(values.len(), 3 * size)(&values);
            let c = self.take_layer(size, 3 * size)(memory);
            for (unit, memory) in memory.iter_mut().enumerate() {
                let [reset, update] = [unit, size + unit].map(|at| sigmoid(a[at] + c[at]));
                let candidate = (a[2 * size + unit] + reset * c[2 * size + unit]).tanh();
                *memory = update * *memory + (1.0 - update) * candidate;
            }
            values.extend(&*memory);
        }
        for (index, &width) in self.architecture.widths[1..].iter().enumerate() {
            if index > 0 {
                values = self.activate(values);
            }
            values = self.take_layer(values.len(), width)(&values);
        }
        values
    }
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

fn doubles(values: &[f32]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

/// The gradient of the sum of the outputs, each times its factor.
fn gradient(network: &Network, factors: &[f32]) -> Vec<f32> {
    let mut workspace = network.workspace(ROWS + 2);
    network.inputs(&mut workspace, ROWS).copy_from_slice(&observations());
    network
        .memory(&mut workspace)
        .copy_from_slice(&random(ROWS * network.architecture().memory, 5));
    CONTINUED.into_iter().for_each(|row| workspace.continue_sequence(row));
    network.forward_to_learn(&mut workspace).1.copy_from_slice(factors);
    let mut gradient = vec![f32::NAN; network.parameters().len()];
    network.backward(&mut workspace, &mut gradient);
    gradient.truncate(network.free_start());
    gradient
}

#[test]
fn gradients_through_lists_and_through_time_match_finite_differences() {
    let factors = random(ROWS * 5, 4);
    for actor in every_kind() {
        let architecture = actor.network().architecture();
        let size = architecture.memory;
        let (inputs, memories) = (doubles(&observations()), doubles(&random(ROWS * size, 5)));
        let loss = |parameters: &[f64]| {
            let (mut memory, mut outputs) = (Vec::new(), Vec::new());
            for (row, inputs) in inputs.chunks(WIDTH).enumerate() {
                if !CONTINUED.contains(&row) {
                    memory = memories[row * size..][..size].to_vec();
                }
                outputs.extend(Plain { architecture, parameters }.row(inputs, &mut memory));
            }
            outputs
                .iter()
                .zip(doubles(&factors))
                .map(|(output, factor)| output * factor)
                .sum::<f64>()
        };
        let mut parameters = doubles(actor.network().parameters());
        for (index, slope) in gradient(actor.network(), &factors).into_iter().enumerate() {
            const STEP: f64 = 1e-7;
            parameters[index] += STEP;
            let above = loss(&parameters);
            parameters[index] -= 2.0 * STEP;
            let expected = (above - loss(&parameters)) / (2.0 * STEP);
            parameters[index] += STEP;
            let error = (f64::from(slope) - expected).abs();
            assert!(
                error < 1e-5 * (1.0 + expected.abs()),
                "{architecture:?} {index}: {slope} {expected}"
            );
        }
    }
}

#[test]
fn those_gradients_have_the_same_bits_on_every_cpu() {
    let on = |kernel: Kernel| {
        gradient(
            actor(true, 20, Activation::Swish, kernel.lockstep()).network(),
            &random(ROWS * 5, 4),
        )
    };
    for kernel in Kernel::available() {
        assert_eq!(on(kernel), on(Kernel::best()), "{}", kernel.name());
    }
}

#[test]
fn the_cross_entropy_matches_finite_differences() {
    let evaluate = |point: &[f32], target: &[f32]| {
        let mut distribution = Distribution::new(spec().actions().clone());
        distribution.set_log_deviations(&point[5..]);
        let mut slopes = [f32::NAN; 7];
        (distribution.cross_entropy(&point[..5], target, &[true, false, true], &mut slopes), slopes)
    };
    // The second mean is past the limit, which is no mistake if the target is at the limit.
    let point = [0.2, 1.5, 0.3, 9.0, -0.4, -0.5, 0.1];
    assert_eq!(evaluate(&point, &[0.0, 1.0, 1.0, 0.0, 0.0]).1[1], 0.0);
    for target in [[-0.6, 0.4, 0.25, 0.0, 0.75], [1.0, -1.0, 0.0, 0.0, 1.0]] {
        for (index, slope) in evaluate(&point, &target).1.into_iter().enumerate() {
            let [mut above, mut below] = [point; 2];
            above[index] += 0.005;
            below[index] -= 0.005;
            let expected = (evaluate(&above, &target).0 - evaluate(&below, &target).0) / 0.01;
            assert!((slope - expected).abs() < 2e-3, "{index}: {slope} {expected}");
        }
    }
}

fn normalizer(actor: &Actor) -> Normalizer {
    let mut moments = Moments::new(WIDTH);
    observations().chunks(WIDTH).for_each(|row| moments.add(row));
    let mut normalizer = Normalizer::new(actor.network().architecture());
    normalizer.fit(&moments);
    normalizer
}

fn export(actor: &Actor) -> Export {
    Export::new(actor, &normalizer(actor), &spec(), Some(5), Some(1))
}

/// The actions and the memory after three decisions on the same rows.
fn play(
    policy: &dyn Policy,
    rows: &[f32],
    temperature: Option<f32>,
) -> (Vec<f32>, Vec<u32>, Vec<f32>) {
    let (spec, count) = (spec(), rows.len() / WIDTH);
    let masks = Vec::from_iter((0..3 * count).map(|at| at % 4 != 1));
    let draws = Vec::from_iter((0..count as u64).map(Draws::new));
    let mut inputs = TileInputs::new(rows, &masks, &draws);
    inputs.greedy = temperature.is_none();
    inputs.temperature = temperature.unwrap_or(1.0);
    let mut buffers = TileBuffers::new(&spec, policy);
    let mut runner = policy.runner(&RunnerSetup::new(&spec)).unwrap();
    let mut tile = buffers.tile(inputs);
    (0..3).for_each(|_| runner.run(&mut tile, 0..policy.step_costs().len()));
    (tile.outputs.continuous.to_vec(), tile.outputs.discrete.to_vec(), tile.outputs.memory.to_vec())
}

#[test]
fn an_export_plays_as_its_actor_does_and_carries_its_memory() {
    for actor in every_kind() {
        let architecture = actor.network().architecture();
        let policy = ActorPolicy::new("actor", &spec(), architecture, Kernel::best());
        policy.set_weights(actor.network().parameters(), &normalizer(&actor));
        let model = export(&actor).load("model").unwrap();
        assert_eq!(model.memory_size(), architecture.memory);
        for temperature in [Some(1.0), Some(4.0), None] {
            let [ours, theirs] =
                [&policy as &dyn Policy, &model].map(|it| play(it, &observations(), temperature));
            assert_eq!(ours, theirs, "{architecture:?} {temperature:?}");
        }
    }
}

#[test]
fn neither_the_order_of_entities_nor_their_padding_matters() {
    let model = export(&actor(true, 3, Activation::Swish, Kernel::best())).load("model").unwrap();
    let (near, far, none) = ([0.1, 0.9, -0.5], [-0.7, 0.2, 0.4], [0.0; 3]);
    let with_foes = |foes: [[f32; 3]; 3]| {
        let mut row = random(WIDTH, 6);
        row[2..11].copy_from_slice(foes.as_flattened());
        play(&model, &row, Some(1.0))
    };
    let expected = with_foes([near, far, none]);
    assert_eq!(with_foes([far, near, none]), expected);
    assert_eq!(with_foes([none, far, near]), expected);
    assert_ne!(with_foes([near, none, none]), expected);
}

#[test]
fn an_export_is_read_back_whole() {
    for actor in every_kind() {
        let Export { onnx, manifest } = export(&actor);
        let source = ModelSource::from_bytes("model", onnx).unwrap().manifest(&manifest).unwrap();
        let import = Import::new(&source, &spec()).unwrap();
        let architecture = actor.network().architecture();
        assert_eq!(format!("{:?}", import.architecture), format!("{architecture:?}"));
        for (read, written) in import.parameters.iter().zip(actor.network().parameters()) {
            assert!((read - written).abs() < 1e-7);
        }
        let mut again = Normalizer::new(architecture);
        again.fit(&import.observed);
        assert_eq!(
            (again.means(), again.scales()),
            (normalizer(&actor).means(), normalizer(&actor).scales())
        );
    }
}

#[test]
fn a_graph_that_only_looks_like_an_export_is_refused() {
    let mut onnx = export(&actor(true, 3, Activation::Swish, Kernel::best())).onnx;
    let at = onnx.windows(4).position(|word| word == b"Tanh").unwrap();
    onnx[at..at + 4].copy_from_slice(b"Relu");
    let refusal = Import::new(&ModelSource::from_bytes("model", onnx).unwrap(), &spec()).err();
    assert_eq!(refusal, Some("it was not written by Throng's own trainer"));
}
