//! `throng infer` and `throng check`: the bare graph on given inputs, with the noise off.

use super::ModelArguments;
use super::cases::Cases;
use crate::{Error, memory};
use serde::ser::{Serialize, Serializer};
use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::PathBuf;
use throng::policies::{Layout, ModelSource, Precision};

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

/// The tensors that the graph gave, side by side in each row.
struct Outputs {
    layout: Layout,
    rows: usize,
    values: Vec<f32>,
}

impl Outputs {
    fn tensors(&self) -> impl Iterator<Item = (&str, OutputTensor<'_>)> {
        let fields = self.layout.fields().iter();
        fields.map(|field| (field.name(), OutputTensor { outputs: self, columns: field.columns() }))
    }
}

struct OutputTensor<'a> {
    outputs: &'a Outputs,
    columns: Range<usize>,
}

impl OutputTensor<'_> {
    fn rows(&self) -> impl ExactSizeIterator<Item = &[f32]> {
        let Outputs { layout, rows, values } = self.outputs;
        (0..*rows).map(|row| &values[row * layout.width()..][self.columns.clone()])
    }
}

impl Serialize for OutputTensor<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.rows().map(Row))
    }
}

fn evaluate(source: &ModelSource, cases: &Cases) -> Result<Outputs, Error> {
    let named: Vec<String> = cases.outputs.iter().map(|(name, _)| name.clone()).collect();
    let mut probe = source.probe(if named.is_empty() { source.output_names() } else { &named })?;
    let inputs = cases.batch(probe.inputs())?;
    let layout = probe.outputs().clone();
    let rows = cases.rows();
    let zeros = std::iter::repeat_n(0.0, rows.saturating_mul(layout.width()));
    let mut values = memory::collect(zeros, format_args!("the outputs of {rows} rows"))?;
    probe.run(rows, &inputs, &mut values);
    Ok(Outputs { layout, rows, values })
}

struct Row<'a>(&'a [f32]);

impl Serialize for Row<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().copied().map(Number))
    }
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

/// The text is several times larger than the tensors, so it is never held whole.
fn print(outputs: &Outputs) -> io::Result<()> {
    let tensors: BTreeMap<_, _> = outputs.tensors().collect();
    let mut stdout = BufWriter::new(io::stdout().lock());
    serde_json::to_writer(&mut stdout, &BTreeMap::from([("outputs", tensors)]))?;
    writeln!(stdout)?;
    stdout.flush()
}

pub(super) fn infer(arguments: &InferArguments) -> Result<(), Error> {
    let outputs = evaluate(&arguments.model.open()?, &Cases::read(&arguments.inputs)?)?;
    super::output_written(print(&outputs))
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
    let outputs = evaluate(source, cases)?;
    for ((name, expected), (_, found)) in cases.outputs.iter().zip(outputs.tensors()) {
        let expected = expected.rows();
        let found = found.rows();
        if expected.len() != found.len() {
            return Err(cases.error(format_args!(
                "`{name}` has {} rows, but the inputs have {}",
                expected.len(),
                found.len()
            )));
        }
        for (row, (expected, found)) in expected.zip(found).enumerate() {
            if expected.len() != found.len() {
                let (found, expected) = (found.len(), expected.len());
                return Err(cases.error(format_args!("`{name}` differs in row {row}: the model gives {found} values, and the reference has {expected}")));
            }
            for (index, (&expected, &found)) in expected.iter().zip(found).enumerate() {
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
