//! Adding matrix products. Constant weights are packed here, straight from the file's bytes.

use super::arithmetic::with_rank;
use super::layout::strides;
use super::{Constant, Graph, Op, Value, broadcast_shape};
use crate::error::{Result, ensure, error};
use crate::kernels::packed::{PANEL, Packed, packed_len};
use crate::limits;
use crate::ops::{Dense, MatMul};
use std::ops::Range;
use std::sync::Arc;

impl Graph {
    /// Packs a constant as a matrix of `columns`, which are its first axis if `transposed`.
    pub(crate) fn pack(
        &mut self,
        weights: &Value,
        columns: usize,
        transposed: bool,
    ) -> Result<Packed> {
        ensure!(weights.len() > 0, Unsupported, "the weights are an empty tensor");
        let depth = weights.len() / columns;
        self.budget.charge(packed_len(depth, columns))?;
        Ok(Packed::new(depth, columns, transposed, self.finite_weights(weights)?.values()))
    }

    pub(super) fn finite_weights(&self, weights: &Value) -> Result<&Constant> {
        let constant = self
            .as_constant(weights.node)
            .ok_or_else(|| error!(Unsupported, "the weights must be constant"))?;
        ensure!(
            constant.values().all(f32::is_finite),
            Invalid,
            "the weights hold NaN or an infinity; training may have diverged"
        );
        Ok(constant)
    }

    /// Part of a constant, padded as the matrix kernel wants its bias.
    pub(crate) fn padded_bias(&mut self, bias: &Value, part: Range<usize>) -> Result<Vec<f32>> {
        let padded = part.len().next_multiple_of(PANEL);
        self.budget.charge(padded)?;
        let constant = self
            .as_constant(bias.node)
            .ok_or_else(|| error!(Unsupported, "the bias must be constant"))?;
        Ok(constant.values_in(part).chain(std::iter::repeat(0.0)).take(padded).collect())
    }

    /// Multiplies the last axis of `x` by packed weights.
    pub(crate) fn dense(&mut self, x: &Value, weights: Arc<Packed>) -> Result<Value> {
        let (depth, columns) = (weights.depth(), weights.columns());
        ensure!(
            x.shape.last() == Some(&depth),
            Invalid,
            "cannot multiply {:?} by weights of [{depth}, {columns}]",
            x.shape
        );
        let shape = [&x.shape[..x.rank() - 1], &[columns]].concat();
        let dense = Dense { weights, bias: Vec::new(), activation: None, lines: x.len() / depth };
        self.add(Op::Dense(dense), &[x], shape, x.kind)
    }

    /// NumPy's `matmul`.
    pub(crate) fn matmul(&mut self, left: &Value, right: &Value) -> Result<Value> {
        let misfit = || error!(Invalid, "cannot multiply {:?} by {:?}", left.shape, right.shape);
        let (left_batch, lines, depth) = match left.shape[..] {
            [] => return Err(misfit()),
            [depth] => (&[][..], None, depth),
            [ref batch @ .., lines, depth] => (batch, Some(lines), depth),
        };
        let (right_batch, columns) = match right.shape[..] {
            [inner] if inner == depth => (&[][..], None),
            [ref batch @ .., inner, columns] if inner == depth => (batch, Some(columns)),
            _ => return Err(misfit()),
        };
        let batch = broadcast_shape(left_batch, right_batch)?;
        let shape: Vec<_> = batch.iter().copied().chain(lines).chain(columns).collect();
        let (lines, columns) = (lines.unwrap_or(1), columns.unwrap_or(1));
        if self.as_constant(right.node).is_some() && right_batch.iter().all(|&size| size == 1) {
            let weights = Arc::new(self.pack(right, columns, false)?);
            return self.dense(left, weights)?.reshaped(shape);
        }
        let count = limits::element_count(&batch, limits::ACTIVATION_VALUES)?;
        self.budget.charge(4 * count)?;
        let locator = |own: &[usize]| {
            let own = with_rank(own, batch.len());
            let steps: Vec<_> = strides(&batch).into_iter().zip(strides(&own)).zip(own).collect();
            move |index: usize| {
                steps.iter().map(|&((outer, stride), size)| index / outer % size * stride).sum()
            }
        };
        let (in_left, in_right) = (locator(left_batch), locator(right_batch));
        let pairs = (0..count).map(|index| (in_left(index), in_right(index))).collect();
        self.add(
            Op::other(MatMul { pairs, lines, depth, columns }),
            &[left, right],
            shape,
            left.kind,
        )
    }
}
