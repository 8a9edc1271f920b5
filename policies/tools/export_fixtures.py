"""Export the small policies in tests/fixtures, with ONNX Runtime's outputs for them.

Usage: python export_fixtures.py [NAME...]    (pip install torch onnx onnxscript onnxruntime)

The weights are random. The manifests beside the models are written by hand.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime  # type: ignore[import-untyped]
import torch
from torch import Tensor, nn

FIXTURES = Path(__file__).parent.parent / "tests" / "fixtures"
ROWS = 5


class Recurrent(nn.Module):
    """An LSTM actor and critic, with its state passed in and out as Isaac Lab does."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(8, 16), nn.ELU())
        self.lstm = nn.LSTM(16, 16)
        self.actor = nn.Linear(16, 2)
        self.critic = nn.Linear(16, 1)

    def forward(self, obs: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, ...]:
        features, (hidden, cell) = self.lstm(self.encoder(obs).unsqueeze(0), (hidden, cell))
        features = features.squeeze(0)
        return self.actor(features).tanh(), hidden, cell, self.critic(features)


class Visual(nn.Module):
    """A convolutional encoder beside a vector, giving the logits of two branches."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Conv2d(8, 12, 3, stride=2, groups=2),
            nn.LeakyReLU(),
            nn.Flatten(),
        )
        self.head = nn.Sequential(nn.Linear(52, 32), nn.SiLU(), nn.Linear(32, 5))

    def forward(self, image: Tensor, state: Tensor) -> Tensor:
        logits: Tensor = self.head(torch.cat([self.encoder(image), state], dim=1))
        return logits


class Attention(nn.Module):
    """Self-attention over the agent and a list of entities whose unused rows are zero."""

    def __init__(self) -> None:
        super().__init__()
        self.own = nn.Linear(4, 16)
        self.other = nn.Linear(5, 16)
        self.layer = nn.TransformerEncoderLayer(16, 2, 24, activation="gelu", batch_first=True)
        self.actor = nn.Linear(16, 3)

    def forward(self, state: Tensor, entities: Tensor, noise: Tensor) -> Tensor:
        tokens = torch.cat([self.own(state).unsqueeze(1), self.other(entities)], dim=1)
        unused = nn.functional.pad(entities.square().sum(dim=2), (1, 0), value=1.0) < 0.01
        mean: Tensor = self.actor(self.layer(tokens, src_key_padding_mask=unused)[:, 0])
        return mean + 0.3 * noise


class History(nn.Module):
    """A GRU over a rolling window of observations, which is written in place."""

    def __init__(self) -> None:
        super().__init__()
        self.gru = nn.GRU(4, 8, batch_first=True)
        self.norm = nn.LayerNorm(8)
        self.actor = nn.Linear(8, 4)

    def forward(self, obs: Tensor, window: Tensor) -> tuple[Tensor, ...]:
        window = torch.roll(window, -1, dims=1)
        window[:, -1] = obs
        mean, spread = self.actor(self.norm(self.gru(window)[0][:, -1])).chunk(2, dim=1)
        return mean * spread.sigmoid(), window


class Plain(nn.Module):
    """One input and one output, with nothing to describe."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(6, 48), nn.Mish(), nn.Linear(48, 2), nn.Tanh())

    def forward(self, obs: Tensor) -> Tensor:
        actions: Tensor = self.layers(obs)
        return actions


class Modular(nn.Module):
    """Layers that export as functions, and a squeeze that exports as an If."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(4, 4), nn.LeakyReLU(0.1), nn.LeakyReLU(0.7))

    def forward(self, obs: Tensor) -> Tensor:
        actions: Tensor = self.layers(obs.squeeze(1)).tanh()
        return actions


@dataclass
class Fixture:
    network: Callable[[], nn.Module]
    inputs: dict[str, tuple[int, ...]]
    outputs: list[str]
    dynamo: bool
    options: dict[str, Any] = field(default_factory=dict)


STATE = (1, 1, 16)
ALL = {
    "recurrent": Fixture(
        Recurrent,
        {"obs": (1, 8), "h_in": STATE, "c_in": STATE},
        ["actions", "h_out", "c_out", "value"],
        dynamo=False,
    ),
    "visual": Fixture(Visual, {"image": (1, 3, 12, 12), "state": (1, 4)}, ["logits"], dynamo=False),
    "attention": Fixture(
        Attention,
        {"state": (1, 4), "entities": (1, 6, 5), "noise": (1, 3)},
        ["actions"],
        dynamo=True,
    ),
    "history": Fixture(
        History, {"obs": (1, 4), "window_in": (1, 3, 4)}, ["actions", "window_out"], dynamo=False
    ),
    "external": Fixture(
        Plain, {"obs": (1, 6)}, ["actions"], dynamo=True, options={"external_data": True}
    ),
    "modular": Fixture(
        Modular,
        {"obs": (1, 1, 4)},
        ["actions"],
        dynamo=False,
        options={"export_modules_as_functions": {nn.LeakyReLU}, "dynamic_axes": {"obs": [0, 1]}},
    ),
}


def export(fixture: Fixture, path: Path) -> None:
    torch.manual_seed(0)
    options: dict[str, Any] = {"external_data": False, **fixture.options}
    torch.onnx.export(
        fixture.network().eval(),
        tuple(torch.randn(shape) for shape in fixture.inputs.values()),
        path,
        input_names=list(fixture.inputs),
        output_names=fixture.outputs,
        dynamo=fixture.dynamo,
        verbose=False,
        **options,
    )
    # The exporter records stack traces, which are large and name local paths.
    model = onnx.load(path, load_external_data=False)
    graph = model.graph
    for part in [graph, *graph.node, *graph.input, *graph.output, *graph.initializer]:
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    path.write_bytes(model.SerializeToString())


def write_cases(fixture: Fixture, path: Path) -> None:
    session = onnxruntime.InferenceSession(path)
    random = np.random.default_rng(0)
    inputs: dict[str, list[list[float]]] = {name: [] for name in fixture.inputs}
    outputs: dict[str, list[list[float]]] = {name: [] for name in fixture.outputs}
    for row in range(ROWS):
        feed = {name: random.normal(size=shape).round(1) for name, shape in fixture.inputs.items()}
        if "entities" in feed:
            feed["entities"][0, row:] = 0
        results = session.run(fixture.outputs, {k: v.astype(np.float32) for k, v in feed.items()})
        for name, values in feed.items():
            inputs[name].append(values.ravel().tolist())
        for name, values in zip(fixture.outputs, results, strict=True):
            outputs[name].append([float(f"{value:.7g}") for value in values.flat])
    text = json.dumps({"inputs": inputs, "outputs": outputs}, separators=(",", ":"))
    path.with_suffix(".cases.json").write_text(text + "\n")


def main() -> None:
    torch.backends.mha.set_fastpath_enabled(False)
    for name in sys.argv[1:] or ALL:
        path = FIXTURES / f"{name}.onnx"
        export(ALL[name], path)
        write_cases(ALL[name], path)


if __name__ == "__main__":
    main()
