//! Each operator alone, against ONNX Runtime's answers (`tools/operator_cases.py`).

use crate::builder::*;
use crate::harness::*;
use crate::proto::{Attribute, BOOL, FLOAT, INT64, Tensor};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeSet;

#[derive(Deserialize)]
pub(crate) struct Case {
    op: String,
    opset: i64,
    attributes: Value,
    inputs: Vec<Option<Values>>,
    outputs: Vec<Values>,
}

#[derive(Deserialize)]
struct Values {
    #[serde(rename = "type")]
    element: i32,
    shape: Vec<i64>,
    values: Vec<Value>,
    /// Whether it must be a constant.
    #[serde(default)]
    stored: bool,
}

impl Values {
    fn floats(&self) -> Vec<f32> {
        let number = |value: &Value| value.to_string().trim_matches('"').parse::<f32>().unwrap();
        self.values.iter().map(number).collect()
    }

    fn tensor(&self) -> Tensor {
        let whole = || self.values.iter().map(|value| value.as_i64().unwrap());
        match self.element {
            FLOAT => floats(&self.shape, &self.floats()),
            INT64 => ints(&self.shape, &Vec::from_iter(whole())),
            _ => {
                let narrow = whole().map(|value| value as i32).collect();
                Tensor {
                    dims: self.shape.clone(),
                    element: self.element,
                    narrow,
                    ..Tensor::default()
                }
            }
        }
    }
}

pub(crate) fn cases() -> Vec<Case> {
    serde_json::from_str(include_str!("../fixtures/operators.json")).unwrap()
}

impl Case {
    /// The graph and its input row. Input `n` is observed if bit `n` is set, or else stored.
    pub(crate) fn graph(&self, observed: u32) -> (Graph, Vec<f32>) {
        let (mut graph, mut row, mut names) = (Graph::new(self.opset), Vec::new(), Vec::new());
        for (index, input) in self.inputs.iter().enumerate() {
            let name = input.as_ref().map_or(String::new(), |_| format!("x{index}"));
            graph = match input {
                Some(input) if input.stored || observed >> index & 1 == 0 => {
                    graph.weights(&name, input.tensor())
                }
                Some(input) => {
                    row.extend(input.floats());
                    graph.typed_input(&name, input.element, &input.shape)
                }
                None => graph,
            };
            names.push(name);
        }
        let outputs = Vec::from_iter((0..self.outputs.len()).map(|index| format!("y{index}")));
        let (inputs, outputs) = (names.join(","), outputs.join(","));
        let node = format!("{outputs} = {}({inputs}) {}", self.op, self.attributes);
        (graph.node(&node).outputs(&outputs), row)
    }

    /// Runs the case between other rows, which must not disturb it.
    fn check(&self, observed: u32) -> Result<(), String> {
        let (graph, row) = self.graph(observed);
        let other = Vec::from_iter(row.iter().rev().copied());
        let batch = [&other[..], &row, &other].concat();
        for (way, source) in every_way(&graph.source()) {
            let mut probe =
                source.probe(source.output_names()).map_err(|error| error.to_string())?;
            let outputs = run_probe(&mut probe, 3, &batch);
            for (field, expected) in probe.outputs().fields().iter().zip(&self.outputs) {
                let shape = Vec::from_iter(field.shape().dims().iter().map(|&size| size as i64));
                if shape != expected.shape {
                    return Err(format!("the shape {shape:?} should be {:?}", expected.shape));
                }
                let found = &outputs[probe.outputs().width()..][field.columns()];
                if let Some(wrong) = difference(found, &expected.floats(), 2e-5) {
                    return Err(format!("{way}: in `{}`, {wrong}", field.name()));
                }
            }
        }
        Ok(())
    }
}

#[test]
fn every_case_matches_with_its_inputs_observed_or_stored() {
    let mut failures = Vec::new();
    for (index, case) in cases().iter().enumerate() {
        // All inputs, only the first, all but the first, and none.
        for observed in [!0, 1, !1, 0] {
            if let Err(cause) = case.check(observed) {
                let Case { op, attributes, .. } = case;
                failures.push(format!("case {index}, {op} {attributes}, {observed:#x}: {cause}"));
                break;
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_operator_in_the_table_is_tested() {
    let table = include_str!("../../src/import/operators.rs");
    let quoted = table.split('"').skip(1).step_by(2);
    let is_operator =
        |word: &&str| word.starts_with(char::is_uppercase) || word.starts_with("com.");
    let supported = BTreeSet::from_iter(quoted.filter(is_operator));
    let recorded = BTreeSet::from_iter(cases().into_iter().map(|case| case.op));
    let written =
        [include_str!("operators.rs"), include_str!("control.rs"), include_str!("sampling.rs")];
    assert!(supported.len() > 100);
    for operator in supported {
        let is_written = written.iter().any(|tests| tests.contains(&format!("= {operator}(")));
        assert!(recorded.contains(operator) || is_written, "{operator} has no test");
    }
}

#[test]
fn constants_take_their_value_from_a_tensor() {
    let value = |tensor| Attribute { tensor: Some(tensor), ..named("value") };
    let graph = Graph::new(9)
        .node("shape = Constant()")
        .with(value(list(&[2, 1])))
        .node("y = ConstantOfShape(shape)")
        .with(value(floats(&[1], &[2.5])))
        .outputs("shape, y");
    assert_gives(&graph, &[], &[2.0, 1.0, 2.5, 2.5]);
}

#[test]
fn bitwise_operators_are_logic_on_booleans() {
    let graph = Graph::new(18).typed_input("a", BOOL, &[4]).typed_input("b", BOOL, &[4]).node(
        "and = BitwiseAnd(a, b)
         or = BitwiseOr(a, b)
         xor = BitwiseXor(a, b)
         not = BitwiseNot(a)",
    );
    let expected = [[0., 0., 0., 1.], [0., 1., 1., 1.], [0., 1., 1., 0.], [1., 1., 0., 0.]];
    let inputs = [0., 0., 1., 1., 0., 1., 0., 1.];
    assert_gives(&graph.outputs("and, or, xor, not"), &inputs, expected.as_flattened());
}

#[test]
fn a_computed_index_out_of_range_gives_nan() {
    let graph = Graph::new(18).typed_input("at", INT64, &[2]).weights("x", floats(&[2], &[5., 6.]));
    let graph = graph.node(
        "a = Gather(x, at)
         b = GatherElements(x, at)
         c = ScatterElements(x, at, x)",
    );
    let nan = f32::NAN;
    assert_gives(&graph.outputs("a, b, c"), &[2.0, -1.0], &[nan, 6.0, nan, 6.0, nan, nan]);
}

#[test]
fn a_nan_passes_through_activations_and_choices() {
    let operators = "Relu LeakyRelu ThresholdedRelu Elu Gelu Mish Softplus Sigmoid Tanh HardSigmoid \
        HardSwish Clip Exp Erf Softmax ReduceMax ReduceMin ArgMax ArgMin";
    for operator in operators.split(' ') {
        let graph = Graph::new(18).input("x", &[1]).node(&format!("y = {operator}(x)"));
        assert_gives(&graph.outputs("y"), &[f32::NAN], &[f32::NAN]);
    }
}

#[test]
fn shape_arithmetic_sees_one_agent_and_leaves_no_step() {
    let graph = Graph::over(6).weights("first", list(&[0])).weights("rest", list(&[2, -1])).node(
        r#"shape = Shape(x)
           batch = Gather(shape, first)
           wanted = Concat(batch, rest) {"axis": 0}
           y = Reshape(x, wanted)"#,
    );
    let graph = graph.outputs("y");
    assert_eq!(graph.source().probe(&["y"]).unwrap().outputs().to_string(), "`y` [1, 2, 3]");
    assert!(!graph.load().unwrap().report().contains("plan"));
}
