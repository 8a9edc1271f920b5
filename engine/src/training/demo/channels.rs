//! Where an image's channels are. ML-Agents put them last until version 3, and first since.
//!
//! A file does not give its version, so each image is asked. All are read with their channels first.

use super::pixels;
use crate::training::proto::{Observation, PLAIN, PNG, TRANSLATIONAL};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    /// `[channels, height, width]`, or anything that is not an image.
    ChannelsFirst,
    /// `[height, width, channels]`.
    ChannelsLast,
}

/// How one observation is stored in each record of a file.
#[derive(Clone, Debug)]
pub(super) struct Stored {
    pub(super) shape: Vec<usize>,
    pub(super) order: Order,
    /// Whether nothing in the file gives the order.
    pub(super) is_guessed: bool,
}

impl Stored {
    /// Works out the order of each observation of a record, given their shapes.
    pub(super) fn of_record(observations: &[Observation], shapes: Vec<Vec<usize>>) -> Vec<Self> {
        let stated: Vec<_> = observations.iter().map(stated_order).collect();
        // One version wrote the whole file, so an image that says nothing is like the others.
        let common = stated.iter().flatten().next().copied();
        let is_unanimous = stated.iter().flatten().all(|&order| Some(order) == common);
        let common = if is_unanimous { common } else { None };

        let mut stored = Vec::new();
        for ((observation, shape), stated) in observations.iter().zip(shapes).zip(stated) {
            let known = if order_matters(observation) {
                stated.or(common)
            } else {
                Some(Order::ChannelsFirst)
            };
            let order = known.unwrap_or_else(|| likelier_order(&shape));
            stored.push(Self { shape, order, is_guessed: known.is_none() });
        }
        stored
    }

    /// The shape with the channels first.
    pub(super) fn field_shape(&self) -> Vec<usize> {
        let mut shape = self.shape.clone();
        if self.order == Order::ChannelsLast {
            shape.rotate_right(1);
        }
        shape
    }

    /// Puts uncompressed values in the order of [`Self::field_shape`].
    pub(super) fn reorder(&self, values: Vec<f32>) -> Vec<f32> {
        let (Order::ChannelsLast, &[_, _, channels]) = (self.order, &self.shape[..]) else {
            return values;
        };
        let plane = |channel: usize| values.iter().skip(channel).step_by(channels).copied();
        (0..channels).flat_map(plane).collect()
    }
}

/// Whether the two orders would give different fields.
fn order_matters(observation: &Observation) -> bool {
    let [first, middle, last] = observation.shape[..] else { return false };
    let is_cube = first == middle && middle == last;
    !(is_cube && (first == 1 || observation.compression == PNG))
}

/// The order that the size of a PNG gives, or else the axes along which the image can be shifted.
fn stated_order(observation: &Observation) -> Option<Order> {
    let [first, middle, last] = observation.shape[..] else { return None };
    if observation.compression == PNG
        && let Some(size) = pixels::height_and_width(&observation.compressed)
    {
        let fits_first = size == [middle, last];
        let fits_last = size == [first, middle];
        if fits_first != fits_last {
            return Some(if fits_first { Order::ChannelsFirst } else { Order::ChannelsLast });
        }
    }
    match observation.axes[..] {
        [PLAIN, TRANSLATIONAL, TRANSLATIONAL] => Some(Order::ChannelsFirst),
        [TRANSLATIONAL, TRANSLATIONAL, PLAIN] => Some(Order::ChannelsLast),
        _ => None,
    }
}

/// Most images are square, and most of the rest have fewer channels than rows or columns.
fn likelier_order(shape: &[usize]) -> Order {
    match *shape {
        [_, middle, last] if middle == last => Order::ChannelsFirst,
        [first, middle, last] if first == middle || last < first => Order::ChannelsLast,
        _ => Order::ChannelsFirst,
    }
}
