"""The messages between Python and a game. `engine/src/training/pipe/PROTOCOL.md` defines them."""

import enum
import json
import struct
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from throng._batch import Actions, Batch, Decisions, Flags, Floats, Spec, Terminals

MARKER = b"\0throng-pipe\0"
VERSION = 1
VERSION_FORMAT = struct.Struct("<I")
HEADER = struct.Struct("=QQ")


class Command(enum.IntEnum):
    STEP = 0
    RESET = 1
    STOP = 2


class Answer(NamedTuple):
    """Actions that are known to fit their rows."""

    continuous: Floats
    discrete: NDArray[np.uint32]
    declined: Flags

    def take(self, rows: NDArray[np.intp]) -> "Answer":
        return Answer(self.continuous[rows], self.discrete[rows], self.declined[rows])


def read_specs(described: Iterable[Mapping[str, Any]]) -> dict[str, Spec]:
    return {
        it["name"]: Spec(
            name=it["name"],
            fields={name: tuple(shape) for name, shape in it["fields"]},
            continuous=it["continuous"],
            branches=tuple(it["branches"]),
            period=it["period"],
            latency=it["latency"],
            _layout=it.get("layout"),
        )
        for it in described
    }


class Columns:
    """Views of a message's columns, one after another."""

    def __init__(self, message: NDArray[np.uint64]) -> None:
        self._message, self._offset = message, 0

    def next(self, dtype: Any, *shape: int) -> NDArray[Any]:
        column: NDArray[Any] = np.ndarray(shape, dtype, self._message, self._offset)
        self._offset += (column.nbytes + 7) & ~7
        return column

    def rows(self, count: int, width: int) -> dict[str, Any]:
        return {
            "ids": self.next(np.uint64, count),
            "groups": self.next(np.uint32, count),
            "teams": self.next(np.uint16, count),
            "observations": self.next(np.float32, count, width),
            "rewards": self.next(np.float32, count),
            "group_rewards": self.next(np.float32, count),
        }


def read_batches(columns: Columns, specs: Mapping[str, Spec]) -> dict[str, Batch]:
    batches = {}
    for name, spec in specs.items():
        deciding, terminal = columns.next(np.uint64, 2).tolist()
        decisions = Decisions(
            **columns.rows(deciding, spec.width),
            first=columns.next(np.bool_, deciding),
            masks=columns.next(np.bool_, deciding, sum(spec.branches)),
        )
        terminals = Terminals(
            **columns.rows(terminal, spec.width),
            seen=~columns.next(np.bool_, terminal),
            interrupted=columns.next(np.bool_, terminal),
        )
        batches[name] = Batch(decisions=decisions, terminals=terminals)
    return batches


def read_statistics(columns: Columns, counts: list[tuple[str, int]]) -> dict[str, Floats]:
    values, found = columns.next(np.float32, sum(count for _, count in counts)), {}
    for name, count in counts:
        found[name], values = values[:count], values[count:]
    return found


def write_reply(command: Command, parameters: list[Any], answers: Iterable[Answer]) -> bytes:
    notes = json.dumps({"parameters": parameters}).encode() if parameters else b""
    parts: list[Any] = [struct.pack("=Q", command)]
    size = 8
    for answer in answers:
        for column in answer:
            padding = -column.nbytes % 8
            parts += [np.ascontiguousarray(column), bytes(padding)]
            size += column.nbytes + padding
    return b"".join([HEADER.pack(len(notes), size), notes, *parts])


def no_answer(spec: Spec, rows: int) -> Answer:
    continuous = np.zeros((rows, spec.continuous), np.float32)
    return Answer(continuous, np.zeros((rows, len(spec.branches)), np.uint32), np.ones(rows, bool))


def checked(spec: Spec, rows: int, actions: Actions) -> Answer:
    """Refuses what does not fit before anything is sent, so that the game can go on."""
    if not isinstance(actions, Actions):
        raise TypeError(f"`{spec.name}` takes `throng.Actions`, not {type(actions).__name__}")
    declined: Flags = np.zeros(rows, np.bool_)
    if actions.declined is not None:
        declined = _shaped(spec, "declined", actions.declined, rows, 1, "b")[:, 0]
        if declined.all():
            return no_answer(spec, rows)
    continuous = _shaped(spec, "continuous", actions.continuous, rows, spec.continuous, "fiu")
    discrete = _shaped(spec, "discrete", actions.discrete, rows, len(spec.branches), "fiub")
    continuous = continuous.astype(np.float32, copy=False)
    if not np.isfinite(continuous).all():
        _refuse(spec, continuous, ~np.isfinite(continuous), declined, "finite numbers")
    if spec.branches:
        is_valid = (discrete >= 0) & (discrete < np.array(spec.branches))
        if discrete.dtype.kind == "f":
            is_valid &= discrete == np.floor(discrete)
        if not is_valid.all():
            wanted = f"whole numbers from 0 to below {list(spec.branches)}"
            _refuse(spec, discrete, ~is_valid, declined, wanted)
            discrete = np.where(is_valid, discrete, 0)
    return Answer(continuous, discrete.astype(np.uint32, copy=False), declined)


def _shaped(
    spec: Spec, what: str, given: ArrayLike | None, rows: int, width: int, kinds: str
) -> NDArray[Any]:
    if given is None and rows * width == 0:
        return np.empty((rows, width), np.float32)
    if given is None:
        raise ValueError(f"`{spec.name}` needs {what} actions of shape {(rows, width)}")
    values = np.asarray(given)
    if values.dtype.kind not in kinds and values.size:
        raise TypeError(f"the {what} actions of `{spec.name}` cannot be of type {values.dtype}")
    if values.shape == (rows, width) or (width == 1 and values.shape == (rows,)):
        return values.reshape(rows, width)
    if values.shape == (width,) or (width == 1 and values.shape == ()):
        return np.tile(values, (rows, 1))
    raise ValueError(
        f"`{spec.name}` takes {what} actions of shape {(rows, width)}, not {values.shape}"
    )


def _refuse(spec: Spec, values: NDArray[Any], are_bad: Flags, declined: Flags, wanted: str) -> None:
    """A declined row may hold anything."""
    if len(bad := np.flatnonzero(are_bad.any(axis=1) & ~declined)):
        raise ValueError(
            f"`{spec.name}` takes {wanted}, but row {bad[0]} is {values[bad[0]].tolist()}"
        )
