//! Evaluates graphs for `tools/conformance.py`, on every kernel and with the optimiser on and off.
//!
//! Each line of standard input is `{"model": PATH, "inputs": BITS}`, where `BITS` is one agent's
//! input floats as integers, since JSON has no NaN. Each line of the answer is `{"error": TEXT}`,
//! or `{"runs": [[{"shape": DIMS, "values": BITS}, ...], ...]}` with an entry for each output.

use serde::Deserialize;
use serde_json::{Value, json};
use std::error::Error;
use throng_policies::{Kernel, LoadError, ModelSource};

/// More than one, so that rows which disturb each other are noticed.
const ROWS: usize = 3;

#[derive(Deserialize)]
struct Request {
    model: String,
    inputs: Vec<u32>,
}

fn evaluate(request: &Request) -> Result<Vec<Value>, LoadError> {
    let source = ModelSource::open(&request.model)?;
    let inputs = Vec::from_iter(request.inputs.repeat(ROWS).into_iter().map(f32::from_bits));
    let mut runs = Vec::new();
    for kernel in Kernel::available() {
        for optimize in [true, false] {
            let source = source.clone().kernel(kernel).optimize(optimize);
            let mut probe = source.probe(source.output_names())?;
            let width = probe.outputs().width();
            let mut outputs = vec![0.0; ROWS * width];
            probe.run(ROWS, &inputs, &mut outputs);
            let last_row = &outputs[(ROWS - 1) * width..];
            let tensors = probe.outputs().fields().iter().map(|field| {
                let bits = last_row[field.columns()].iter().map(|value| value.to_bits());
                json!({"shape": field.shape().dims(), "values": Vec::from_iter(bits)})
            });
            runs.push(tensors.collect());
        }
    }
    Ok(runs)
}

fn main() -> Result<(), Box<dyn Error>> {
    for line in std::io::stdin().lines() {
        match evaluate(&serde_json::from_str(&line?)?) {
            Ok(runs) => println!("{}", json!({"runs": runs})),
            Err(error) => println!("{}", json!({"error": error.to_string()})),
        }
    }
    Ok(())
}
