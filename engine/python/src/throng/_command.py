"""Turns Python values into a game's command line."""

import os
import shutil
from collections.abc import Mapping, Sequence

import numpy as np

from throng._errors import GameError

PathLike = str | os.PathLike[str]
Binary = PathLike | Sequence[PathLike] | None
Option = PathLike | int | float | bool | None


def program(binary: Binary) -> list[str]:
    """The words that start the game. They still do if the working folder changes."""
    if binary is None:
        binary = os.environ.get("THRONG_BINARY") or "throng"
    words = [binary] if isinstance(binary, str | os.PathLike) else binary
    if not words:
        raise ValueError("`binary` is an empty list")
    name, *arguments = (os.fspath(word) for word in words)
    found = shutil.which(os.path.expanduser(name))
    if found is None:
        raise GameError(
            f"there is no program `{name}`: give the game's path as `binary` or in THRONG_BINARY, "
            "or put `throng` on the PATH with `cargo install --path scenes`"
        )
    return [os.path.abspath(found), *arguments]


def ron(value: object) -> str:
    """A parameter's value. Text is RON already, as it is after `--set`."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str | int | float):
        return str(value)
    if isinstance(value, list):
        return f"[{', '.join(map(ron, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(ron, value))})"
    if isinstance(value, Mapping):
        return f"({', '.join(f'{key}: {ron(item)}' for key, item in value.items())})"
    raise TypeError(f"{value!r} cannot be a parameter: give a number, a list, a dict or RON text")


def flags(options: Mapping[str, Option], parameters: Mapping[str, object]) -> list[str]:
    """One word for each, so that no value can be taken for a flag."""
    words = [
        f"--{name.replace('_', '-')}={os.fspath(it) if isinstance(it, os.PathLike) else ron(it)}"
        for name, it in options.items()
        if it is not None
    ]
    return words + [f"--set={key}={ron(value)}" for key, value in parameters.items()]
