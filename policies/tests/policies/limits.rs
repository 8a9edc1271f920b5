//! Small files that ask for absurd amounts of memory or work. Granting any would exhaust the machine.

use crate::builder::*;
use crate::harness::*;
use throng_policies::LoadErrorKind::{Invalid, TooLarge};
use throng_policies::{Model, Policy};

#[test]
fn absurd_tensors_are_refused() {
    let nodes = [
        "y = ConstantOfShape(huge)",
        "y = Expand(x, huge)",
        "y = Tile(x, huge)",
        "y = Pad(x, pads)",
        "y = Range(one, far, one)",
        "y = OneHot(x, far, pair)",
        "y = Resize(x, , , huge)",
        r#"y = RandomNormal() {"shape": [100000, 100000]}"#,
        r#"y = Multinomial(x) {"sample_size": 100000000000}"#,
        r#"y = Unsqueeze(x) {"axes": [0, 1, 2, 3, 4, 5, 6]}"#,
    ];
    for node in nodes {
        let graph = Graph::over(1)
            .weights("huge", list(&[1 << 20, 1 << 20]))
            .weights("pads", list(&[1 << 20; 4]))
            .weights("one", ints(&[], &[1]))
            .weights("far", ints(&[], &[1 << 40]))
            .weights("pair", list(&[0, 1]));
        assert_refused(graph.node(node).outputs("y").load(), TooLarge, &["limit"]);
    }
}

#[test]
fn a_long_axis_is_refused_before_its_table_of_places_is_built() {
    let graph = Graph::over(1).weights("pads", list(&[0, 0, 0, 1 << 26])).node("y = Pad(x, pads)");
    assert_refused(graph.outputs("y").load(), TooLarge, &["[1, 67108865]", "16777216 values"]);
}

#[test]
fn absurd_declarations_are_refused() {
    assert_refused(Graph::identity(i64::MAX).load(), TooLarge, &["limit"]);
    assert_refused(Graph::identity(1 << 21).load(), TooLarge, &["action values"]);
    assert_refused(Graph::identity(1).input("deep", &[1; 9]).load(), TooLarge, &["dimensions"]);
    let claiming = |dims: &[i64]| {
        Graph::over(1).weights("w", floats(dims, &[1.0])).node("y = MatMul(x, w)").outputs("y")
    };
    assert_refused(claiming(&[1 << 40, 1 << 40]).load(), TooLarge, &["limit"]);
    assert_refused(claiming(&[1, 1 << 28]).load(), Invalid, &["has 4"]);
    let many = (0..1024).fold(Graph::identity(1), |graph, n| graph.input(&format!("x{n}"), &[1]));
    assert_refused(many.load(), TooLarge, &["1024 inputs"]);
}

#[test]
fn absurd_work_is_refused() {
    let graph = Graph::over(1).weights("square", list(&[4096, 4096])).outputs("y");
    let product = "product = MatMul(big, big)\nsum = ReduceSum(product)\ny = Add(x, sum)";
    let each_decision = graph.clone().node("big = Expand(x, square)").node(product);
    assert_refused(each_decision.load(), TooLarge, &["one decision takes"]);
    let constant = graph.clone().node("big = ConstantOfShape(square)");
    assert_refused(constant.clone().node(product).load(), TooLarge, &["limit"]);
    let copies = constant.node("a = Neg(big)\nb = Neg(a)\nc = Neg(b)\ny = ReduceSum(c)");
    assert_refused(copies.load(), TooLarge, &["loading would create"]);
    let held = graph.node(
        "a = Expand(x, square)\nb = Neg(a)\nc = Abs(a)\nd = Relu(a)\ne = Sum(a, b, c, d)
         f = Sum(e, a, b, c, d)\ny = ReduceSum(f)",
    );
    assert_refused(held.load(), TooLarge, &["scratch"]);
}

#[test]
fn a_sequence_too_long_to_unroll_is_refused() {
    let graph = Graph::new(18).input("x", &[1 << 20, 1, 1]).weights("w", floats(&[1; 3], &[0.5]));
    assert_refused(
        graph.node("all, y = RNN(x, w, w)").outputs("y").load(),
        TooLarge,
        &["operations"],
    );
}

fn chain(length: usize) -> Graph {
    let nodes = (0..length).map(|index| format!("v{} = Neg(v{index})\n", index + 1));
    let graph = Graph::new(18).input("v0", &[1]).node(&String::from_iter(nodes));
    graph.outputs(&format!("v{length}"))
}

#[test]
fn the_longest_chain_loads_without_recursion() {
    assert_eq!(chain(20_000).load().unwrap().step_costs().len(), 2);
    assert_refused(chain(20_001).load(), TooLarge, &["20000 nodes"]);
}

#[test]
fn a_file_past_the_limit_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len((1 << 30) + 1).unwrap();
    assert_refused(Model::load(file.path()), TooLarge, &["1024 MiB"]);
}

#[test]
fn a_long_chain_of_constants_folds() {
    const STEPS: usize = 19_000;
    let mut graph = Graph::new(18).input("x", &[1, 1]).weights("c0", floats(&[], &[1.0]));
    for step in 0..STEPS {
        graph = graph.node(&format!("c{} = Add(c{step}, c0)", step + 1));
    }
    let source = graph.node(&format!("y = Add(x, c{STEPS})")).outputs("y").source();
    assert_eq!(run_probe(&mut source.probe(&["y"]).unwrap(), 1, &[0.5]), [STEPS as f32 + 1.5]);
}
