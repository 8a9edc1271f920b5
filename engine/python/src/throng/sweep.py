"""Spreads `throng eval` over Ray tasks, one run a task, into one table."""

import ctypes
import itertools
import json
import logging
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import ray
from ray.exceptions import RayError, RayTaskError

from throng._command import Binary, Option, PathLike, flags, program
from throng._errors import GameError, GameTimeoutError, describe_exit

__all__ = ["sweep"]

_Files = dict[str, bytes]
_PR_SET_PDEATHSIG = 1


def sweep(
    scenes: PathLike | Iterable[PathLike],
    models: PathLike | Iterable[PathLike],
    *,
    seeds: int | Iterable[int] | None = None,
    parameters: Mapping[str, object] | None = None,
    binary: Binary = None,
    address: str | None = None,
    retries: int = 3,
    timeout: float | None = None,
    **options: Option,
) -> list[dict[str, Any]]:
    """Evaluates every combination of scene, parameter values, model and seed, in that order.

    Each row has `scene`, `parameters` and the columns of `throng eval --json`. A run that fails
    has its cause in `error`, and the others still run.

    Args:
        scenes: Names or RON files. Files are sent to the nodes.
        models: ONNX files, `scripted`, `random` or `default`. Files are sent to the nodes.
        seeds: By default, each scene's own.
        parameters: The values to try for each of the scene's parameters.
        binary: The game, as each node finds it.
        address: A Ray cluster. With none, it uses the Ray that this process has joined, or
            else `RAY_ADDRESS`, or else starts one here for the length of the call.
        retries: How often Ray repeats a run whose worker, node or game was killed.
        timeout: The seconds after which a run fails.
        options: Flags of `throng eval`, such as `agents=100` or `greedy=True`.
    """
    grid = {key: _several(values, key) for key, values in (parameters or {}).items()}
    settings = [dict(zip(grid, values)) for values in itertools.product(*grid.values())]
    scene_names, model_names = (
        [os.fspath(path) for path in _several(paths, name)]
        for paths, name in ((scenes, "scenes"), (models, "models"))
    )
    runs: list[tuple[str, dict[str, object], str, Any]]
    runs = list(itertools.product(scene_names, settings, model_names, _several(seeds, "seeds")))
    opponent = options.pop("opponent", None)
    opponent = os.fspath(opponent) if isinstance(opponent, str | os.PathLike) else ""
    words = [flags({**options, "seeds": seed}, setting) for _, setting, _, seed in runs]

    is_ours = not ray.is_initialized()
    if address and not is_ours:
        raise ValueError("this process has joined a Ray already, so it cannot take an `address`")
    address = address or os.environ.get("RAY_ADDRESS")
    if is_ours and address in (None, "local"):
        binary = program(binary)
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        ray.init("local", include_dashboard=False, logging_level=logging.WARNING)
    elif is_ours:
        ray.init(address, logging_level=logging.WARNING)
    try:
        files = {name: ray.put(_read(name)) for name in {*scene_names, *model_names, opponent}}
        retrying: dict[str, Any] = {"max_retries": retries, "retry_exceptions": [_KilledError]}
        task = ray.remote(**retrying)(_evaluate)
        results = [
            task.remote(
                *(binary, run_words, timeout),
                *(scene, model, opponent),
                *(files[scene], files[model], files[opponent]),
            )
            for (scene, _, model, _), run_words in zip(runs, words)
        ]
        rows = [_row(result, *run) for run, result in zip(runs, results)]
    finally:
        if is_ours:
            ray.shutdown()
    columns = max(rows, key=len)
    return [{column: row.get(column) for column in columns} for row in rows]


class _KilledError(Exception):
    """Something outside ended the game, such as a lack of memory, so another try may work."""


def _several(values: object, name: str) -> list[Any]:
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        return [values]
    found = [value.item() if isinstance(value, np.generic) else value for value in values]
    if not found:
        raise ValueError(f"`{name}` is empty, so there is nothing to run")
    return found


def _read(name: str) -> _Files:
    """A file with its manifest and external weights, or nothing if it is only a name."""
    path = Path(name)
    if name in ("default", "scripted", "random", "self") or not path.is_file():
        return {}
    beside = [path, path.with_suffix(".manifest.ron"), path.with_name(path.name + ".data")]
    return {file.name: file.read_bytes() for file in beside if file.is_file()}


def _row(
    result: Any, scene: str, setting: dict[str, object], model: str, seed: int | None
) -> dict[str, Any]:
    try:
        found = ray.get(result)
    except RayError as error:
        found = {"error": str(error.cause if isinstance(error, RayTaskError) else error)}
    row = {"scene": scene, "parameters": dict(setting), "model": model, "seed": seed}
    return {**row, **found, "model": model}


def _evaluate(
    binary: Binary,
    words: list[str],
    timeout: float | None,
    scene: str,
    model: str,
    opponent: str,
    *files: _Files,
) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="throng-") as folder:
        names = [scene, model, opponent]
        paths = [_place(Path(folder, str(at)), names[at], files[at]) for at in range(len(names))]
        command = [*program(binary), "eval", "--json", "--jobs=1", *words]
        command += [f"--opponent={paths[2]}"] if opponent else []
        try:
            run = subprocess.run(
                [*command, "--", *paths[:2]],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=timeout,
                check=False,
                preexec_fn=_die_with_the_worker(),
            )
        except subprocess.TimeoutExpired as late:
            printed = (late.stderr or b"").decode(errors="replace")
            raise GameTimeoutError(f"the run took over {timeout:g} s", printed) from None

    def as_given(text: str) -> str:
        for path, name in zip(paths, names):
            text = text.replace(path, name)
        return text

    printed, ending = as_given(run.stderr.decode(errors="replace")), describe_exit(run.returncode)
    # The game's own code may print too.
    _, start, rest = run.stdout.decode(errors="replace").rpartition('{"model":')
    if start:
        row: dict[str, Any] = json.JSONDecoder().raw_decode(start + rest)[0]
        return {**row, "error": row["error"] and as_given(row["error"])}
    if run.returncode < 0:
        raise _KilledError(f"the game {ending}")
    raise GameError(f"the game {ending}", printed, run.returncode)


def _place(folder: Path, name: str, files: _Files) -> str:
    folder.mkdir()
    for file, contents in files.items():
        (folder / file).write_bytes(contents)
    return str(folder / Path(name).name) if files else name


def _die_with_the_worker() -> Callable[[], object] | None:
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
