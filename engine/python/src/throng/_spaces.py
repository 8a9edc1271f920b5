"""A behaviour's Gymnasium spaces, and the way between their values and its rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from throng._batch import Actions, Flags, Floats, Spec

BRANCHES_ATTRIBUTE = "throng_branches"


def observation_space(spec: Spec, by_field: bool) -> spaces.Space[Any]:
    def box(shape: tuple[int, ...]) -> spaces.Box:
        return spaces.Box(-np.inf, np.inf, shape, np.float32)

    if by_field:
        # Pairs keep the row's order, where a dict would be sorted.
        return spaces.Dict([(name, box(shape)) for name, shape in spec.fields.items()])
    return box((spec.width,))


def is_hybrid(spec: Spec) -> bool:
    return spec.continuous > 0 and len(spec.branches) > 0


def unit_box(width: int) -> spaces.Box:
    return spaces.Box(-1.0, 1.0, (width,), np.float32)


def box_with_scores(spec: Spec) -> spaces.Box:
    """The continuous actions, and then a score for each choice."""
    box = unit_box(spec.continuous + sum(spec.branches))
    # A saved model keeps its action space, so this tells a later export which values are scores.
    setattr(box, BRANCHES_ATTRIBUTE, tuple(spec.branches))
    return box


def scored_branches(box: spaces.Box) -> tuple[int, ...]:
    """The branches whose scores end a `box_with_scores`. Any other box has none."""
    return getattr(box, BRANCHES_ATTRIBUTE, ())


def action_space(spec: Spec) -> spaces.Space[Any]:
    if not spec.branches:
        return unit_box(spec.continuous)
    discrete: spaces.Space[Any] = spaces.MultiDiscrete(list(spec.branches))
    if len(spec.branches) == 1:
        discrete = spaces.Discrete(spec.branches[0])
    if spec.continuous == 0:
        return discrete
    return spaces.Dict(continuous=unit_box(spec.continuous), discrete=discrete)


def actions(spec: Spec, values: Any) -> Actions:
    """From a batch of `action_space`'s values."""
    if not is_hybrid(spec):
        return Actions(discrete=values) if spec.branches else Actions(continuous=values)
    if not isinstance(values, Mapping) or set(values) != {"continuous", "discrete"}:
        raise ValueError(f"`{spec.name}` takes a dict with the keys `continuous` and `discrete`")
    return Actions(continuous=values["continuous"], discrete=values["discrete"])


def actions_from_scores(spec: Spec, values: NDArray[Any], masks: Flags) -> Actions:
    """From the continuous actions and then a score for each choice. The best allowed one wins."""
    shape = (len(masks), spec.continuous + masks.shape[1])
    if values.shape != shape:
        raise ValueError(f"`{spec.name}` takes actions of shape {shape}, not {values.shape}")
    scores: Floats = np.where(masks, values[:, spec.continuous :], -np.inf)
    branches = np.split(scores, np.cumsum(spec.branches[:-1], dtype=np.intp), axis=1)
    choices = np.stack([branch.argmax(axis=1) for branch in branches], axis=1)
    return Actions(continuous=values[:, : spec.continuous], discrete=choices)
