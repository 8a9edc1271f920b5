"""Run the single-operator cases of the `onnx` package for the operators that Throng supports.

    pip install onnx
    cargo build -p throng-policies --example evaluate
    python policies/tools/conformance.py target/debug/examples/evaluate

docs/operators.md says which operators are supported and which forms are refused. The exit status
is 1 if a case differs or is refused in a way that the page does not list.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper
from onnx.backend.test.case import node
from onnx.backend.test.case.test_case import TestCase

PAGE = Path(__file__).parents[2] / "docs" / "operators.md"
# Their references hold one particular stream of random numbers.
RANDOM = {"Bernoulli", "Multinomial"} | {
    f"Random{kind}{like}" for kind in ("Normal", "Uniform") for like in ("", "Like")
}
# Throng computes in f32, so a reference that was rounded to fewer bits is off by its own rounding.
COARSE = {"float16": 4e-3, "bfloat16": 3e-2}
EXACT_INTEGERS = 2**24
# A case has the opset in which its operator last changed, so any later one means the same.
OLDEST_OPSET = 9

Array = NDArray[Any]


def table(heading: str) -> list[list[str]]:
    """The cells of the table under a heading of the page."""
    section = PAGE.read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("|")][2:]


def quoted(cell: str) -> list[str]:
    return re.findall(r"`([^`]+)`", cell)


def operators_of(graph: onnx.GraphProto) -> Iterator[str]:
    for item in graph.node:
        yield item.op_type if item.domain in ("", "ai.onnx") else f"{item.domain}.{item.op_type}"
        for attribute in item.attribute:
            yield from operators_of(attribute.g)


def as_array(value: object) -> Array:
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.array(value)


def with_constants(case: TestCase, inputs: list[Array], observed: int) -> onnx.ModelProto:
    """The case's model, with all but the first `observed` inputs stored as weights."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    model.opset_import[0].version = max(model.opset_import[0].version, OLDEST_OPSET)
    for index, (declared, values) in enumerate(zip(model.graph.input, inputs, strict=True)):
        if index >= observed or values.size == 0:
            model.graph.initializer.append(numpy_helper.from_array(values, declared.name))
        else:
            shape = declared.type.tensor_type.shape
            shape.Clear()
            shape.dim.extend(onnx.TensorShapeProto.Dimension(dim_value=n) for n in values.shape)
    return model


def difference(case: TestCase, run: list[dict[str, Any]], expected: list[Array]) -> str | None:
    for index, (tensor, reference) in enumerate(zip(run, expected, strict=True)):
        if tuple(tensor["shape"]) != reference.shape:
            return f"output {index} has shape {tensor['shape']}, not {list(reference.shape)}"
        found = np.array(tensor["values"], np.uint32).view(np.float32)
        wanted = reference.astype(np.float32).ravel()
        coarse = COARSE.get(reference.dtype.name, 0.0)
        relative = max(case.rtol, coarse) if reference.dtype.kind in "fV" else 0.0
        absolute = max(case.atol, 1e-6, coarse) if relative else 0.0
        close = np.isclose(found, wanted, relative, absolute, equal_nan=True)
        if not close.all():
            at = int(close.argmin())
            return f"output {index}, value {at}: {found[at]} should be {wanted[at]}"
    return None


def out_of_scope(case: TestCase, operators: set[str], tensors: list[Array]) -> str | None:
    if operators & RANDOM:
        return "the reference is one random draw"
    integers = [values for values in tensors if values.dtype.kind in "iu" and values.size]
    if "Slice" not in operators and any(
        np.abs(values.astype(np.float64)).max() > EXACT_INTEGERS for values in integers
    ):
        return "integers beyond 2^24"
    return None


class Evaluator:
    """The `evaluate` example, running as a child process."""

    def __init__(self, process: "subprocess.Popen[str]", scratch: Path) -> None:
        self.process = process
        self.path = scratch / "case.onnx"

    def ask(self, model: onnx.ModelProto, inputs: list[Array]) -> dict[str, Any]:
        assert self.process.stdin and self.process.stdout
        self.path.write_bytes(model.SerializeToString())
        numbers = [values for values in inputs if values.dtype.kind not in "OUS"]
        row = np.concatenate([np.zeros(0), *(v.astype(np.float32).ravel() for v in numbers)])
        bits = row.astype(np.float32).view(np.uint32).tolist()
        print(json.dumps({"model": str(self.path), "inputs": bits}), file=self.process.stdin)
        self.process.stdin.flush()
        answer: dict[str, Any] = json.loads(
            self.process.stdout.readline() or sys.exit("it crashed")
        )
        return answer


def judge(case: TestCase, evaluator: Evaluator, refusals: list[str]) -> tuple[str, str]:
    """A verdict and its reason. The case runs with all, one and none of its inputs observed."""
    assert case.model and case.data_sets
    graph = case.model.graph
    if not all(value.type.HasField("tensor_type") for value in [*graph.input, *graph.output]):
        return "skipped", "a graph input or output is not a tensor"
    inputs, expected = ([as_array(value) for value in side] for side in case.data_sets[0])
    if reason := out_of_scope(case, set(operators_of(graph)), inputs + expected):
        return "skipped", reason
    verdicts = []
    for observed in sorted({len(inputs), min(1, len(inputs)), 0}):
        answer = evaluator.ask(with_constants(case, inputs, observed), inputs[:observed])
        if "error" in answer:
            listed = next((text for text in refusals if text in answer["error"]), None)
            if listed is None:
                return "failed", f"undocumented refusal: {answer['error']}"
            verdicts.append(("refused", listed))
            continue
        for run in answer["runs"]:
            if wrong := difference(case, run, expected):
                return "failed", f"with {observed} inputs observed, {wrong}"
        verdicts.append(("passed", ""))
    return min(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("evaluate", type=Path, help="the built `evaluate` example")
    binary = parser.parse_args().evaluate
    supported = {name for row in table("Supported") for name in quoted(row[1])}
    refusals = [text for row in table("Refused forms") for text in quoted(row[1])]
    differences = {name for row in table("Known differences") for name in quoted(row[1])}
    warnings.simplefilter("ignore")
    # A case named `expanded` replaces its operator by a graph of others.
    cases = [
        case
        for case in node.collect_testcases()
        if case.model
        and "_expanded" not in case.name
        and set(operators_of(case.model.graph)) <= supported
    ]
    counts: Counter[tuple[str, str]] = Counter()
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen([binary], stdin=pipe, stdout=pipe, text=True) as process,
    ):
        evaluator = Evaluator(process, Path(scratch))
        for case in cases:
            verdict, reason = judge(case, evaluator, refusals)
            if case.name in differences:
                # A listed difference that no longer exists is a mistake in the page.
                verdict = "differs as documented" if verdict == "failed" else "failed"
                reason = "" if verdict != "failed" else "it is listed as a difference, but is none"
            if verdict == "failed":
                print(f"{case.name}: {reason}")
            counts[verdict, "" if verdict == "failed" else reason] += 1
    print(f"{len(cases)} cases of onnx {onnx.__version__}, for {len(supported)} operators")
    for (verdict, reason), count in sorted(counts.items()):
        print(f"{count:6} {verdict} {reason}".rstrip())
    return int(counts["failed", ""] > 0 or counts["passed", ""] == 0)


if __name__ == "__main__":
    sys.exit(main())
