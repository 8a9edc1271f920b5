//! Every key of the manifest, and the mistakes that people make in one.

use crate::builder::*;
use crate::fixtures::fixture;
use crate::harness::*;
use throng_policies::LoadErrorKind::{Manifest, TooLarge};
use throng_policies::{Model, ModelSource, Policy, RunnerSetup, Spec};

/// A committed file of version 1, which uses every key. It must always load.
pub(crate) const VERSION_1: &str = include_str!("../fixtures/version-1.ron");

/// The graph that [`VERSION_1`] describes.
pub(crate) fn described_graph() -> Graph {
    let inputs = [("body", 3), ("scores", FREE), ("legal", 7), ("h", 1), ("gain", 1), ("eps", 3)];
    let graph =
        inputs.iter().fold(Graph::new(18), |graph, &(name, width)| graph.input(name, &[1, width]));
    let graph = graph.node(
        r#"noisy = Add(body, eps)
           motor = Mul(noisy, gain)
           next = Add(h, gain)
           open = ReduceSum(legal)
           pick = ArgMin(body) {"axis": 1}
           heads = Abs(scores)"#,
    );
    graph.outputs("motor, next, open, pick, heads")
}

fn sample(text: impl AsRef<[u8]>) -> Model {
    described_graph().source().manifest(text).unwrap().compile().unwrap()
}

fn sample_outcome(model: &Model) -> Outcome {
    let row = Row { memory: vec![7.0], ..Row::of(&[2.0, 100.0, 1.0, 0.9, 0.1, 0.2, 0.8]) };
    Game::new(model).greedy().decide(&row.masked(&[0, 1, 1, 1, 1, 1, 1]))
}

#[test]
fn the_version_1_sample_means_what_it_says() {
    let model = sample(VERSION_1);
    let spec = Spec::new().field("position", 2).field("speed", 1).field("scores", 4);
    let spec = spec.continuous_actions(3).discrete_actions([2, 2, 3]).extra("open choices", 1);
    assert_eq!(*model.spec(), spec);
    assert_eq!((model.trained_period(), model.trained_latency()), (Some(5), Some(1)));
    let outcome = sample_outcome(&model);
    // The body becomes 0.5, 5 and -1; the gain doubles that; it is clipped, scaled and offset.
    assert_close(&outcome.continuous, &[10.5, 60.5, -59.5]);
    assert_eq!(outcome.discrete, [1, 1, 2]);
    assert_eq!((outcome.memory, outcome.extras), (vec![9.0], vec![6.0]));
}

/// A committed file of version 2, which uses every key and kind that version 1 lacks.
pub(crate) const VERSION_2: &str = include_str!("../fixtures/version-2.ron");

/// The graph that [`VERSION_2`] describes.
pub(crate) fn version_2_graph() -> Graph {
    let graph = Graph::over(4).input("past", &[FREE, FREE]);
    graph.node("y = Neg(x)\n total = ReduceSum(x)").outputs("y, total")
}

#[test]
fn the_version_2_sample_means_what_it_says() {
    let model = version_2_graph().source().manifest(VERSION_2).unwrap().compile().unwrap();
    assert_eq!(*model.spec(), Spec::new().field("x", 4).discrete_actions([2, 3]));
    let row = Row { memory: vec![7.0, 8.0, 9.0], ..Row::of(&[-1.0, 0.03, 0.01, 0.02]) };
    let outcome = Game::new(&model).decide(&row);
    assert_eq!(outcome.discrete, [1, 1]);
    assert_close(&outcome.memory, &[8.0, 9.0, -0.94]);
    let rewritten = version_2_graph().source().manifest(model.starting_manifest()).unwrap();
    assert_eq!(rewritten.compile().unwrap().fingerprint(), model.fingerprint());
}

#[test]
fn a_manifest_is_written_in_the_lowest_version_and_must_state_what_it_needs() {
    assert_mentions(&sample(VERSION_1).starting_manifest(), &["version: 1,"]);
    assert!(described_graph().source().manifest(VERSION_1.replace("n: 1,", "n: 2,")).is_ok());
    let outdated = version_2_graph().source().manifest(VERSION_2.replace("n: 2,", "n: 1,"));
    assert_refused(outdated.map(drop), Manifest, &["needs `version: 2`", "QValues"]);
}

#[test]
fn mistakes_in_the_keys_of_version_2_are_named() {
    let mistakes: [(&str, &str, &[&str]); 4] = [
        ("window: 3", "window: 0", &["`window` of `past`", "at least 1"]),
        ("window: 3", "window: 2", &["3 values", "`total` has 1", "window is 2"]),
        ("window: 3,", "", &["3 values", "add `window: 3`"]),
        ("Signs,", "Signs, branches: [3],", &["Signs", "[3]"]),
    ];
    for (old, new, message) in mistakes {
        let source = version_2_graph().source().manifest(VERSION_2.replace(old, new));
        assert_refused(source.and_then(|source| source.compile()), Manifest, message);
    }
}

#[test]
fn a_manifest_reads_the_same_however_it_was_saved() {
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        Vec::from_iter(format!("\u{feff}{VERSION_1}").encode_utf16().flat_map(unit))
    };
    let clean = sample(VERSION_1);
    for bytes in [
        format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n")).into_bytes(),
        VERSION_1.replace('\n', "\r").replace("    ", "\t").into_bytes(),
        VERSION_1.replace("period: 5", "period: Some(5)").into_bytes(),
        VERSION_1.replace(".0", "").into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        clean.starting_manifest().into_bytes(),
    ] {
        let model = sample(bytes);
        assert_eq!((model.spec(), model.fingerprint()), (clean.spec(), clean.fingerprint()));
        assert_eq!(model.trained_period(), Some(5));
    }
}

#[test]
fn the_fingerprint_follows_the_actions_and_not_the_labels() {
    let fingerprint = |old, new| {
        assert!(VERSION_1.contains(old));
        sample(VERSION_1.replace(old, new)).fingerprint()
    };
    let original = sample(VERSION_1).fingerprint();
    assert_eq!(fingerprint("\"speed\"", "\"pace\""), original);
    for (old, new) in [
        ("kind: Logits", "kind: Probabilities"),
        ("columns: (0, 2)", "columns: (1, 3)"),
        ("output: \"motor\"", "output: \"noisy\""),
        ("output: \"next\"", "output: \"open\""),
        ("value: 2.0", "value: 3.0"),
        ("std: 2.0", "std: 3.0"),
    ] {
        assert_ne!(fingerprint(old, new), original, "{new}");
    }
}

#[test]
fn swapping_or_renaming_pinned_fields_fails_before_the_first_decision() {
    let keys = r#"observations: [(input: "x", fields: [("position", 3), ("velocity", 3)])]"#;
    let model = Graph::identity(6).described(keys).unwrap();
    let check = |first: &str, second: &str| {
        let spec = Spec::new().field(first, 3).field(second, 3).continuous_actions(6);
        model.runner(&RunnerSetup::new(&spec)).map(drop).map_err(|error| error.to_string())
    };
    assert_eq!(check("position", "velocity"), Ok(()));
    let both_orders = ["`position` [3], `velocity` [3]", "`velocity` [3], `position` [3]"];
    assert_mentions(&check("velocity", "position").unwrap_err(), &both_orders);
    assert_mentions(&check("position", "speed").unwrap_err(), &["`velocity`", "`speed`"]);
}

#[test]
fn the_order_of_observations_is_the_order_of_the_row() {
    let graph = Graph::over(1).input("z", &[1, 1]).node("y = Sub(x, z)").outputs("y");
    let model = graph.described(r#"observations: [(input: "z"), (input: "x")]"#).unwrap();
    assert_close(&Game::new(&model).decide(&Row::of(&[1.0, 5.0])).continuous, &[4.0]);
}

#[test]
fn extras_asked_for_in_code_join_those_of_the_manifest() {
    let source = Graph::identity(1).node("inner = Neg(x)").source().extra("value", "inner");
    let manifest = r#"(version: 1, extras: [(name: "echo", output: "x")])"#;
    let model = source.manifest(manifest).unwrap().compile().unwrap();
    let spec = Spec::new().field("x", 1).continuous_actions(1).extra("value", 1).extra("echo", 1);
    assert_eq!(Game::with_spec(&model, &spec).decide(&Row::of(&[2.0])).extras, [-2.0, 2.0]);
}

#[test]
fn a_mistake_in_the_text_is_located() {
    let mistakes: [(&[u8], &[&str]); 14] = [
        (b"(\n  version: 1,\n  obsevations: [],\n)", &[":3:3:", "did you mean `observations`"]),
        (b"(version: 1,\nactions: [(output: \"y\", kind: Logit)])", &[":2:31:", "`Logits`"]),
        (b"(version: 1,\n\nperiod: \"five\")", &[":3:9:", "integer"]),
        (b"(version: 1,\nperiod: 5\nlatency: 1)", &[":3:1:", "comma"]),
        (b"(version: 1,\nactions: [(kind: Values)])", &[":2:", "`output`"]),
        (b"(version: 1,\nperiod: 5, period: 6)", &[":2:", "duplicate", "`period`"]),
        (b"(version: 3, novelty: true)", &["version 3", "reads versions 1 to 2"]),
        (b"(period: 5)", &["`version: 1`"]),
        (b"(version: 1,\nmask: \"\xe9\")", &["line 2", "UTF-8"]),
        (b" \n", &["empty"]),
        // Half of a surrogate pair, and then half of a character.
        (b"\xff\xfe(\0\0\xd8)\0", &["not valid UTF-16"]),
        (b"\xfe\xff\0(\0)\0", &["not valid UTF-16"]),
        (b"\n<!DOCTYPE html><title>Home</title>", &["a web page"]),
        (b"version https://git-lfs.github.com/spec/v1\n", &["Git LFS pointer"]),
    ];
    for (text, message) in mistakes {
        assert_refused(Graph::identity(2).source().manifest(text).map(drop), Manifest, message);
    }
    let endless = format!("(version: 1, noise: [{}])", "\"n\",".repeat(1025));
    assert_refused(Graph::identity(2).source().manifest(endless).map(drop), TooLarge, &["1024"]);
}

#[test]
fn a_manifest_that_does_not_fit_the_model_says_where() {
    let observation = |keys| format!("observations: [(input: \"x\", {keys})]");
    let action = |keys| format!("actions: [(output: \"y\", {keys})]");
    let mistakes: [(String, &[&str]); 20] = [
        (r#"observations: [(input: "X")]"#.into(), &["unknown input `X`", "did you mean `x`"]),
        (r#"actions: [(output: "why")]"#.into(), &["unknown output `why`", "`y`"]),
        (observation("") + r#", noise: ["x"]"#, &["`x` two roles"]),
        (r#"memory: [(input: "x", output: "sum")]"#.into(), &["4 values", "`sum` has 1"]),
        (r#"actions: [(output: "y"), (output: "sum")]"#.into(), &["`y` needs a `kind`"]),
        (r#"extras: [(name: "a", output: "y"), (name: "a", output: "x")]"#.into(), &["two extra"]),
        (r#"constants: [(input: "x", value: NaN)]"#.into(), &["`x` must be finite"]),
        ("period: 0".into(), &["at least 1"]),
        (observation(r#"fields: [("a", 2), ("b", 3)]"#), &["add up to 5", "takes 4"]),
        (observation(r#"fields: [("a", 2), ("a", 2)]"#), &["`a` is listed twice"]),
        (observation(r#"fields: [("a", 4), ("b", 0)]"#), &["`b` has a width of 0"]),
        (observation("mean: [1, 2]"), &["`mean` of `x`", "2 numbers", "1 or 4"]),
        (observation("std: [1, 0, 1, 1]"), &["`std` of `x`", "above zero"]),
        (observation("mean: inf"), &["finite"]),
        (observation("clip: (1, -1)"), &["(lowest, highest)"]),
        (observation("shape: [0]"), &["empty shape"]),
        (action("columns: (2, 5)"), &["4 values", "2 to 5"]),
        (action("kind: Logits, branches: [2, 3]"), &["4 values", "[2, 3]"]),
        (action("kind: Logits, scale: 2"), &["`scale`", "Values"]),
        (action("kind: Indices, clip: (0, 1)"), &["`clip`", "Values"]),
    ];
    for (keys, message) in mistakes {
        let graph = Graph::identity(4).node("sum = ReduceSum(x)");
        assert_refused(graph.described(&keys), Manifest, &[&["test.onnx"], message].concat());
    }
}

#[test]
fn a_mistake_in_the_file_beside_a_model_names_that_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("ball.v2.onnx");
    std::fs::copy(fixture("visual.onnx"), &path).unwrap();
    std::fs::write(ModelSource::manifest_path(&path), "(version: 1,\nperiods: 5)").unwrap();
    assert_refused(Model::load(&path), Manifest, &["ball.v2.manifest.ron:2:1:"]);
}
