"""Spreads `throng eval` or `throng train` over Ray tasks, one run a task, into one table."""

import itertools
import math
import os
import statistics
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import ray

from throng import _tasks
from throng._command import Binary, Option, PathLike, flags, program, ron

__all__ = ["sweep", "train"]

_FRESH_SEEDS = 3
_TRAINING_COLUMNS = (
    "rank settings model seed score standard_error win_rate steps seconds model_hash"
)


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
    settings = _grid(parameters)
    scene_names, model_names = (
        [os.fspath(path) for path in _several(paths, name)]
        for paths, name in ((scenes, "scenes"), (models, "models"))
    )
    runs: list[tuple[str, dict[str, object], str, Any]]
    runs = list(itertools.product(scene_names, settings, model_names, _several(seeds, "seeds")))
    opponent = options.pop("opponent", None)
    opponent = os.fspath(opponent) if isinstance(opponent, str | os.PathLike) else ""
    words = [flags({**options, "seeds": seed}, setting) for _, setting, _, seed in runs]

    with _tasks.joined_ray(address, binary) as game:
        names = {*scene_names, *model_names, opponent}
        files = {name: ray.put(_tasks.read(name)) for name in names}
        task = _tasks.as_task(_evaluate, retries)
        results = [
            task.remote(
                *(game, run_words, timeout),
                *(scene, model, opponent),
                *(files[scene], files[model], files[opponent]),
            )
            for (scene, _, model, _), run_words in zip(runs, words)
        ]
        rows = [_row(result, *run) for run, result in zip(runs, results)]
    columns = max(rows, key=len)
    return [{column: row.get(column) for column in columns} for row in rows]


def train(
    scene: PathLike,
    out: PathLike,
    *,
    seeds: int | Iterable[int] = (1, 2, 3),
    settings: Mapping[str, object] | None = None,
    parameters: Mapping[str, object] | None = None,
    demos: PathLike | Iterable[PathLike] | None = None,
    steps: int | None = None,
    eval_seeds: int | Iterable[int] | None = None,
    episodes_per_agent: int = 5,
    binary: Binary = None,
    address: str | None = None,
    retries: int = 3,
    timeout: float | None = None,
    **options: Option,
) -> list[dict[str, Any]]:
    """Trains with every combination of settings and seed, and ranks the models on fresh seeds.

    The rows come best first. A run that fails comes last, with its cause in `error`.

    Args:
        scene: A name or a RON file.
        out: The folder for the models and their logs. No file in it is replaced.
        settings: The values to try for each of the trainer's settings. One value of `hidden` is a
            list, so give it as `[[64, 64]]`.
        parameters: One value for each of the scene's parameters.
        demos: Demonstrations to clone first. They are sent to the nodes.
        eval_seeds: By default, the three that follow the highest of `seeds`.
        episodes_per_agent: For each of those seeds.
        options: Flags of both `throng train` and `throng eval`, such as `agents=100`. After
            `opponent="self"`, the models are ranked against the scene's own opponent.

    The other arguments are those of `sweep`.
    """
    seeds = list(dict.fromkeys(_several(seeds, "seeds")))
    fresh = [max(seeds) + 1 + index for index in range(_FRESH_SEEDS)]
    fresh = fresh if eval_seeds is None else _several(eval_seeds, "eval_seeds")
    if used := sorted(set(fresh) & set(seeds)):
        raise ValueError(f"the seeds {used} are for training, so they cannot also rank the models")
    runs = [
        {"settings": setting, "seed": seed, "model": str(Path(out, f"{number}-seed{seed}.onnx"))}
        for number, setting in enumerate(_grid(settings), start=1)
        for seed in seeds
    ]
    _make_room(Path(out), [Path(str(run["model"])) for run in runs])

    opponent = options.pop("opponent", None)
    opponent = os.fspath(opponent) if isinstance(opponent, str | os.PathLike) else ""
    names = [os.fspath(scene), opponent, *map(os.fspath, _several(demos or "", "demos"))]
    words = flags({**options, "steps": steps}, parameters or {})
    with _tasks.joined_ray(address, binary) as game:
        files = [ray.put(_tasks.read(name)) for name in names]
        task = _tasks.as_task(_train, retries)
        results = [task.remote(game, words, timeout, run, names, *files) for run in runs]
        rows = [_bring_back(run, result) for run, result in zip(runs, results)]
        if trained := [row["model"] for row in rows if not row["error"]]:
            scoring: dict[str, Any] = {**options, "episodes_per_agent": episodes_per_agent}
            scores = sweep(
                scene,
                trained,
                seeds=fresh,
                parameters={key: [value] for key, value in (parameters or {}).items()},
                binary=game,
                retries=retries,
                timeout=timeout,
                opponent=None if opponent == "self" else opponent,
                **scoring,
            )
            rows = [
                row | _summary([it for it in scores if it["model"] == row["model"]]) for row in rows
            ]
    return _ranked(rows)


def _several(values: object, name: str) -> list[Any]:
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        return [values]
    found = [value.item() if isinstance(value, np.generic) else value for value in values]
    if not found:
        raise ValueError(f"`{name}` is empty, so there is nothing to run")
    return found


def _grid(choices: Mapping[str, object] | None) -> list[dict[str, object]]:
    grid = {key: _several(values, key) for key, values in (choices or {}).items()}
    return [dict(zip(grid, values)) for values in itertools.product(*grid.values())]


def _row(
    result: Any, scene: str, setting: dict[str, object], model: str, seed: int | None
) -> dict[str, Any]:
    row = {"scene": scene, "parameters": dict(setting), "model": model, "seed": seed}
    return {**row, **_tasks.outcome(result), "model": model}


def _evaluate(
    binary: Binary,
    words: list[str],
    timeout: float | None,
    scene: str,
    model: str,
    opponent: str,
    *files: _tasks.Files,
) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="throng-") as folder:
        paths = _tasks.place(Path(folder), [scene, model, opponent], files)
        names = dict(zip(paths, [scene, model, opponent]))
        command = [*program(binary), "eval", "--json", "--jobs=1", *words]
        command += [f"--opponent={paths[2]}"] if opponent else []
        row, _ = _tasks.run_game([*command, "--", *paths[:2]], "model", timeout, names)
    return {**row, "error": row["error"] and _tasks.as_given(row["error"], names)}


def _make_room(folder: Path, models: list[Path]) -> None:
    for model in models:
        if taken := next(folder.glob(f"{model.stem}.*"), None):
            raise ValueError(f"{taken} exists already; give another folder")
    folder.mkdir(parents=True, exist_ok=True)


def _train(
    binary: Binary,
    words: list[str],
    timeout: float | None,
    run: dict[str, Any],
    names: list[str],
    *files: _tasks.Files,
) -> dict[str, Any]:
    """`names` has the scene, the opponent and the demonstrations. An empty one stands for none."""
    with tempfile.TemporaryDirectory(prefix="throng-") as folder:
        scene, opponent, *demos = paths = _tasks.place(Path(folder), names, files)
        config, out = Path(folder, "settings.ron"), Path(folder, "out")
        config.write_text(ron(run["settings"]), encoding="utf-8")
        model = out / Path(run["model"]).name
        command = [*program(binary), "train", "--json", "--threads=0", *words]
        command += [f"--seed={run['seed']}", f"--config={config}", f"--out={model}"]
        command += [f"--opponent={opponent}"] if opponent else []
        command += [f"--demos={demo}" for demo in demos if demo]
        given = {**dict(zip(paths, names)), str(config): "settings", str(model): run["model"]}
        summary, printed = _tasks.run_game([*command, "--", scene], "steps", timeout, given)
        written = [path for path in out.rglob("*") if path.is_file()]
        contents = {path.relative_to(out).as_posix(): path.read_bytes() for path in written}
    return {**summary, "files": contents, "warnings": printed.splitlines(), "error": None}


def _bring_back(run: dict[str, Any], result: Any) -> dict[str, Any]:
    found = _tasks.outcome(result)
    for name, contents in found.pop("files", {}).items():
        path = Path(run["model"]).parent / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(contents)
    return found | run


def _summary(scores: list[dict[str, Any]]) -> dict[str, Any]:
    """One model's score, which is an agent's own reward and its group's, over the fresh seeds."""
    if not scores:
        return {}
    if error := next((row["error"] for row in scores if row["error"]), None):
        return {"error": error}
    means = [row["mean_reward"] + row["mean_group_reward"] for row in scores]
    spread = statistics.stdev(means) / math.sqrt(len(means)) if len(means) > 1 else None
    win_rate = sum(row["wins"] for row in scores) / sum(row["episodes"] for row in scores)
    return {"score": statistics.fmean(means), "standard_error": spread, "win_rate": win_rate}


def _ranked(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    good = sorted((row for row in rows if not row["error"]), key=lambda row: -row["score"])
    ranked = [row | {"rank": rank} for rank, row in enumerate(good, start=1)]
    columns = [*_TRAINING_COLUMNS.split(), "warnings", "error"]
    failed = [row for row in rows if row["error"]]
    return [{column: row.get(column) for column in columns} for row in ranked + failed]
