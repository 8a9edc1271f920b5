//! Policies over cameras, grids, boards and scans.

use super::ACTIONS;
use crate::network::Attribute::{Int, Ints};
use crate::network::{Network, Tensor};

pub(super) fn policies() -> Vec<(&'static str, Vec<u8>)> {
    vec![
        ("camera 3x84x84 simple", plain(&[3, 84, 84], &[(16, 8, 4), (32, 4, 2)])),
        ("camera 4x84x84 nature", plain(&[4, 84, 84], &[(32, 8, 4), (64, 4, 2), (64, 3, 1)])),
        ("camera 3x32x32 impala", impala()),
        ("camera 1x28x28 max-pool", pooled(&[1, 28, 28], "MaxPool")),
        ("grid 6x16x16 average-pool", pooled(&[6, 16, 16], "AveragePool")),
        ("grid 3x7x7 minigrid", plain(&[3, 7, 7], &[(16, 2, 1), (32, 2, 1), (64, 2, 1)])),
        ("grid 5x11x11 keras", keras(&[11, 11, 5])),
        ("camera 3x32x32 keras", keras(&[32, 32, 3])),
        ("grid 8x12x12 instance-norm", instance_norm()),
        ("scan 3x180 conv1d", plain(&[3, 180], &[(32, 5, 2), (32, 3, 2)])),
        ("board 5x5 residual 32", tower(&[5, 5], 32, residual_block)),
        ("board 6x7 residual 64", tower(&[6, 7], 64, residual_block)),
        ("board 8x8 residual 128", tower(&[8, 8], 128, residual_block)),
        ("board 3x3 residual 24", tower(&[3, 3], 24, residual_block)),
        ("board 6x7 pre-activation 32", tower(&[6, 7], 32, pre_activation_block)),
        ("board 6x7 squeeze-excite 32", tower(&[6, 7], 32, squeeze_block)),
        ("board 5x5 mobilenet 32", tower(&[5, 5], 32, mobile_block)),
        ("board 9x9 mobilenet 24", tower(&[9, 9], 24, mobile_block)),
        ("board 9x9 grouped 32", tower(&[9, 9], 32, grouped_block)),
        ("board 7x7 dense-block 16", tower(&[7, 7], 16, joining_block)),
        ("depthwise 96x5x5", depthwise(&[96, 5, 5], 3, 1)),
        ("depthwise 32x16x16 stride 2", depthwise(&[32, 16, 16], 3, 2)),
        ("depthwise 20x9x9 kernel 5", depthwise(&[20, 9, 9], 5, 1)),
        ("points 6x120 max-pool", point_pool()),
    ]
}

/// A network, and the shape of its latest tensor: channels first, and without the batch.
struct Image {
    network: Network,
    x: Tensor,
    shape: Vec<usize>,
}

/// A square window.
#[derive(Clone, Copy)]
struct Window {
    size: usize,
    stride: usize,
    padding: usize,
}

impl Window {
    fn unpadded(size: usize, stride: usize) -> Self {
        Self { size, stride, padding: 0 }
    }

    fn padded(size: usize, stride: usize) -> Self {
        Self { size, stride, padding: size / 2 }
    }
}

impl Image {
    fn new(shape: &[usize]) -> Self {
        let (network, x) = Network::new(shape, 0);
        Self { network, x, shape: shape.to_vec() }
    }

    fn channels(&self) -> usize {
        self.shape[0]
    }

    /// Adds a node that slides a window. Its first input is the latest tensor.
    fn slide(&mut self, operator: &str, weights: &[&Tensor], window: Window, groups: usize) {
        let rank = self.shape.len() - 1;
        let kernel = vec![window.size as i64; rank];
        let strides = vec![window.stride as i64; rank];
        let pads = vec![window.padding as i64; 2 * rank];
        let mut attributes =
            vec![Ints("kernel_shape", &kernel), Ints("strides", &strides), Ints("pads", &pads)];
        if groups > 1 {
            attributes.push(Int("group", groups as i64));
        }
        self.x = self.network.node(operator, &[&[&self.x], weights].concat(), &attributes);
        for length in &mut self.shape[1..] {
            *length = (*length + 2 * window.padding - window.size) / window.stride + 1;
        }
    }

    fn grouped_conv(&mut self, channels: usize, window: Window, groups: usize) -> &mut Self {
        let mut shape = vec![channels, self.channels() / groups];
        shape.resize(self.shape.len() + 1, window.size);
        let weights = self.network.scaled_weights(&shape, shape[1..].iter().product());
        let bias = self.network.weights(&[channels], -0.1..0.1);
        self.slide("Conv", &[&weights, &bias], window, groups);
        self.shape[0] = channels;
        self
    }

    fn conv(&mut self, channels: usize, window: Window) -> &mut Self {
        self.grouped_conv(channels, window, 1)
    }

    fn pool(&mut self, operator: &str, window: Window) -> &mut Self {
        self.slide(operator, &[], window, 1);
        self
    }

    fn activate(&mut self, function: &str) -> &mut Self {
        self.x = self.network.activate(&self.x, function);
        self
    }

    fn combine(&mut self, operator: &str, other: &Tensor) -> &mut Self {
        self.x = self.network.apply(operator, &[&self.x, other]);
        self
    }

    fn transpose(&mut self, order: &[i64]) -> &mut Self {
        self.x = self.network.transpose(&self.x, order);
        self
    }

    fn per_channel(&mut self, range: std::ops::Range<f32>) -> Tensor {
        self.network.weights(&[self.shape[0]], range)
    }

    fn batch_norm(&mut self) -> &mut Self {
        let [scale, variance] = [(); 2].map(|()| self.per_channel(0.5..1.0));
        let [shift, mean] = [(); 2].map(|()| self.per_channel(-0.1..0.1));
        let inputs = [&self.x, &scale, &shift, &mean, &variance];
        self.x = self.network.apply("BatchNormalization", &inputs);
        self
    }

    fn global_average(&mut self) -> &mut Self {
        self.x = self.network.apply("GlobalAveragePool", &[&self.x]);
        self.shape[1..].fill(1);
        self
    }

    /// Flattens it, and adds a hidden layer and the actions.
    fn finish(mut self) -> Vec<u8> {
        let flat = self.network.apply("Flatten", &[&self.x]);
        let sums = self.network.dense(&flat, self.shape.iter().product(), 64);
        let hidden = self.network.activate(&sums, "Relu");
        let actions = self.network.dense(&hidden, 64, ACTIONS);
        self.network.finish(&actions, ACTIONS)
    }
}

/// Convolutions of these channels, sizes and strides.
fn plain(shape: &[usize], layers: &[(usize, usize, usize)]) -> Vec<u8> {
    let mut image = Image::new(shape);
    for &(channels, size, stride) in layers {
        image.conv(channels, Window::unpadded(size, stride)).activate("Relu");
    }
    image.finish()
}

fn pooled(shape: &[usize], operator: &str) -> Vec<u8> {
    let mut image = Image::new(shape);
    for channels in [8, 16] {
        image.conv(channels, Window::padded(3, 1)).activate("Relu");
        image.pool(operator, Window::unpadded(2, 2));
    }
    image.finish()
}

fn impala() -> Vec<u8> {
    let mut image = Image::new(&[3, 32, 32]);
    for channels in [16, 32] {
        image.conv(channels, Window::padded(3, 1)).pool("MaxPool", Window::padded(3, 2));
        let skip = image.x.clone();
        image.activate("Relu").conv(channels, Window::padded(3, 1));
        image.activate("Relu").conv(channels, Window::padded(3, 1)).combine("Add", &skip);
    }
    image.activate("Relu");
    image.finish()
}

/// Channels come last, so each window has a transposition before and after it.
fn keras(&[height, width, channels]: &[usize; 3]) -> Vec<u8> {
    const TO_FIRST: &[i64] = &[0, 3, 1, 2];
    const TO_LAST: &[i64] = &[0, 2, 3, 1];
    let mut image = Image::new(&[height, width, channels]);
    image.shape = vec![channels, height, width];
    for channels in [16, 32] {
        image.transpose(TO_FIRST).conv(channels, Window::padded(3, 1)).transpose(TO_LAST);
        image.activate("Relu");
        image.transpose(TO_FIRST).pool("MaxPool", Window::unpadded(2, 2)).transpose(TO_LAST);
    }
    image.finish()
}

fn instance_norm() -> Vec<u8> {
    let mut image = Image::new(&[8, 12, 12]);
    for stride in [1, 2] {
        image.conv(16, Window::padded(3, stride));
        let (scale, shift) = (image.per_channel(0.5..1.0), image.per_channel(-0.1..0.1));
        image.x = image.network.apply("InstanceNormalization", &[&image.x, &scale, &shift]);
        image.activate("Relu");
    }
    image.finish()
}

/// A network in the manner of AlphaZero's: a stem, two blocks, and a narrow head.
fn tower(board: &[usize], channels: usize, block: fn(&mut Image)) -> Vec<u8> {
    let mut image = Image::new(&[&[4], board].concat());
    image.conv(channels, Window::padded(3, 1)).activate("Relu");
    block(&mut image);
    block(&mut image);
    image.conv(2, Window::unpadded(1, 1)).activate("Relu");
    image.finish()
}

fn residual_block(image: &mut Image) {
    let (skip, channels) = (image.x.clone(), image.channels());
    image.conv(channels, Window::padded(3, 1)).batch_norm().activate("Relu");
    image.conv(channels, Window::padded(3, 1)).batch_norm().combine("Add", &skip).activate("Relu");
}

fn pre_activation_block(image: &mut Image) {
    let (skip, channels) = (image.x.clone(), image.channels());
    image.batch_norm().activate("Relu").conv(channels, Window::padded(3, 1));
    image.batch_norm().activate("Relu").conv(channels, Window::padded(3, 1)).combine("Add", &skip);
}

fn squeeze_and_excite(image: &mut Image) {
    let (whole, shape) = (image.x.clone(), image.shape.clone());
    image.global_average().conv(shape[0] / 4, Window::unpadded(1, 1)).activate("Relu");
    image.conv(shape[0], Window::unpadded(1, 1)).activate("Sigmoid").combine("Mul", &whole);
    image.shape = shape;
}

fn squeeze_block(image: &mut Image) {
    let (skip, channels) = (image.x.clone(), image.channels());
    image.conv(channels, Window::padded(3, 1)).activate("Relu");
    image.conv(channels, Window::padded(3, 1));
    squeeze_and_excite(image);
    image.combine("Add", &skip).activate("Relu");
}

fn mobile_block(image: &mut Image) {
    let (skip, channels) = (image.x.clone(), image.channels());
    let wide = 3 * channels;
    image.conv(wide, Window::unpadded(1, 1)).activate("HardSwish");
    image.grouped_conv(wide, Window::padded(3, 1), wide).activate("HardSwish");
    squeeze_and_excite(image);
    image.conv(channels, Window::unpadded(1, 1)).combine("Add", &skip);
}

fn grouped_block(image: &mut Image) {
    let (skip, channels) = (image.x.clone(), image.channels());
    image.grouped_conv(channels, Window::padded(3, 1), 4).activate("Relu");
    image.conv(channels, Window::unpadded(1, 1)).combine("Add", &skip);
}

fn joining_block(image: &mut Image) {
    let (skip, channels) = (image.x.clone(), image.channels());
    image.conv(16, Window::padded(3, 1)).activate("Relu");
    image.x = image.network.node("Concat", &[&skip, &image.x], &[Int("axis", 1)]);
    image.shape[0] += channels;
}

fn depthwise(shape: &[usize], size: usize, first_stride: usize) -> Vec<u8> {
    let mut image = Image::new(shape);
    for stride in [first_stride, 1, 1, 1] {
        image.grouped_conv(shape[0], Window::padded(size, stride), shape[0]).activate("Relu");
    }
    image.global_average();
    image.finish()
}

fn point_pool() -> Vec<u8> {
    let mut image = Image::new(&[6, 120]);
    image.conv(64, Window::unpadded(1, 1)).activate("Relu");
    image.pool("MaxPool", Window::unpadded(120, 1));
    image.finish()
}
