"""Stable-Baselines3: all of a game's agents as a `VecEnv`, and the export of what they learn."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from throng import _spaces
from throng._batch import Flags
from throng._command import PathLike
from throng._export import export
from throng._seats import Seats, warn_of_render_mode

__all__ = ["ThrongVecEnv", "export"]


class ThrongVecEnv(VecEnv):
    """Each agent of one behaviour is an environment.

    Stable-Baselines3 cannot mix continuous and discrete actions. A behaviour that does gets one
    `Box`, of its continuous actions and then a score for each choice.

    It takes `throng.gym.ThrongVectorEnv`'s arguments, but for `autoreset_mode`.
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
        self._seats = Seats(scene, behavior, by_field, options)
        self.game = self._seats.game
        """For its parameters and statistics. Step and reset only the environment."""
        self.behavior = spec = self._seats.spec
        self.render_mode = None
        actions = _spaces.action_space(spec)
        if _spaces.is_hybrid(spec):
            actions = _spaces.box_with_scores(spec)
        super().__init__(self._seats.count, self._seats.observation_space, actions)

    def reset(self) -> Any:
        """Begins new episodes. After `seed`, the game is started again with that seed."""
        seed, options = self._seeds[0], self._options[0]
        self._reset_seeds()
        self._reset_options()
        return self._seats.present(self._seats.reset(seed, options))

    def step_async(self, actions: NDArray[Any]) -> None:
        """Keeps the actions for `step_wait`."""
        self._actions = np.asarray(actions)

    def step_wait(self) -> VecEnvStepReturn:
        """Runs the game until the agents' next decisions."""
        seats, spec = self._seats, self.behavior
        if _spaces.is_hybrid(spec):
            step = seats.step(_spaces.actions_from_scores(spec, self._actions, self.action_masks()))
        else:
            step = seats.step(_spaces.actions(spec, self._actions))
        # The interface demands a dict for each agent, and its wrappers write to them.
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for seat, final in zip(step.finished.tolist(), step.final_observations):
            infos[seat]["terminal_observation"] = seats.present(final)
            infos[seat]["TimeLimit.truncated"] = bool(step.truncated[seat])
        for seat in np.flatnonzero(seats.idle).tolist():
            infos[seat]["idle"] = True
        dones = step.terminated | step.truncated
        return seats.present(step.observations), step.rewards, dones, infos

    def action_masks(self) -> Flags:
        """The choices that each agent is allowed now, branch after branch."""
        if not self._seats.has_begun:
            raise RuntimeError("call `reset` first")
        return self._seats.masks.copy()

    def close(self) -> None:
        """Ends the game."""
        self.game.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """The agents share this object's attributes."""
        return [getattr(self, attr_name)] * len(list(self._get_indices(indices)))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """The agents share this object's attributes."""
        setattr(self, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """Calls a method of this object once. `action_masks` gives each agent its own row."""
        result, seats = getattr(self, method_name)(*args, **kwargs), self._get_indices(indices)
        if method_name == "action_masks":
            return list(result if indices is None else result[list(seats)])
        return [result for _ in seats]

    def env_is_wrapped(
        self,
        wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]],
        indices: VecEnvIndices = None,
    ) -> list[bool]:
        """No agent has a wrapper of its own. Use `VecMonitor` and its kin."""
        return [False for _ in self._get_indices(indices)]

    def __enter__(self) -> "ThrongVecEnv":  # noqa: PYI034 (3.10 has no `Self`)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
