//! Merges an element-wise operation into the operation before it, when nothing else reads that.

use super::{Graph, Kind, NodeId, Op, Value};
use crate::error::Result;
use crate::kernels::binary::Binary;
use crate::ops::{Conv, Dense, Map, Stage};

impl Graph {
    /// Folds biases and activations into products, and chains of functions into one pass.
    pub(crate) fn fuse(&mut self, outputs: &[Value]) -> Result<()> {
        let readers = self.readers(outputs);
        for id in (0..self.nodes.len()).filter(|&id| readers[id] > 0) {
            let Op::Map(Map { stages, .. }) = &self.nodes[id].op else { continue };
            let (stage, source) = (stages[0], self.nodes[id].inputs[0]);
            let operand = self.nodes[id].inputs.get(1).copied();
            if readers[source] == 1 && self.absorb(source, stage, operand)? {
                // The merged operation takes the later place, where all of its inputs are ready.
                self.nodes.swap(source, id);
                self.nodes[source].inputs.clear();
            }
        }
        Ok(())
    }

    /// Makes `target` also apply `stage`, if it can.
    fn absorb(&mut self, target: NodeId, stage: Stage, operand: Option<NodeId>) -> Result<bool> {
        let bias = self.bias_for(target, stage, operand)?;
        let node = &mut self.nodes[target];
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
        &mut self,
        target: NodeId,
        stage: Stage,
        operand: Option<NodeId>,
    ) -> Result<Option<Vec<f32>>> {
        let (Op::Dense(dense), Stage::Binary { function: Binary::Add, repeat }, Some(node)) =
            (&self.nodes[target].op, stage, operand)
        else {
            return Ok(None);
        };
        let columns = dense.weights.columns();
        let per_column = self.nodes[node].len == columns && (repeat == 1 || columns == 1);
        if !per_column
            || !dense.bias.is_empty()
            || dense.activation.is_some()
            || self.as_constant(node).is_none()
        {
            return Ok(None);
        }
        self.padded_bias(&Value { node, shape: vec![columns], kind: Kind::Float }, 0..columns)
            .map(Some)
    }
}
