"""Exports a Stable-Baselines3 policy: an ONNX file, its manifest and its reference cases."""

import copy
import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecNormalize

from throng._actor import Actor, moments, tensor
from throng._batch import Spec
from throng._command import PathLike
from throng._manifest import OUTPUT, manifest_text
from throng._staging import staging

CASES = 16
LSTM_MEMORY = {"h_in": "h_out", "c_in": "c_out"}

Boxes = dict[str | None, spaces.Box]
Arrays = list[NDArray[Any]]


def export(
    model: BaseAlgorithm,
    path: PathLike,
    *,
    normalizer: VecNormalize | None = None,
    behavior: Spec | None = None,
) -> Path:
    """Writes `NAME.onnx`, `NAME.manifest.ron` and `NAME.cases.json`, and returns the first.

    The graph takes raw observations. It gives the deterministic continuous actions, or the logits
    or Q-values of discrete ones. The model is left as it was, so a callback can export while it
    trains.

    Args:
        model: PPO, A2C, SAC, TD3, DDPG, DQN, MaskablePPO or RecurrentPPO, observing a `Box` or a
            `Dict` of them.
        path: The ONNX file.
        normalizer: By default, the `VecNormalize` of the model's environment, if it has one.
        behavior: By default, that of the model's environment, if that is Throng's. The manifest
            then pins its fields, and records what they mean, its period and its latency.
    """
    path = Path(path)
    if path.suffix != ".onnx":
        raise ValueError(f"the name of `{path}` must end in `.onnx`")
    normalizer = normalizer or model.get_vec_normalize_env()
    behavior = behavior or _behavior_of(model)
    boxes = _boxes(model, normalizer)
    names = ["obs" if key is None else f"obs_{at}" for at, key in enumerate(boxes)]
    memory = LSTM_MEMORY if hasattr(model.policy, "lstm_actor") else {}
    manifest = manifest_text(dict(zip(names, boxes.items())), memory, model.policy, behavior)
    input_names = [*names, *memory]
    output_names = [OUTPUT, *memory.values()]

    actor = Actor(_copy_of_policy(model), list(boxes), normalizer).eval()
    rows = {key: _rows(box, moments(normalizer, key)) for key, box in boxes.items()}
    states = _states(actor.policy.lstm_actor) if memory else []
    actions, *next_states = _answers(actor, rows, states)
    cases = {
        "inputs": _named_rows(input_names, list(rows.values()), states),
        "outputs": _named_rows(output_names, [actions], next_states),
    }
    one_agent = [values[:1] for values in rows.values()] + [state[:, :1] for state in states]

    with staging(path, (".cases.json", ".manifest.ron", ".onnx")) as staged:
        _write_graph(actor, tuple(map(tensor, one_agent)), input_names, output_names, staged)
        staged.with_suffix(".manifest.ron").write_text(manifest, encoding="utf-8")
        staged.with_suffix(".cases.json").write_text(json.dumps(cases), encoding="utf-8")
    return path


def _behavior_of(model: BaseAlgorithm) -> Spec | None:
    env = model.get_env()
    found = env.get_attr("behavior", 0)[0] if env and env.has_attr("behavior") else None
    return found if isinstance(found, Spec) else None


def _copy_of_policy(model: BaseAlgorithm) -> Any:
    """On the CPU. A distribution holds tensors that cannot be copied, and the optimiser is not needed."""
    shared: dict[int, Any] = {}
    for module in model.policy.modules():
        for name in ("optimizer", "action_dist"):
            held = getattr(module, name, None)
            if isinstance(held, torch.optim.Optimizer):
                shared[id(held)] = None
            elif held is not None:
                shared[id(held)] = copy.copy(held)
    return copy.deepcopy(model.policy, shared).cpu()


def _boxes(model: BaseAlgorithm, normalizer: VecNormalize | None) -> Boxes:
    space = model.observation_space
    parts: dict[Any, Any] = dict(space.spaces) if isinstance(space, spaces.Dict) else {None: space}
    if not all(isinstance(part, spaces.Box) for part in parts.values()):
        raise ValueError(f"the observation space is {space}, and not a Box or a Dict of them")
    for key, box in parts.items():
        if (found := moments(normalizer, key)) and found[0].shape != box.shape:
            raise ValueError(
                f"the normaliser is for the shape {found[0].shape}, but the policy takes {box.shape}"
            )
    return parts


def _rows(box: spaces.Box, seen: tuple[Any, Any] | None) -> NDArray[Any]:
    """Like those of training, with a few beyond the normaliser's clip."""
    random, shape = np.random.default_rng(0), (CASES, *box.shape)
    if box.dtype == np.uint8:
        return random.integers(0, 256, shape, np.uint8).clip(box.low, box.high)
    mean, deviation = seen or (0.0, 1.0)
    spread = random.standard_normal(shape)
    spread[-2:] *= 8 if seen else 1
    spread *= deviation
    return np.asarray(np.clip(mean + spread, box.low, box.high), np.float32)


def _states(lstm: torch.nn.LSTM) -> Arrays:
    """Not zeros, so that the cases notice if a state is dropped or the two are swapped."""
    shape = (2, lstm.num_layers, CASES, lstm.hidden_size)
    return list(np.random.default_rng(1).uniform(-1, 1, shape).astype(np.float32))


def _answers(actor: Actor, rows: dict[str | None, NDArray[Any]], states: Arrays) -> Arrays:
    """The actions and the next states. Where it can, the library answers, which tests `Actor`."""
    inputs = map(tensor, [*rows.values(), *states])
    actions = actor(*inputs)[0].detach().numpy()
    if not np.isfinite(actions).all():
        raise ValueError("the policy's actions are not finite: its training has diverged")
    raw: Any = rows.get(None, rows)
    seen = actor.normalizer.normalize_obs(raw) if actor.normalizer else raw
    predicted, next_states = actor.policy.predict(seen, tuple(states) or None, deterministic=True)
    if isinstance(actor.policy.action_space, spaces.Box):
        actions = predicted
    elif actions.dtype.kind != "f":
        raise ValueError(f"a {type(actor.policy).__name__} gives no score for each choice")
    return [actions, *(next_states or ())]


def _named_rows(names: list[str], values: Arrays, states: Arrays) -> dict[str, Any]:
    """One flat list for each case. A state has its cases on its second axis."""
    tensors = values + [state.swapaxes(0, 1) for state in states]
    return {name: rows.reshape(CASES, -1).tolist() for name, rows in zip(names, tensors)}


def _write_graph(
    actor: Actor, row: tuple[torch.Tensor, ...], inputs: list[str], outputs: list[str], path: Path
) -> None:
    # Checks of a distribution's arguments branch on data, which a graph cannot.
    distribution = torch.distributions.Distribution
    validates = distribution._validate_args
    distribution.set_default_validate_args(False)
    try:
        with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
            # PyTorch warns of a cache in its own LSTM, which the user can do nothing about.
            warnings.filterwarnings("ignore", message=r"The tensor attributes .*\._flat_weights")
            program: Any = torch.onnx.export(
                actor, row, input_names=inputs, output_names=outputs, dynamo=True, verbose=False
            )
    finally:
        distribution.set_default_validate_args(validates)
    # These hold stack traces, and a game should not ship the paths of the machine that trained it.
    for node in program.model.graph:
        node.metadata_props.clear()
    program.save(path, external_data=False)
