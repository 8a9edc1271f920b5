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
    file: StoredModel,
    graph: GraphProto,
}

impl Graph {
    pub(super) fn decode(bytes: &[u8]) -> Result<Self> {
        let graph = ModelProto::decode(bytes)?.graph.ok_or("the file has no graph")?;
        let mut file = StoredModel::decode(bytes)?;
        // tract tells this operator by the end of its node's name, which is field 3.
        for (index, (node, stored)) in
            graph.node.iter().zip(&mut file.graph.get_or_insert_default().nodes).enumerate()
        {
            if node.op_type == "RandomNormalLike" {
                prost::encoding::string::encode(3, &format!("{index}_RandomNormalLike"), stored);
            }
        }
        Ok(Self { file, graph })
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
        // Declared output shapes are often wrong, so they are left to be worked out.
        graph.output = outputs
            .iter()
            .map(|name| ValueInfoProto { name: name.clone(), ..Default::default() })
            .collect();
        graph
    }

    /// A file for `outputs`, and its inputs' names. A fixed batch lets the peers optimise for it.
    pub(super) fn file(&self, outputs: &[String], rows: usize) -> (Vec<u8>, Vec<String>) {
        let (mut graph, mut file) = (self.pruned(outputs), self.file.clone());
        let names = graph.input.iter().map(|input| input.name.clone()).collect();
        for input in &mut graph.input {
            if let Some(TensorType(tensor)) =
                input.r#type.as_mut().and_then(|kind| kind.value.as_mut())
                && let Some(batch) = tensor.shape.as_mut().and_then(|shape| shape.dim.first_mut())
            {
                batch.value = Some(DimValue(rows as i64));
            }
        }
        let stored = file.graph.get_or_insert_default();
        let mut nodes = self.graph.node.iter();
        stored.nodes.retain(|_| nodes.next().is_some_and(|node| graph.node.contains(node)));
        let mut tensors = self.graph.initializer.iter();
        stored.weights.retain(|_| {
            tensors
                .next()
                .is_some_and(|tensor| graph.initializer.iter().any(|kept| kept.name == tensor.name))
        });
        (stored.inputs, stored.outputs) = (graph.input, graph.output);
        (file.encode_to_vec(), names)
    }
}

/// A file with its nodes and weights left as bytes. Encoding them again would pack their lists of
/// integers, which rten does not read.
#[derive(Clone, Message)]
struct StoredModel {
    #[prost(int64, tag = "1")]
    ir_version: i64,
    #[prost(message, optional, tag = "7")]
    graph: Option<StoredGraph>,
    #[prost(bytes = "vec", repeated, tag = "8")]
    opsets: Vec<Vec<u8>>,
}

#[derive(Clone, Message)]
struct StoredGraph {
    #[prost(bytes = "vec", repeated, tag = "1")]
    nodes: Vec<Vec<u8>>,
    #[prost(string, tag = "2")]
    name: String,
    #[prost(bytes = "vec", repeated, tag = "5")]
    weights: Vec<Vec<u8>>,
    #[prost(message, repeated, tag = "11")]
    inputs: Vec<ValueInfoProto>,
    #[prost(message, repeated, tag = "12")]
    outputs: Vec<ValueInfoProto>,
}
