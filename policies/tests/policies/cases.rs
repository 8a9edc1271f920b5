//! Reference cases: `{"inputs": {name: rows}, "outputs": {name: rows}}`, beside each model.

use crate::harness::{difference, every_way, run_probe};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use throng_policies::ModelSource;

#[derive(Deserialize)]
pub(crate) struct Cases {
    pub(crate) inputs: BTreeMap<String, Vec<Vec<f32>>>,
    pub(crate) outputs: BTreeMap<String, Vec<Vec<f32>>>,
}

impl Cases {
    pub(crate) fn of(model: &Path) -> Self {
        serde_json::from_slice(&std::fs::read(model.with_extension("cases.json")).unwrap()).unwrap()
    }

    pub(crate) fn rows(&self) -> usize {
        self.inputs.values().next().unwrap().len()
    }

    /// One row of some inputs, end to end.
    pub(crate) fn row<'a>(&self, row: usize, names: impl IntoIterator<Item = &'a str>) -> Vec<f32> {
        names.into_iter().flat_map(|name| self.inputs[name][row].clone()).collect()
    }
}

/// The ONNX files in a folder, in order.
pub(crate) fn models_in(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut models = Vec::from_iter(paths.filter(|path| path.extension() == Some("onnx".as_ref())));
    models.sort();
    assert!(!models.is_empty(), "{} holds no model", folder.display());
    models
}

/// Asserts that all rows match as one batch, on each kernel and with the optimiser on and off.
pub(crate) fn assert_matches_cases(model: &Path) {
    let cases = Cases::of(model);
    for (way, source) in every_way(&ModelSource::open(model).unwrap()) {
        let mut probe = source.probe(&Vec::from_iter(cases.outputs.keys())).unwrap();
        let names = || probe.inputs().fields().iter().map(|field| field.name());
        let inputs = Vec::from_iter((0..cases.rows()).flat_map(|row| cases.row(row, names())));
        let outputs = run_probe(&mut probe, cases.rows(), &inputs);
        for (row, found) in outputs.chunks(probe.outputs().width()).enumerate() {
            for (field, (name, rows)) in probe.outputs().fields().iter().zip(&cases.outputs) {
                let wrong = difference(&found[field.columns()], &rows[row], 1e-4);
                assert_eq!(wrong, None, "{}, {way}: `{name}` in row {row}", model.display());
            }
        }
    }
}
