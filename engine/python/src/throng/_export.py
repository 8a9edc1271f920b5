"""Exports a Stable-Baselines3 policy: an ONNX file, its manifest and its reference cases."""

import copy
import json
import math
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
from throng._spaces import is_hybrid
from throng._staging import staging

CASES = 16
OUTPUT = "actions"

Boxes = dict[str | None, spaces.Box]


def export(
    model: BaseAlgorithm,
    path: PathLike,
    *,
    normalizer: VecNormalize | None = None,
    behavior: Spec | None = None,
) -> Path:
    """Writes `NAME.onnx`, `NAME.manifest.ron` and `NAME.cases.json`, and returns the first.

    The graph takes raw observations. It gives the deterministic continuous actions, or the logits
    of discrete ones. The model is left as it was, so a callback can export while it trains.

    Args:
        model: PPO, A2C, SAC, TD3, DDPG, DQN or MaskablePPO, observing a `Box` or a `Dict` of them.
        path: The ONNX file.
        normalizer: By default, the `VecNormalize` of the model's environment, if it has one.
        behavior: By default, that of the model's environment, if that is Throng's. The manifest
            then pins its fields, and records its period and latency.
    """
    path = Path(path)
    if path.suffix != ".onnx":
        raise ValueError(f"the name of `{path}` must end in `.onnx`")
    if hasattr(model.policy, "lstm_actor"):
        raise ValueError("a recurrent policy cannot be exported this way")
    normalizer = normalizer or model.get_vec_normalize_env()
    behavior = behavior or _behavior_of(model)
    boxes = _boxes(model, normalizer)
    names = ["obs" if key is None else f"obs_{at}" for at, key in enumerate(boxes)]
    manifest = _manifest(dict(zip(names, boxes.items())), model.action_space, behavior)

    actor = Actor(_copy_of_policy(model), list(boxes), normalizer).eval()
    rows = {key: _rows(box, moments(normalizer, key)) for key, box in boxes.items()}
    inputs = tuple(map(tensor, rows.values()))
    expected = actor(*inputs).detach().numpy()
    if not np.isfinite(expected).all():
        raise ValueError("the policy's actions are not finite: its training has diverged")
    if isinstance(model.action_space, spaces.Box):
        # The library's own answer, so that the cases also test `Actor`.
        raw: Any = rows.get(None, rows)
        seen = normalizer.normalize_obs(raw) if normalizer else raw
        expected, _ = actor.policy.predict(seen, deterministic=True)
    cases = {
        "inputs": {name: it.reshape(CASES, -1).tolist() for name, it in zip(names, rows.values())},
        "outputs": {OUTPUT: expected.reshape(CASES, -1).tolist()},
    }

    with staging(path, (".cases.json", ".manifest.ron", ".onnx")) as staged:
        _write_graph(actor, tuple(values[:1] for values in inputs), names, staged)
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


def _write_graph(actor: Actor, row: tuple[torch.Tensor, ...], names: list[str], path: Path) -> None:
    # Checks of a distribution's arguments branch on data, which a graph cannot.
    distribution = torch.distributions.Distribution
    validates = distribution._validate_args
    distribution.set_default_validate_args(False)
    try:
        with torch.random.fork_rng(devices=[]):
            program: Any = torch.onnx.export(
                actor, row, input_names=names, output_names=[OUTPUT], dynamo=True, verbose=False
            )
    finally:
        distribution.set_default_validate_args(validates)
    # These hold stack traces, and a game should not ship the paths of the machine that trained it.
    for node in program.model.graph:
        node.metadata_props.clear()
    program.save(path, external_data=False)


def _manifest(
    inputs: dict[str, tuple[str | None, spaces.Box]],
    action_space: spaces.Space[Any],
    behavior: Spec | None,
) -> str:
    observations = [
        f"(input: {_quoted(name)}{_pinned(key, box, behavior)})"
        for name, (key, box) in inputs.items()
    ]
    actions = [f"(output: {_quoted(OUTPUT)}, {it})" for it in _actions(action_space, behavior)]
    lines = ["version: 1"]
    for key, items in (("observations", observations), ("actions", actions)):
        lines.append(f"{key}: [" + "".join(f"\n        {item}," for item in items) + "\n    ]")
    timing = {"period": behavior.period, "latency": behavior.latency} if behavior else {}
    lines += [f"{key}: {ticks}" for key, ticks in timing.items() if ticks is not None]
    return "(\n" + "".join(f"    {line},\n" for line in lines) + ")\n"


def _pinned(key: str | None, box: spaces.Box, behavior: Spec | None) -> str:
    if behavior is None:
        return ""
    widths = {
        name: math.prod(shape) for name, shape in behavior.fields.items() if key in (None, name)
    }
    if sum(widths.values()) != math.prod(box.shape):
        raise ValueError(
            f"the policy takes {box.shape} for `{key or 'obs'}`, but the fields of "
            f"`{behavior.name}` are {dict(behavior.fields)}. Only `VecNormalize` goes into the "
            "graph: stack frames or change observations in the game"
        )
    return f", fields: [{', '.join(f'({_quoted(name)}, {it})' for name, it in widths.items())}]"


def _actions(space: spaces.Space[Any], behavior: Spec | None) -> list[str]:
    if isinstance(space, spaces.Discrete):
        return [f"kind: Logits, branches: [{space.n}]"]
    if isinstance(space, spaces.MultiDiscrete):
        return [f"kind: Logits, branches: {space.nvec.flatten().tolist()}"]
    if not isinstance(space, spaces.Box):
        raise ValueError(f"the action space is {space}, and not a Box, Discrete or MultiDiscrete")  # noqa: TRY004
    if behavior is None:
        # Only the game can say whether some of these are the scores of choices.
        return ["kind: Auto"]
    if not is_hybrid(behavior):
        return ["kind: Values"]
    split, branches = behavior.continuous, list(behavior.branches)
    return [
        f"kind: Values, columns: (0, {split})",
        f"kind: Logits, columns: ({split}, {split + sum(branches)}), branches: {branches}",
    ]


def _quoted(text: str) -> str:
    """As a RON string."""
    plain = (it if it.isprintable() and it not in '"\\' else f"\\u{{{ord(it):x}}}" for it in text)
    return f'"{"".join(plain)}"'
