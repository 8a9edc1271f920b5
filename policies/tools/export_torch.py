"""Export a PyTorch network to policy.onnx, with reference cases in policy.cases.json."""

import json
from pathlib import Path

import torch
from torch import nn

# Put your own trained network here.
network = nn.Sequential(nn.Linear(8, 64), nn.ELU(), nn.Linear(64, 2), nn.Tanh())
rows = torch.randn(16, 8)

network.eval()
torch.onnx.export(
    network, (rows[:1],), "policy.onnx", input_names=["obs"], output_names=["actions"]
)
cases = {"inputs": {"obs": rows.tolist()}, "outputs": {"actions": network(rows).tolist()}}
Path("policy.cases.json").write_text(json.dumps(cases))
