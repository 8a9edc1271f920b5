"""The part of a Stable-Baselines3 policy that is exported: from raw observations to actions."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor, nn

States = tuple[Tensor, ...]


def tensor(values: object) -> Tensor:
    return torch.tensor(np.asarray(values), dtype=torch.float32)


class Actor(nn.Module):
    """It takes one tensor for a `Box`, whose key is `None`, or one for each key of a `Dict`.

    A recurrent policy then takes its LSTM's two states, and gives their next values after its
    actions. Each is `[layers, rows, units]`.
    """

    def __init__(
        self, policy: BasePolicy, keys: list[str | None], normalizer: VecNormalize | None
    ) -> None:
        super().__init__()
        self.policy: Any = policy
        self.keys, self.normalizer = keys, normalizer

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        named = {key: self._normalize(key, values) for key, values in zip(self.keys, inputs)}
        states = inputs[len(self.keys) :]
        output, next_states = self._network(named.get(None, named), states)
        return (self._within_bounds(output), *next_states)

    def _within_bounds(self, output: Tensor) -> Tensor:
        space = self.policy.action_space
        if not isinstance(space, spaces.Box):
            return output
        low, high = tensor(space.low).flatten(), tensor(space.high).flatten()
        if not self.policy.squash_output:
            return output.clamp(low, high)
        # With gSDE, an actor-critic squashes in its distribution and not in its network.
        squashed = output.tanh() if hasattr(self.policy, "mlp_extractor") else output
        return low + (squashed + 1) / 2 * (high - low)

    def _normalize(self, key: str | None, values: Tensor) -> Tensor:
        normalizer = self.normalizer
        if normalizer is None or (found := moments(normalizer, key)) is None:
            return values
        mean, deviation = found
        # The library subtracts in 64 bits. In a column that barely varies, the mean's rounding
        # to 32 would be magnified, so what it loses is taken off separately.
        lost = (mean - mean.astype(np.float32)) / deviation
        normalized = (values - tensor(mean)) / tensor(deviation) - tensor(lost)
        return normalized.clamp(-normalizer.clip_obs, normalizer.clip_obs)

    def _network(self, observations: Any, states: States) -> tuple[Tensor, States]:
        policy = self.policy
        if hasattr(policy, "mlp_extractor"):
            found = BasePolicy.extract_features(policy, observations, policy.pi_features_extractor)
            if states:
                # The LSTM takes sequences, and one decision is a sequence of one.
                sequence, states = policy.lstm_actor(found.unsqueeze(0), states)
                found = sequence.squeeze(0)
            output = policy.action_net(policy.mlp_extractor.forward_actor(found))
        elif hasattr(policy, "q_net"):
            output = policy.q_net(observations)
        else:
            output = policy._predict(observations, deterministic=True)
        return torch.as_tensor(output), states


def moments(normalizer: VecNormalize | None, key: str | None) -> tuple[Any, Any] | None:
    """The mean and the deviation of an input, if it is normalised."""
    if normalizer is None or not normalizer.norm_obs:
        return None
    kept: Any = normalizer.obs_rms
    found = kept if key is None else kept.get(key)
    return None if found is None else (found.mean, np.sqrt(found.var + normalizer.epsilon))
