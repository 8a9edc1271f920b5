"""The manifest of an exported Stable-Baselines3 policy."""

import math
from typing import Any

from gymnasium import spaces

from throng._batch import Spec
from throng._spaces import is_hybrid, scored_branches

OUTPUT = "actions"


def manifest_text(
    inputs: dict[str, tuple[str | None, spaces.Box]],
    memory: dict[str, str],
    policy: Any,
    behavior: Spec | None,
) -> str:
    """`inputs` has each input's key and space, and `memory` the output that feeds each state."""
    actions = _actions(policy, behavior)
    lists = {
        "observations": [
            f"(input: {_quoted(name)}{_pinned(key, box, behavior)})"
            for name, (key, box) in inputs.items()
        ],
        "memory": [
            f"(input: {_quoted(name)}, output: {_quoted(output)})"
            for name, output in memory.items()
        ],
        "actions": [f"(output: {_quoted(OUTPUT)}, kind: {kind}{rest})" for kind, rest in actions],
    }
    # The lowest version that will do, so that older games load as many exports as they can.
    layout = behavior._layout if behavior else None
    version = 2 if layout or any(kind == "QValues" for kind, _ in actions) else 1
    lines = [f"version: {version}"]
    for key, items in lists.items():
        if items:
            lines.append(f"{key}: [" + "".join(f"\n        {item}," for item in items) + "\n    ]")
    if behavior is not None:
        lines += _timing(behavior)
    if layout:
        lines.append(f"layout: {layout}")
    return "(\n" + "".join(f"    {line},\n" for line in lines) + ")\n"


def _timing(behavior: Spec) -> list[str]:
    lines = []
    if behavior.period is not None and not behavior._is_period_imposed:
        lines.append(f"period: {behavior.period}")
    if behavior.latency is not None:
        lines.append(f"latency: {behavior.latency}")
    return lines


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


def _actions(policy: Any, behavior: Spec | None) -> list[tuple[str, str]]:
    """Each entry's kind, and the keys that follow it."""
    space = policy.action_space
    if isinstance(space, spaces.Discrete):
        kind = "QValues" if hasattr(policy, "q_net") else "Logits"
        return [(kind, f", branches: [{space.n}]")]
    if isinstance(space, spaces.MultiDiscrete):
        return [("Logits", f", branches: {space.nvec.flatten().tolist()}")]
    if not isinstance(space, spaces.Box):
        raise ValueError(f"the action space is {space}, and not a Box, Discrete or MultiDiscrete")  # noqa: TRY004
    width = math.prod(space.shape)
    if behavior is not None and is_hybrid(behavior):
        return _mixed_actions(behavior.continuous, behavior.branches)
    if branches := scored_branches(space):
        return _mixed_actions(width - sum(branches), branches)
    if behavior is None:
        # Only the game can say whether some of these are the scores of choices.
        return [("Auto", "")]
    return [("Values", "")]


def _mixed_actions(continuous: int, branches: tuple[int, ...]) -> list[tuple[str, str]]:
    """In training the best allowed score always won, so the scores must not be sampled."""
    end = continuous + sum(branches)
    return [
        ("Values", f", columns: (0, {continuous})"),
        ("QValues", f", columns: ({continuous}, {end}), branches: {list(branches)}"),
    ]


def _quoted(text: str) -> str:
    """As a RON string."""
    plain = (it if it.isprintable() and it not in '"\\' else f"\\u{{{ord(it):x}}}" for it in text)
    return f'"{"".join(plain)}"'
