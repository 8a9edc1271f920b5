//! An error names its cause, and not the first symptom.

use crate::builder::*;
use crate::harness::*;
use throng_policies::LoadErrorKind::{Invalid, Manifest, Unsupported};
use throng_policies::{Inspection, LoadErrorKind, Policy, RunnerSetup, Spec};

#[track_caller]
fn assert_both_refuse(graph: &Graph, kind: LoadErrorKind, parts: &[&str]) {
    assert_refused(graph.load(), kind, parts);
    assert_refused(Inspection::of(&graph.source()), kind, parts);
}

#[test]
fn an_unsupported_operator_is_named_whatever_else_is_wrong() {
    let graph = Graph::over(2).input("h_in", &[FREE, 2]);
    for nodes in ["h_out = Add(x, h_in)\n y = Novel(h_out)", "y = Add(x, h_in)\n h_out = Novel(y)"]
    {
        let graph = graph.clone().node(nodes).outputs("y, h_out");
        assert_both_refuse(&graph, Unsupported, &["unsupported operators: Novel"]);
        assert_refused(graph.described("noise: [\"hin\"]"), Manifest, &["operators: Novel"]);
    }
}

#[test]
fn an_input_that_needs_a_shape_is_named_before_there_is_a_manifest() {
    for dims in [[FREE, FREE, 2], [1, FREE, 2]] {
        let graph = Graph::over(8).input("past", &dims);
        let graph = graph.node("flat = Flatten(past)\n both = Concat(x, flat) {\"axis\": 1}");
        let graph = graph.layer("y", "both", [14, 2]).outputs("y");
        assert_both_refuse(&graph, Invalid, &["`past`", "`shape`"]);
        let given = r#"observations: [(input: "x"), (input: "past", shape: [1, 3, 2])]"#;
        assert!(graph.described(given).is_ok());
    }
}

#[test]
fn a_graph_that_works_only_at_its_traced_batch_says_so() {
    let graph = Graph::over(2).random_weights("rows", &[32, 2]);
    let graph = graph.weights("split", list(&[32, 1, 2])).weights("merged", list(&[64]));
    let advice = ["batch size of 32", "export it for one agent"];
    for node in
        ["y = Concat(x, rows) {\"axis\": 1}", "y = Reshape(x, split)", "y = Reshape(x, merged)"]
    {
        assert_both_refuse(&graph.clone().node(node).outputs("y"), Invalid, &advice);
    }
    let fixed = Graph::new(18).input("x", &[32, 2]).weights("split", list(&[32, 1, 2]));
    let fixed = fixed.node("y = Reshape(x, split)").outputs("y");
    assert_refused(
        fixed.described(r#"observations: [(input: "x", shape: [1, 2])]"#),
        Invalid,
        &advice,
    );

    // These two load, and then fit no game.
    let spec = Spec::new().field("x", 2).continuous_actions(2);
    for graph in [fixed, graph.node("y = Add(x, rows)").outputs("y")] {
        let mismatch = graph.load().unwrap().runner(&RunnerSetup::new(&spec)).err().unwrap();
        assert_mentions(&mismatch.to_string(), &["32 rows", "export it for one agent"]);
        assert_mentions(&graph.inspect().warnings.concat(), &["traced"]);
    }
}

#[test]
fn shapes_that_fit_at_no_batch_size_are_not_blamed_on_one() {
    let error = Graph::over(2).layer("y", "x", [32, 2]).outputs("y").load().unwrap_err();
    assert!(error.to_string().ends_with("cannot multiply [1, 2] by [32, 2]"), "{error}");
}
