//! What the property tests and the fuzzer do with a file that may be damaged.

use throng_policies::*;

/// Running anything larger would only slow the search.
const MOST_VALUES: usize = 1 << 14;
const MOST_WORK: u64 = 1 << 22;
const ROWS: usize = 3;

/// Loads and runs a model, and says whether it ran. Panics if a row depends on its neighbours.
pub(crate) fn load_and_run(model: &[u8], manifest: Option<&[u8]>) -> bool {
    let Ok(source) = ModelSource::from_bytes("damaged", model) else { return false };
    let kernels = Kernel::available();
    let source = source.kernel(kernels[model.len() % kernels.len()]);
    let source = source.optimize(!model.len().is_multiple_of(4));
    let compiled = match manifest {
        Some(manifest) => source.manifest(manifest).and_then(|source| source.compile()),
        None => {
            follow_starting_manifest(&source);
            source.compile().or_else(|_| with_every_tensor(source).compile())
        }
    };
    compiled.is_ok_and(|model| run(&model))
}

/// Panics unless the manifest that an inspection writes gives the model that it reports.
fn follow_starting_manifest(source: &ModelSource) {
    let Ok(inspection) = Inspection::of(source) else { return };
    assert!(!inspection.role_table().is_empty());
    let described = source.clone().manifest(&inspection.manifest).and_then(|it| it.compile());
    assert_eq!(described.unwrap().fingerprint(), inspection.model.fingerprint());
    if inspection.needs_manifest {
        run(&inspection.model);
    }
}

fn with_every_tensor(source: ModelSource) -> ModelSource {
    let outputs = source.output_names().to_vec();
    outputs.iter().fold(source.observe_all_inputs(), |source, name| source.extra(name, name))
}

fn run(model: &Model) -> bool {
    assert!(!model.report().is_empty() && !model.starting_manifest().is_empty());
    let spec = model.spec();
    let (width, choices) = (spec.observations().width(), spec.actions().choices());
    if width.max(choices).max(model.memory_size()) > MOST_VALUES
        || model.step_costs().iter().sum::<u64>() > MOST_WORK
    {
        return false;
    }
    // A mask of the wrong width is a mismatch with even the model's own spec.
    let Ok(mut runner) = model.runner(&RunnerSetup::new(spec)) else { return false };
    let (rows, steps) = (ROWS.min(model.tile_rows()), model.step_costs().len());
    let mut random = Draws::new(1);
    let observations = Vec::from_iter((0..rows * width).map(|_| random.range(-2.0..2.0)));
    let (masks, draws) = (vec![true; rows * choices], vec![random; rows]);
    let mut last_row = |first: usize| {
        let mut buffers = TileBuffers::new(spec, model);
        let mut tile = buffers.tile(TileInputs::new(
            &observations[first * width..],
            &masks[first * choices..],
            &draws[first..],
        ));
        (0..steps).for_each(|step| runner.run(&mut tile, step..step + 1));
        let TileOutputs { continuous, discrete, memory, extras, .. } = tile.outputs;
        let start = |len: usize| len - len / (rows - first);
        let floats = [continuous, memory, extras].map(|all| all[start(all.len())..].to_vec());
        let bits = floats.into_iter().flatten().map(|x| if x.is_nan() { !0 } else { x.to_bits() });
        Vec::from_iter(bits.chain(discrete[start(discrete.len())..].iter().copied()))
    };
    assert_eq!(last_row(0), last_row(rows - 1), "a row differs in a batch and alone");
    true
}
