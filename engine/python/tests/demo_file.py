"""Reads what `throng run --record` wrote: each episode's observations, masks and actions."""

import io
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

HEADER_BYTES = 33
# Protocol Buffers' wire types, and the field numbers of ML-Agents' messages.
VARINT, LENGTH_DELIMITED, FIXED_32 = 0, 2, 5
INFO, ACTION = 1, 2
DONE, BLOCKED, OBSERVATIONS = 8, 11, 13
FLOATS, VALUES = 4, 1
CONTINUOUS, DISCRETE = 6, 7


@dataclass
class Decision:
    observation: Any
    allowed: Any
    continuous: Any
    discrete: list[int]


Episode = list[Decision]


def read_episodes(path: Path) -> list[Episode]:
    data = path.read_bytes()[HEADER_BYTES:]
    stream = io.BytesIO(data)
    stream.read(varint(stream))  # The description of the behaviour.
    episodes = []
    decisions = []
    while stream.tell() < len(data):
        record = fields(stream.read(varint(stream)))
        info = fields(record[INFO][0])
        if info[DONE]:
            episodes.append(decisions)
            decisions = []
        else:
            decisions.append(decision(info, fields(record[ACTION][0])))
    return episodes


def decision(info: dict[int, list[Any]], action: dict[int, list[Any]]) -> Decision:
    observed = [fields(fields(it)[FLOATS][0])[VALUES][0] for it in info[OBSERVATIONS]]
    return Decision(
        observation=np.frombuffer(b"".join(observed), "<f4").copy(),
        allowed=~np.frombuffer(b"".join(info[BLOCKED]), np.bool_),
        continuous=np.frombuffer(b"".join(action[CONTINUOUS]), "<f4"),
        # A choice below 128 is one byte.
        discrete=list(b"".join(action[DISCRETE])),
    )


def fields(message: bytes) -> dict[int, list[Any]]:
    stream = io.BytesIO(message)
    found: dict[int, list[Any]] = defaultdict(list)
    while stream.tell() < len(message):
        number, wire_type = divmod(varint(stream), 8)
        if wire_type == VARINT:
            found[number].append(varint(stream))
        elif wire_type == LENGTH_DELIMITED:
            found[number].append(stream.read(varint(stream)))
        else:
            assert wire_type == FIXED_32
            found[number].append(stream.read(4))
    return found


def varint(stream: io.BytesIO) -> int:
    value = 0
    shift = 0
    while True:
        (byte,) = stream.read(1)
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
        shift += 7
