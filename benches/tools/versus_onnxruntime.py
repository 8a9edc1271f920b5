"""Time Throng against ONNX Runtime on one thread, side by side.

    pip install numpy onnx onnxruntime
    python benches/tools/versus_onnxruntime.py target/release/throng MODEL.onnx...

Both go from observations to sampled actions. ONNX Runtime gets I/O binding, full optimisation and
a graph cut down to those outputs. Rounds alternate, and each cell is the median over the rounds.
"""

import json
import statistics
import subprocess
import sys
import time

import numpy as np
import onnx
import onnxruntime as ort

BATCHES = (1, 7, 64, 1024)
ROUNDS = 7
SECONDS_PER_CELL = 0.4
ACTIONS = ("continuous_actions", "discrete_actions")


def open_session(path: str) -> ort.InferenceSession:
    model = onnx.load(path)
    kept = [output for output in model.graph.output if output.name in ACTIONS]
    needed = {output.name for output in kept}
    nodes = []
    for node in reversed(model.graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            nodes.append(node)
    graph = onnx.helper.make_graph(nodes[::-1], "actions", model.graph.input, kept, model.graph.initializer)
    model.graph.CopyFrom(graph)
    options = ort.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return ort.InferenceSession(model.SerializeToString(), options)


def time_session(session: ort.InferenceSession, rows: int) -> float:
    rng = np.random.default_rng(0)
    inputs = {}
    for spec in session.get_inputs():
        shape = (rows, *spec.shape[1:])
        values = np.ones(shape) if spec.name == "action_masks" else rng.uniform(-1, 1, shape)
        inputs[spec.name] = values.astype(np.float32)
    binding = session.io_binding()
    for name, values in inputs.items():
        binding.bind_cpu_input(name, values)
    outputs = [ort.OrtValue.ortvalue_from_numpy(values) for values in session.run(None, inputs)]
    for spec, buffer in zip(session.get_outputs(), outputs, strict=True):
        binding.bind_ortvalue_output(spec.name, buffer)
    times = []
    deadline = time.perf_counter() + SECONDS_PER_CELL
    while (start := time.perf_counter()) < deadline:
        session.run_with_iobinding(binding)
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


def time_throng(binary: str, path: str, rows: int) -> float:
    printed = subprocess.check_output([binary, "profile", path, "--batch", str(rows), "--json"])
    return float(json.loads(printed)["batches"][0]["median_us"])


def main(binary: str, paths: list[str]) -> None:
    print(f"{'model':<24}{'rows':>6}{'Throng µs':>12}{'ONNX Runtime µs':>17}{'ratio':>8}")
    for path in paths:
        session = open_session(path)
        for rows in BATCHES:
            rounds = [(time_throng(binary, path, rows), time_session(session, rows)) for _ in range(ROUNDS)]
            ours, theirs = (statistics.median(times) for times in zip(*rounds, strict=True))
            name = path.rsplit("/", 1)[-1]
            print(f"{name:<24}{rows:>6}{ours:>12.1f}{theirs:>17.1f}{theirs / ours:>8.2f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
