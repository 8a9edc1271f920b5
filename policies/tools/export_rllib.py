"""Export an RLlib module for one agent, with its manifest and reference cases.

export(algorithm.get_module(), Path("policy.onnx"))
"""

import json
from pathlib import Path
from typing import Any

import torch
from gymnasium import spaces
from torch import Tensor, nn

CASES = 16


class Policy(nn.Module):
    """One decision. It gives the deterministic continuous actions, or the logits of choices."""

    def __init__(self, module: Any) -> None:
        super().__init__()
        self.module = module
        initial = module.get_initial_state()
        # Unless the actor and the critic share their layers, each has a state of its own.
        self.is_split = "actor" in initial
        self.zeros = initial["actor"] if self.is_split else initial

    def forward(self, obs: Tensor, *states: Tensor) -> tuple[Tensor, ...]:
        if not states:
            return (self.actions(self.module.forward_inference({"obs": obs})),)
        state = dict(zip(self.zeros, states))
        # The critic's result is dropped, so any state will do for it.
        state_in = {"actor": state, "critic": state} if self.is_split else state
        # A recurrent module takes sequences, so each observation is a sequence of one.
        result = self.module.forward_inference({"obs": obs.unsqueeze(1), "state_in": state_in})
        state_out = result["state_out"]["actor"] if self.is_split else result["state_out"]
        return (self.actions(result), *(state_out[name] for name in self.zeros))

    def actions(self, result: dict[str, Any]) -> Any:
        inputs = result["action_dist_inputs"].flatten(1)
        if not isinstance(self.module.action_space, spaces.Box):
            return inputs
        distribution = self.module.get_inference_action_dist_cls().from_logits(inputs)
        return distribution.to_deterministic().sample()


def action_entry(space: Any) -> str:
    """The manifest's entry for what RLlib does with an action under `normalize_actions`."""
    if isinstance(space, spaces.Discrete):
        return f'(output: "actions", kind: Logits, branches: [{space.n}])'
    if isinstance(space, spaces.MultiDiscrete):
        return f'(output: "actions", kind: Logits, branches: {space.nvec.tolist()})'
    if not isinstance(space, spaces.Box) or not space.is_bounded():
        raise ValueError(f"this recipe takes choices or a bounded Box of actions, not {space}")
    scale = ((space.high - space.low) / 2).flatten().tolist()
    offset = ((space.high + space.low) / 2).flatten().tolist()
    return f'(output: "actions", kind: Values, clip: (-1, 1), scale: {scale}, offset: {offset})'


def export(module: Any, path: Path) -> None:
    """Writes `NAME.onnx`, `NAME.manifest.ron` and `NAME.cases.json`. The module moves to the CPU."""
    if not isinstance(module.observation_space, spaces.Box):
        raise TypeError(f"this recipe takes one Box, not {module.observation_space}")
    actions = action_entry(module.action_space)
    policy = Policy(module).cpu().eval()
    rows = torch.randn(CASES, *module.observation_space.shape)
    states = [torch.randn(CASES, *zero.shape) for zero in policy.zeros.values()]
    state_inputs = [f"{name}_in" for name in policy.zeros]
    state_outputs = [f"{name}_out" for name in policy.zeros]
    input_names = ["obs", *state_inputs]
    output_names = ["actions", *state_outputs]

    inputs = (rows, *states)
    example = tuple(values[:1] for values in inputs)
    torch.onnx.export(
        policy, example, path, input_names=input_names, output_names=output_names, dynamo=False
    )

    pairs = [f'(input: "{a}", output: "{b}")' for a, b in zip(state_inputs, state_outputs)]
    manifest = f"(version: 1, memory: [{', '.join(pairs)}], actions: [{actions}])\n"
    path.with_suffix(".manifest.ron").write_text(manifest)

    outputs = policy(*inputs)
    cases = {
        "inputs": {name: values.tolist() for name, values in zip(input_names, inputs)},
        "outputs": {name: values.tolist() for name, values in zip(output_names, outputs)},
    }
    path.with_suffix(".cases.json").write_text(json.dumps(cases))
