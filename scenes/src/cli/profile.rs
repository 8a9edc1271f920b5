//! `throng profile`.

use super::ModelArguments;
use super::scene_arguments::count;
use crate::{Error, memory};
use serde_json::json;
use std::hint::black_box;
use std::time::{Duration, Instant};
use throng::policies::{AlignedFloats, Draws, Model, Policy, RunnerSetup, TileBuffers, TileInputs};

const TIME_PER_BATCH: Duration = Duration::from_millis(400);
const FEWEST_CALLS: usize = 5;
/// The most observation floats in a batch, which is 4 GB.
const MOST_FLOATS: usize = 1 << 30;

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    model: ModelArguments,
    /// The batch sizes to time
    #[arg(long, value_name = "ROWS,...", value_delimiter = ',', default_value = "1,7,64,1024")]
    #[arg(value_parser = count(1..=1_000_000))]
    batch: Vec<u64>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// The median microseconds to go from observations to sampled actions.
fn median_micros(model: &Model, rows: usize) -> Result<f64, Error> {
    let spec = model.spec();
    let (width, choices) = (spec.observations().width(), spec.actions().choices());
    if rows.saturating_mul(width + choices) > MOST_FLOATS {
        return Err(Error::Input(format!(
            "{rows} rows of {width} floats are past the limit of {MOST_FLOATS} floats in a batch"
        )));
    }
    let mut runner =
        model.runner(&RunnerSetup::new(spec)).map_err(|cause| Error::Input(cause.to_string()))?;
    let (mut buffers, mut noise) = (TileBuffers::new(spec, model), Draws::new(0));
    let row_bytes = width * size_of::<f32>() + choices + size_of::<Draws>();
    memory::check(rows.saturating_mul(row_bytes), format_args!("a batch of {rows} rows"))?;
    let mut observations = AlignedFloats::zeros(rows * width);
    observations.fill_with(|| noise.range(-1.0..1.0));
    let (masks, draws) =
        (vec![true; rows * choices], Vec::from_iter((0..rows as u64).map(Draws::new)));
    let mut times = Vec::with_capacity(FEWEST_CALLS);
    let started = Instant::now();
    while times.len() < FEWEST_CALLS || started.elapsed() < TIME_PER_BATCH {
        // A tiny model is called millions of times. The median of fewer calls will do.
        if times.try_reserve(1).is_err() {
            break;
        }
        let start = Instant::now();
        for (first, draws) in (0..).step_by(model.tile_rows()).zip(draws.chunks(model.tile_rows()))
        {
            let end = first + draws.len();
            let mut tile = buffers.tile(TileInputs::new(
                &observations[first * width..end * width],
                &masks[first * choices..end * choices],
                draws,
            ));
            runner.run(&mut tile, 0..model.step_costs().len());
            black_box(&tile);
        }
        times.push(start.elapsed());
    }
    times.sort_unstable();
    Ok(times[times.len() / 2].as_nanos() as f64 / 1000.0)
}

pub(super) fn profile(arguments: &Arguments) -> Result<String, Error> {
    let model = arguments.model.open()?.compile()?;
    let time = |&rows: &u64| Ok((rows, median_micros(&model, rows as usize)?));
    let (kernel, batches) = (
        model.kernel().name(),
        arguments.batch.iter().map(time).collect::<Result<Vec<_>, Error>>()?,
    );
    if arguments.json {
        let batches: Vec<_> = batches
            .iter()
            .map(|(rows, micros)| json!({ "rows": rows, "median_us": micros }))
            .collect();
        return super::json_line(&json!({ "kernel": kernel, "batches": batches }));
    }
    let line = |&(rows, micros): &(u64, f64)| {
        format!("{rows:>8} {micros:>12.2} {:>12.3}\n", micros / rows as f64)
    };
    let header = format!(
        "{}, {kernel} kernel, one thread\n{:>8} {:>12} {:>12}\n",
        model.name(),
        "rows",
        "median µs",
        "µs a row"
    );
    Ok(header + &batches.iter().map(line).collect::<String>())
}
