"""What the sweeps share: joining Ray, and running the game in a task with the files that it needs."""

import contextlib
import ctypes
import json
import logging
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from throng._command import Binary, program
from throng._errors import GameError, GameTimeoutError, describe_exit

Files = dict[str, bytes]
_PR_SET_PDEATHSIG = 1


class KilledError(Exception):
    """Something outside ended the game, such as a lack of memory, so another try may work."""


@contextlib.contextmanager
def joined_ray(address: str | None, binary: Binary) -> Iterator[Binary]:
    """Joins or starts a Ray, unless this process has one. It gives the game as the nodes find it."""
    if ray.is_initialized():
        if address:
            raise ValueError(
                "this process has joined a Ray already, so it cannot take an `address`"
            )
        yield binary
        return
    address = address or os.environ.get("RAY_ADDRESS")
    if address in (None, "local"):
        binary = program(binary)
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        ray.init("local", include_dashboard=False, logging_level=logging.WARNING)
    else:
        ray.init(address, logging_level=logging.WARNING)
    try:
        yield binary
    finally:
        ray.shutdown()


def as_task(function: Callable[..., dict[str, Any]], retries: int) -> Any:
    retrying: dict[str, Any] = {"max_retries": retries, "retry_exceptions": [KilledError]}
    return ray.remote(**retrying)(function)


def outcome(result: Any) -> dict[str, Any]:
    """What a task returned, or why it did not under `error`."""
    try:
        return dict(ray.get(result))
    except RayError as error:
        return {"error": str(error.cause if isinstance(error, RayTaskError) else error)}


def read(name: str) -> Files:
    """A file with its manifest and external weights, or nothing if it is only a name."""
    path = Path(name)
    if name in ("default", "scripted", "random", "self") or not path.is_file():
        return {}
    beside = [path, path.with_suffix(".manifest.ron"), path.with_name(path.name + ".data")]
    return {file.name: file.read_bytes() for file in beside if file.is_file()}


def place(folder: Path, names: list[str], files: tuple[Files, ...]) -> list[str]:
    """Writes what `read` gave for each name. Returns the words that stand for those names here."""
    words = []
    for index, (name, own_files) in enumerate(zip(names, files)):
        own_folder = folder / str(index)
        own_folder.mkdir()
        for file, contents in own_files.items():
            (own_folder / file).write_bytes(contents)
        words.append(str(own_folder / Path(name).name) if own_files else name)
    return words


def run_game(
    command: list[str], first_key: str, timeout: float | None, names: dict[str, str]
) -> tuple[dict[str, Any], str]:
    """Returns the JSON object that begins with this key, and what the game printed on stderr.

    `names` has the user's own name for each path on this node.
    """
    try:
        run = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
            check=False,
            preexec_fn=_die_with_the_worker(),
        )
    except subprocess.TimeoutExpired as late:
        printed = (late.stderr or b"").decode(errors="replace")
        raise GameTimeoutError(f"the run took over {timeout:g} s", printed) from None

    printed = as_given(run.stderr.decode(errors="replace"), names)
    # The game's own code may print too.
    for line in reversed(run.stdout.decode(errors="replace").split("\n")):
        _, start, rest = line.partition(f'{{"{first_key}":')
        if start:
            return json.JSONDecoder().raw_decode(start + rest)[0], printed
    ending = describe_exit(run.returncode)
    if run.returncode < 0:
        raise KilledError(f"the game {ending}")
    raise GameError(f"the game {ending}", printed, run.returncode)


def as_given(text: str, names: dict[str, str]) -> str:
    for path, name in names.items():
        text = text.replace(path, name)
    return text


def _die_with_the_worker() -> Callable[[], object] | None:
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
