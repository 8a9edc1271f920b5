//! Encodes an entity list so that neither its order nor its padding matters.
//!
//! Every entity goes through the same two dense layers. Each value of the encoding is the largest
//! that any entity gave, and at least 0. Padding is left out.

use super::stack::{Pass, Stack, StackWorkspace};
use super::{Architecture, EntityList};
use crate::Kernel;

pub(super) struct Encoder {
    list: EntityList,
    stack: Stack,
}

pub(super) struct EncoderWorkspace {
    stack: StackWorkspace,
    /// For each row, where its entities end among those that go through the stack.
    entity_ends: Vec<usize>,
    encodings: Vec<f32>,
}

impl Encoder {
    /// One whose parameters begin at `start`.
    pub(super) fn new(architecture: &Architecture, list: &EntityList, start: usize) -> Self {
        let widths = architecture.encoder_widths(list);
        Self {
            list: list.clone(),
            stack: Stack::new(&widths, architecture.activation, start, false),
        }
    }

    pub(super) fn list(&self) -> &EntityList {
        &self.list
    }

    pub(super) fn stack(&self) -> &Stack {
        &self.stack
    }

    pub(super) fn stack_mut(&mut self) -> &mut Stack {
        &mut self.stack
    }

    /// The values in an encoding.
    pub(super) fn width(&self) -> usize {
        self.stack.last().outputs()
    }

    pub(super) fn workspace(&self, max_rows: usize) -> EncoderWorkspace {
        EncoderWorkspace {
            stack: self.stack.workspace(max_rows * self.list.entities),
            entity_ends: Vec::with_capacity(max_rows),
            encodings: vec![0.0; max_rows * self.width()],
        }
    }

    /// Returns the encoding of the list in each of these whole input rows.
    pub(super) fn forward<'a, 'w>(
        &self,
        kernel: Kernel,
        rows: impl ExactSizeIterator<Item = &'a [f32]>,
        workspace: &'w mut EncoderWorkspace,
        pass: Pass,
    ) -> &'w [f32] {
        self.gather_entities(rows, workspace);
        let EncoderWorkspace { stack, entity_ends, encodings } = workspace;
        let width = self.width();
        let encodings = &mut encodings[..entity_ends.len() * width];
        encodings.fill(0.0);
        if entity_ends.last() == Some(&0) {
            return encodings;
        }
        self.stack.forward(kernel, stack, pass);
        let outputs = self.stack.outputs(stack);
        let mut start = 0;
        for (encoding, &end) in encodings.chunks_exact_mut(width).zip(&*entity_ends) {
            for entity in outputs[start * width..end * width].chunks_exact(width) {
                for (largest, &value) in encoding.iter_mut().zip(entity) {
                    *largest = largest.max(value);
                }
            }
            start = end;
        }
        encodings
    }

    /// Makes the entities that are not padding the inputs of the stack.
    fn gather_entities<'a>(
        &self,
        rows: impl ExactSizeIterator<Item = &'a [f32]>,
        workspace: &mut EncoderWorkspace,
    ) {
        let width = self.list.entity_width;
        let inputs = self.stack.inputs(&mut workspace.stack, rows.len() * self.list.entities);
        let mut count = 0;
        workspace.entity_ends.clear();
        for row in rows {
            for entity in row[self.list.columns()].chunks_exact(width) {
                if entity.iter().any(|&value| value != 0.0) {
                    inputs[count * width..][..width].copy_from_slice(entity);
                    count += 1;
                }
            }
            workspace.entity_ends.push(count);
        }
        self.stack.inputs(&mut workspace.stack, count);
    }

    /// Writes the gradient of its parameters, given that of each row's encoding.
    pub(super) fn backward<'a>(
        &self,
        kernel: Kernel,
        of_encodings: impl Iterator<Item = &'a [f32]>,
        workspace: &mut EncoderWorkspace,
        of_parameters: &mut [f32],
    ) {
        let EncoderWorkspace { stack, entity_ends, encodings } = workspace;
        if entity_ends.last() == Some(&0) {
            let layers = self.stack.layers().iter();
            return layers.for_each(|layer| of_parameters[layer.parameters()].fill(0.0));
        }
        let width = self.width();
        let (outputs, of_outputs) = self.stack.outputs_and_gradient(stack);
        let mut start = 0;
        let rows = encodings.chunks_exact_mut(width).zip(of_encodings).zip(&*entity_ends);
        for ((encoding, of_encoding), &end) in rows {
            for entity in start..end {
                let values = &outputs[entity * width..][..width];
                let slopes = &mut of_outputs[entity * width..][..width];
                pass_to_largest(values, encoding, of_encoding, slopes);
            }
            start = end;
        }
        self.stack.backward(kernel, stack, of_parameters);
    }
}

/// Gives an entity the gradient of each value in which it was the largest. That value of the
/// encoding is then cleared, so that an equal entity does not get the gradient too.
#[inline]
fn pass_to_largest(values: &[f32], encoding: &mut [f32], of_encoding: &[f32], slopes: &mut [f32]) {
    for (((&value, largest), &gradient), slope) in
        values.iter().zip(encoding).zip(of_encoding).zip(slopes)
    {
        let is_largest = (value == *largest) & (value > 0.0);
        *slope = if is_largest { gradient } else { 0.0 };
        *largest = if is_largest { 0.0 } else { *largest };
    }
}
