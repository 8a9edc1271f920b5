"""Fit the default policy of the `balance` scene to its scripted controller.

    pip install numpy onnx
    python scenes/tools/fit_balance.py

It writes scenes/src/balance/balance.onnx, an 8-32-32-2 network in ML-Agents' export format.
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Floats = NDArray[np.float64]

SIZES = (8, 32, 32, 2)
# An observation is the tilt about Z and X, then the ball's offset and velocity.
MEAN = np.array([0, 0, 0, 3, 0, 0, 0, 0], np.float64)
SPREAD = np.array([0.08, 0.08, 1.0, 0.5, 1.0, 0.8, 1.5, 0.8])
# ML-Agents divides its network's output by this to get an action.
ACTION_RANGE = 3.0
NOISE = 0.1
STEPS = 12_000


def controller(rows: Floats) -> Floats:
    """The law in scenes/src/balance/mod.rs."""
    wanted = 0.06 * rows[:, [2, 4]] + 0.11 * rows[:, [5, 7]]
    return np.clip(4 * (wanted * [1, -1] - rows[:, :2]), -1, 1)


def gradients(
    parameters: list[Floats], inputs: Floats, targets: Floats
) -> tuple[float, list[Floats]]:
    """The mean squared error and its gradients. Parameters alternate between weights and biases."""
    layer_inputs, slopes = [inputs], []
    for weights, bias in zip(parameters[:-2:2], parameters[1:-2:2], strict=True):
        total = layer_inputs[-1] @ weights + bias
        gate = 1 / (1 + np.exp(-total))
        layer_inputs.append(total * gate)
        slopes.append(gate * (1 + total * (1 - gate)))
    error = layer_inputs[-1] @ parameters[-2] + parameters[-1] - targets
    flow = error / len(inputs)
    found: list[Floats] = []
    for layer in reversed(range(len(layer_inputs))):
        found = [layer_inputs[layer].T @ flow, flow.sum(axis=0), *found]
        if layer:
            flow = flow @ parameters[2 * layer].T * slopes[layer - 1]
    return float(np.mean(error**2)), found


def fit() -> list[Floats]:
    rng = np.random.default_rng(0)
    parameters: list[Floats] = []
    for inputs, outputs in pairwise(SIZES):
        parameters += [rng.normal(0, inputs**-0.5, (inputs, outputs)), np.zeros(outputs)]
    means = [np.zeros_like(parameter) for parameter in parameters]
    squares = [np.zeros_like(parameter) for parameter in parameters]
    for step in range(STEPS):
        standard = rng.normal(0, 1, (256, SIZES[0]))
        loss, found = gradients(
            parameters, standard, ACTION_RANGE * controller(MEAN + SPREAD * standard)
        )
        for parameter, gradient, mean, square in zip(
            parameters, found, means, squares, strict=True
        ):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            parameter -= 3e-3 * (1 - step / STEPS) * mean / (np.sqrt(square) + 1e-8)
    print(f"root mean square error of an action: {loss**0.5 / ACTION_RANGE:.4f}")
    return parameters


def export(parameters: list[Floats]) -> onnx.ModelProto:
    tensors = {
        "mean": MEAN,
        "spread": SPREAD,
        "noise_scale": np.array(NOISE),
        "action_range": np.array(ACTION_RANGE),
        "version_number": np.array([3]),
        "memory_size": np.array([0]),
        "continuous_action_output_shape": np.array([SIZES[-1]]),
    }
    nodes = [
        helper.make_node("Sub", ["obs_0", "mean"], ["centred"]),
        helper.make_node("Div", ["centred", "spread"], ["standard"]),
        helper.make_node("Clip", ["standard"], ["input_0"], min=-5.0, max=5.0),
    ]
    last = len(SIZES) - 2
    for layer in range(last + 1):
        tensors |= {
            f"weights_{layer}": parameters[2 * layer],
            f"bias_{layer}": parameters[2 * layer + 1],
        }
        nodes.append(
            helper.make_node(
                "Gemm", [f"input_{layer}", f"weights_{layer}", f"bias_{layer}"], [f"sum_{layer}"]
            )
        )
        if layer < last:
            nodes.append(helper.make_node("Sigmoid", [f"sum_{layer}"], [f"gate_{layer}"]))
            nodes.append(
                helper.make_node("Mul", [f"sum_{layer}", f"gate_{layer}"], [f"input_{layer + 1}"])
            )
    nodes += [
        helper.make_node("RandomNormalLike", [f"sum_{last}"], ["normal"], dtype=TensorProto.FLOAT),
        helper.make_node("Mul", ["normal", "noise_scale"], ["noise"]),
        helper.make_node("Add", [f"sum_{last}", "noise"], ["sample"]),
        helper.make_node("Clip", ["sample"], ["clipped"], min=-ACTION_RANGE, max=ACTION_RANGE),
        helper.make_node("Div", ["clipped", "action_range"], ["continuous_actions"]),
    ]
    metadata = ("version_number", "memory_size", "continuous_action_output_shape")
    graph = helper.make_graph(
        nodes,
        "balance",
        [helper.make_tensor_value_info("obs_0", TensorProto.FLOAT, ["batch", SIZES[0]])],
        [
            helper.make_tensor_value_info(
                "continuous_actions", TensorProto.FLOAT, ["batch", SIZES[-1]]
            )
        ]
        + [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in metadata],
        [
            numpy_helper.from_array(values.astype(np.float32), name)
            for name, values in tensors.items()
        ],
    )
    return helper.make_model(graph, ir_version=4, opset_imports=[helper.make_opsetid("", 9)])


if __name__ == "__main__":
    model = export(fit())
    onnx.checker.check_model(model)
    onnx.save(model, Path(__file__).parents[1] / "src/balance/balance.onnx")
