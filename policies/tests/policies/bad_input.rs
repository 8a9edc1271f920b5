//! Files that are damaged, unsupported or not ONNX get an error that names the cause.

use crate::builder::*;
use crate::fixtures::fixture;
use crate::harness::*;
use crate::proto::{INT64, Opset};
use throng_policies::LoadErrorKind::{Format, Invalid, Io, Manifest, Unsupported};
use throng_policies::Model;

#[test]
fn every_unsupported_operator_is_named_in_one_message() {
    let graph = Graph::over(2).node(
        "a = Unique(x)
         b = com.microsoft.FusedGemm(a)
         y = Relu(b)
         unused = Det(x)",
    );
    let names = "test.onnx: unsupported operators: Det, Unique, com.microsoft.FusedGemm.";
    assert_refused(graph.outputs("y").load(), Unsupported, &[names]);
}

#[test]
fn an_unsupported_operator_that_no_action_needs_is_harmless() {
    let graph = Graph::identity(2).node("value = Det(x)").outputs("value");
    assert!(graph.load().is_ok());
}

#[test]
fn other_formats_are_recognised_with_advice() {
    let zip = |entry: &str| [b"PK\x03\x04\x14\0\0\0", entry.as_bytes(), b"PK\x05\x06"].concat();
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 75000\n";
    let windows_pointer = format!("\u{feff}{}", pointer.replace('\n', "\r\n"));
    let files: [(&str, &[u8], &[&str]); 11] = [
        ("a.onnx", pointer.as_bytes(), &["Git LFS pointer", "git lfs pull"]),
        ("a.onnx", windows_pointer.as_bytes(), &["Git LFS pointer"]),
        ("a.onnx", b"\x10\0\0\0\0\0\0\0\x01\0\0\0\x12vector_observation", &["Barracuda", ".onnx"]),
        ("a.nn", b"\xff\xff", &["Barracuda"]),
        ("a.onnx", b"\x90\x01\0\0\x20\0\0\0STU1\0\0", &["Sentis", ".onnx"]),
        ("a.SENTIS", b"\xff\xff", &["Sentis"]),
        ("a.onnx", &zip("archive/data.pkl"), &["PyTorch checkpoint", "torch.onnx.export"]),
        ("a.onnx", b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19.", &["PyTorch checkpoint"]),
        ("a.zip", &zip("data policy.pth archive/data.pkl"), &["Stable-Baselines3", "export"]),
        ("a.zip", &zip("ball.onnx"), &["ZIP archive", "unpack"]),
        ("a.onnx", b"\n\n<!DOCTYPE html>\n<html>", &["web page", "raw file"]),
    ];
    for (name, bytes, advice) in files {
        assert_refused(Model::from_bytes(name, bytes), Format, &[&[name], advice].concat());
    }
}

#[test]
fn a_sound_model_loads_under_any_name() {
    assert!(Model::from_bytes("model.pt", Graph::identity(1).bytes()).is_ok());
}

#[test]
fn a_missing_empty_or_truncated_file_is_reported() {
    assert_refused(Model::load("no/such.onnx"), Io, &["such.onnx", "cannot read"]);
    assert_refused(Model::load(fixture("")), Io, &["cannot read"]);
    assert_refused(Model::from_bytes("a", []), Format, &["empty"]);
    let whole = std::fs::read(fixture("recurrent.onnx")).unwrap();
    for len in (1..whole.len()).step_by(97).chain([whole.len() - 1]) {
        assert_refused(Model::from_bytes("a", &whole[..len]), Format, &["truncated"]);
    }
}

#[test]
fn opsets_are_checked_and_other_domains_ignored() {
    let mut graph = Graph::identity(1);
    graph.opsets.push(Opset { domain: "ai.onnx.ml".into(), version: 2 });
    assert!(graph.load().is_ok());
    graph.opsets[0].version = 6;
    assert_refused(graph.load(), Unsupported, &["opset 6", "7 or later"]);
}

#[test]
fn weights_that_are_not_finite_are_refused() {
    let layers = ["y = MatMul(x, w)", "y = Gemm(x, ones, w)", "y = Mul(x, w)", "y = Sub(x, w)"];
    for broken in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        for layer in layers {
            let graph = Graph::over(2).weights("ones", floats(&[2, 2], &[1.0; 4])).node(layer);
            let graph = graph.weights("w", floats(&[2], &[1.0, broken])).outputs("y");
            assert_refused(graph.load(), Invalid, &["node `y`", "diverged"]);
        }
    }
}

#[test]
fn minus_infinity_may_be_added_as_a_mask_but_a_bias_may_not_overflow() {
    let adding = |value| {
        let graph = Graph::over(2).weights("b", floats(&[2], &[0.0, value]));
        graph.node("sum = Add(x, b)\ny = Softmax(sum)").outputs("y")
    };
    assert_gives(&adding(f32::NEG_INFINITY), &[1.0, 2.0], &[1.0, 0.0]);
    assert_refused(adding(f32::INFINITY).load(), Invalid, &["`b`", "infinity"]);
}

#[test]
fn a_graph_that_contradicts_itself_is_refused() {
    let graphs: [(&str, &[&str]); 16] = [
        ("a = Add(x, y)\ny = Relu(a)", &["cycle"]),
        ("y = Relu(y)", &["cycle", "`y`"]),
        ("y = Relu(x)\ny = Neg(x)", &["two nodes", "`y`"]),
        ("y = Add(x, nowhere)", &["unknown tensor `nowhere`"]),
        ("y = MatMul(x)", &["input 1 is missing"]),
        ("y = MatMul(x, w)", &["MatMul node `y`", "[1, 4]", "[3, 2]"]),
        (r#"y = Gemm(x, w) {"transB": 1}"#, &["[1, 4]", "[2, 3]"]),
        ("y = Add(x, w)", &["[1, 4]", "[3, 2]", "broadcast"]),
        (r#"y = Concat(x, w) {"axis": 1}"#, &["[1, 4]", "[3, 2]"]),
        ("y = Reshape(x, five)", &["[1, 4]", "[5]"]),
        ("y = Conv(x, w)", &["[1, 4]"]),
        (r#"y = Softmax(x) {"axis": 2}"#, &["axis 2", "2 dimensions"]),
        (r#"y = Gather(x, five) {"axis": 1}"#, &["index 5", "4 entries"]),
        ("y = GatherND(x, five)", &["out of range"]),
        (r#"y = Transpose(x) {"perm": [1, 1]}"#, &["twice"]),
        ("y = Add(x, short)", &["`short`", "16 bytes", "has 4"]),
    ];
    for (nodes, message) in graphs {
        let graph = Graph::over(4).weights("w", floats(&[3, 2], &[1.0; 6]));
        let graph = graph.weights("five", list(&[5])).weights("short", floats(&[4], &[1.0]));
        assert_refused(graph.node(nodes).outputs("y").load(), Invalid, message);
    }
    assert_refused(Graph::over(1).outputs("y").load(), Invalid, &["no outputs"]);
}

#[test]
fn unsupported_forms_say_what_to_change() {
    let graphs = [
        ("shape = Cast(x) {\"to\": 7}\ny = Reshape(x, shape)", "must be known at load"),
        ("y = Cast(x) {\"to\": 8}", "element type 8"),
        ("y = BatchNormalization(x, w, w, w, w) {\"training_mode\": 1}", "model.eval()"),
        ("y = Dropout(x, w, w)", "model.eval()"),
        ("y = Conv(x, x)", "must be constant"),
        ("z, y = MaxPool(x) {\"kernel_shape\": [1]}", "output 1 of the MaxPool"),
        ("y = Einsum(x) {\"equation\": \"iij\"}", "repeats"),
    ];
    for (nodes, message) in graphs {
        let graph = Graph::new(18).input("x", &[1, 1, 2]).weights("w", floats(&[1], &[0.5]));
        assert_refused(graph.node(nodes).outputs("y").load(), Unsupported, &[message]);
    }
}

#[test]
fn an_input_of_unknown_size_points_to_the_manifest() {
    let layer = Graph::new(18).weights("w", floats(&[3], &[1.0; 3])).node("y = MatMul(x, w)");
    let free = layer.outputs("y").typed_input("x", INT64, &[FREE, FREE]);
    assert_refused(free.load(), Invalid, &["[1, 1]", "`x`", "`shape` in the manifest"]);
    let mut undeclared = free.clone();
    undeclared.proto.inputs[0].kind.as_mut().unwrap().tensor.as_mut().unwrap().shape = None;
    assert_refused(undeclared.load(), Manifest, &["`x` has no declared shape"]);
    for graph in [free, undeclared] {
        let model = graph.described(r#"observations: [(input: "x", shape: [1, 3])]"#).unwrap();
        assert_eq!(model.spec().observations().to_string(), "`x` [3]");
    }
}
