"""What a game gives on each step, and what it takes back. Every array has a row for each agent."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]


@dataclass(frozen=True, kw_only=True)
class Spec:
    """What a behaviour observes and does, and when."""

    name: str
    fields: Mapping[str, tuple[int, ...]]
    """The shape of each field, in the order of the row's columns."""
    continuous: int
    """The number of continuous actions."""
    branches: tuple[int, ...]
    """The number of choices in each discrete branch."""
    period: int | None
    """Ticks between an agent's decisions, or `None` if it decides on request."""
    latency: int
    """Ticks until an action lands."""
    _is_period_imposed: bool = field(default=False, compare=False, repr=False)
    """An environment chose the period, for a behaviour that decides on request in play."""
    _layout: str | None = field(default=None, compare=False, repr=False)
    """What its columns mean, as the RON for a manifest's `layout`, if the game describes them."""

    @functools.cached_property
    def width(self) -> int:
        """The floats in a row of observations."""
        return sum(map(math.prod, self.fields.values()))

    def split(self, observations: Floats) -> dict[str, Floats]:
        """Views of each field, in its own shape, of one row or of many."""
        views, start = {}, 0
        for name, shape in self.fields.items():
            end = start + math.prod(shape)
            views[name] = observations[..., start:end].reshape(*observations.shape[:-1], *shape)
            start = end
        return views


@dataclass(frozen=True, kw_only=True, eq=False)
class Rows:
    ids: NDArray[np.uint64]
    """The agents' ids."""
    groups: NDArray[np.uint32]
    """Their groups, or 0 for none."""
    teams: NDArray[np.uint16]
    observations: Floats
    """`[rows, spec.width]`."""
    rewards: Floats
    """What each agent has earned since its last row."""
    group_rewards: Floats
    """What its group has earned since then."""

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True, kw_only=True, eq=False)
class Decisions(Rows):
    """The agents that wait for an action."""

    first: Flags
    """Whether the row is its episode's first. Its rewards are then 0."""
    masks: Flags
    """`[rows, sum(spec.branches)]`: the choices that are allowed, branch after branch."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Terminals(Rows):
    """The episodes that have finished since the last step. They come before its decisions."""

    interrupted: Flags
    """Whether the episode was cut off, and did not reach a final state."""
    seen: Flags
    """Whether the trainer gave it any action. A very short episode gets none."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Batch:
    """One behaviour's rows on one step. The arrays are yours: no later step writes to them."""

    decisions: Decisions
    terminals: Terminals


@dataclass(frozen=True, kw_only=True, eq=False)
class Actions:
    """The answer to a batch's decisions, row for row. One row alone is given to every agent."""

    continuous: ArrayLike | None = None
    """`[rows, spec.continuous]`."""
    discrete: ArrayLike | None = None
    """`[rows, len(spec.branches)]`: the choice in each branch."""
    declined: ArrayLike | None = None
    """`[rows]`: true to land no action. The agent's next row is as if this one had not been."""
