"""Gives each agent of a behaviour a fixed seat, so that every step has one row for each."""

import dataclasses
import math
import time
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from throng import _spaces
from throng._batch import Actions, Batch, Decisions, Flags, Floats, Spec, Terminals
from throng._errors import GameError
from throng._game import Game
from throng._seed import default_seed
from throng._wire import checked

Places = NDArray[np.intp]
NOWHERE: Places = np.empty(0, np.intp)


class Step(NamedTuple):
    """A step as the same-step rule has it: a finished seat already shows its next episode."""

    observations: Floats
    rewards: Floats
    terminated: Flags
    truncated: Flags
    finished: Places
    final_observations: Floats


class Seats:
    """An agent that has no row on a step is idle: it repeats its last one, and earns nothing.
    A new agent takes the seat of one whose episode is over and which has not come back."""

    def __init__(
        self, scene: Any, behavior: str | None, by_field: bool, options: Mapping[str, Any]
    ) -> None:
        if not options.get("aligned", True) or options.get("max_decisions") is not None:
            raise ValueError(
                "all agents of a vector environment decide together, so it takes neither "
                "`aligned=False` nor `max_decisions`; `throng.Game` does"
            )
        if "max_episode_steps" in options:
            raise ValueError(
                "the game ends its own episodes, so give their limit among its `parameters` "
                "(`episode_ticks` in the built-in scenes) and not as `max_episode_steps`"
            )
        options = {**options, "aligned": True}
        if options.get("seed") is None:
            options["seed"] = default_seed(scene)
        self.first_seed: int | None = options["seed"]
        """The seed that the game was started with, unless its scene file gave it."""
        self.game = Game(scene, **options)
        try:
            self.spec = _choose(self.game.specs, behavior)
            if self.spec.period is None and options.get("period") is None:
                self.game.close()
                self.game = Game(scene, **{**options, "period": self.spec.latency or 1})
                spec = _choose(self.game.specs, behavior)
                self.spec = dataclasses.replace(spec, _is_period_imposed=True)
            self.count = len(self._until_ours(self.game._batches).decisions)
        except BaseException:
            self.game.close()
            raise
        self.by_field = by_field
        self.observation_space = _spaces.observation_space(self.spec, by_field)
        self.has_begun = False

    def reset(self, seed: int | None, options: Mapping[str, Any] | None) -> Floats:
        if unknown := set(options or ()) - {"parameters"}:
            raise ValueError(f"`reset` takes only the option `parameters`, not {sorted(unknown)}")
        self.has_begun = False
        self.game.set_parameters((options or {}).get("parameters", {}))
        rows = self._until_ours(self.game.reset(seed=seed)).decisions
        if len(rows) > self.count:
            raise self._overflow()
        empty = np.full(self.count - len(rows), np.iinfo(np.uint64).max, np.uint64)
        self.ids = np.concatenate([np.sort(rows.ids), empty])
        self._by_id: Places = np.arange(self.count)
        self.teams: NDArray[np.uint16] = np.zeros(self.count, np.uint16)
        self.masks: Flags = np.ones((self.count, sum(self.spec.branches)), np.bool_)
        self._observations: Floats = np.zeros((self.count, self.spec.width), np.float32)
        self._is_playing = np.zeros(self.count, np.bool_)
        self._seat(rows)
        self.has_begun = True
        return self._observations.copy()

    def step(self, actions: Actions, declined: Flags | None = None) -> Step:
        if not self.has_begun:
            raise RuntimeError("call `reset` before `step`")
        if declined is not None:
            actions = Actions(
                continuous=actions.continuous, discrete=actions.discrete, declined=declined
            )
        answer = checked(self.spec, self.count, actions)
        if not isinstance(self._places, slice):
            answer = answer.take(self._places)
        self._is_playing[self._places] |= ~answer.declined
        batch = self._until_ours(self.game._step({self.spec.name: answer}))
        try:
            return self._read(batch)
        except GameError:
            self.has_begun = False
            raise

    def present(self, observations: Floats) -> Any:
        """Rows as values of the observation space."""
        return self.spec.split(observations) if self.by_field else observations

    def _read(self, batch: Batch) -> Step:
        rows, ends = batch.decisions, batch.terminals
        rewards = np.zeros(self.count, np.float32)
        terminated, truncated = np.zeros((2, self.count), np.bool_)
        finished, final = NOWHERE, ends.observations
        if len(ends):
            places = self._find(ends.ids)
            kept = np.flatnonzero(ends.seen & (places >= 0) & self._is_playing[places])
            finished, final = places[kept], ends.observations[kept]
            rewards[finished] = ends.rewards[kept] + ends.group_rewards[kept]
            truncated[finished] = ends.interrupted[kept]
            terminated[finished] = ~ends.interrupted[kept]
            self._is_playing[finished] = False
        before = self._observations
        self._seat(rows, finished, final)
        rewards[self._places] += rows.rewards + rows.group_rewards
        if (is_cut := rows.first & self._is_playing[self._places]).any():
            # A fault cost these episodes their terminal rows.
            cut = np.arange(self.count)[self._places][is_cut]
            truncated[cut], self._is_playing[cut] = True, False
            finished, final = np.concatenate([finished, cut]), np.concatenate([final, before[cut]])
        return Step(self._observations.copy(), rewards, terminated, truncated, finished, final)

    def _seat(
        self, rows: Decisions, finished: Places = NOWHERE, final: Floats | None = None
    ) -> None:
        self._places: Places | slice
        if len(rows) == self.count and rows.ids.tobytes() == self.ids.tobytes():
            self._places = slice(None)
            self._observations, self.masks, self.teams = rows.observations, rows.masks, rows.teams
            self.idle = np.zeros(self.count, np.bool_)
            return
        places = self._places = self._find(rows.ids)
        self.idle = np.ones(self.count, np.bool_)
        self.idle[places[places >= 0]] = False
        new, free = np.flatnonzero(places < 0), np.flatnonzero(self.idle & ~self._is_playing)
        if len(new) > len(free):
            raise self._overflow()
        places[new] = free[: len(new)]
        self.idle[places[new]] = False
        self._observations, self.masks = self._observations.copy(), self.masks.copy()
        self.ids, self.teams = self.ids.copy(), self.teams.copy()
        if final is not None:
            self._observations[finished] = final
        self._observations[places], self.masks[places] = rows.observations, rows.masks
        self.ids[places], self.teams[places] = rows.ids, rows.teams
        if len(new):
            self._by_id = np.argsort(self.ids, kind="stable")

    def _find(self, ids: NDArray[np.uint64]) -> Places:
        """Each agent's seat, or -1."""
        places = self._by_id.take(self.ids.searchsorted(ids, sorter=self._by_id), mode="clip")
        return np.where(self.ids[places] == ids, places, -1)

    def _until_ours(self, batches: Mapping[str, Batch]) -> Batch:
        """Other behaviours may decide on other ticks, and bring our terminal rows with them."""
        early: list[Terminals] = []
        started, limit = time.monotonic(), self.game._timeout or math.inf
        while True:
            batch = batches.get(self.spec.name)
            if batch is None:
                raise GameError(f"the game has removed the behaviour `{self.spec.name}`")
            if len(batch.decisions):
                return _after(early, batch) if early else batch
            early += [batch.terminals] if len(batch.terminals) else []
            if time.monotonic() - started > limit:
                raise GameError(f"no agent of `{self.spec.name}` has decided for {limit:g} s")
            batches = self.game._step({})

    def _overflow(self) -> GameError:
        return GameError(
            f"`{self.spec.name}` began with {self.count} agents, and now has more. A vector "
            "environment needs a fixed population; `throng.Game` takes a changing one"
        )


def warn_of_render_mode(render_mode: str | None) -> None:
    """Tools pass a mode without asking, so it is not an error."""
    if render_mode is not None:
        warnings.warn(
            f"`render_mode={render_mode!r}` is ignored, because a game draws nothing while Python "
            "steps it. To watch a policy, export it and play it in the game or in `throng view`",
            stacklevel=3,
        )


def _after(early: list[Terminals], batch: Batch) -> Batch:
    parts = [vars(part) for part in (*early, batch.terminals)]
    joined = {column: np.concatenate([part[column] for part in parts]) for column in parts[0]}
    return Batch(decisions=batch.decisions, terminals=Terminals(**joined))


def _choose(specs: Mapping[str, Spec], name: str | None) -> Spec:
    if name is None and len(specs) == 1:
        return next(iter(specs.values()))
    if name is None or name not in specs:
        raise ValueError(f"`behavior` must be one of the game's, {list(specs)}, and is {name!r}")
    return specs[name]
