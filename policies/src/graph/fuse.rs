//! Merges an element-wise operation into the operation before it, when nothing else reads that.

use super::{Graph, Kind, NodeId, Op, Value};
use crate::error::Result;
use crate::kernels::binary::Binary;
use crate::ops::{Conv, Dense, Map, Stage};

/// Folds biases and activations into products, and chains of functions into one pass.
pub(crate) fn fuse(graph: &mut Graph, outputs: &[Value]) -> Result<()> {
    let readers = graph.readers(outputs);
    for id in (0..graph.nodes.len()).filter(|&id| readers[id] > 0) {
        let Op::Map(Map { stages, .. }) = &graph.nodes[id].op else { continue };
        let (stage, source) = (stages[0], graph.nodes[id].inputs[0]);
        let operand = graph.nodes[id].inputs.get(1).copied();
        if readers[source] == 1 && absorb(graph, source, stage, operand)? {
            // The merged operation takes the later place, where all of its inputs are ready.
            graph.nodes.swap(source, id);
            graph.nodes[source].inputs.clear();
        }
    }
    Ok(())
}

/// Makes `target` also apply `stage`, if it can.
fn absorb(
    graph: &mut Graph,
    target: NodeId,
    stage: Stage,
    operand: Option<NodeId>,
) -> Result<bool> {
    let bias = bias_for(graph, target, stage, operand)?;
    let node = &mut graph.nodes[target];
    match (&mut node.op, stage, bias) {
        (Op::Dense(dense), _, Some(bias)) => dense.bias = bias,
        (
            Op::Dense(Dense { activation: slot @ None, .. })
            | Op::Conv(Conv { activation: slot @ None, .. }),
            Stage::Unary(function),
            _,
        ) => *slot = Some(function),
        (Op::Map(Map { stages, .. }), ..) => {
            stages.push(stage);
            node.inputs.extend(operand);
        }
        _ => return Ok(false),
    }
    Ok(true)
}

/// The bias that `stage` amounts to, if `target` is a bare product.
fn bias_for(
    graph: &mut Graph,
    target: NodeId,
    stage: Stage,
    operand: Option<NodeId>,
) -> Result<Option<Vec<f32>>> {
    let (Op::Dense(dense), Stage::Binary { function: Binary::Add, repeat }, Some(node)) =
        (&graph.nodes[target].op, stage, operand)
    else {
        return Ok(None);
    };
    let columns = dense.weights.columns();
    let per_column = graph.nodes[node].len == columns && (repeat == 1 || columns == 1);
    if !per_column
        || !dense.bias.is_empty()
        || dense.activation.is_some()
        || graph.as_constant(node).is_none()
    {
        return Ok(None);
    }
    graph
        .padded_bias(&Value { node, shape: vec![columns], kind: Kind::Float }, 0..columns)
        .map(Some)
}
