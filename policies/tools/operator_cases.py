"""Record ONNX Runtime's answers to small cases of each operator, in tests/fixtures/operators.json.

Usage: python operator_cases.py [SEED_FOLDER]    (pip install onnx onnxruntime)

The Rust tests build each case's graph themselves. With a folder, this instead writes each case
there as a model, and the exported fixtures with their manifests, to seed the fuzzer.
"""

import json
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

FIXTURES = Path(__file__).parent.parent / "tests" / "fixtures"
# Operators newer than this are answered by the specification's own reference code.
NEWEST_RUNTIME_OPSET = 24
RANDOM = np.random.default_rng(0)
INT64_MAX = 2**63 - 1


@dataclass
class Input:
    values: NDArray[Any]
    stored: bool = False
    """Whether Throng needs it to be a constant."""


class Case:
    def __init__(
        self, op: str, *inputs: Input | None, opset: int = 18, outputs: int = 1, **attributes: Any
    ) -> None:
        self.op, self.inputs, self.opset = op, inputs, opset
        self.outputs, self.attributes = outputs, attributes


def x(*shape: int, low: float = -3, high: float = 3) -> Input:
    return floats(RANDOM.uniform(low, high, shape).round(2))


def positive(*shape: int) -> Input:
    return x(*shape, low=0.1)


def weights(*shape: int) -> Input:
    return Input(x(*shape, low=-0.7, high=0.7).values, stored=True)


def bools(*shape: int) -> Input:
    return Input(np.array(RANDOM.random(shape) < 0.5))


def floats(values: object, stored: bool = False) -> Input:
    return Input(np.array(values, np.float32), stored)


def ints(values: object) -> Input:
    return Input(np.array(values, np.int64))


def known(values: object) -> Input:
    return Input(np.array(values, np.int64), stored=True)


def elementwise() -> Iterator[Case]:
    edges = floats([-30, -3, -2.5, -1, -0.5, -0.01, 0, 0.01, 0.5, 1, 1.5, 3, 30])
    plain = (
        "Abs Neg Sign Exp Erf Floor Ceil Round Sin Cos Tan Atan Sinh Cosh Asinh Relu LeakyRelu "
        "ThresholdedRelu Elu Selu Celu Mish Softplus Softsign Sigmoid Tanh HardSigmoid HardSwish "
        "Identity Dropout Reciprocal Sqrt Log Asin Acos Acosh Atanh"
    )
    yield from (Case(op, edges) for op in plain.split())
    for op in ("LeakyRelu", "ThresholdedRelu", "Elu", "Celu"):
        yield Case(op, edges, alpha=0.5)
    yield Case("Selu", edges, alpha=2.0, gamma=3.0)
    yield Case("HardSigmoid", edges, alpha=0.5, beta=0.6)
    yield from (Case("Gelu", edges, opset=20, approximate=mode) for mode in ("none", "tanh"))
    yield from (Case("Swish", edges, opset=24, alpha=alpha) for alpha in (1.0, 0.5))
    yield from (Case(op, positive(9), opset=29) for op in ("Expm1", "Log1p"))
    yield from (Case(op, x(2, 3), x(2, 3), opset=29) for op in ("SwiGLU", "GeGLU"))
    special = floats([0, math.inf, -math.inf, 1])
    yield from (Case("IsNaN", special), Case("IsInf", special))
    yield from (
        Case("IsInf", special, detect_negative=0),
        Case("IsInf", special, detect_positive=0),
    )

    pairs = [
        ((2, 3), (2, 3)),
        ((2, 3), ()),
        ((3,), (2, 3)),
        ((2, 1, 2), (3, 1)),
        ((2, 3, 2), (2, 1, 2)),
    ]
    for op in ("Add", "Sub", "Mul", "Div", "Min", "Max", "Less", "Greater"):
        yield from (Case(op, x(*left), x(*right)) for left, right in pairs)
    for op in ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"):
        yield Case(op, ints([[1], [2]]), ints([0, 1, 2]))
    for op in ("And", "Or", "Xor"):
        yield Case(op, Input(np.array([[True], [False]])), Input(np.array([True, False])))
    yield Case("Not", bools(5))
    yield from (Case(op, x(2, 3), x(3), x(2, 1)) for op in ("Sum", "Mean", "Min", "Max"))
    yield from (
        Case("Pow", positive(2, 3), floats(power)) for power in (0.5, 1, 2, -1.5, [1, 2, 3])
    )
    yield from (Case("Pow", x(4), ints(3)), Case("Pow", ints([2, -3]), ints(2)))
    yield from (Case("Mul", x(4), floats(factor)) for factor in (0, 1))
    yield from (Case(op, ints([7, -7, 7, -7]), ints([2, 2, -2, -2])) for op in ("Div", "Mod"))
    yield Case("Mod", x(6), x(6), fmod=1)
    yield from (Case("PRelu", x(1, 3, 2), x(*slope)) for slope in [(1,), (3, 1), (2,)])
    yield Case("Where", bools(2, 1), x(3), x(2, 3))
    yield Case("Where", bools(6), floats(-math.inf), x(6))
    yield Case("Clip", edges, opset=9, min=-1.0, max=0.5)
    yield Case("Clip", edges, opset=9, max=0.5)
    for low, high in [(floats(-1), floats(2)), (None, floats(1)), (floats(2), floats(1))]:
        yield Case("Clip", edges, low, high)
    yield from (Case("Cast", edges, to=to) for to in (6, 7, 9, 11))
    yield from (Case("Cast", bools(4), to=1), Case("Cast", ints([-2, 0, 3]), to=9))
    yield from (Case("CastLike", edges, like) for like in (ints(0), bools(1)))
    yield Case("Dropout", x(3), floats(0.5, stored=True), outputs=2)


def products() -> Iterator[Case]:
    yield from (Case("Gemm", x(2, 3), x(3, 4), x(*bias)) for bias in [(4,), (), (2, 1), (2, 4)])
    yield Case("Gemm", x(1, 5), x(19, 5), x(19), opset=9, transB=1)
    yield Case("Gemm", x(3, 2), x(4, 3), x(4), transA=1, transB=1, alpha=0.5, beta=2.0)
    yield Case("Gemm", x(2, 3), x(3, 1))
    shapes = [((3,), (3,)), ((3,), (2, 3, 2)), ((2, 2, 3), (3,)), ((2, 4, 3), (3, 2))]
    for left, right in [*shapes, ((2, 1, 2, 3), (3, 3, 2)), ((7, 2), (2, 17))]:
        yield Case("MatMul", x(*left), x(*right))
    yield Case("Einsum", x(2, 2, 3), x(2, 4, 3), equation="bqd,bkd->bqk")
    yield Case("Einsum", x(2, 2, 3), x(3, 2), equation="...i, ij -> j...")
    yield Case("Einsum", x(2, 3), x(3, 2), x(2), equation="ij,jk,k")
    yield from (Case("Einsum", x(2, 3), equation=equation) for equation in ("ba", "ij->i"))
    heads = (x(1, 2, 3, 2), x(1, 2, 3, 2), x(1, 2, 3, 2))
    yield Case("Attention", *heads, opset=23, is_causal=1)
    yield Case("Attention", *heads, x(3, 3), opset=23, scale=0.3, softcap=1.5)
    yield Case("Attention", *heads, Input(np.array([[True, False, True]] * 3)), opset=23)
    yield Case(
        "Attention", x(1, 2, 8), x(1, 3, 4), x(1, 3, 2), opset=23, q_num_heads=4, kv_num_heads=2
    )
    yield Case("Attention", *heads, None, x(1, 2, 1, 2), x(1, 2, 1, 2), opset=23, outputs=3)


def normalisation() -> Iterator[Case]:
    for shape in [(2, 3), (1, 3, 2, 2)]:
        yield Case("BatchNormalization", x(*shape), x(3), x(3), x(3), positive(3), epsilon=0.1)
    yield Case("LayerNormalization", x(2, 9), x(9), x(9))
    yield Case("LayerNormalization", x(2, 2, 3), x(2, 3), axis=1, epsilon=0.1, outputs=3)
    yield Case("InstanceNormalization", x(2, 2, 4), x(2), x(2))
    yield Case("GroupNormalization", x(2, 4, 2), x(4), x(4), opset=21, num_groups=2)
    yield Case("RMSNormalization", x(2, 2, 3), x(2, 3), opset=23, axis=1)
    yield from (Case("LpNormalization", x(2, 3), axis=p - 1, p=p) for p in (1, 2))
    for op in ("Softmax", "LogSoftmax"):
        yield from (Case(op, x(2, 3, 2), opset=opset, axis=1) for opset in (9, 13))
        yield from (Case(op, x(2, 11)), Case(op, floats([[1000, 1001, -1e8]])))


def windows() -> Iterator[Case]:
    image = x(1, 2, 5, 4)
    yield Case("Conv", image, weights(3, 2, 3, 3), weights(3))
    yield Case("Conv", image, weights(17, 2, 2, 3), strides=[3, 2], pads=[1, 0, 0, 1])
    yield Case("Conv", image, weights(4, 1, 2, 2), weights(4), group=2, dilations=[2, 1])
    yield Case("Conv", x(2, 2, 7), weights(2, 2, 3), pads=[2, 1], strides=[2], dilations=[2])
    yield Case("Conv", x(1, 1, 3, 3, 3), weights(2, 1, 2, 2, 2))
    for mode in ("SAME_UPPER", "SAME_LOWER", "VALID"):
        yield Case("Conv", image, weights(1, 2, 2, 3), strides=[2, 2], auto_pad=mode)
    for op in ("MaxPool", "AveragePool"):
        yield Case(op, image, opset=9, kernel_shape=[2, 2], strides=[2, 2])
        yield Case(op, image, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1], ceil_mode=1)
        yield Case(op, image, kernel_shape=[2, 3], strides=[2, 2], auto_pad="SAME_UPPER")
        yield Case(op, x(2, 1, 7), opset=19, kernel_shape=[2], dilations=[3])
        yield Case(f"Global{op}", image)
    yield Case("AveragePool", image, kernel_shape=[3, 3], pads=[1, 0, 1, 1], count_include_pad=1)
    small, scales = x(1, 1, 2, 3), floats([1, 1, 2, 1.5], stored=True)
    yield Case("Upsample", small, floats([1, 1, 2, 2], stored=True), opset=9)
    yield Case("Resize", small, scales, opset=10, mode="linear")
    yield from (Case("Resize", small, None, scales, mode=mode) for mode in ("nearest", "linear"))
    for mode in ("align_corners", "pytorch_half_pixel", "asymmetric"):
        options: dict[str, Any] = {"mode": "linear", "coordinate_transformation_mode": mode}
        yield Case("Resize", image, None, None, known([3, 2]), axes=[2, 3], **options)
    yield from (Case("DepthToSpace", x(1, 8, 1, 2), blocksize=2, mode=m) for m in ("DCR", "CRD"))
    yield Case("SpaceToDepth", x(1, 2, 2, 4), blocksize=2)


def recurrent() -> Iterator[Case]:
    for op, gates, states in [("RNN", 1, 1), ("GRU", 3, 1), ("LSTM", 4, 2)]:
        options: dict[str, Any] = {"hidden_size": 2, "outputs": 1 + states}
        for direction, count in [("forward", 1), ("reverse", 1), ("bidirectional", 2)]:
            layer = [weights(count, 2 * gates, n) for n in (3, 2)] + [weights(count, 4 * gates)]
            initial = [x(count, 2, 2) for _ in range(states)]
            yield Case(op, x(3, 2, 3), *layer, None, *initial, direction=direction, **options)
        layer = [weights(1, 2 * gates, 3), weights(1, 2 * gates, 2)]
        yield Case(op, x(2, 1, 3), *layer, opset=9, clip=0.5, **options)
        activations = ["Sigmoid", "Relu", "Softsign"][: max(gates - 1, 1)]
        yield Case(op, x(2, 1, 3), *layer, activations=activations, **options)
        if op == "GRU":
            yield Case(op, x(2, 1, 3), *layer, weights(1, 12), linear_before_reset=1, **options)
        if op == "LSTM":
            yield Case(op, x(2, 1, 3), *layer, None, None, None, None, weights(1, 6), **options)


def reductions() -> Iterator[Case]:
    for name in [
        "L1",
        "L2",
        "LogSum",
        "LogSumExp",
        "Max",
        "Mean",
        "Min",
        "Prod",
        "Sum",
        "SumSquare",
    ]:
        data = positive(2, 3, 2) if name == "LogSum" else x(2, 3, 2)
        yield Case(f"Reduce{name}", data, opset=9, axes=[1])
        yield Case(f"Reduce{name}", data, known([0, -1]), keepdims=0)
        yield Case(f"Reduce{name}", data)
    yield Case("ReduceSum", x(2, 2), noop_with_empty_axes=1)
    yield Case("ReduceMean", ints([[1, 2], [-4, 1]]), known([1]))
    yield Case("ReduceMax", bools(3, 2), known([1]), opset=20)
    ties = floats([[1, 3, 3], [0, 0, 3]])
    for op in ("ArgMax", "ArgMin"):
        yield from (Case(op, ties, opset=9), Case(op, ties, axis=-1, keepdims=0))
        yield Case(op, ties, axis=1, select_last_index=1)
    yield Case("TopK", ties, opset=9, k=2, outputs=2)
    yield Case("TopK", x(2, 4, 2), known([3]), axis=1, largest=0, outputs=2)
    yield from (Case("CumSum", x(2, 5), known(1)), Case("CumProd", x(3, 2), known(0), opset=26))
    yield Case("CumSum", x(3, 2), known(-2), exclusive=1, reverse=1)


def shapes() -> Iterator[Case]:
    cube = floats(np.arange(24).reshape(2, 3, 4))
    yield from (Case("Reshape", cube, known(shape)) for shape in ([4, -1], [0, 2, -1], [24]))
    yield from (Case("Flatten", cube, axis=axis) for axis in (0, 1, -1, 3))
    yield from (Case("Squeeze", x(1, 2, 1)), Case("Squeeze", x(1, 2, 1), known([-1])))
    yield Case("Squeeze", x(1, 2, 1), opset=9, axes=[0])
    yield from (Case("Unsqueeze", x(2), opset=9, axes=[0]), Case("Unsqueeze", x(2), known([-1, 0])))
    yield from (Case("Transpose", cube), Case("Transpose", cube, perm=[1, 0, 2]))
    yield from (Case("Expand", x(3, 1), known([2, 1, 2])), Case("Tile", x(2, 2), known([2, 3])))
    yield from (Case("Concat", x(2, 2), x(2, 2), x(2, 2), axis=axis) for axis in (0, -1))
    yield Case("Concat", x(1, 3), Input(x(1, 0).values, stored=True), x(1, 1), axis=1)
    yield Case("Split", cube, opset=9, axis=1, split=[1, 2], outputs=2)
    yield Case("Split", cube, known([3, 1]), axis=-1, outputs=2)
    yield from (
        Case("Split", x(5), num_outputs=3, outputs=3),
        Case("Split", x(4), opset=13, outputs=2),
    )
    yield Case("Slice", cube, opset=9, starts=[1], ends=[INT64_MAX], axes=[2])
    yield Case("Slice", cube, known([1, -2]), known([2, 100]))
    yield Case("Slice", cube, known([-1, 0]), known([-INT64_MAX, 3]), known([2, 1]), known([-2, 2]))
    yield Case("Pad", x(2, 2), opset=9, pads=[0, 1, 1, 0], value=5.0)
    yield Case("Pad", x(2, 3), known([-1, 2]), floats(7, stored=True), known([1]))
    for mode in ("reflect", "edge", "wrap"):
        yield Case("Pad", x(2, 3), known([1, 2, 0, 1]), opset=19, mode=mode)
        yield Case("Pad", x(5), known([-1, 2]), opset=19, mode=mode)
    yield from (Case("Gather", cube, ints(picks), axis=1) for picks in (-1, [[2, 0], [1, -3]]))
    yield Case("GatherElements", cube, ints([[[0, -1], [2, 1]]] * 2), axis=2)
    yield Case("GatherND", cube, ints([[1, -1], [0, 1]]))
    yield Case("GatherND", cube, ints([[[2]], [[0]]]), batch_dims=1)
    yield Case("Scatter", x(2, 3), ints([[2], [0]]), x(2, 1), opset=9, axis=1)
    yield Case("ScatterND", cube, ints([[1, -1], [0, 1]]), x(2, 4))
    for reduction in ("add", "mul", "max", "min"):
        yield Case(
            "ScatterElements", x(2, 2), ints([[1, 0], [1, -1]]), x(2, 2), reduction=reduction
        )
    for axis in (0, -1):
        yield Case("OneHot", ints([0, -1, 5]), known(3), floats([2, 7]), axis=axis)
    yield from (Case("Trilu", cube), Case("Trilu", cube, known(-1), upper=0))
    yield from (Case("Shape", cube), Case("Shape", cube, start=1, end=-1), Case("Size", cube))
    yield from (Case("EyeLike", x(2, 3), k=1), Case("ConstantOfShape", known([2, 1])))
    yield Case("NonZero", known([[0, 2, 0], [1, 0, -1]]), opset=9)
    yield Case("Range", known(5), known(-2), known(-3))
    yield Case("Range", *(floats(number, stored=True) for number in (0, 1, 0.3)))
    yield from (Case("Constant", value_float=1.5), Case("Constant", value_floats=[1.5, 2.0]))
    yield from (Case("Constant", value_int=3), Case("Constant", value_ints=[1, -2]))


def integers(dtype: type[np.integer[Any]], *shape: int, stored: bool = False) -> Input:
    limits = np.iinfo(dtype)
    # Without VNNI, ONNX Runtime's sums of signed bytes saturate unless they have 7 bits.
    low, high = (-64, 63) if dtype == np.int8 else (limits.min, limits.max)
    values = RANDOM.integers(max(low, -2000), min(high, 2000), shape, endpoint=True)
    return Input(np.array(values, dtype), stored)


def scales(*shape: int, low: float = 0.01, high: float = 0.05) -> Input:
    return floats(RANDOM.uniform(low, high, shape).round(4), stored=True)


def quantized(*shape: int, dtype: type[np.integer[Any]] = np.uint8) -> list[Input]:
    """A tensor, its scale and its zero point."""
    return [integers(dtype, *shape), scales(), integers(dtype, stored=True)]


def quantized_weights(*shape: int, axis: int | None = None) -> list[Input]:
    each = () if axis is None else (shape[axis],)
    zero_point = Input(np.zeros(each, np.int8), stored=True)
    return [integers(np.int8, *shape, stored=True), scales(*each), zero_point]


def result(scale: float, dtype: type[np.integer[Any]] = np.uint8) -> list[Input]:
    """The scale and zero point of a quantised result."""
    return [floats(scale, stored=True), Input(np.array(100, dtype), stored=True)]


def conversions() -> Iterator[Case]:
    ties = floats([-300, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 300, 1e9, -1e9])
    yield Case("QuantizeLinear", ties, floats(1))
    yield Case("QuantizeLinear", ties, floats(1), opset=21, output_dtype=onnx.TensorProto.INT8)
    for dtype in (np.uint8, np.int8, np.uint16, np.int16):
        yield Case("QuantizeLinear", x(2, 4), scales(), integers(dtype), opset=21)
        yield Case("DequantizeLinear", *quantized(2, 4, dtype=dtype), opset=21)
    yield Case("DequantizeLinear", integers(np.int32, 4), scales(1))
    forms: list[tuple[tuple[int, ...], dict[str, int]]] = [
        ((3,), {}),
        ((2,), {"axis": 0}),
        ((2, 3, 3), {"axis": -1, "block_size": 2}),
    ]
    for each, attributes in forms:
        parameters = scales(*each), integers(np.uint8, *each)
        yield Case("QuantizeLinear", x(2, 3, 5), *parameters, opset=21, **attributes)
        values = integers(np.uint8, 2, 3, 5)
        yield Case("DequantizeLinear", values, *parameters, opset=21, **attributes)
    yield Case("com.microsoft.QuantizeLinear", x(5), scales(), integers(np.int16))
    yield Case("com.microsoft.DequantizeLinear", *quantized(5, dtype=np.int16))
    for values in (x(2, 5), positive(4), x(4, high=-0.1), floats([0, 0, 0])):
        yield Case("DynamicQuantizeLinear", values, outputs=3)


def quantized_layers() -> Iterator[Case]:
    left, right = integers(np.uint8, 2, 5), integers(np.uint8, 5, 3)
    yield Case("MatMulInteger", left, right)
    yield Case("MatMulInteger", left, right, integers(np.uint8), integers(np.uint8, 3))
    image, filters = integers(np.uint8, 1, 2, 4, 4), integers(np.uint8, 3, 2, 3, 3, stored=True)
    zero_points = integers(np.uint8), integers(np.uint8, stored=True)
    yield Case("ConvInteger", image, filters, *zero_points, pads=[1, 0, 1, 1])
    bias = integers(np.int32, 3, stored=True)
    for per_channel in (False, True):
        matrix = quantized_weights(5, 3, axis=1 if per_channel else None)
        yield Case("QLinearMatMul", *quantized(2, 5), *matrix, *result(0.2))
        yield Case("com.microsoft.QGemm", *quantized(2, 5), *matrix, bias, alpha=0.5)
        rows = quantized_weights(3, 5, axis=0 if per_channel else None)
        yield Case("com.microsoft.QGemm", *quantized(2, 5), *rows, bias, *result(0.2), transB=1)
        kernel = quantized_weights(3, 2, 3, 3, axis=0 if per_channel else None)
        inputs = *quantized(1, 2, 4, 4), *kernel, *result(0.4), bias
        yield Case("QLinearConv", *inputs, pads=[1, 1, 1, 1], strides=[2, 1])
    for dtype in (np.uint8, np.int8):
        for op in ("Add", "Mul"):
            pair = *quantized(2, 3, dtype=dtype), *quantized(3, dtype=dtype)
            yield Case(f"com.microsoft.QLinear{op}", *pair, *result(0.07, dtype))
    of_one: list[tuple[str, float, dict[str, Any]]] = [
        ("Sigmoid", 0.007, {}),
        ("LeakyRelu", 0.03, {"alpha": 0.2}),
        ("AveragePool", 0.03, {"kernel_shape": [2, 2]}),
        ("GlobalAveragePool", 0.03, {}),
    ]
    for op, scale, attributes in of_one:
        inputs = *quantized(1, 2, 3, 3), *result(scale)
        yield Case(f"com.microsoft.QLinear{op}", *inputs, **attributes)
    softmax = Case("com.microsoft.QLinearSoftmax", *quantized(2, 4), *result(1 / 128), axis=-1)
    softmax.attributes["opset"] = 13
    yield softmax
    parts = *quantized(2, 2), *quantized(2, 3)
    yield Case("com.microsoft.QLinearConcat", *result(0.06), *parts, axis=1)
    yield Case("com.microsoft.QLinearWhere", bools(4), *quantized(4), *quantized(4), *result(0.06))
    for directions, each in [(1, ()), (2, (12,))]:
        stored = [integers(np.int8, directions, width, 12, stored=True) for width in (4, 3)]
        states = [x(directions, 1, 3, low=-1, high=1) for _ in range(2)]
        zeros = Input(np.zeros((directions, *each), np.int8), stored=True)
        units = [scales(directions, *each, low=0.004, high=0.01) for _ in stored]
        yield Case(
            "com.microsoft.DynamicQuantizeLSTM",
            *(x(3, 1, 4), *stored, weights(directions, 24), None, *states, None),
            *(units[0], zeros, units[1], zeros),
            outputs=3,
            hidden_size=3,
            direction="forward" if directions == 1 else "bidirectional",
        )


def build(case: Case) -> tuple[onnx.ModelProto, dict[str, NDArray[Any]]]:
    """A case as a model, and what to feed it."""
    names = [f"x{index}" if given else "" for index, given in enumerate(case.inputs)]
    results = [f"y{index}" for index in range(case.outputs)]
    domain, _, op = case.op.rpartition(".")
    node = helper.make_node(op, names, results, domain=domain or None, **case.attributes)
    graph = helper.make_graph([node], "case", [], [])
    graph.output.extend(helper.make_empty_tensor_value_info(name) for name in results)
    feed = {}
    for name, given in zip(names, case.inputs, strict=True):
        if given and given.stored:
            graph.initializer.append(numpy_helper.from_array(given.values, name))
        elif given:
            element = helper.np_dtype_to_tensor_dtype(given.values.dtype)
            graph.input.append(helper.make_tensor_value_info(name, element, given.values.shape))
            feed[name] = given.values
    opsets = [helper.make_opsetid("", case.opset)]
    if domain:
        opsets.append(helper.make_opsetid(domain, 1))
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feed


def describe(values: NDArray[Any]) -> dict[str, Any]:
    def number(value: float) -> float | int | str:
        short = float(f"{value:.6g}")
        return str(value) if not math.isfinite(value) else int(value) if value % 1 == 0 else short

    element = helper.np_dtype_to_tensor_dtype(values.dtype)
    return {"type": element, "shape": values.shape, "values": [number(v) for v in values.flat]}


def record(case: Case) -> str:
    model, feed = build(case)
    if case.opset <= NEWEST_RUNTIME_OPSET:
        outputs = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)
    else:
        outputs = ReferenceEvaluator(model).run(None, feed)
    entry = {
        "op": case.op,
        "opset": case.opset,
        "attributes": case.attributes,
        "inputs": [
            given and describe(given.values) | {"stored": given.stored} for given in case.inputs
        ],
        "outputs": [describe(values) for values in outputs],
    }
    return json.dumps(entry, separators=(",", ":"))


def write_seeds(cases: list[Case], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for index, case in enumerate(cases):
        (folder / f"{case.op}-{index}").write_bytes(build(case)[0].SerializeToString())
    for model in FIXTURES.glob("*.onnx"):
        manifest = model.with_suffix(".manifest.ron")
        tail = b"#manifest#" + manifest.read_bytes() if manifest.exists() else b""
        (folder / model.stem).write_bytes(model.read_bytes() + tail)


def main() -> None:
    onnxruntime.set_default_logger_severity(3)
    groups = (elementwise, products, normalisation, windows, recurrent, reductions, shapes)
    cases = [case for group in (*groups, conversions, quantized_layers) for case in group()]
    if len(sys.argv) > 1:
        write_seeds(cases, Path(sys.argv[1]))
    else:
        (FIXTURES / "operators.json").write_text("[\n" + ",\n".join(map(record, cases)) + "\n]\n")


if __name__ == "__main__":
    main()
