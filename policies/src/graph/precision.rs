//! Gives each dense layer the fastest form of its weights that the precision allows.

use super::{Graph, Op};
use crate::kernels::narrow::Narrow;
use crate::kernels::packed::Packed;
use crate::kernels::quantize::Quantized;
use std::collections::HashMap;
use std::sync::Arc;

/// The arithmetic of a model's dense layers and convolutions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Precision {
    /// 32-bit floats throughout.
    #[default]
    F32,
    /// 16-bit integers, in the layers of at least 32 inputs and 32 outputs. It needs no
    /// calibration, halves those weights, and typically moves an action by under a thousandth.
    Int16,
    /// The same, and also in the convolutions of at least 24 values in a window and 16 output
    /// channels in a group. An image has one scale, so it loses a few more bits than a row does.
    Int16Conv,
}

impl Precision {
    /// Every precision.
    pub const ALL: &[Self] = &[Self::F32, Self::Int16, Self::Int16Conv];

    /// `f32`, `int16` or `int16-conv`.
    pub fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::Int16 => "int16",
            Self::Int16Conv => "int16-conv",
        }
    }
}

enum Form {
    Packed,
    Narrow(Arc<Narrow>),
    Int16(Arc<Quantized>),
}

pub(crate) fn choose_weight_forms(graph: &mut Graph, readers: &[usize]) {
    let choose = |weights: &Packed| {
        let narrow = graph.optimize.then(|| Narrow::new(weights)).flatten();
        let int16 =
            || (graph.precision != Precision::F32).then(|| Quantized::new(weights)).flatten();
        (narrow.map(|narrow| Form::Narrow(narrow.into())))
            .or_else(|| int16().map(|int16| Form::Int16(int16.into())))
            .unwrap_or(Form::Packed)
    };
    // Layers that share weights go on sharing them. Every key was alive when this began, so
    // no two have one address.
    let mut forms = HashMap::new();
    for (node, _) in graph.nodes.iter_mut().zip(readers).filter(|(_, readers)| **readers > 0) {
        let Op::Dense(dense) = &node.op else { continue };
        match forms.entry(Arc::as_ptr(&dense.weights)).or_insert_with(|| choose(&dense.weights)) {
            Form::Packed => {}
            Form::Narrow(weights) => node.op = Op::other(dense.with_weights(weights.clone())),
            Form::Int16(weights) => node.op = Op::other(dense.with_weights(weights.clone())),
        }
    }
}
