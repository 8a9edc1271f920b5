//! Adds a convolution, with the fastest form of its weights that the precision allows.

use super::borders::{AxisReach, Borders};
use super::{Graph, Kind, Op, Precision, Value};
use crate::AlignedFloats;
use crate::error::Result;
use crate::kernels::matrix::Taps;
use crate::kernels::packed::Packed;
use crate::kernels::quantize::{PairedTaps, Quantized};
use crate::ops::{Conv, Filters, Groups, ImageToPairs, Regions, Windows};

/// In a shorter sum, skipping the taps on padding saves less than sorting the windows costs.
const MIN_TAPS_TO_SKIP: usize = 64;

/// A convolution whose shapes are known to fit.
pub(crate) struct ConvLayer {
    /// By output channel, input channel within the group, and pixel.
    pub(crate) weights: Value,
    pub(crate) bias: Option<Value>,
    pub(crate) groups: usize,
    pub(crate) windows: Windows,
    /// Where each pixel of a window lies, from its start.
    pub(crate) pixels: Vec<u32>,
    /// From a value to the same pixel of the next channel.
    pub(crate) channel_distance: usize,
    /// Empty if no taps are to be skipped.
    pub(crate) axes: Vec<AxisReach>,
}

impl ConvLayer {
    /// The `image` is padded. The result's `shape` has its channels last.
    pub(crate) fn add(
        mut self,
        graph: &mut Graph,
        image: &Value,
        shape: Vec<usize>,
    ) -> Result<Value> {
        let (channels, inputs) = (self.weights.shape[0], self.weights.shape[1]);
        let mut input = image.clone();
        // The weights come first, since they are checked and bound the size of the tables.
        let (filters, taps, regions);
        if inputs == 1 && channels == self.groups && channels > 1 {
            filters = self.depthwise(graph)?;
            taps = Taps::new(&self.pixels);
            regions = None;
        } else {
            let groups = self.packed(graph)?;
            let offsets = self.offsets();
            let pairs = self.paired_taps(graph, image, &offsets);
            taps = pairs.as_ref().map_or_else(|| Taps::new(&offsets), PairedTaps::taps);
            regions = match groups.has_bias_of_negative_zero() {
                true => None,
                false => self.sort_into_regions(graph, &taps, pairs.as_ref()),
            };
            filters = match pairs {
                Some(pairs) => {
                    input = to_pairs(graph, image, offsets.len())?;
                    quantized(groups, &pairs)
                }
                None => Filters::Floats(groups),
            };
        }
        let conv = Conv { windows: self.windows, taps, regions, filters, activation: None };
        graph.add(Op::Conv(conv), &[&input], shape, Kind::Float)
    }

    /// Where each step of a sum reads. It runs through all pixels of one channel, and then the next.
    fn offsets(&self) -> Vec<u32> {
        let of_channel = |channel: usize| {
            let start = (channel * self.channel_distance) as u32;
            self.pixels.iter().map(move |pixel| start + pixel)
        };
        (0..self.weights.shape[1]).flat_map(of_channel).collect()
    }

    fn sort_into_regions(
        &mut self,
        graph: &mut Graph,
        taps: &Taps,
        pairs: Option<&PairedTaps>,
    ) -> Option<Regions> {
        let borders = Borders::new(&self.axes)?;
        let is_worthwhile = graph.optimize && taps.len() >= MIN_TAPS_TO_SKIP;
        let table_values = 2 * taps.len() * borders.region_count() + self.windows.starts.len();
        if !is_worthwhile || !graph.budget.charge_if_spare(table_values) {
            return None;
        }
        borders.sort(&mut self.windows);
        let taps_for = |is_inside: &dyn Fn(usize) -> bool| {
            let is_needed = |input: usize| is_inside(input % self.pixels.len());
            taps.filtered(|line| match pairs {
                Some(pairs) => pairs.any_of(line, is_needed),
                None => is_needed(line),
            })
        };
        Some(Regions { for_few: borders.bands(taps_for), for_many: borders.rectangles(taps_for) })
    }

    fn depthwise(&self, graph: &mut Graph) -> Result<Filters> {
        let (channels, taps) = (self.groups, self.pixels.len());
        graph.budget.charge(self.weights.len())?;
        let mut weights = AlignedFloats::zeros(self.weights.len());
        for (index, weight) in graph.finite_weights(&self.weights)?.values().enumerate() {
            weights[index % taps * channels + index / taps] = weight;
        }
        let mut bias = match &self.bias {
            Some(bias) => graph.padded_bias(bias, 0..channels)?,
            None => Vec::new(),
        };
        bias.resize(channels, 0.0);
        Ok(Filters::Depthwise { weights, bias })
    }

    fn packed(&self, graph: &mut Graph) -> Result<Groups<Packed>> {
        let (outputs, inputs) = (self.weights.shape[0] / self.groups, self.weights.shape[1]);
        let depth = inputs * self.pixels.len();
        let mut each = Vec::new();
        for first in (0..self.groups).map(|group| group * outputs) {
            let own = graph.view(&self.weights, first * depth, vec![outputs, depth])?;
            let bias = match &self.bias {
                Some(bias) => graph.padded_bias(bias, first..first + outputs)?,
                None => Vec::new(),
            };
            each.push((graph.pack(&own, outputs, true)?, bias));
        }
        Ok(Groups { inputs, outputs, each })
    }

    /// The taps in int16, if this layer is to run in that.
    fn paired_taps(&self, graph: &Graph, image: &Value, offsets: &[u32]) -> Option<PairedTaps> {
        if graph.precision != Precision::Int16Conv || graph.as_constant(image.node).is_some() {
            return None;
        }
        PairedTaps::new(offsets, self.weights.shape[0] / self.groups)
    }
}

fn to_pairs(graph: &mut Graph, image: &Value, depth: usize) -> Result<Value> {
    let images = image.shape[0];
    let convert = ImageToPairs { image_len: image.len() / images, depth };
    let shape = vec![images, convert.room()];
    graph.add(Op::other(convert), &[image], shape, Kind::Float)
}

fn quantized(Groups { inputs, outputs, each }: Groups<Packed>, taps: &PairedTaps) -> Filters {
    let convert = |(weights, bias)| (Quantized::for_windows(&weights, taps), bias);
    Filters::Int16(Groups { inputs, outputs, each: each.into_iter().map(convert).collect() })
}
