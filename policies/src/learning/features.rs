//! Turns rows of inputs into rows of features, by encoding each entity list in its place.

use super::Architecture;
use super::encoder::{Encoder, EncoderWorkspace};
use super::stack::Pass;
use crate::Kernel;
use std::ops::Range;

pub(super) struct Features {
    input_width: usize,
    width: usize,
    encoders: Vec<Encoder>,
}

pub(super) struct FeaturesWorkspace {
    pub(super) inputs: Vec<f32>,
    pub(super) values: Vec<f32>,
    pub(super) gradient: Vec<f32>,
    encoders: Vec<EncoderWorkspace>,
}

/// Some of the features.
pub(super) enum Part {
    /// These columns of the inputs.
    Plain(Range<usize>),
    /// The encoding of the list with this index.
    Encoded(usize),
}

impl Features {
    /// Its parameters are the network's first.
    pub(super) fn new(architecture: &Architecture) -> Self {
        let mut features = Self {
            input_width: architecture.widths[0],
            width: architecture.feature_width(),
            encoders: Vec::new(),
        };
        for list in &architecture.lists {
            let encoder = Encoder::new(architecture, list, features.parameter_count());
            features.encoders.push(encoder);
        }
        features
    }

    pub(super) fn width(&self) -> usize {
        self.width
    }

    pub(super) fn parameter_count(&self) -> usize {
        self.encoders.last().map_or(0, |encoder| encoder.stack().last().parameters().end)
    }

    pub(super) fn encoders(&self) -> &[Encoder] {
        &self.encoders
    }

    pub(super) fn encoders_mut(&mut self) -> &mut [Encoder] {
        &mut self.encoders
    }

    /// Visits each part, in order, with its columns among the features.
    pub(super) fn for_each_part(&self, mut visit: impl FnMut(Part, Range<usize>)) {
        let mut next_feature = 0;
        let mut add = |part: Part, width: usize| {
            if width > 0 {
                visit(part, next_feature..next_feature + width);
            }
            next_feature += width;
        };
        let mut next_input = 0;
        for (index, encoder) in self.encoders.iter().enumerate() {
            let columns = encoder.list().columns();
            add(Part::Plain(next_input..columns.start), columns.start - next_input);
            add(Part::Encoded(index), encoder.width());
            next_input = columns.end;
        }
        add(Part::Plain(next_input..self.input_width), self.input_width - next_input);
    }

    pub(super) fn workspace(&self, max_rows: usize) -> FeaturesWorkspace {
        FeaturesWorkspace {
            inputs: vec![0.0; max_rows * self.input_width],
            values: vec![0.0; max_rows * self.width],
            gradient: vec![0.0; max_rows * self.width],
            encoders: self.encoders.iter().map(|encoder| encoder.workspace(max_rows)).collect(),
        }
    }

    /// Goes from the workspace's `inputs` to its `values`.
    pub(super) fn forward(
        &self,
        kernel: Kernel,
        rows: usize,
        workspace: &mut FeaturesWorkspace,
        pass: Pass,
    ) {
        let FeaturesWorkspace { inputs, values, encoders, .. } = workspace;
        let inputs = inputs[..rows * self.input_width].chunks_exact(self.input_width);
        self.for_each_part(|part, columns| {
            let targets = values.chunks_exact_mut(self.width).map(|row| &mut row[columns.clone()]);
            match part {
                Part::Plain(sources) => {
                    for (target, row) in targets.zip(inputs.clone()) {
                        target.copy_from_slice(&row[sources.clone()]);
                    }
                }
                Part::Encoded(index) => {
                    let encoder = &self.encoders[index];
                    let encodings =
                        encoder.forward(kernel, inputs.clone(), &mut encoders[index], pass);
                    for (target, encoding) in targets.zip(encodings.chunks_exact(columns.len())) {
                        target.copy_from_slice(encoding);
                    }
                }
            }
        });
    }

    /// Writes the gradient of the encoders' parameters, from the workspace's `gradient`.
    pub(super) fn backward(
        &self,
        kernel: Kernel,
        workspace: &mut FeaturesWorkspace,
        of_parameters: &mut [f32],
    ) {
        let FeaturesWorkspace { gradient, encoders, .. } = workspace;
        self.for_each_part(|part, columns| {
            if let Part::Encoded(index) = part {
                let of_encodings =
                    gradient.chunks_exact(self.width).map(|row| &row[columns.clone()]);
                self.encoders[index].backward(
                    kernel,
                    of_encodings,
                    &mut encoders[index],
                    of_parameters,
                );
            }
        });
    }
}
