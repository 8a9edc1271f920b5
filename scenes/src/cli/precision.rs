//! What a lower precision does to a model's actions, for `throng check`.

use crate::{Error, memory};
use throng::policies::{
    Draws, Model, ModelSource, Policy, Precision, RunnerSetup, TileBuffers, TileInputs,
};

const ROWS: usize = 10_000;
/// The most that a continuous action may move, as a share of the span of all of them.
const MOST_ERROR: f32 = 2e-3;
const MOST_CHANGED_CHOICES: f32 = 2e-3;

/// The greedy actions for the seeded rows.
fn decide(model: &Model) -> Result<(Vec<f32>, Vec<u32>), Error> {
    let (spec, tile_rows) = (model.spec(), model.tile_rows());
    let mut runner =
        model.runner(&RunnerSetup::new(spec)).map_err(|cause| Error::Input(cause.to_string()))?;
    let (mut buffers, mut noise) = (TileBuffers::new(spec, model), Draws::new(0));
    let values = ROWS * spec.actions().continuous();
    let choices = ROWS * spec.actions().branches().len();
    let bytes = values * size_of::<f32>() + choices * size_of::<u32>();
    memory::check(bytes, format_args!("the actions of {ROWS} rows"))?;
    let mut continuous = Vec::with_capacity(values);
    let mut discrete = Vec::with_capacity(choices);
    for rows in (0..ROWS).step_by(tile_rows).map(|first| tile_rows.min(ROWS - first)) {
        let observations =
            Vec::from_iter((0..rows * spec.observations().width()).map(|_| noise.range(-1.0..1.0)));
        let (masks, draws) = (vec![true; rows * spec.actions().choices()], vec![noise; rows]);
        let mut inputs = TileInputs::new(&observations, &masks, &draws);
        inputs.greedy = true;
        let mut tile = buffers.tile(inputs);
        tile.outputs.memory.fill(0.0);
        runner.run(&mut tile, 0..model.step_costs().len());
        continuous.extend_from_slice(tile.outputs.continuous);
        discrete.extend_from_slice(tile.outputs.discrete);
    }
    Ok((continuous, discrete))
}

/// The largest difference, and the span of the reference. A NaN on one side only is infinitely off.
fn largest_error(reference: &[f32], found: &[f32]) -> (f32, f32) {
    let difference = |(a, b): (&f32, &f32)| match (a - b).abs() {
        _ if a == b || (a.is_nan() && b.is_nan()) => 0.0,
        difference if difference.is_nan() => f32::INFINITY,
        difference => difference,
    };
    let finite = || reference.iter().copied().filter(|value| value.is_finite());
    let span = finite().fold(f32::MIN, f32::max) - finite().fold(f32::MAX, f32::min);
    (reference.iter().zip(found).map(difference).fold(0.0, f32::max), span.max(f32::MIN_POSITIVE))
}

pub(super) fn compare(source: ModelSource, precision: Precision) -> Result<String, Error> {
    let (values, choices) = decide(&source.clone().precision(Precision::F32).compile()?)?;
    let (new_values, new_choices) = decide(&source.precision(precision).compile()?)?;
    let (mut findings, mut is_close) = (Vec::new(), true);
    if !values.is_empty() {
        let (error, span) = largest_error(&values, &new_values);
        is_close &= error / span <= MOST_ERROR;
        findings.push(format!(
            "a continuous action moves by at most {error:.1e}, which is {:.1e} of their span ({MOST_ERROR:.0e} is allowed)",
            error / span
        ));
    }
    if !choices.is_empty() {
        let changed = choices.iter().zip(&new_choices).filter(|(old, new)| old != new).count();
        let share = changed as f32 / choices.len() as f32;
        is_close &= share <= MOST_CHANGED_CHOICES;
        findings.push(format!(
            "{:.2}% of the greedy choices are unchanged ({:.1}% must be)",
            100.0 * (1.0 - share),
            100.0 * (1.0 - MOST_CHANGED_CHOICES)
        ));
    }
    let report =
        format!("{} against f32, on {ROWS} seeded rows: {}", precision.name(), findings.join("; "));
    if is_close {
        Ok(report + "\n")
    } else {
        Err(Error::Input(
            report
                + ". Keep this model in f32, or compare scores with `throng eval`. If those values are logits, say so in a manifest",
        ))
    }
}
