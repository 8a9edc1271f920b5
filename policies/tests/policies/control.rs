//! `If`, sequences, and functions that a file defines itself.

use crate::builder::*;
use crate::harness::*;
use crate::proto::Attribute;
use throng_policies::LoadErrorKind::{Invalid, TooLarge, Unsupported};

/// Adds `y = If(condition)`. Both branches give a tensor named `out`.
fn branch(graph: Graph, if_true: &str, if_false: &str) -> Graph {
    let body = |name, nodes| Attribute {
        graph: Some(Graph::new(18).node(nodes).outputs("out").proto),
        ..named(name)
    };
    let graph = graph.node("y = If(condition)").outputs("y");
    graph.with(body("then_branch", if_true)).with(body("else_branch", if_false))
}

/// Whether the input has this many values, which is known at load.
pub(crate) fn on_size(size: i64, if_true: &str, if_false: &str) -> Graph {
    let graph = Graph::over(2).weights("wanted", ints(&[], &[size]));
    branch(graph.node("size = Size(x)\ncondition = Equal(size, wanted)"), if_true, if_false)
}

#[test]
fn a_known_condition_needs_only_its_own_branch() {
    assert_gives(&on_size(2, "out = Neg(x)", "out = Unknown(x)"), &[1., 2.], &[-1., -2.]);
    assert_gives(&on_size(3, "out = Gemm(x, x)", "out = Add(x, x)"), &[1., 2.], &[2., 4.]);
    assert_refused(
        on_size(3, "out = Neg(x)", "out = Unknown(x)").load(),
        Unsupported,
        &["Unknown"],
    );
}

#[test]
fn a_computed_condition_chooses_for_each_agent() {
    let graph = Graph::over(2).node("sum = ReduceSum(x)\ncondition = Cast(sum) {\"to\": 9}");
    let choosing = branch(graph.clone(), "out = Div(x, sum)", "out = Abs(x)");
    assert_gives(&choosing, &[1., 3.], &[0.25, 0.75]);
    assert_gives(&choosing, &[-1., 1.], &[1., 1.]);
    let uneven = branch(graph, "out = Abs(x)", "out = Abs(sum)");
    assert_refused(uneven.load(), Unsupported, &["one shape"]);
}

#[test]
fn a_cycle_through_a_branch_is_refused() {
    assert_refused(on_size(2, "out = Neg(y)", "out = Neg(x)").load(), Invalid, &["cycle"]);
}

pub(crate) fn sequences() -> Graph {
    let graph = Graph::over(3).weights("last", ints(&[], &[-1])).weights("two", ints(&[], &[2]));
    let graph = graph.node(
        r#"columns = SplitToSequence(x) {"axis": 1, "keepdims": 0}
           column = SequenceAt(columns, last)
           pairs = SplitToSequence(x, two) {"axis": -1}
           rest = SequenceAt(pairs, last)
           negated = Neg(x)
           both = SequenceConstruct(x, negated)
           stacked = ConcatFromSequence(both) {"axis": 2, "new_axis": 1}
           joined = ConcatFromSequence(pairs) {"axis": 1}"#,
    );
    graph.outputs("column, rest, stacked, joined")
}

#[test]
fn sequences_are_resolved_at_load() {
    let expected = [3., 3., 1., -1., 2., -2., 3., -3., 1., 2., 3.];
    assert_gives(&sequences(), &[1., 2., 3.], &expected);
    let source = sequences().source();
    let shapes = source.probe(&["column", "rest", "stacked"]).unwrap().outputs().to_string();
    assert_eq!(shapes, "`column` [1], `rest` [1, 1], `stacked` [1, 3, 2]");
    assert_refused(source.probe(&["pairs"]).map(drop), Unsupported, &["is a sequence"]);
}

pub(crate) fn functions() -> Graph {
    // The body's names clash with those of its caller.
    let leak = Graph::new(18).input("y", &[]).node("x = LeakyRelu(y)").outputs("x");
    let leak = leak.with(Attribute { reference: "slope".into(), ..named("alpha") });
    let twice = Graph::new(18).input("a", &[]).node("b = local.Leak(a)\nc = local.Leak(b)");
    Graph::over(2)
        .function("Leak", leak, vec![Attribute { float: 0.5, ..named("slope") }])
        .function("Twice", twice.outputs("c"), Vec::new())
        .node("y = local.Leak(x) {\"slope\": 0.1}\nz = local.Twice(x)")
        .outputs("y, z")
}

#[test]
fn functions_are_inlined_with_their_arguments_and_defaults() {
    assert_gives(&functions(), &[-4., 2.], &[-0.4, 2., -1., 2.]);
}

#[test]
fn functions_that_recurse_or_multiply_are_refused() {
    let calling = |callee: &str, times: usize| {
        let calls = (0..times).map(|call| format!("v{} = local.{callee}(v{call})\n", call + 1));
        Graph::new(18).input("v0", &[]).node(&String::from_iter(calls)).outputs("v1")
    };
    let graph = Graph::over(1).node("y = local.F0(x)").outputs("y");
    let recursive = graph.clone().function("F0", calling("F0", 1), Vec::new());
    assert_refused(recursive.load(), TooLarge, &["nested"]);
    let multiplied = (0..12).fold(graph, |graph, level| {
        graph.function(&format!("F{level}"), calling(&format!("F{}", level + 1), 10), Vec::new())
    });
    assert_refused(multiplied.load(), TooLarge, &["limit"]);
}
