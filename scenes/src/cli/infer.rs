//! `throng infer` and `throng check`: the bare graph on given inputs, with the noise off.

use super::ModelArguments;
use super::cases::{Cases, Tensors};
use crate::Error;
use serde::ser::{Serialize, Serializer};
use std::collections::BTreeMap;
use std::path::PathBuf;
use throng::policies::{ModelSource, Precision};

/// A value matches within `TOLERANCE * (1 + |reference|)`.
const TOLERANCE: f32 = 1e-4;

#[derive(clap::Args)]
pub(super) struct InferArguments {
    #[command(flatten)]
    model: ModelArguments,
    /// A JSON file of `inputs`. If it has `outputs`, their keys name the tensors to print
    #[arg(long, value_name = "FILE.json")]
    inputs: PathBuf,
}

#[derive(clap::Args)]
pub(super) struct CheckArguments {
    #[command(flatten)]
    model: ModelArguments,
    /// A JSON file of `inputs` and reference `outputs`
    #[arg(long, value_name = "FILE.json")]
    cases: Option<PathBuf>,
}

fn evaluate(source: &ModelSource, cases: &Cases) -> Result<Tensors, Error> {
    let named: Vec<String> = cases.outputs.iter().map(|(name, _)| name.clone()).collect();
    let mut probe = source.probe(if named.is_empty() { source.output_names() } else { &named })?;
    let (inputs, rows, width) =
        (cases.batch(probe.inputs())?, cases.rows(), probe.outputs().width());
    let mut outputs = vec![0.0; rows * width];
    probe.run(rows, &inputs, &mut outputs);
    let tensors = probe.outputs().fields().iter().map(|field| {
        (
            field.name().to_owned(),
            (0..rows).map(|row| outputs[row * width..][field.columns()].to_vec()).collect(),
        )
    });
    Ok(tensors.collect())
}

/// A float, or a string where JSON has no number for it.
struct Number(f32);

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.is_finite() {
            serializer.serialize_f32(self.0)
        } else {
            serializer.collect_str(&self.0)
        }
    }
}

pub(super) fn infer(arguments: &InferArguments) -> Result<String, Error> {
    let tensors = evaluate(&arguments.model.open()?, &Cases::read(&arguments.inputs)?)?;
    let numbers = |rows: Vec<Vec<f32>>| {
        Vec::from_iter(rows.into_iter().map(|row| Vec::from_iter(row.into_iter().map(Number))))
    };
    let outputs: BTreeMap<_, _> =
        tensors.into_iter().map(|(name, rows)| (name, numbers(rows))).collect();
    super::json_line(&BTreeMap::from([("outputs", outputs)]))
}

pub(super) fn check(arguments: &CheckArguments) -> Result<String, Error> {
    let source = arguments.model.open()?;
    if arguments.cases.is_none() && arguments.model.precision == Precision::F32 {
        return Err(Error::Input(
            "there is nothing to compare with; give --cases FILE.json, or --precision int16".into(),
        ));
    }
    let mut report = String::new();
    if let Some(path) = &arguments.cases {
        report += &compare(&source.clone().precision(Precision::F32), &Cases::read(path)?)?;
    }
    if arguments.model.precision != Precision::F32 {
        report += &super::precision::compare(source, arguments.model.precision)?;
    }
    Ok(report)
}

fn compare(source: &ModelSource, cases: &Cases) -> Result<String, Error> {
    if cases.outputs.is_empty() || cases.rows() == 0 {
        return Err(cases.error("it has no `outputs` to compare with"));
    }
    let (mut compared, mut worst) = (0, 0.0_f32);
    for ((name, expected), (_, found)) in cases.outputs.iter().zip(evaluate(source, cases)?) {
        if expected.len() != found.len() {
            return Err(cases.error(format_args!(
                "`{name}` has {} rows, but the inputs have {}",
                expected.len(),
                found.len()
            )));
        }
        for (row, (expected, found)) in expected.iter().zip(found).enumerate() {
            if expected.len() != found.len() {
                let (found, expected) = (found.len(), expected.len());
                return Err(cases.error(format_args!("`{name}` differs in row {row}: the model gives {found} values, and the reference has {expected}")));
            }
            for (index, (&expected, found)) in expected.iter().zip(found).enumerate() {
                let is_same = expected == found || (expected.is_nan() && found.is_nan());
                let error =
                    if is_same { 0.0 } else { (found - expected).abs() / (1.0 + expected.abs()) };
                if error.is_nan() || error > TOLERANCE {
                    return Err(cases.error(format_args!("`{name}` differs in row {row} at value {index}: the model gives {found}, and the reference is {expected}")));
                }
                (compared, worst) = (compared + 1, worst.max(error));
            }
        }
    }
    let (tensors, rows) = (cases.outputs.len(), cases.rows());
    Ok(format!(
        "all {compared} values match ({tensors} tensors, {rows} rows); the largest error is {worst:.1e}, of {TOLERANCE:.0e} allowed\n"
    ))
}
