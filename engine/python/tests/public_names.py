"""Lists the package's public names and their parameters, one fact a line. Run it to print them."""

import dataclasses
import dis
import importlib
import inspect
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium

MODULES = ["throng", "throng.gym", "throng.sb3", "throng.sweep"]
COMMANDS = ["sweep", "export"]
PROTOCOLS = ["__enter__", "__exit__", "__len__"]
REQUIRED = " is required"


def parameters(path: str, function: Callable[..., Any]) -> Iterator[str]:
    signature = inspect.signature(function)
    given = [it for it in signature.parameters.values() if it.name != "self"]
    for place, it in enumerate(given):
        if it.kind is it.VAR_POSITIONAL:
            yield f"{path}(*)"
            continue
        if it.kind is it.VAR_KEYWORD:
            yield f"{path}(**)"
            continue
        if it.kind is not it.KEYWORD_ONLY:
            yield f"{path}({it.name}) is at {place}"
        if it.kind is not it.POSITIONAL_ONLY:
            yield f"{path}({it.name}) is a keyword"
        if it.default is it.empty:
            yield f"{path}({it.name}){REQUIRED}"
        else:
            yield f"{path}({it.name}) defaults to {it.default!r}"


def own_attributes(cls: type) -> set[str]:
    """What the package's own classes define, and what their `__init__` assigns."""
    names: set[str] = set()
    for owner in cls.__mro__:
        if owner.__module__.partition(".")[0] != "throng":
            continue
        names.update(vars(owner))
        if dataclasses.is_dataclass(owner):
            names.update(field.name for field in dataclasses.fields(owner))
        if "__init__" in vars(owner):
            code = dis.get_instructions(vars(owner)["__init__"])
            names.update(it.argval for it in code if it.opname == "STORE_ATTR")
    return {name for name in names if not name.startswith("_") or name in PROTOCOLS}


def members(path: str, cls: type) -> Iterator[str]:
    for base in cls.__mro__[1:]:
        if base.__name__ not in ("object", "ABC", "Generic", "Rows"):
            yield f"{path} is a {base.__name__}"
    for name in own_attributes(cls):
        yield f"{path}.{name}"
        member = getattr(cls, name, None)
        if inspect.isfunction(member) and name not in PROTOCOLS:
            yield from parameters(f"{path}.{name}", member)


def flags(command: str) -> Iterator[str]:
    words = [sys.executable, "-m", "throng", command, "--help"]
    usage = subprocess.check_output(words, text=True).partition("\n\n")[0]
    for flag in re.findall(r"--[a-z-]+", usage):
        yield f"python -m throng {command} {flag}"


def public_names() -> set[str]:
    lines: set[str] = set()
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            path = f"{module.__name__}.{name}"
            item = getattr(module, name)
            lines.add(path)
            if inspect.isclass(item):
                lines.update(members(path, item))
            if callable(item):
                lines.update(parameters(path, item))
    for command in COMMANDS:
        lines.update(flags(command))
    lines.update(f"gymnasium id {name}" for name in gymnasium.registry if "Throng" in name)
    return lines


if __name__ == "__main__":
    print("\n".join(sorted(public_names())))
