//! Convolutions and what surrounds them give the same bits in any layout, batch and region.

use crate::builder::*;
use crate::harness::*;
use crate::proto::Tensor;
use throng_policies::{Draws, Kernel, ModelSource, Precision};

fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| value.to_bits()).collect()
}

fn random_weights(seed: u64, dims: &[i64]) -> Tensor {
    floats(dims, &random_floats(seed, dims.iter().product::<i64>() as usize))
}

fn run(source: &ModelSource, rows: usize, inputs: &[f32]) -> Vec<f32> {
    run_probe(&mut source.probe(source.output_names()).unwrap(), rows, inputs)
}

/// One convolution with a square window.
#[derive(Clone, Copy, Debug)]
struct Layer {
    groups: usize,
    inputs: usize,
    outputs: usize,
    height: usize,
    width: usize,
    size: usize,
    stride: usize,
    dilation: usize,
    padding: usize,
}

impl Layer {
    const BOARD: Self = Self {
        groups: 1,
        inputs: 12,
        outputs: 20,
        height: 6,
        width: 7,
        size: 3,
        stride: 1,
        dilation: 1,
        padding: 1,
    };

    fn random(seed: u64) -> Self {
        let mut draws = Draws::new(seed);
        let mut pick = |choices: &[usize]| choices[draws.index(choices.len())];
        let (groups, inputs, outputs) = match pick(&[0, 0, 1, 2]) {
            0 => (1, pick(&[1, 3, 8, 17]), pick(&[1, 5, 16, 33])),
            1 => (pick(&[2, 3]), pick(&[1, 8]), pick(&[2, 16])),
            _ => (pick(&[2, 8, 19]), 1, 1),
        };
        Self {
            groups,
            inputs,
            outputs,
            height: pick(&[5, 6, 9]),
            width: pick(&[5, 7]),
            size: pick(&[1, 2, 3, 3]),
            stride: pick(&[1, 1, 2]),
            dilation: pick(&[1, 1, 2]),
            padding: pick(&[0, 1, 1, 3]),
        }
    }

    fn input_len(self) -> usize {
        self.groups * self.inputs * self.height * self.width
    }

    fn weights(self) -> Vec<f32> {
        random_floats(1, self.groups * self.outputs * self.inputs * self.size * self.size)
    }

    fn bias(self) -> Vec<f32> {
        random_floats(2, self.groups * self.outputs)
    }

    fn source(self) -> ModelSource {
        let Self { groups, inputs, outputs, height, width, size, stride, dilation, padding } = self;
        let dims = |sizes: &[usize]| Vec::from_iter(sizes.iter().map(|&size| size as i64));
        let graph = Graph::new(18).input("x", &dims(&[1, groups * inputs, height, width]));
        let graph = graph
            .weights("w", floats(&dims(&[groups * outputs, inputs, size, size]), &self.weights()))
            .weights("b", floats(&dims(&[groups * outputs]), &self.bias()));
        let (strides, dilations, pads) = ([stride; 2], [dilation; 2], [padding; 4]);
        let attributes = format!(
            r#"{{"group": {groups}, "strides": {strides:?}, "dilations": {dilations:?}, "pads": {pads:?}}}"#
        );
        let nodes = format!("sums = Conv(x, w, b) {attributes}\ny = Flatten(sums)");
        graph.node(&nodes).outputs("y").source()
    }

    /// Each sum starts from its bias, and takes channel after channel, padding included.
    fn by_plain_loops(self, image: &[f32]) -> Vec<f32> {
        let Self { inputs, outputs, height, width, size, stride, dilation, padding, .. } = self;
        let positions = |length| (length + 2 * padding - (size - 1) * dilation - 1) / stride + 1;
        let at = |position: usize, tap: usize, length| {
            (position * stride + tap * dilation).checked_sub(padding).filter(|&at| at < length)
        };
        let mut out = Vec::new();
        let weights = self.weights();
        for (channel, filter) in weights.chunks(inputs * size * size).enumerate() {
            for pixel in 0..positions(height) * positions(width) {
                let mut sum = self.bias()[channel];
                for (tap, &weight) in filter.iter().enumerate() {
                    let plane = channel / outputs * inputs + tap / (size * size);
                    let row = at(pixel / positions(width), tap / size % size, height);
                    let place = row.zip(at(pixel % positions(width), tap % size, width));
                    let x = place.map_or(0.0, |(y, x)| image[(plane * height + y) * width + x]);
                    sum = x.mul_add(weight, sum);
                }
                out.push(sum);
            }
        }
        out
    }
}

#[test]
fn convolutions_match_plain_loops_bit_for_bit_alone_and_in_a_batch() {
    for layer in (0..150).map(Layer::random) {
        let images = random_floats(3, 9 * layer.input_len());
        let expected =
            images.chunks(layer.input_len()).flat_map(|image| layer.by_plain_loops(image));
        let expected = bits(&Vec::from_iter(expected));
        let source = layer.source().kernel(Kernel::best().lockstep());
        for rows in [1, 9] {
            let found = bits(&run(&source, rows, &images[..rows * layer.input_len()]));
            assert!(found == expected[..expected.len() / 9 * rows], "{layer:?}, {rows} rows");
        }
    }
}

#[test]
fn convolutions_with_borders_can_pause_in_either_precision() {
    for precision in [Precision::F32, Precision::Int16Conv] {
        let model = Layer::BOARD.source().precision(precision).compile().unwrap();
        assert_mentions(&model.report(), &[" steps)"]);
        assert_pausable(&model);
        assert_batch_invariant(&model, 50);
    }
}

#[test]
fn a_sum_that_vanishes_has_one_sign_in_any_batch() {
    // Each product rounds to -0, and a tap on the padding would turn that into 0.
    let graph = Graph::new(18).input("x", &[1, 8, 3, 3]);
    let graph = graph.weights("w", floats(&[1, 8, 3, 3], &[1e-30; 72]));
    let source = graph.node(r#"y = Conv(x, w) {"pads": [1, 1, 1, 1]}"#).outputs("y").source();
    let alone = bits(&run(&source, 1, &[-1e-30; 72]));
    assert_eq!(bits(&run(&source, 6, &[-1e-30; 6 * 72])), alone.repeat(6));
}

#[test]
fn a_bias_of_negative_zero_keeps_its_sign_over_a_blank_image() {
    let graph = Graph::new(18).input("x", &[1, 8, 3, 3]).weights("b", floats(&[1], &[-0.0]));
    let graph = graph.weights("w", floats(&[1, 8, 3, 3], &[-1.0; 72]));
    let source = graph.node(r#"y = Conv(x, w, b) {"pads": [1, 1, 1, 1]}"#).outputs("y").source();
    assert_eq!(bits(&run(&source, 6, &[0.0; 6 * 72])), bits(&[-0.0; 6 * 9]));
}

#[test]
fn int16_convolutions_are_close_and_the_same_on_every_kernel() {
    let mut converted = 0;
    for layer in (0..150).map(Layer::random) {
        let source = layer.source().precision(Precision::Int16Conv);
        if !source.compile().unwrap().report().contains("int16") {
            continue;
        }
        converted += 1;
        let images = random_floats(3, 5 * layer.input_len());
        let found = run(&source.clone().kernel(Kernel::best().lockstep()), 5, &images);
        assert_eq!(difference(&found, &run(&layer.source(), 5, &images), 2e-3), None, "{layer:?}");
        for kernel in Kernel::available() {
            let other = run(&source.clone().kernel(kernel.lockstep()), 5, &images);
            assert!(bits(&other) == bits(&found), "{layer:?}, {}", kernel.name());
        }
    }
    assert!(converted > 15, "{converted}");
}

#[test]
fn int16_leaves_convolutions_in_floats() {
    let images = random_floats(3, Layer::BOARD.input_len());
    let [f32, int16, with_conv] = [Precision::F32, Precision::Int16, Precision::Int16Conv]
        .map(|precision| run(&Layer::BOARD.source().precision(precision), 1, &images));
    assert_eq!(f32, int16);
    assert_ne!(f32, with_conv);
}

#[test]
fn int16_convolutions_take_any_size_of_value_and_keep_a_nan_to_its_row() {
    let len = Layer::BOARD.input_len();
    // With weights and inputs in parallel, a sum is as large as it can be.
    let graph = Graph::new(18).input("x", &[1, 12, 6, 7]);
    let graph = graph.weights("w", floats(&[16, 12, 3, 3], &[0.5; 16 * 108]));
    let source = graph.node("y = Conv(x, w)").outputs("y").source().precision(Precision::Int16Conv);
    let sizes = [0.0, 1e-35, 1.0, -3e30, 1.0, 1.0];
    let mut images = Vec::from_iter(sizes.iter().flat_map(|&size| vec![size; len]));
    images[4 * len + 17] = f32::NAN;
    images[6 * len - 1] = f32::INFINITY;
    let found = run(&source, 6, &images);
    for (row, (sums, size)) in found.chunks(found.len() / 6).zip(sizes).enumerate() {
        let is_right = |sum: &f32| match row {
            0..4 => (sum - 54.0 * size).abs() <= 0.05 * size.abs(),
            _ => sum.is_nan(),
        };
        assert!(sums.iter().all(is_right), "row {row}: {}", sums[0]);
    }
}

/// Nodes from two tensors of shape `[2, 9, 4, 4]`, `A` and `B`, to a third, `Y`. `T` is a fresh name.
const STEPS: [&str; 22] = [
    r#"Y = Conv(A, full) {"pads": [1, 1, 1, 1]}"#,
    r#"Y = Conv(A, depthwise) {"pads": [1, 1, 1, 1], "group": 9}"#,
    r#"Y = MaxPool(A) {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}"#,
    r#"Y = AveragePool(A) {"kernel_shape": [2, 2], "pads": [0, 0, 1, 1]}"#,
    "Y = Tanh(A)",
    "T = Sigmoid(A)\nY = Mul(T, A)",
    "Y = Add(A, B)",
    "Y = Sub(by_channel, A)",
    "Y = Mul(A, by_pixel)",
    "Y = Add(A, by_row)",
    "Y = Min(A, by_image)",
    "T = GlobalAveragePool(A)\nY = Mul(T, B)",
    "T = GlobalMaxPool(A)\nY = Sub(B, T)",
    "T = ReduceSum(A, one)\nY = Add(T, B)",
    "T = ReduceMean(A) {\"axes\": [3]}\nY = Sub(B, T)",
    "T = Concat(A, B) {\"axis\": 1}\nY = Slice(T, three, twelve, one)",
    "T = Concat(A, B) {\"axis\": 2}\nY = Slice(T, three, seven, two)",
    "T = Pad(A, before) {\"mode\": \"reflect\"}\nY = Slice(T, zero, four, three)",
    "Y = Transpose(A) {\"perm\": [0, 1, 3, 2]}",
    "T = Transpose(A) {\"perm\": [0, 2, 3, 1]}\nT2 = MatMul(T, square)\nT3 = Transpose(T2) {\"perm\": [0, 3, 1, 2]}\nY = Relu(T3)",
    "T = Reshape(A, flat)\nT2 = Neg(T)\nT3 = Add(T2, line)\nY = Reshape(T3, whole)",
    "Y = Softmax(A) {\"axis\": 1}",
];

fn random_graph(seed: u64) -> Graph {
    let mut graph = Graph::new(13).input("t0", &[2, 9, 4, 4]).input("t1", &[2, 9, 4, 4]);
    let weights: [(_, &[i64]); 8] = [
        ("full", &[9, 9, 3, 3]),
        ("depthwise", &[9, 1, 3, 3]),
        ("by_channel", &[9, 1, 1]),
        ("by_pixel", &[4, 4]),
        ("by_row", &[4, 1]),
        ("by_image", &[2, 1, 1, 1]),
        ("square", &[9, 9]),
        ("line", &[144]),
    ];
    for (name, dims) in weights {
        graph = graph.weights(name, random_weights(seed, dims));
    }
    let numbers = ["zero", "one", "two", "three", "four"].into_iter().zip(0..);
    for (name, number) in numbers.chain([("seven", 7), ("twelve", 12)]) {
        graph = graph.weights(name, list(&[number]));
    }
    graph = graph.weights("flat", list(&[2, 144])).weights("whole", list(&[2, 9, 4, 4]));
    graph = graph.weights("before", list(&[0, 0, 0, 1, 0, 0, 0, 0]));
    let mut draws = Draws::new(seed);
    for index in 2..10 {
        let choices = if index % 3 == 2 { 4 } else { STEPS.len() };
        graph = graph.random_step(STEPS[draws.index(choices)], index, &mut draws);
    }
    graph.outputs(&format!("t9, t{}", draws.index(9)))
}

#[test]
fn keeping_channels_last_changes_no_bit() {
    const ROWS: usize = 3;
    for seed in 0..600 {
        let source = random_graph(seed).source();
        let inputs = random_floats(!seed, ROWS * 2 * 288);
        let [kept, plain] =
            [true, false].map(|on| run(&source.clone().optimize(on), ROWS, &inputs));
        assert!(bits(&kept) == bits(&plain), "seed {seed}");
    }
}

#[test]
fn a_network_with_its_channels_last_is_never_transposed() {
    let graph = Graph::new(13).input("x", &[FREE, 6, 6, 9]);
    let graph = graph.weights("w", random_weights(0, &[9, 9, 3, 3])).outputs("y").node(
        r#"first = Transpose(x) {"perm": [0, 3, 1, 2]}
           sums = Conv(first, w) {"pads": [1, 1, 1, 1]}
           active = Relu(sums)
           more = Conv(active, w) {"pads": [1, 1, 1, 1]}
           joined = Add(more, active)
           pooled = MaxPool(joined) {"kernel_shape": [2, 2]}
           last = Transpose(pooled) {"perm": [0, 2, 3, 1]}
           y = Flatten(last)"#,
    );
    let report = |on| graph.source().optimize(on).compile().unwrap().report();
    assert_mentions(&report(false), &["transpose"]);
    assert!(!report(true).contains("transpose"), "{}", report(true));
}
