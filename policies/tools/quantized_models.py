"""Quantise models in each of ONNX Runtime's ways, and compare Throng's outputs with its own.

    pip install onnx onnxruntime
    cargo build -p throng-policies --example evaluate
    python policies/tools/quantized_models.py target/debug/examples/evaluate MODEL.onnx...

Each model needs its `.cases.json`, whose inputs calibrate it and are then run. A number that lies
on a rounding tie may go either way, and the layers after it then differ too. So each quantised
tensor is compared alone, computed by Throng from ONNX Runtime's quantised tensors before it. It may
be off by one step, and the outputs must then match. The exit status is 1 if they do not.
"""

import argparse
import json
import logging
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime  # type: ignore[import-untyped]
from conformance import Array, Evaluator
from onnx import helper, version_converter
from onnxruntime import quantization

Row = dict[str, Array]
Quantizer = Callable[[Path, Path], None]

ROWS = 8
TOLERANCE = 1e-4
# Scales for each channel came with this opset.
OLDEST_OPSET = 13
QUANTIZED_TYPES = (np.uint8, np.int8, np.uint16, np.int16)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, rows: list[Row]) -> None:
        self.rows = iter(rows)

    def get_next(self) -> Row | None:
        return next(self.rows, None)


def quantizers(rows: list[Row]) -> Iterator[tuple[str, Quantizer]]:
    # Without VNNI, ONNX Runtime's own sums saturate unless signed weights have 7 bits.
    dynamic = partial(quantization.quantize_dynamic, reduce_range=True)
    static = partial(quantization.quantize_static, reduce_range=True)
    unsigned = quantization.QuantType.QUInt8
    yield "dynamic", dynamic
    yield "dynamic, by channel", partial(dynamic, per_channel=True)
    yield "static", partial(static, calibration_data_reader=Calibration(rows))
    by_channel = partial(static, per_channel=True, activation_type=unsigned)
    yield "static, by channel", partial(by_channel, calibration_data_reader=Calibration(rows))
    operators = partial(by_channel, quant_format=quantization.QuantFormat.QOperator)
    yield "static, as operators", partial(operators, calibration_data_reader=Calibration(rows))


def read_rows(model: onnx.ModelProto, path: Path) -> list[Row]:
    cases = json.loads(path.with_suffix(".cases.json").read_text())["inputs"]
    rows: list[Row] = [{} for _ in next(iter(cases.values()))[:ROWS]]
    for declared in model.graph.input:
        tensor = declared.type.tensor_type
        shape = [max(dim.dim_value, 1) for dim in tensor.shape.dim]
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        for row, values in zip(rows, cases.get(declared.name, []), strict=False):
            row[declared.name] = np.array(values, dtype).reshape(shape)
    return rows


def turn_noise_off(graph: onnx.GraphProto) -> None:
    """Make the random operators that policies use give what they do in greedy mode."""
    for node in graph.node:
        if node.op_type == "RandomNormalLike":
            node.op_type = "Sub"
            node.input.append(node.input[0])
            del node.attribute[:]
        elif node.op_type == "Multinomial":
            node.op_type = "ArgMax"
            del node.attribute[:]
            node.attribute.append(helper.make_attribute("axis", 1))


def computed_tensors(graph: onnx.GraphProto) -> set[str]:
    """The tensors whose values depend on the inputs."""
    inputs = {declared.name for declared in graph.input}
    varying = set(inputs)
    for node in graph.node:
        if node.op_type != "Shape" and varying.intersection(node.input):
            varying.update(filter(None, node.output))
    return varying - inputs


def run_reference(model: onnx.ModelProto, rows: list[Row]) -> list[Row]:
    """Every tensor of the graph for each row, with each operator run as the file has it."""
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    turn_noise_off(exposed.graph)
    names = [name for node in model.graph.node for name in node.output if name]
    del exposed.graph.output[:]
    exposed.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(exposed.SerializeToString(), options)
    return [row | dict(zip(names, session.run(names, row), strict=True)) for row in rows]


def cut_at(model: onnx.ModelProto, tensors: Row) -> onnx.ModelProto:
    """The model in which each of `tensors` is an output, and is read from an input of its name."""
    cut = onnx.ModelProto()
    cut.CopyFrom(model)
    for node in cut.graph.node:
        node.input[:] = [f"given {name}" if name in tensors else name for name in node.input]
    for name, values in tensors.items():
        element = helper.np_dtype_to_tensor_dtype(values.dtype)
        given = helper.make_tensor_value_info(f"given {name}", element, values.shape)
        cut.graph.input.append(given)
        cut.graph.output.append(helper.make_empty_tensor_value_info(name))
    return cut


def run_throng(evaluator: Evaluator, model: onnx.ModelProto, row: Row) -> list[Row]:
    """The outputs for one row, in each way that Throng can run."""
    inputs = [row.get(declared.name.removeprefix("given ")) for declared in model.graph.input]
    answer = evaluator.ask(model, [values for values in inputs if values is not None])
    if "error" in answer:
        sys.exit(answer["error"])
    names = list(dict.fromkeys(declared.name for declared in model.graph.output))

    def floats(tensor: dict[str, Any]) -> Array:
        return np.array(tensor["values"], np.uint32).view(np.float32)

    return [dict(zip(names, map(floats, run), strict=True)) for run in answer["runs"]]


def error(found: Array, expected: Array) -> float:
    wanted = expected.astype(np.float64).ravel()
    return float(np.max(np.abs(found - wanted) / (1 + np.abs(wanted)), initial=0))


@dataclass
class Differences:
    steps: float = 0
    """The most by which a quantised value differs."""
    output: float = 0
    """The largest error of an output, given ONNX Runtime's quantised tensors."""
    end_to_end: float = 0
    """The largest error of an output, when Throng runs the whole file."""

    def are_allowed(self) -> bool:
        return self.steps <= 1 and self.output <= TOLERANCE


def compare(evaluator: Evaluator, model: onnx.ModelProto, rows: list[Row]) -> Differences:
    worst = Differences()
    computed = computed_tensors(model.graph)
    outputs = [declared.name for declared in model.graph.output if declared.name in computed]
    for tensors in run_reference(model, rows):
        quantized = {
            name: values
            for name, values in tensors.items()
            if name in computed and values.dtype in QUANTIZED_TYPES
        }
        for found in run_throng(evaluator, cut_at(model, quantized), tensors):
            steps = [np.abs(found[name] - q.ravel()).max() for name, q in quantized.items()]
            worst.steps = np.max([worst.steps, *steps])
            worst.output = np.max([worst.output, *(error(found[n], tensors[n]) for n in outputs)])
        for found in run_throng(evaluator, model, tensors):
            errors = [error(found[name], tensors[name]) for name in outputs]
            worst.end_to_end = np.max([worst.end_to_end, *errors])
    return worst


def check(evaluator: Evaluator, path: Path, scratch: Path) -> bool:
    model = onnx.load(path)
    if model.opset_import[0].version < OLDEST_OPSET:
        model = version_converter.convert_version(model, OLDEST_OPSET)
    rows = read_rows(model, path)
    original, result = scratch / "original.onnx", scratch / "quantized.onnx"
    onnx.save(model, original)
    passed = True
    for way, quantize in quantizers(rows):
        quantize(original, result)
        worst = compare(evaluator, onnx.load(result), rows)
        passed &= worst.are_allowed()
        print(
            f"{'ok' if worst.are_allowed() else 'FAILED':6} {path.name}, {way}: "
            f"{worst.steps:.0f} steps, outputs {worst.output:.0e}, "
            f"end to end {worst.end_to_end:.0e}"
        )
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("evaluate", type=Path, help="the built `evaluate` example")
    parser.add_argument("models", type=Path, nargs="+")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    onnxruntime.set_default_logger_severity(3)
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen([arguments.evaluate], stdin=pipe, stdout=pipe, text=True) as process,
    ):
        evaluator = Evaluator(process, Path(scratch))
        passed = [check(evaluator, path, Path(scratch)) for path in arguments.models]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
