"""The numbers that a trainer sets while a game runs, for a curriculum or for random variation."""

import numbers
import zlib
from dataclasses import dataclass
from typing import Any

# Well within a 32-bit float, also for a range's length or a far draw.
LARGEST = 1e37


@dataclass(frozen=True)
class Uniform:
    """A parameter that the game draws from this range, afresh as episodes begin."""

    low: float
    high: float


@dataclass(frozen=True)
class Gaussian:
    """A parameter that the game draws from this distribution, afresh as episodes begin."""

    mean: float
    deviation: float


Parameter = float | Uniform | Gaussian


def describe(name: str, parameter: Parameter, seed: int) -> dict[str, Any]:
    if isinstance(parameter, Uniform):
        kind, values = "uniform", (parameter.low, parameter.high)
        is_valid = parameter.low <= parameter.high
    elif isinstance(parameter, Gaussian):
        kind, values = "gaussian", (parameter.mean, parameter.deviation)
        is_valid = parameter.deviation >= 0
    elif isinstance(parameter, numbers.Real):
        kind, values, is_valid = "uniform", (float(parameter), float(parameter)), True
    else:
        raise TypeError(f"`{name}` must be a number, `Uniform` or `Gaussian`, not {parameter!r}")
    if not is_valid or not all(abs(value) <= LARGEST for value in values):
        raise ValueError(f"the parameter `{name}` cannot be {parameter}")
    own_seed = seed ^ (zlib.crc32(name.encode()) << 32)
    return {"name": name, "seed": own_seed, "value": {kind: [float(value) for value in values]}}
