//! Cuts a file's graph down to what Throng computes, so that every runtime does the same work.

use prost::Message;
use std::collections::HashSet;
use throng_benches::Result;
use tract_onnx::pb::tensor_shape_proto::dimension::Value::DimValue;
use tract_onnx::pb::type_proto::Value::TensorType;
use tract_onnx::pb::{GraphProto, ModelProto, ValueInfoProto};

/// What Throng reads of an ML-Agents file.
const DECISION: [&str; 3] = ["continuous_actions", "discrete_actions", "recurrent_out"];

pub(super) struct Graph {
    model: ModelProto,
    graph: GraphProto,
}

impl Graph {
    pub(super) fn decode(bytes: &[u8]) -> Result<Self> {
        let mut model = ModelProto::decode(bytes)?;
        let graph = model.graph.take().ok_or("the file has no graph")?;
        Ok(Self { model, graph })
    }

    /// The sampled actions, and any memory.
    pub(super) fn decision(&self) -> Vec<String> {
        let all = self.graph.output.iter().map(|output| output.name.clone());
        let named = Vec::from_iter(all.clone().filter(|name| DECISION.contains(&name.as_str())));
        if named.is_empty() { all.collect() } else { named }
    }

    /// The means and logits that noise is drawn around, on which all runtimes should agree.
    pub(super) fn before_the_noise(&self) -> Vec<String> {
        let graph = self.pruned(&self.decision());
        let draws = graph
            .node
            .iter()
            .filter(|node| matches!(&*node.op_type, "Multinomial" | "RandomNormalLike"));
        let tensors = Vec::from_iter(draws.filter_map(|node| node.input.first().cloned()));
        if tensors.is_empty() { self.decision() } else { tensors }
    }

    /// A row's multiply-adds, if the graph is a plain stack of dense layers.
    pub(super) fn dense_work(&self) -> Option<usize> {
        let graph = self.pruned(&self.decision());
        let weights = |name: &String| graph.initializer.iter().find(|tensor| tensor.name == *name);
        let layers = graph
            .node
            .iter()
            .filter(|node| matches!(&*node.op_type, "Gemm" | "MatMul" | "Conv" | "LSTM" | "GRU"));
        let size = |node: &tract_onnx::pb::NodeProto| match weights(node.input.get(1)?)?.dims[..] {
            [depth, columns] => usize::try_from(depth * columns).ok(),
            _ => None,
        };
        layers.map(size).sum()
    }

    fn pruned(&self, outputs: &[String]) -> GraphProto {
        let (mut graph, mut needed) =
            (self.graph.clone(), HashSet::<String>::from_iter(outputs.iter().cloned()));
        graph.node.reverse();
        graph.node.retain(|node| {
            let is_needed = node.output.iter().any(|output| needed.contains(output));
            needed.extend(node.input.iter().filter(|_| is_needed).cloned());
            is_needed
        });
        graph.node.reverse();
        graph.initializer.retain(|tensor| needed.contains(&tensor.name));
        graph.input.retain(|input| needed.contains(&input.name));
        graph.value_info.clear();
        // Declared output shapes are often wrong, so they are left to be worked out.
        graph.output = outputs
            .iter()
            .map(|name| ValueInfoProto { name: name.clone(), ..Default::default() })
            .collect();
        graph
    }

    /// A file for `outputs`, and its inputs' names. A fixed batch lets the peers optimise for it.
    pub(super) fn file(&self, outputs: &[String], rows: Option<usize>) -> (Vec<u8>, Vec<String>) {
        let mut graph = self.pruned(outputs);
        let names = graph.input.iter().map(|input| input.name.clone()).collect();
        for input in &mut graph.input {
            if let Some(TensorType(tensor)) =
                input.r#type.as_mut().and_then(|kind| kind.value.as_mut())
                && let Some((batch, rows)) =
                    tensor.shape.as_mut().and_then(|shape| shape.dim.first_mut()).zip(rows)
            {
                batch.value = Some(DimValue(rows as i64));
            }
        }
        (ModelProto { graph: Some(graph), ..self.model.clone() }.encode_to_vec(), names)
    }
}
