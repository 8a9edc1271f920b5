//! ONNX policies with random weights, so that the benchmarks need no files.

use prost::encoding::{bytes, int64, string};
use throng::Model;
use throng::policies::{Draws, LoadError};

/// The layer sizes of Unity's 3DBall policy.
pub const SMALL: &[usize] = &[8, 128, 128, 2];
/// The layer sizes of Unity's Walker policy.
pub const MEDIUM: &[usize] = &[243, 256, 256, 256, 39];
/// A thousand observations, and three layers of 512.
pub const WIDE: &[usize] = &[1000, 512, 512, 512, 10];

/// A protocol buffer message. The numbers given to it are the field numbers of `onnx.proto`.
#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn number(mut self, field: u32, value: usize) -> Self {
        int64::encode(field, &(value as i64), &mut self.0);
        self
    }

    fn text(mut self, field: u32, value: &str) -> Self {
        string::encode(field, &value.to_owned(), &mut self.0);
        self
    }

    fn nested(mut self, field: u32, value: Self) -> Self {
        bytes::encode(field, &value.0, &mut self.0);
        self
    }

    fn node(self, operator: &str, inputs: &[&str], output: &str) -> Self {
        let node = inputs.iter().fold(Self::default(), |node, input| node.text(1, input));
        self.nested(1, node.text(2, output).text(4, operator))
    }

    fn weights(self, name: &str, dims: &[usize], scale: f32, draws: &mut Draws) -> Self {
        let values = (0..dims.iter().product())
            .flat_map(|_: usize| draws.range(-scale..scale).to_le_bytes());
        let tensor = dims.iter().fold(Self::default(), |tensor, &dim| tensor.number(1, dim));
        self.nested(5, tensor.number(2, 1).text(8, name).nested(9, Self(values.collect())))
    }

    /// Declares rows of `width` floats: an input in field 11, or an output in field 12.
    fn rows(self, field: u32, name: &str, width: usize) -> Self {
        let new = Self::default;
        let shape = new().nested(1, new().text(2, "batch")).nested(1, new().number(1, width));
        let kind = new().nested(1, new().number(1, 1).nested(2, shape));
        self.nested(field, new().text(1, name).nested(2, kind))
    }
}

/// A file of dense swish layers of these sizes, input first, with normal noise on its actions.
pub fn onnx(sizes: &[usize], seed: u64) -> Vec<u8> {
    let (mut draws, mut input) = (Draws::new(seed), "state".to_owned());
    let mut graph = Message::default().text(2, "policy").rows(11, &input, sizes[0]);
    for (layer, pair) in sizes.windows(2).enumerate() {
        let [weights, bias, sum, gate, swish] =
            ["weights", "bias", "sum", "gate", "swish"].map(|part| format!("{part}_{layer}"));
        graph = graph
            .weights(&weights, pair, (6.0 / pair[0] as f32).sqrt(), &mut draws)
            .weights(&bias, &pair[1..], 0.1, &mut draws)
            .node("Gemm", &[&input, &weights, &bias], &sum);
        if layer + 2 < sizes.len() {
            graph = graph.node("Sigmoid", &[&sum], &gate).node("Mul", &[&sum, &gate], &swish);
            input = swish;
        } else {
            graph = graph.node("RandomNormalLike", &[&sum], "noise").node(
                "Add",
                &[&sum, "noise"],
                "actions",
            );
            graph = graph.rows(12, "actions", pair[1]);
        }
    }
    let opset = Message::default().number(2, 13);
    Message::default().number(1, 7).nested(7, graph).nested(8, opset).0
}

/// The model of [`onnx`], named by its layer sizes.
///
/// # Errors
/// If the sizes are past a limit of the loader's.
pub fn model(sizes: &[usize], seed: u64) -> Result<Model, LoadError> {
    let name = sizes.iter().map(usize::to_string).collect::<Vec<_>>().join("-");
    Model::from_bytes(&name, onnx(sizes, seed))
}
