"""Export a Stable-Baselines3 model for Throng, with reference cases from the model itself.

    pip install stable-baselines3 onnx onnxscript
    python export_sb3.py PPO model.zip policy.onnx [--vec-normalize stats.pkl]

The observation space must be a Box. The graph takes raw observations. It gives the deterministic
action in the environment's units, or the logits of discrete choices (the Q-values for DQN).
"""

import argparse
import json
import pickle
from pathlib import Path

import numpy as np
import stable_baselines3
import torch
from gymnasium.spaces import Box
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.vec_env import VecNormalize
from stable_baselines3.dqn.policies import DQNPolicy
from torch import Tensor, nn


def tensor(values: object) -> Tensor:
    return torch.tensor(np.asarray(values), dtype=torch.float32)


class Actor(nn.Module):
    def __init__(self, policy: BasePolicy, stats: VecNormalize | None) -> None:
        super().__init__()
        self.policy, self.stats = policy, stats

    def network(self, obs: Tensor) -> Tensor:
        policy = self.policy
        if isinstance(policy, ActorCriticPolicy):
            features = BasePolicy.extract_features(policy, obs, policy.pi_features_extractor)
            output = policy.action_net(policy.mlp_extractor.forward_actor(features))
        elif isinstance(policy, DQNPolicy):
            output = policy.q_net(obs)
        else:
            output = policy._predict(obs, deterministic=True)
        return torch.as_tensor(output)

    def forward(self, obs: Tensor) -> Tensor:
        if self.stats and self.stats.norm_obs:
            moments, limit = self.stats.obs_rms, self.stats.clip_obs
            assert not isinstance(moments, dict)
            deviation = tensor(np.sqrt(moments.var + self.stats.epsilon))
            obs = ((obs - tensor(moments.mean)) / deviation).clamp(-limit, limit)
        output, space = self.network(obs), self.policy.action_space
        if not isinstance(space, Box):
            return output
        low, high = tensor(space.low), tensor(space.high)
        if not self.policy.squash_output:
            return output.clamp(low, high)
        # With gSDE, an actor-critic squashes in its distribution and not in its network.
        squashed = output.tanh() if isinstance(self.policy, ActorCriticPolicy) else output
        return low + (squashed + 1) / 2 * (high - low)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algorithm", choices=["PPO", "A2C", "SAC", "TD3", "DDPG", "DQN"])
    parser.add_argument("model", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--vec-normalize", type=Path, help="the file from VecNormalize.save")
    arguments = parser.parse_args()
    torch.distributions.Distribution.set_default_validate_args(False)
    model = getattr(stable_baselines3, arguments.algorithm).load(arguments.model, device="cpu")
    if not isinstance(model.observation_space, Box):
        parser.error(f"the observation space is {model.observation_space}, and not a Box")
    stats = arguments.vec_normalize and pickle.loads(arguments.vec_normalize.read_bytes())
    actor = Actor(model.policy, stats).eval()

    rows = np.stack([model.observation_space.sample() for _ in range(8)])
    if rows.dtype != np.uint8:
        rows = rows.clip(-10, 10)
    torch.onnx.export(
        actor,
        (tensor(rows[:1]),),
        arguments.output,
        input_names=["obs"],
        output_names=["actions"],
        external_data=False,
    )

    expected, _ = model.predict(stats.normalize_obs(rows) if stats else rows, deterministic=True)
    if not isinstance(model.action_space, Box):
        expected = actor(tensor(rows))
    inputs, outputs = (values.reshape(len(rows), -1).tolist() for values in (rows, expected))
    cases = {"inputs": {"obs": inputs}, "outputs": {"actions": outputs}}
    arguments.output.with_suffix(".cases.json").write_text(json.dumps(cases))


if __name__ == "__main__":
    main()
