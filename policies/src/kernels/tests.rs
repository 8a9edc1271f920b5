//! Every available kernel against a naive reference.

use super::binary::Binary;
use super::channelwise::{Channelwise, Fold};
use super::matrix::{Left, Product, Taps};
use super::narrow::{Narrow, NarrowProduct};
use super::packed::{PANEL, Packed, Panels, packed_len};
use super::quantize::{Quantized, pair_count, quantize};
use super::rowwise::{LineFunction, max_lines, sum_lines};
use super::transpose::transpose;
use super::unary::Unary;
use super::{Backend, Kernel, portable};
use crate::Draws;

/// The bound stated in `math.rs`.
const MATH_TOLERANCE: f64 = 1e-6;

fn noise(seed: u64, len: usize) -> Vec<f32> {
    let mut draws = Draws::new(seed);
    (0..len).map(|_| draws.range(-1.0..1.0)).collect()
}

fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| value.to_bits()).collect()
}

fn check_product(kernel: Kernel, rows: usize, depth: usize, columns: usize) {
    // The first is applied in registers, and the second afterwards.
    check_activated_product(kernel, (rows, depth, columns), Unary::Relu, |sum| sum.max(0.0));
    let leaky = |sum| if sum < 0.0 { sum * 0.5 } else { sum };
    check_activated_product(kernel, (rows, depth, columns), Unary::LeakyRelu { alpha: 0.5 }, leaky);
}

fn check_activated_product(
    kernel: Kernel,
    (rows, depth, columns): (usize, usize, usize),
    function: Unary,
    reference: fn(f32) -> f32,
) {
    let (stride, out_stride) = (depth + 3, columns + 2);
    let left = noise(1, rows * stride);
    let right = noise(2, depth * columns);
    let bias = noise(3, columns.next_multiple_of(PANEL));
    let fused = kernel.lockstep() == kernel;
    let mut expected = vec![f32::NAN; rows * out_stride];
    for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
        let sum = (0..depth).fold(bias[column], |sum, k| {
            let (x, weight) = (left[row * stride + k], right[k * columns + column]);
            if fused { x.mul_add(weight, sum) } else { x * weight + sum }
        });
        expected[row * out_stride + column] = reference(sum);
    }

    let packed = Packed::new(depth, columns, false, right.iter().copied());
    let starts: Vec<_> = (0..rows).map(|row| row * stride).collect();
    let taps = Taps::new(&Vec::from_iter(0..depth as u32));
    for left in [
        Left::Strided { values: &left, rows, stride },
        Left::Gathered { values: &left, starts: &starts, taps: &taps },
    ] {
        let mut out = vec![f32::NAN; rows * out_stride];
        let activation = Some(function);
        let (right, bias) = (packed.panels(), &bias[..]);
        Product { right, bias, activation, columns: 0..columns, out: &mut out, out_stride }
            .run(kernel, &left);
        assert_eq!(bits(&out), bits(&expected), "{kernel:?} {rows}x{depth}x{columns}");
    }
}

#[test]
fn products_match_the_reference_bit_for_bit_around_every_tile_edge() {
    for kernel in Kernel::available() {
        for rows in (0..=14).chain([17, 47, 48, 49]) {
            for columns in
                [1, 7, 8, 9, 15, 16, 17, 24, 25, 31, 32, 33, 47, 48, 49, 63, 64, 65, 73, 96, 129]
            {
                for depth in [0, 1, 9] {
                    check_product(kernel, rows, depth, columns);
                }
            }
        }
        check_product(kernel, 7, 300, 70);
        check_product(kernel, 200, 5, 150);
    }
}

/// A row of inputs times each column of a row-major matrix, and the bound `|row| |column|` on it.
fn exact_products(row: &[f32], matrix: &[f32]) -> Vec<(f64, f64)> {
    let columns = matrix.len() / row.len();
    let product = |column: usize| {
        let pairs = row.iter().zip(matrix[column..].iter().step_by(columns));
        let pairs = pairs.map(|(&x, &weight)| (f64::from(x), f64::from(weight)));
        let [sum, xs, weights] = pairs.fold([0.0; 3], |[sum, xs, weights], (x, weight)| {
            [sum + x * weight, xs + x * x, weights + weight * weight]
        });
        (sum, xs.sqrt() * weights.sqrt())
    };
    (0..columns).map(product).collect()
}

#[test]
fn narrow_products_match_the_reference_and_agree_in_lockstep() {
    for (depth, columns) in [32, 33, 39, 40, 129]
        .into_iter()
        .flat_map(|depth| (1..=4).map(move |columns| (depth, columns)))
    {
        let (rows, stride, out_stride) = (3, depth + 1, columns + 1);
        let (left, right, bias) =
            (noise(1, rows * stride), noise(2, depth * columns), noise(3, columns));
        let matrix =
            &Narrow::new(&Packed::new(depth, columns, false, right.iter().copied())).unwrap();
        let multiply = |kernel| {
            let mut out = vec![f32::NAN; rows * out_stride];
            NarrowProduct {
                matrix,
                bias: &bias,
                values: &left,
                rows,
                stride,
                out: &mut out,
                out_stride,
            }
            .multiply(kernel);
            out
        };
        for kernel in Kernel::available() {
            for (row, out) in left.chunks(stride).zip(multiply(kernel).chunks(out_stride)) {
                for (column, (sum, bound)) in
                    exact_products(&row[..depth], &right).into_iter().enumerate()
                {
                    assert!((f64::from(out[column] - bias[column]) - sum).abs() < 1e-6 * bound);
                }
                assert!(out[columns].is_nan());
            }
            assert_eq!(
                bits(&multiply(kernel.lockstep())),
                bits(&multiply(Kernel::best().lockstep()))
            );
        }
    }
}

fn int16_product(kernel: Kernel, left: &[f32], right: &[f32], depth: usize) -> Vec<f32> {
    let (rows, columns) = (left.len() / depth, right.len() / depth);
    let weights =
        Quantized::new(&Packed::new(depth, columns, false, right.iter().copied())).unwrap();
    let (mut values, mut row_scales) =
        (vec![f32::NAN; rows * pair_count(depth)], vec![f32::NAN; rows]);
    quantize(kernel, left, depth, depth, &mut values, &mut row_scales);
    let (right, mut out) = (weights.pairs.panels(), vec![f32::NAN; rows * columns]);
    let left =
        Left::Pairs { values: &values, row_scales: &row_scales, column_scales: &weights.scales };
    Product {
        right,
        bias: &[],
        activation: None,
        columns: 0..columns,
        out: &mut out,
        out_stride: columns,
    }
    .run(kernel, &left);
    out
}

fn check_int16(left: &[f32], right: &[f32], depth: usize) {
    let lockstep = int16_product(Kernel::best().lockstep(), left, right, depth);
    for kernel in Kernel::available() {
        let out = int16_product(kernel, left, right, depth);
        let expected = left.chunks(depth).flat_map(|row| exact_products(row, right));
        for (&found, (sum, bound)) in out.iter().zip(expected) {
            // Rounding moves each side by at most half a unit in every value.
            let allowed = bound * (depth as f64).sqrt() / 32_000.0 + 1e-37;
            assert!((f64::from(found) - sum).abs() <= allowed, "{kernel:?}: {found}, not {sum}");
        }
        let last = int16_product(kernel, &left[left.len() - depth..], right, depth);
        assert!(bits(&out).ends_with(&bits(&last)));
        assert_eq!(bits(&int16_product(kernel.lockstep(), left, right, depth)), bits(&lockstep));
    }
}

#[test]
fn int16_products_are_within_rounding_around_every_edge() {
    for rows in (1..=8).chain([13]) {
        for (depth, columns) in
            [(32, 32), (33, 33), (39, 40), (40, 41), (41, 48), (47, 64), (48, 65), (300, 113)]
        {
            check_int16(&noise(1, rows * depth), &noise(2, depth * columns), depth);
        }
    }
}

#[test]
fn int16_takes_zero_tiny_huge_and_parallel_rows() {
    let (depth, columns) = (100, 32);
    let sizes = [0.0, 1e-44, 1e-39, 1e-30, 1e-13, 1e-12, 1.0, 1e14, 1e15, 1e25, 1e36];
    let scaled = Vec::from_iter(
        sizes.iter().flat_map(|size| noise(1, depth).into_iter().map(move |x| x * size)),
    );
    check_int16(&scaled, &noise(2, depth * columns), depth);
    check_int16(&noise(1, depth), &vec![0.0; depth * columns], depth);
    // These give the largest sums, and the largest single values.
    check_int16(&vec![-3.0; depth], &vec![-0.5; depth * columns], depth);
    let deepest = 1 << 16;
    check_int16(&vec![1.0; deepest], &vec![1.0; deepest * columns], deepest);
    let spike = |len| Vec::from_iter((0..len).map(|at| if at < len / depth { -7.0 } else { 0.0 }));
    check_int16(&spike(depth), &spike(depth * columns), depth);
}

#[test]
fn int16_keeps_a_nan_or_an_infinity_to_its_row() {
    for (kernel, poison) in Kernel::available()
        .into_iter()
        .flat_map(|kernel| [(kernel, f32::NAN), (kernel, f32::INFINITY)])
    {
        let mut left = noise(1, 3 * 40);
        left[77] = poison;
        let out = int16_product(kernel, &left, &noise(2, 40 * 32), 40);
        assert!(out.iter().enumerate().all(|(at, value)| value.is_nan() == (at / 32 == 1)));
    }
}

#[test]
fn all_ways_of_packing_agree() {
    let (depth, columns) = (5, 19);
    let matrix = noise(4, depth * columns);
    let by_column = (0..columns * depth).map(|at| matrix[at % depth * columns + at / depth]);
    let expected = Packed::new(depth, columns, false, matrix.iter().copied());
    assert_eq!(
        Packed::new(depth, columns, true, by_column).panels().values,
        expected.panels().values
    );
    let mut space = vec![f32::NAN; packed_len(depth, columns)];
    assert_eq!(Panels::pack(&matrix, depth, columns, &mut space).values, expected.panels().values);
}

#[test]
fn software_multiply_add_rounds_once() {
    let mut draws = Draws::new(5);
    let mut any_float = || f32::from_bits(draws.bits() as u32);
    let mut cases: Vec<_> = (0..200_000).map(|_| [any_float(), any_float(), any_float()]).collect();
    cases.extend(noise(6, 200_000).chunks(2).map(|pair| [pair[0], pair[1], -pair[0] * pair[1]]));
    // The product lies halfway between two floats, and a tiny addend must break the tie.
    let halfway = 1.0 + 1.0 / 4096.0;
    cases.extend([
        [halfway, halfway, 1e-30],
        [halfway, halfway, -1e-30],
        [f32::INFINITY, 1.0, 1.0],
    ]);
    for [a, b, c] in cases {
        let (ours, exact) = (portable::fused_multiply_add(a, b, c), a.mul_add(b, c));
        assert!(
            ours.to_bits() == exact.to_bits() || (ours.is_nan() && exact.is_nan()),
            "{a} {b} {c}"
        );
    }
}

fn applied(function: Unary, kernel: Kernel, inputs: &[f32]) -> Vec<f32> {
    let mut values = inputs.to_vec();
    function.apply(kernel, &mut values);
    values
}

#[test]
fn transcendental_functions_meet_their_error_bound_and_agree_in_lockstep() {
    let wide: Vec<f32> = (-8003..8000).map(|step| step as f32 / 100.0).collect();
    let positive: Vec<f32> = (1..0x7f80).map(|high| f32::from_bits(high << 16 | 0x1234)).collect();
    let inputs = [wide, noise(7, 5000), noise(8, 500).iter().map(|x| x * 1e-3).collect()].concat();
    let softplus = |x: f64| libm::log1p(libm::exp(x));
    let cases: [(Unary, &[f32], &dyn Fn(f64) -> f64); 9] = [
        (Unary::Exp, &inputs, &libm::exp),
        (Unary::Log, &positive, &libm::log),
        (Unary::Tanh, &inputs, &libm::tanh),
        (Unary::Erf, &inputs, &libm::erf),
        (Unary::Softplus, &inputs, &softplus),
        (Unary::Sigmoid, &inputs, &|x| 1.0 / (1.0 + libm::exp(-x))),
        (Unary::Swish, &inputs, &|x| x / (1.0 + libm::exp(-x))),
        (Unary::Mish, &inputs, &|x| x * libm::tanh(softplus(x))),
        (Unary::Elu { gain: 1.0, alpha: 1.0, rate: 1.0 }, &inputs, &|x| {
            if x < 0.0 { libm::expm1(x) } else { x }
        }),
    ];
    for (function, inputs, reference) in cases {
        let lockstep = applied(function, Kernel::best().lockstep(), inputs);
        for kernel in Kernel::available() {
            for (&x, got) in inputs.iter().zip(applied(function, kernel, inputs)) {
                let expected = reference(f64::from(x));
                let error = (f64::from(got) - expected).abs() / expected.abs().max(1e-3);
                assert!(
                    error < MATH_TOLERANCE,
                    "{function:?}({x}) on {kernel:?}: {got}, not {expected}"
                );
            }
            assert_eq!(bits(&applied(function, kernel.lockstep(), inputs)), bits(&lockstep));
            assert!(applied(function, kernel, &[f32::NAN])[0].is_nan(), "{function:?} hides NaN");
        }
    }
}

#[test]
fn infinities_pass_through() {
    let infinity = f32::INFINITY;
    for kernel in Kernel::available() {
        assert_eq!(applied(Unary::Log, kernel, &[0.0, infinity, 1.0]), [-infinity, infinity, 0.0]);
        assert!(applied(Unary::Log, kernel, &[-1.0])[0].is_nan());
        let exponentials = applied(Unary::Exp, kernel, &[-infinity, -1e8, 0.0, 89.0, infinity]);
        assert_eq!(exponentials, [0.0, 0.0, 1.0, infinity, infinity]);
        assert_eq!(applied(Unary::Tanh, kernel, &[-infinity, infinity]), [-1.0, 1.0]);
        let mut logits = [-infinity, 3.0, -1e8];
        LineFunction::Softmax.apply(kernel, &mut logits, 3);
        assert_eq!(logits, [0.0, 1.0, 0.0]);
    }
}

#[test]
fn the_normal_quantile_inverts_the_distribution() {
    let probabilities: Vec<f32> =
        (1..4096).map(|step| step as f32 / 4096.0).chain([0.5_f32.powi(24)]).collect();
    for kernel in Kernel::available() {
        for (&p, z) in
            probabilities.iter().zip(applied(Unary::NormalQuantile, kernel, &probabilities))
        {
            let back = libm::erfc(-f64::from(z) / std::f64::consts::SQRT_2) / 2.0;
            assert!((back / f64::from(p) - 1.0).abs() < 1e-4, "{p} gives {z}");
        }
    }
}

#[test]
fn operands_broadcast_at_every_length() {
    for kernel in Kernel::available() {
        for (len, repeat) in (1..36).flat_map(|len| [1, 2, 8, 9, 17].map(|repeat| (len, repeat))) {
            let (start, operand) = (noise(9, len * repeat * 3), noise(10, len));
            let mut values = start.clone();
            Binary::SubFrom.apply(kernel, &mut values, &operand, repeat);
            for (at, value) in values.into_iter().enumerate() {
                assert_eq!(value, operand[at / repeat % len] - start[at]);
            }
        }
    }
}

/// Checks that `compute` gives the software kernel's bits on every kernel that fuses. All NaNs
/// count as one.
fn check_same_bits(what: &str, compute: impl Fn(Kernel) -> Vec<f32>) {
    let outcome = |kernel| {
        let values = compute(kernel).into_iter();
        Vec::from_iter(values.map(|value| (!value.is_nan()).then_some(value.to_bits())))
    };
    let expected = outcome(Kernel(Backend::Exact));
    for kernel in Kernel::available() {
        assert_eq!(outcome(kernel.lockstep()), expected, "{what} on {kernel:?}");
    }
}

/// Each pair of these meets in `operands_of_every_kind_give_the_same_bits_at_any_width`.
const EDGE_VALUES: [f32; 11] =
    [0.0, -0.0, 1.0, -1.0, 0.3, -2.5, 1e-40, f32::MAX, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];

#[test]
fn operands_of_every_kind_give_the_same_bits_at_any_width() {
    use Binary::*;
    let arithmetic = [Add, Sub, SubFrom, Mul, Div, DivInto, Min, Max, PRelu, Pow, Fmod, Mod];
    let logic = [Equal, Less, LessOrEqual, Greater, GreaterOrEqual, Keep, Drop];
    let count = EDGE_VALUES.len();
    for function in arithmetic.into_iter().chain(logic) {
        let repeated = Vec::from_iter(EDGE_VALUES.iter().flat_map(|&value| vec![value; count]));
        for (operand, repeat) in [(&repeated[..], 1), (&EDGE_VALUES[..], count)] {
            check_same_bits(&format!("{function:?}"), |kernel| {
                let mut values = EDGE_VALUES.repeat(count);
                function.apply(kernel, &mut values, operand, repeat);
                values
            });
        }
    }
}

#[test]
fn lines_give_the_same_bits_at_any_width() {
    let standardize = LineFunction::Standardize { epsilon: 1e-5 };
    for width in (1..=35).chain([64, 100, 257]) {
        let lines = noise(11, 19 * width);
        for function in [LineFunction::Softmax, LineFunction::LogSoftmax, standardize] {
            check_same_bits(&format!("{function:?} over {width}"), |kernel| {
                let mut values = lines.clone();
                function.apply(kernel, &mut values, width);
                values
            });
        }
        check_same_bits(&format!("a sum over {width}"), |kernel| {
            let mut sums = vec![f32::NAN; 19];
            sum_lines(kernel, &lines, width, &mut sums);
            sums
        });
    }
}

#[test]
fn transpositions_move_every_value_around_every_block_edge() {
    let sides = [1, 2, 3, 4, 5, 7, 8, 9, 16, 21];
    for kernel in Kernel::available() {
        for (rows, columns) in sides.into_iter().flat_map(|rows| sides.map(|other| (rows, other))) {
            let values = noise(1, 3 * rows * columns);
            let mut out = vec![f32::NAN; values.len()];
            transpose(kernel, &values, (rows, columns), &mut out);
            let source = |at: usize| {
                let within = at % (rows * columns);
                values[at - within + within % rows * columns + within / rows]
            };
            let expected = Vec::from_iter((0..values.len()).map(source));
            assert_eq!(out, expected, "{kernel:?} {rows}x{columns}");
        }
    }
}

/// Noise with both zeros, ties, infinities and NaN.
fn awkward_noise(len: usize) -> Vec<f32> {
    let pick = |value: f32| match (100.0 * value.abs()) as usize {
        0 => f32::NAN,
        1..10 => f32::NEG_INFINITY,
        10..60 => 0.0_f32.copysign(value),
        60..97 => -value.abs(),
        _ => value,
    };
    noise(7, len).into_iter().map(pick).collect()
}

fn first_largest(values: impl Iterator<Item = f32>) -> f32 {
    let larger = |best, value: f32| if value > best || value.is_nan() { value } else { best };
    values.fold(f32::NEG_INFINITY, larger)
}

#[test]
fn windows_fold_bit_for_bit_at_every_count_of_channels() {
    for kernel in Kernel::available().into_iter().map(Kernel::lockstep) {
        for (channels, windows) in [1, 3, 8, 9, 16, 17, 33, 70].into_iter().zip([5, 9, 4].repeat(3))
        {
            let offsets = Vec::from_iter((0..11).map(|tap| (tap * 5 % 11 * channels) as u32));
            let starts = Vec::from_iter((0..windows).map(|window| 2 * window * channels));
            let len = starts[windows - 1] + 11 * channels;
            let (weights, bias) = (noise(2, 11 * channels), noise(3, channels));
            let has_relu = windows == 9;
            let check = |fold: Option<Fold>,
                         values: &[f32],
                         rule: &dyn Fn(&[f32], usize) -> f32| {
                let mut out = vec![f32::NAN; windows * channels];
                let taps = &Taps::new(&offsets);
                let work = Channelwise { values, starts: &starts, taps, channels, out: &mut out };
                match fold {
                    Some(fold) => work.fold(kernel, fold),
                    None => work.convolve(kernel, &weights, &bias, has_relu),
                }
                let expected = (0..out.len()).map(|at| {
                    let first = starts[at / channels] + at % channels;
                    let window = offsets.iter().map(|&offset| values[first + offset as usize]);
                    rule(&Vec::from_iter(window), at % channels)
                });
                let expected = Vec::from_iter(expected);
                assert_eq!(bits(&out), bits(&expected), "{kernel:?} {fold:?} {channels}");
            };
            let (plain, awkward) = (noise(1, len), awkward_noise(len));
            check(Some(Fold::Sum), &plain, &|window, _| window.iter().sum());
            check(Some(Fold::Product), &plain, &|window, _| window.iter().product());
            check(Some(Fold::SumByEights), &plain, &|window, _| {
                let mut sum = [0.0];
                sum_lines(kernel, window, window.len(), &mut sum);
                sum[0]
            });
            check(Some(Fold::FirstLargest), &awkward, &|window, _| {
                first_largest(window.iter().copied())
            });
            check(Some(Fold::LastLargest), &awkward, &|window, _| {
                first_largest(window.iter().rev().copied())
            });
            check(None, &plain, &|window, channel| {
                let products = window.iter().zip(weights[channel..].iter().step_by(channels));
                let sum = products.fold(bias[channel], |sum, (x, &weight)| x.mul_add(weight, sum));
                if has_relu { sum.max(0.0) } else { sum }
            });
        }
    }
}

#[test]
fn the_largest_of_a_line_is_the_first_of_equals_or_nan() {
    for kernel in Kernel::available() {
        for width in [1, 5, 8, 19] {
            let values = awkward_noise(60 * width);
            let mut out = [1.0; 60];
            max_lines(kernel, &values, width, &mut out);
            let lines = values.chunks(width).map(|line| first_largest(line.iter().copied()));
            assert_eq!(bits(&out), bits(&Vec::from_iter(lines)), "{kernel:?} {width}");
        }
    }
}

#[test]
fn a_line_is_standardized_the_same_alone_and_among_others() {
    let function = LineFunction::Standardize { epsilon: 1e-5 };
    for kernel in Kernel::available() {
        for width in [1, 5, 8, 19, 64] {
            let mut together = noise(1, 9 * width);
            let mut alone = together.clone();
            function.apply(kernel, &mut together, width);
            alone.chunks_mut(width).for_each(|line| function.apply(kernel, line, width));
            assert_eq!(bits(&together), bits(&alone), "{kernel:?} {width}");
        }
    }
}

#[test]
fn a_sum_of_negative_zero_is_the_same_whichever_taps_are_skipped() {
    let packed = Packed::new(2, 1, false, [-1e-30, 1.0].into_iter());
    let sum_of = |kernel, kept: usize| {
        let taps = Taps::new(&[0, 1]).filtered(|line| line < kept);
        let left = Left::Gathered { values: &[1e-30, 0.0], starts: &[0], taps: &taps };
        let mut out = [f32::NAN];
        let right = packed.panels();
        Product { right, bias: &[], activation: None, columns: 0..1, out: &mut out, out_stride: 1 }
            .run(kernel, &left);
        out[0].to_bits()
    };
    for kernel in Kernel::available() {
        assert_eq!([sum_of(kernel, 1), sum_of(kernel, 2)], [0, 0], "{kernel:?}");
    }
}
