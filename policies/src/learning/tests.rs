use super::*;
use crate::{Draws, Kernel, Model, Policy, RunnerSetup, Spec, TileBuffers, TileInputs};

fn random(len: usize, seed: u64) -> Vec<f32> {
    let mut draws = Draws::new(seed);
    Vec::from_iter((0..len).map(|_| draws.range(-1.0..1.0)))
}

fn network(widths: &[usize], activation: Activation, kernel: Kernel) -> Network {
    let architecture = Architecture::dense(widths.to_vec(), activation);
    let mut network = Network::new(architecture, 1.0, Draws::new(1), kernel);
    network.update(|parameters| {
        let noise = random(parameters.len(), 2);
        parameters.iter_mut().zip(noise).for_each(|(value, noise)| *value += 0.1 * noise);
    });
    network
}

/// The sum of the outputs, each times its factor, by plain loops in double precision.
fn plain_loss(network: &Network, parameters: &[f64], inputs: &[f32], factors: &[f32]) -> f64 {
    let Architecture { widths, activation, .. } = network.architecture();
    let mut outputs = Vec::new();
    for row in inputs.chunks(widths[0]) {
        let mut values = Vec::from_iter(row.iter().map(|&value| f64::from(value)));
        let mut rest = parameters;
        for (index, &width) in widths[1..].iter().enumerate() {
            if index > 0 {
                values.iter_mut().for_each(|x| match activation {
                    Activation::Swish => *x /= 1.0 + (-*x).exp(),
                    Activation::Relu => *x = x.max(0.0),
                });
            }
            values.push(1.0);
            let matrix = rest.split_off(..values.len() * width).unwrap();
            let sum =
                |column| (0..values.len()).map(|k| values[k] * matrix[k * width + column]).sum();
            values = (0..width).map(sum).collect();
        }
        outputs.extend(values);
    }
    outputs.iter().zip(factors).map(|(output, &factor)| output * f64::from(factor)).sum()
}

fn gradient(network: &Network, inputs: &[f32], factors: &[f32]) -> Vec<f32> {
    let rows = inputs.len() / network.architecture().widths[0];
    let mut workspace = network.workspace(rows + 3);
    network.inputs(&mut workspace, rows).copy_from_slice(inputs);
    network.forward_to_learn(&mut workspace).1.copy_from_slice(factors);
    let mut gradient = vec![f32::NAN; network.parameters().len()];
    network.backward(&mut workspace, &mut gradient);
    gradient
}

#[test]
fn network_gradients_match_finite_differences() {
    let cases: [(&[usize], usize); 5] = [
        (&[1, 1, 1], 1),
        (&[3, 33, 1], 9),
        (&[5, 17, 7, 20], 4),
        (&[18, 2, 32, 3], 19),
        (&[2, 4, 4, 4, 2], 2),
    ];
    for (widths, rows) in cases {
        for activation in [Activation::Swish, Activation::Relu] {
            let network = network(widths, activation, Kernel::best());
            let inputs = random(rows * widths[0], 3);
            let factors = random(rows * widths[widths.len() - 1], 4);
            let mut parameters = Vec::from_iter(network.parameters().iter().map(|&x| f64::from(x)));
            for (index, slope) in gradient(&network, &inputs, &factors).into_iter().enumerate() {
                const STEP: f64 = 1e-7;
                parameters[index] += STEP;
                let above = plain_loss(&network, &parameters, &inputs, &factors);
                parameters[index] -= 2.0 * STEP;
                let below = plain_loss(&network, &parameters, &inputs, &factors);
                parameters[index] += STEP;
                let expected = (above - below) / (2.0 * STEP);
                let error = (f64::from(slope) - expected).abs();
                assert!(
                    error < 1e-5 * (1.0 + expected.abs()),
                    "{widths:?} {index}: {slope} {expected}"
                );
            }
        }
    }
}

#[test]
fn gradients_have_the_same_bits_on_every_cpu() {
    let (inputs, factors) = (random(37 * 21, 3), random(37 * 3, 4));
    let on = |kernel: Kernel| {
        gradient(
            &network(&[21, 40, 35, 3], Activation::Swish, kernel.lockstep()),
            &inputs,
            &factors,
        )
    };
    for kernel in Kernel::available() {
        assert_eq!(on(kernel), on(Kernel::best()), "{}", kernel.name());
    }
}

#[test]
fn weights_start_orthogonal() {
    for (rows, columns) in [(5, 19), (19, 5), (8, 8)] {
        let mut matrix = vec![0.0; rows * columns];
        orthogonal::fill(&mut matrix, columns, 2.0, Draws::new(1));
        let at = |vector: usize, along: usize| match rows <= columns {
            true => matrix[vector * columns + along],
            false => matrix[along * columns + vector],
        };
        for first in 0..rows.min(columns) {
            for second in 0..rows.min(columns) {
                let dot: f32 = (0..rows.max(columns)).map(|k| at(first, k) * at(second, k)).sum();
                assert!((dot - if first == second { 4.0 } else { 0.0 }).abs() < 1e-4);
            }
        }
    }
}

#[test]
fn likelihoods_match_hand_worked_values_and_finite_differences() {
    let spec = Spec::new().continuous_actions(2).discrete_actions([3, 2]);
    let mask = [true, false, true, true, true];
    let action = ChosenAction { continuous: &[1.0, -0.2], discrete: &[2, 0], mask: &mask };
    // The outputs, and then the log deviations.
    let evaluate = |point: &[f32]| {
        let mut distribution = Distribution::new(spec.actions().clone());
        distribution.set_log_deviations(&point[7..]);
        let mut slopes = Slopes::new(spec.actions());
        (distribution.evaluate(&point[..7], action, &mut slopes), slopes)
    };

    // One value is a deviation from its mean, and each choice has a chance of one half.
    let (likelihood, _) = evaluate(&[0.0, -0.2, 4.0, 99.0, 4.0, -1.0, -1.0, 0.0, 0.0]);
    let (ln_tau, ln_four) = (std::f32::consts::TAU.ln(), 4.0_f32.ln());
    assert!((likelihood.log_probability - (-0.5 - ln_tau - ln_four)).abs() < 1e-5);
    assert!((likelihood.entropy - (1.0 + ln_tau + ln_four)).abs() < 1e-5);

    let point = random(9, 5);
    let (_, slopes) = evaluate(&point);
    for index in 0..point.len() {
        let moved = |step: f32| {
            let mut point = point.clone();
            point[index] += step;
            evaluate(&point).0
        };
        let (above, below) = (moved(0.005), moved(-0.005));
        let of_log_probability = (above.log_probability - below.log_probability) / 0.01;
        assert!((slopes.log_probability[index] - of_log_probability).abs() < 1e-3, "{index}");
        assert!((slopes.entropy[index] - (above.entropy - below.entropy) / 0.01).abs() < 1e-3);
    }
}

#[test]
fn adam_clips_the_gradient_and_refuses_nan() {
    let (mut adam, mut parameters) = (Adam::new(2), [1.0, 1.0]);
    assert!(!adam.step(Kernel::best(), &mut parameters, &[f32::NAN, 0.0], 0.1));
    assert_eq!(parameters, [1.0, 1.0]);
    // Clipped, these are 1 and then -0.5. The means are 0.1 and 0.04, and the squares 0.001 and 0.001249.
    assert!(adam.step(Kernel::best(), &mut parameters, &[50.0, 0.0], 0.1));
    assert!(adam.step(Kernel::best(), &mut parameters, &[-0.5, 0.0], 0.1));
    let second_step = 0.1 * (0.04 / 0.19) / (0.001249_f32 / 0.001999).sqrt();
    assert!((parameters[0] - (0.9 - second_step)).abs() < 1e-5);
    assert_eq!(parameters[1], 1.0);
}

#[test]
fn the_normalizer_undoes_any_scale_and_ignores_a_constant_column() {
    let rows = [[1e-12, 1e9, 0.1], [3e-12, 5e9, 0.1]];
    let mut moments = Moments::new(3);
    rows.iter().cycle().take(1000).for_each(|row| moments.add(row));
    let mut normalizer = Normalizer::new(&Architecture::dense(vec![3, 1, 1], Activation::Relu));
    normalizer.fit(&moments);
    let mut out = [f32::NAN; 6];
    normalizer.apply(Kernel::best(), [&rows[0][..], &[1.0, 5e9, 7.0]].into_iter(), &mut out);
    for (value, expected) in out.into_iter().zip([-1.0, -1.0, 0.0, 5.0, 1.0, 0.0]) {
        assert!((value - expected).abs() < 1e-5, "{out:?}");
    }
}

fn play(model: &Model, spec: &Spec, inputs: TileInputs) -> (Vec<f32>, Vec<u32>) {
    let mut buffers = TileBuffers::new(spec, model);
    let mut tile = buffers.tile(inputs);
    model.runner(&RunnerSetup::new(spec)).unwrap().run(&mut tile, 0..model.step_costs().len());
    (tile.outputs.continuous.to_vec(), tile.outputs.discrete.to_vec())
}

#[test]
fn an_export_draws_the_same_actions_as_its_actor_bit_for_bit() {
    const ROWS: usize = 23;
    let cases: [(usize, &[usize], &[usize], Activation); 5] = [
        (1, &[], &[64, 64], Activation::Swish),
        (0, &[3], &[32], Activation::Relu),
        (2, &[3, 2], &[20, 33], Activation::Swish),
        (7, &[], &[40, 4, 1], Activation::Swish),
        (0, &[4, 1, 20], &[8], Activation::Swish),
    ];
    for (count, branches, hidden, activation) in cases {
        let spec = Spec::new().field("a \"b\"", 3).field("image", [2, 2, 2]);
        let spec = spec.continuous_actions(count).discrete_actions(branches);
        let architecture = Actor::architecture(&spec, hidden, activation);
        let mut actor = Actor::new(&spec, architecture, Draws::new(1), Kernel::best());
        actor.update(|all| all.iter_mut().zip(random(9999, 2)).for_each(|(x, y)| *x += 0.2 * y));
        let observations = random(ROWS * 11, 3);
        let (mut moments, mut normalizer) =
            (Moments::new(11), Normalizer::new(actor.network().architecture()));
        observations.chunks(11).take(3).for_each(|row| moments.add(row));
        normalizer.fit(&moments);
        let choices = spec.actions().choices();
        let masks = Vec::from_iter((0..ROWS * choices).map(|at| at % choices != 1 || at % 2 == 0));
        let draws = Vec::from_iter((0..ROWS as u64).map(Draws::new));

        let mut workspace = actor.network().workspace(ROWS);
        let inputs = actor.network().inputs(&mut workspace, ROWS);
        normalizer.apply(Kernel::best(), observations.chunks(11), inputs);
        let (mut continuous, mut discrete) =
            (vec![0.0; ROWS * count], vec![0; ROWS * branches.len()]);
        let log_probabilities = &mut [0.0; ROWS];
        let samples =
            Samples { continuous: &mut continuous, discrete: &mut discrete, log_probabilities };
        actor.act(&mut workspace, &mut Slopes::new(spec.actions()), &masks, &draws, samples);
        continuous.iter_mut().for_each(|value| *value = value.clamp(-1.0, 1.0));

        let export = Export::new(&actor, &normalizer, &spec, Some(5), Some(1));
        let model = export.load("model").unwrap();
        assert_eq!((model.trained_period(), model.trained_latency()), (Some(5), Some(1)));
        assert_eq!(model.spec().actions(), spec.actions());
        let bare = Model::from_bytes("bare", export.onnx).unwrap();
        for model in [model, bare] {
            let played = play(&model, &spec, TileInputs::new(&observations, &masks, &draws));
            assert_eq!(played, (continuous.clone(), discrete.clone()), "{count} {branches:?}");
        }
    }
}
