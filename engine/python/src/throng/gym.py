"""Gymnasium environments: all of a game's agents as a `VectorEnv`, or one as an `Env`.

Importing this module registers `Throng-v0`, for `gymnasium.make` and `gymnasium.make_vec`.
"""

import warnings
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from throng import _spaces
from throng._batch import Flags, Floats
from throng._command import PathLike
from throng._seats import Seats, warn_of_render_mode

__all__ = ["ThrongEnv", "ThrongVectorEnv"]

_Info = dict[str, Any]


class ThrongVectorEnv(VectorEnv[Any, Any, NDArray[Any]]):
    """Each agent of one behaviour is a sub-environment.

    Args:
        scene: A scene's name, or a RON file. A game with `TrainingPlugin` needs none.
        autoreset_mode: Next-step, as is Gymnasium's default, or same-step.
        behavior: Which to train, in a game that has several.
        by_field: Observe a `Dict` of the fields in their own shapes, and not one flat `Box`.
        render_mode: Nothing is drawn, so any but `None` is ignored with a warning.
        options: As for `throng.Game`. If neither `seed` nor a scene file gives a seed, it is random.
    """

    def __init__(
        self,
        scene: PathLike | None = None,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        behavior: str | None = None,
        by_field: bool = False,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.closed = True
        warn_of_render_mode(render_mode)
        mode = AutoresetMode(autoreset_mode)
        if mode is AutoresetMode.DISABLED:
            raise ValueError("a game begins each next episode itself, so autoreset cannot be off")
        self.metadata = {"autoreset_mode": mode, "render_modes": []}
        self._is_same_step = mode is AutoresetMode.SAME_STEP
        self._seats = Seats(scene, behavior, by_field, options)
        self.closed = False
        self.game = self._seats.game
        """For its parameters and statistics. Step and reset only the environment."""
        self.behavior = self._seats.spec
        self.num_envs = self._seats.count
        self.single_observation_space = self._seats.observation_space
        self.single_action_space = _spaces.action_space(self.behavior)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._are_restarting: Flags | None = None
        super().reset(seed=_plain_seed(self._seats.first_seed))

    def reset(self, *, seed: int | None = None, options: _Info | None = None) -> tuple[Any, _Info]:
        """Begins new episodes. One seed seeds the whole game, which is started again for it."""
        observations = self._seats.reset(seed, options)
        super().reset(seed=_plain_seed(seed))
        self._are_restarting = None
        return self._seats.present(observations), self._info()

    def step(self, actions: Any) -> tuple[Any, Floats, Flags, Flags, _Info]:
        """Runs the game until the agents' next decisions."""
        seats = self._seats
        step = seats.step(_spaces.actions(self.behavior, actions), self._are_restarting)
        info, self._are_restarting = self._info(), None
        if len(step.finished):
            are_finished = step.terminated | step.truncated
            if self._is_same_step:
                final = np.full(self.num_envs, None, object)
                rows = map(seats.present, step.final_observations)
                final[step.finished] = np.fromiter(rows, object, len(step.finished))
                info.update(final_obs=final, _final_obs=are_finished)
                info.update(final_info={}, _final_info=are_finished.copy())
            else:
                step.observations[step.finished] = step.final_observations
                self._are_restarting = are_finished
        return seats.present(step.observations), step.rewards, step.terminated, step.truncated, info

    def render(self) -> None:
        """Draws nothing, as Gymnasium asks of an environment with no render mode."""

    def close_extras(self, **kwargs: Any) -> None:
        """Ends the game."""
        self.game.close()

    def __enter__(self) -> "ThrongVectorEnv":  # noqa: PYI034 (3.10 has no `Self`)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _info(self) -> _Info:
        info: _Info = {}
        everyone = np.ones(self.num_envs, np.bool_)
        for key, column in _columns(self._seats).items():
            info[key], info[f"_{key}"] = column.copy(), everyone.copy()
        return info


class ThrongEnv(gymnasium.Env[Any, Any]):
    """A game with one agent to train, for tools that take no vector environment.

    It takes `ThrongVectorEnv`'s arguments, but for `autoreset_mode`. `agents` is 1 by default.
    """

    def __init__(
        self,
        scene: PathLike | None = None,
        *,
        behavior: str | None = None,
        by_field: bool = False,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        warn_of_render_mode(render_mode)
        self._seats = Seats(scene, behavior, by_field, {"agents": 1, **options})
        self.game = self._seats.game
        """For its parameters and statistics. Step and reset only the environment."""
        self.behavior = self._seats.spec
        if self._seats.count != 1:
            self.close()
            raise ValueError(
                f"the game has {self._seats.count} agents to train, so it needs `ThrongVectorEnv`"
            )
        self.observation_space = self._seats.observation_space
        self.action_space = _spaces.action_space(self.behavior)
        self._next_episode: Floats | None = None
        super().reset(seed=_plain_seed(self._seats.first_seed))

    def reset(self, *, seed: int | None = None, options: _Info | None = None) -> tuple[Any, _Info]:
        """Begins a new episode. With a seed, the game is started again."""
        observations, self._next_episode = self._next_episode, None
        if observations is None or seed is not None or options:
            observations = self._seats.reset(seed, options)
        super().reset(seed=_plain_seed(seed))
        return self._seats.present(observations[0]), self._info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, _Info]:
        """Runs the game until the agent's next decision."""
        step = self._seats.step(_spaces.actions(self.behavior, action))
        self._next_episode = step.observations if len(step.finished) else None
        shown = step.final_observations if len(step.finished) else step.observations
        outcome = float(step.rewards[0]), bool(step.terminated[0]), bool(step.truncated[0])
        return self._seats.present(shown[0]), *outcome, self._info()

    def action_masks(self) -> Flags:
        """The choices that are allowed now, branch after branch, as `sb3_contrib` asks."""
        return self._seats.masks[:1].flatten()

    def render(self) -> None:
        """Draws nothing, as Gymnasium asks of an environment with no render mode."""

    def close(self) -> None:
        """Ends the game."""
        self.game.close()

    def _info(self) -> _Info:
        return {key: column.copy()[0] for key, column in _columns(self._seats).items()}


def _plain_seed(seed: int | None) -> int | None:
    """Gymnasium refuses NumPy's integers."""
    return None if seed is None else int(seed)


def _columns(seats: Seats) -> Mapping[str, NDArray[Any]]:
    columns = {"agent_id": seats.ids, "team": seats.teams, "idle": seats.idle}
    # `Discrete.sample` takes a mask only of this type.
    return {**columns, "action_mask": seats.masks.view(np.int8)} if seats.spec.branches else columns


def _make_vector(num_envs: int, **options: Any) -> ThrongVectorEnv:
    options = {"agents": num_envs, **options}
    envs = ThrongVectorEnv(**options)
    if envs.num_envs != num_envs:
        warnings.warn(
            f"`num_envs` is {num_envs}, but there are {envs.num_envs} environments: that is how "
            f"many agents of `{envs.behavior.name}` the game gives Python with "
            f"`agents={options['agents']}`. Those on another policy, such as an opponent's, are "
            "not environments. Give `agents` as well, or use the result's own `num_envs`",
            stacklevel=3,
        )
    return envs


gymnasium.register(
    "Throng-v0", entry_point=f"{__name__}:ThrongEnv", vector_entry_point=f"{__name__}:_make_vector"
)
