"""Export the policy of an rsl_rl runner, and add a manifest and reference cases to its own file.

runner.load("model_1000.pt")
export(runner, Path("policy.onnx"), clip_actions=agent_cfg.clip_actions)
"""

import json
from pathlib import Path
from typing import Any

import torch

CASES = 16


def export(runner: Any, path: Path, clip_actions: float | None = None) -> None:
    """Writes `NAME.onnx` with its weights, `NAME.manifest.ron` and `NAME.cases.json`.

    `clip_actions` is that of Isaac Lab's wrapper, which clips outside the policy.
    """
    runner.export_policy_to_onnx(str(path.parent), path.name)
    module = runner.alg.get_policy().as_onnx().cpu().eval()

    states = [name.removesuffix("_in") for name in module.input_names if name in ("h_in", "c_in")]
    pairs = ", ".join(f'(input: "{state}_in", output: "{state}_out")' for state in states)
    clip = "" if clip_actions is None else f", clip: ({-clip_actions}, {clip_actions})"
    actions = f'(output: "actions", kind: Values{clip})'
    manifest = f"(version: 1, memory: [{pairs}], actions: [{actions}])\n"
    path.with_suffix(".manifest.ron").write_text(manifest)

    inputs: dict[str, list[Any]] = {name: [] for name in module.input_names}
    outputs: dict[str, list[Any]] = {name: [] for name in module.output_names}
    for _ in range(CASES):
        row = [torch.randn_like(example) for example in module.get_dummy_inputs()]
        answers = module(*row) if states else [module(*row)]
        for name, values in zip(inputs, row):
            inputs[name].append(values.tolist())
        for name, values in zip(outputs, answers):
            outputs[name].append(values.tolist())
    path.with_suffix(".cases.json").write_text(json.dumps({"inputs": inputs, "outputs": outputs}))
