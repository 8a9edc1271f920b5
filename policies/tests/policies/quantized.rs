//! Quantised models. `operators` has each operator's cases, and `tools/quantized_models.py` whole ones.

use crate::builder::*;
use crate::harness::*;
use crate::proto::Tensor;
use throng_policies::LoadErrorKind::{Invalid, Unsupported};

const UINT8: i32 = 2;
const INT8: i32 = 3;
const UINT4: i32 = 21;
const INT4: i32 = 22;

fn bytes(element: i32, dims: &[i64], raw: &[u8]) -> Tensor {
    Tensor { dims: dims.to_vec(), element, raw: raw.to_vec(), ..Tensor::default() }
}

/// One layer, as `quantize_dynamic` writes it. Its weights are 0.5 and -1.
fn dynamic_layer() -> Graph {
    let graph = Graph::over(2).weights("w", bytes(INT8, &[2, 1], &[50, 156])).number("unit", 0.01);
    let graph = graph.node(
        r#"q, scale, zero = DynamicQuantizeLinear(x)
           sums = MatMulInteger(q, w, zero)
           floats = Cast(sums) {"to": 1}
           factor = Mul(scale, unit)
           y = Mul(floats, factor)"#,
    );
    graph.outputs("y")
}

#[test]
fn a_dynamic_scale_comes_from_the_agents_own_row() {
    let model = dynamic_layer().load().unwrap();
    let rows = [Row::of(&[2.55, 1.004]), Row::of(&[2550.0, 1004.0]), Row::of(&[0.0, 0.0])];
    let outcomes = Game::new(&model).decide_all(&Vec::from_iter(&rows));
    // 1.004 is rounded to 100 steps of 0.01.
    assert_close(&Vec::from_iter(outcomes.iter().map(|it| it.continuous[0])), &[0.275, 275.0, 0.0]);
    assert_batch_invariant(&model, 101);
}

#[test]
fn a_nan_is_not_rounded_away() {
    assert_gives(&dynamic_layer(), &[1.0, f32::NAN], &[f32::NAN]);
    let fixed = Graph::over(1).number("step", 0.1).node("y = QuantizeLinear(x, step)").outputs("y");
    assert_gives(&fixed, &[f32::NAN], &[f32::NAN]);
}

#[test]
fn integers_of_four_bits_are_unpacked_and_saturate() {
    for (element, unpacked, saturated) in
        [(UINT4, [1., 15., 8.], [0., 15.]), (INT4, [1., -1., -8.], [-8., 7.])]
    {
        let graph =
            Graph::over(2).number("one", 1.0).weights("w", bytes(element, &[3], &[0xf1, 0x08]));
        let graph = graph.weights("zero", bytes(element, &[], &[0]));
        let graph = graph.node("a = DequantizeLinear(w, one)\n b = QuantizeLinear(x, one, zero)");
        assert_gives(&graph.outputs("a, b"), &[-99.0, 99.0], &[&unpacked[..], &saturated].concat());
    }
}

#[test]
fn unusable_scales_and_zero_points_are_refused() {
    let graph = Graph::over(2).number("zero", 0.0).number("one", 1.0).random_weights("three", &[3]);
    let graph = graph.weights("byte", bytes(UINT8, &[], &[1])).node("sum = Add(byte, byte)");
    let load =
        |inputs| graph.clone().node(&format!("y = QuantizeLinear({inputs})")).outputs("y").load();
    assert_refused(load("x, zero"), Invalid, &["scale", "zero"]);
    assert_refused(load("x, three"), Invalid, &["3 scales", "[1, 2]"]);
    assert_refused(load("x, one, sum"), Unsupported, &["the type of the zero point `sum`"]);
    assert_refused(load("x, one, one"), Unsupported, &["element type 1"]);
}
