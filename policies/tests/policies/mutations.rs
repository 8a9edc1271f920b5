//! Seeded damage to our own small models: each loads and runs, or is refused, and nothing panics.

use crate::builder::Graph;
use crate::cases::models_in;
use crate::exercise::load_and_run;
use crate::fixtures::fixture;
use crate::proto::ModelProto;
use crate::{contracts, control, manifests, operators, roles};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use prost::Message;
use std::cell::Cell;

fn models() -> Vec<Vec<u8>> {
    let written = [
        contracts::hybrid(),
        roles::masked_cell(),
        control::functions(),
        control::sequences(),
        control::on_size(2, "out = Neg(x)", "out = Abs(x)"),
    ];
    let exported = models_in(&fixture("")).into_iter().map(|path| std::fs::read(path).unwrap());
    let whole = Vec::from_iter(written.iter().map(Graph::bytes).chain(exported));
    let single = operators::cases().into_iter().map(|case| case.graph(!0).0.bytes());
    single.chain(whole.iter().cycle().take(100).cloned()).collect()
}

/// Runs `damaged` on seeded values, and checks that both outcomes occur often.
fn check<S: Strategy>(cases: u32, strategy: S, damaged: impl Fn(S::Value) -> bool) {
    let rng_seed = RngSeed::Fixed(1);
    let config = Config { cases, rng_seed, failure_persistence: None, ..Config::default() };
    let ran = Cell::new(0);
    let result = TestRunner::new(config).run(&strategy, |value| {
        ran.set(ran.get() + u32::from(damaged(value)));
        Ok(())
    });
    result.unwrap();
    assert!((cases / 50..cases - cases / 50).contains(&ran.get()), "{ran:?} of {cases} ran");
}

/// Replaces, inserts or removes bytes.
fn byte_edits() -> impl Strategy<Value = Vec<(Index, u8, u8)>> {
    prop::collection::vec((any::<Index>(), any::<u8>(), 0..8_u8), 1..3)
}

fn edited(bytes: &[u8], edits: &[(Index, u8, u8)]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for &(place, byte, how) in edits {
        let at = place.index(bytes.len());
        match how {
            0 => bytes.insert(at, byte),
            1 => _ = bytes.remove(at),
            2 | 3 => bytes[at] = byte,
            _ => bytes[at] ^= 1 << (byte % 4),
        }
    }
    bytes
}

#[test]
fn damaged_bytes() {
    let models = models();
    check(10_000, (0..models.len(), byte_edits()), |(model, edits)| {
        load_and_run(&edited(&models[model], &edits), None)
    });
}

#[test]
fn damaged_manifests() {
    for (graph, text) in [
        (manifests::described_graph(), manifests::VERSION_1),
        (manifests::version_2_graph(), manifests::VERSION_2),
    ] {
        let model = graph.bytes();
        check(3_000, byte_edits(), |edits| {
            load_and_run(&model, Some(&edited(text.as_bytes(), &edits)))
        });
    }
}

/// Changes one thing in a graph that stays well formed as a file.
fn mutate(model: &mut ModelProto, operator: &str, (how, places, number): Mutation) -> Option<()> {
    fn pick<T>(items: &mut [T], place: Index) -> Option<&mut T> {
        items.get_mut(place.index(items.len().max(1)))
    }
    let [first, second, third] = places;
    let graph = model.graph.as_mut()?;
    let inputs = graph.inputs.iter().map(|input| &input.name);
    let read = graph.nodes.iter().flat_map(|node| &node.inputs);
    let name = pick(&mut Vec::from_iter(inputs.chain(read).cloned()), third).cloned();
    let declared = pick(&mut graph.inputs, first)
        .and_then(|input| input.kind.as_mut()?.tensor.as_mut()?.shape.as_mut());
    let (node, tensor) = (pick(&mut graph.nodes, first)?, pick(&mut graph.weights, first));
    match how {
        0 => node.operator = operator.to_owned(),
        1 => *pick(&mut node.inputs, second)? = name?,
        2 => node.inputs.push(name?),
        3 => _ = node.inputs.pop(),
        4 => pick(&mut node.attributes, second)?.int = number,
        5 => *pick(&mut pick(&mut node.attributes, second)?.ints, third)? = number,
        6 => _ = pick(&mut node.attributes, second)?.ints.pop(),
        7 => *pick(&mut tensor?.ints, second)? = number,
        8 => tensor?.dims.reverse(),
        9 => {
            let tensor = tensor?;
            *pick(&mut tensor.dims, second)? = 0;
            (tensor.raw, tensor.ints) = (Vec::new(), Vec::new());
        }
        10 => pick(&mut declared?.dims, second)?.size = Some(number),
        11 => _ = declared?.dims.pop(),
        12 => declared?.dims.push(Default::default()),
        _ => model.opsets[0].version = 9 + number.rem_euclid(21),
    }
    Some(())
}

type Mutation = (u8, [Index; 3], i64);

#[test]
fn damaged_graphs() {
    let models =
        Vec::from_iter(models().iter().map(|bytes| ModelProto::decode(&bytes[..]).unwrap()));
    let operator_of = |index: usize| &models[index].graph.as_ref().unwrap().nodes[0].operator;
    let extremes = select(vec![i64::MIN, i64::MAX, 1 << 31, 1 << 28, -(1 << 28), 1 << 32, 100]);
    let mutation = (0..14_u8, any::<[Index; 3]>(), prop_oneof![3 => -4..6_i64, 1 => extremes]);
    let strategy = (0..models.len(), 0..models.len(), prop::collection::vec(mutation, 1..6));
    check(30_000, strategy, |(model, other, mutations)| {
        let mut model = models[model].clone();
        for mutation in mutations {
            mutate(&mut model, operator_of(other), mutation);
        }
        load_and_run(&model.encode_to_vec(), None)
    });
}
