"""PyTorch's version of one whole PPO update, which a test of the trainer in Rust must match.

Run this file to print the sample that the Rust test reads.
"""

import json
from pathlib import Path
from typing import Any

import pytest
import torch

SAMPLE = Path(__file__).parents[2] / "src" / "learning" / "update_by_pytorch.json"
# One agent makes these decisions, and then its episode ends. It has one continuous action, and
# one branch of three choices.
ROWS, INPUTS, HIDDEN = 8, 2, 3
EPOCHS, RATE, DISCOUNT, LAMBDA, CLIP, ENTROPY = 4, 0.05, 0.9, 0.8, 0.2, 0.1


def forward(parameters: Any, inputs: Any, outputs: int) -> Any:
    first = parameters[: (INPUTS + 1) * HIDDEN].view(-1, HIDDEN)
    second = parameters[first.numel() :][: (HIDDEN + 1) * outputs].view(-1, outputs)
    return torch.nn.functional.silu(inputs @ first[:-1] + first[-1]) @ second[:-1] + second[-1]


def likelihood(actor: Any, inputs: Any, case: Any) -> Any:
    outputs = forward(actor, inputs, 4)
    normal: Any = torch.distributions.Normal(outputs[:, 0], actor[-1].exp())
    logits = outputs[:, 1:].masked_fill(~case["masks"], -1e30)
    choice: Any = torch.distributions.Categorical(logits=logits)
    log_probability = normal.log_prob(case["continuous"]) + choice.log_prob(case["discrete"])
    return log_probability, normal.entropy() + choice.entropy()


def descend(parameters: Any, loss: Any) -> Any:
    parameters = parameters.clone().requires_grad_()
    adam = torch.optim.Adam([parameters], lr=RATE, eps=1e-5)
    for _ in range(EPOCHS):
        adam.zero_grad()
        loss(parameters).backward()
        torch.nn.utils.clip_grad_norm_([parameters], 1.0)
        adam.step()
    return parameters.detach()


def update() -> dict[str, Any]:
    def wave(count: int, rate: float) -> Any:
        return torch.sin(rate * torch.arange(1, count + 1, dtype=torch.float64))

    case = {
        "observations": (3 * wave(ROWS * INPUTS, 1.3) + 1).view(ROWS, INPUTS),
        "masks": torch.tensor([[True, row % 3 != 0, True] for row in range(ROWS)]),
        "continuous": wave(ROWS, 2.1),
        "discrete": torch.tensor([0, 1, 2, 2, 0, 1, 0, 2]),
        "rewards": 5 * wave(ROWS, 0.9),
        "actor": 0.8 * wave(9 + 16 + 1, 0.7),
        "critic": wave(9 + 4, 1.9),
    }
    rows, critic = case["observations"], case["critic"].clone()
    # Until its first update, the normaliser only clips, and these rows are within its limits.
    old, _ = likelihood(case["actor"], rows, case)
    values = torch.cat([forward(critic, rows, 1)[:, 0], torch.zeros(1)])
    advantages = torch.zeros(ROWS + 1, dtype=torch.float64)
    for row in reversed(range(ROWS)):
        surprise = case["rewards"][row] + DISCOUNT * values[row + 1] - values[row]
        advantages[row] = surprise + DISCOUNT * LAMBDA * advantages[row + 1]
    returns, advantages = (values + advantages)[:-1], advantages[:-1]

    def normalize(columns: Any) -> Any:
        return (columns - columns.mean(0)) / columns.std(0, correction=0)

    critic[-1] -= returns.mean()
    critic[-HIDDEN - 1 :] /= returns.std(correction=0)
    inputs, advantages, targets = normalize(rows), normalize(advantages), normalize(returns)

    def policy_loss(actor: Any) -> Any:
        new, entropy = likelihood(actor, inputs, case)
        ratio = (new - old).exp()
        gain = torch.minimum(ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages)
        return -(gain + ENTROPY * entropy).mean()

    def value_loss(critic: Any) -> Any:
        return 0.5 * (forward(critic, inputs, 1)[:, 0] - targets).square().mean()

    case["log_probabilities"] = old
    case["actor_after"] = descend(case["actor"], policy_loss)
    case["critic_after"] = descend(critic, value_loss)
    return {name: tensor.flatten().tolist() for name, tensor in case.items()}


def test_the_sample_is_what_pytorch_gives():
    sample, computed = json.loads(SAMPLE.read_text()), update()
    assert sample.keys() == computed.keys()
    for name, values in computed.items():
        assert sample[name] == pytest.approx(values, abs=1e-9), name


if __name__ == "__main__":
    lines = [f'  "{name}": {json.dumps(values)}' for name, values in update().items()]
    print("{\n" + ",\n".join(lines) + "\n}")
