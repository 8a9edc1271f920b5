//! Small policies that PyTorch exported (`tools/export_fixtures.py`).

use crate::cases::{Cases, assert_matches_cases, models_in};
use crate::harness::*;
use std::path::{Path, PathBuf};
use throng_policies::{Kernel, Model, ModelSource, Policy, RunnerSetup};

pub(crate) fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn sources() -> impl Iterator<Item = ModelSource> {
    models_in(&fixture("")).into_iter().map(|path| ModelSource::open(path).unwrap())
}

#[test]
fn each_matches_onnx_runtime() {
    models_in(&fixture("")).iter().for_each(|model| assert_matches_cases(model));
}

#[test]
fn rows_are_independent_and_pauses_change_nothing_however_they_run() {
    for source in sources() {
        for (_, source) in every_way(&source) {
            let model = source.compile().unwrap();
            assert_batch_invariant(&model, 101);
            assert_pausable(&model);
        }
    }
}

#[test]
fn lockstep_gives_the_same_bits_on_every_kernel() {
    for source in sources() {
        let outcomes = Vec::from_iter(Kernel::available().into_iter().map(|kernel| {
            let model = source.clone().kernel(kernel).compile().unwrap();
            let mut setup = RunnerSetup::new(model.spec());
            setup.lockstep = true;
            Game::with_setup(&model, &setup).decide(&Row::random(&model, 3)).bits()
        }));
        assert!(outcomes.iter().all(|bits| *bits == outcomes[0]), "{outcomes:?}");
    }
}

#[test]
fn a_nan_reaches_its_own_agent_and_no_other() {
    for model in sources().map(|source| source.compile().unwrap()) {
        let (sound, mut game) = (Row::random(&model, 1), Game::new(&model));
        let mut broken = sound.clone();
        broken.observations[0] = f32::NAN;
        let outcomes = game.decide_all(&[&sound, &broken, &sound]);
        assert_eq!([&outcomes[0], &outcomes[2]], [&game.decide(&sound); 2], "{model:?}");
        let Outcome { continuous, discrete, .. } = &outcomes[1];
        assert!(continuous.iter().all(|value| value.is_nan()), "{model:?}: {continuous:?}");
        assert!(discrete.iter().all(|&choice| choice == u32::MAX), "{model:?}: {discrete:?}");
    }
}

#[test]
fn the_recurrent_policy_hands_back_actions_memory_and_value() {
    let path = fixture("recurrent.onnx");
    let (model, cases) = (Model::load(&path).unwrap(), Cases::of(&path));
    assert_eq!(model.memory_size(), 32);
    let row = Row { memory: cases.row(2, ["h_in", "c_in"]), ..Row::of(&cases.row(2, ["obs"])) };
    let expected = ["actions", "h_out", "c_out", "value"].map(|name| &cases.outputs[name][2][..]);
    assert_close(&Game::new(&model).decide(&row).floats(), &expected.concat());
}

#[test]
fn the_report_names_the_contract_fields_actions_and_fused_plan() {
    let report = Model::load(fixture("visual.onnx")).unwrap().report();
    let parts = ["plain network", "`image` [3, 12, 12]", "branches [3, 2]", "2529", "bias, swish"];
    assert_mentions(&report, &parts);
}
