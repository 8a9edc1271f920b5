"""Export the PPO policy of an rl_games player, with its manifest and reference cases.

player = runner.create_player()
player.restore("runs/ball/nn/ball.pth")
export(player, Path("policy.onnx"))
"""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

CASES = 16


class Policy(nn.Module):
    """The observation normaliser and the network, with recurrent state passed in and out."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, obs: Tensor, *states: Tensor) -> tuple[Tensor, ...]:
        inputs = {"obs": self.model.norm_obs(obs), "rnn_states": states}
        first, *others, new_states = self.model.a2c_network(inputs)
        if isinstance(first, list):
            first = torch.cat(first, dim=1)  # Several branches each have their own logits.
        return (first, *others, *(new_states or ()))


def action_entry(player: Any) -> str:
    """The manifest's entry for what the player does with the network's first output."""
    if not hasattr(player, "actions_low"):
        return '(output: "logits", kind: Logits)'
    if not player.clip_actions:
        return '(output: "mu", kind: Values, clip: (-inf, inf))'
    scale = ((player.actions_high - player.actions_low) / 2).tolist()
    offset = ((player.actions_high + player.actions_low) / 2).tolist()
    return f'(output: "mu", kind: Values, clip: (-1, 1), scale: {scale}, offset: {offset})'


def export(player: Any, path: Path) -> None:
    """Writes `NAME.onnx`, `NAME.manifest.ron` and `NAME.cases.json`. The player moves to the CPU."""
    if isinstance(player.obs_shape, dict) or player.observation_space.dtype.kind != "f":
        raise ValueError(f"this recipe takes one Box of floats, not {player.observation_space}")
    if not hasattr(player.model, "a2c_network"):
        raise ValueError(f"this recipe takes a PPO player, not a {type(player).__name__}")
    model = player.model.cpu().eval()
    is_continuous = hasattr(player, "actions_low")
    heads = ["mu", "log_std", "value"] if is_continuous else ["logits", "value"]
    rows = torch.randn(CASES, *player.obs_shape)
    zeros = model.get_default_rnn_state() or ()
    # rl_games keeps a state as [layers, agents, units].
    states = [torch.randn(len(zero), CASES, zero.shape[2]) for zero in zeros]
    state_inputs = [f"state_in_{index}" for index in range(len(states))]
    state_outputs = [f"state_out_{index}" for index in range(len(states))]

    example = (rows[:1], *(state[:, :1] for state in states))
    torch.onnx.export(
        # The normaliser is TorchScript, which the exporter takes only inside a traced module.
        torch.jit.trace(Policy(model).eval(), example),
        example,
        path,
        input_names=["obs", *state_inputs],
        output_names=[*heads, *state_outputs],
        dynamo=False,
    )

    pairs = [f'(input: "{a}", output: "{b}")' for a, b in zip(state_inputs, state_outputs)]
    manifest = f"(version: 1, memory: [{', '.join(pairs)}], actions: [{action_entry(player)}])\n"
    path.with_suffix(".manifest.ron").write_text(manifest)

    # The answers come from the call that the player makes, and not from `Policy`.
    answer = model({"is_train": False, "obs": rows, "rnn_states": states})
    inputs = {"obs": rows.tolist()}
    outputs = {}
    if is_continuous:
        outputs["mu"] = answer["mus"].tolist()
    else:
        # The model gives only normalised logits, so these come from its network.
        outputs["logits"] = Policy(model)(rows, *states)[0].tolist()
    for index, state in enumerate(states):
        inputs[state_inputs[index]] = state.transpose(0, 1).tolist()
        outputs[state_outputs[index]] = answer["rnn_states"][index].transpose(0, 1).tolist()
    path.with_suffix(".cases.json").write_text(json.dumps({"inputs": inputs, "outputs": outputs}))
