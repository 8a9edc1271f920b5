"""The command line: `python -m throng` with `sweep`, `train` or `export`."""

import argparse
import contextlib
import json
import pickle
import sys
from pathlib import Path
from typing import Any

from throng import _table
from throng._errors import GameError

_FORMATS = {"table": _table.as_table, "csv": _table.as_csv, "json": _table.as_json}
_EVAL_OPTIONS = (
    "agents opponent period latency precision max-decisions episodes-per-agent max-ticks"
)
_EVAL_SWITCHES = "greedy aligned lockstep"
_TRAIN_OPTIONS = "agents opponent period latency max-decisions steps episodes-per-agent"
_TRAIN_SWITCHES = "aligned lockstep"
_RAY_OPTIONS = "seeds binary address retries timeout"
_ALGORITHMS = ["PPO", "A2C", "SAC", "TD3", "DDPG", "DQN"]
_CONTRIB_ALGORITHMS = ["MaskablePPO", "RecurrentPPO"]


def _seeds(text: str) -> list[int]:
    try:
        return [int(seed) for seed in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"`{text}` is not a list like 1,2,3") from None


def _setting(text: str) -> tuple[str, list[object]]:
    """Splits `KEY=A,B` at the commas that are outside brackets and quotes."""
    key, equals, rest = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("it must have the form KEY=VALUE,...")
    values, depth, is_quoted = [""], 0, False
    for letter in rest:
        is_quoted ^= letter == '"' and not values[-1].endswith("\\")
        depth += 0 if is_quoted else (letter in "([{") - (letter in ")]}")
        if letter == "," and depth == 0 and not is_quoted:
            values.append("")
        else:
            values[-1] += letter
    return key.strip(), [_number_or_text(value.strip()) for value in values]


def _number_or_text(text: str) -> object:
    with contextlib.suppress(ValueError):
        if isinstance(number := json.loads(text), int | float):
            return number
    return text


def _add_ray_arguments(parser: argparse.ArgumentParser, options: str, switches: str) -> None:
    add = parser.add_argument
    add("--binary", help="the game, as each node finds it; by default THRONG_BINARY or `throng`")
    add("--address", help="a Ray cluster; by default RAY_ADDRESS, or a Ray that is started here")
    add("--retries", type=int, default=3, metavar="N", help="of a run that was killed; 3")
    add("--timeout", type=float, metavar="SECONDS", help="fail a run that takes longer")
    add("--format", choices=_FORMATS, default="table")
    for name in ("csv", "json"):
        add(f"--{name}", dest="format", action="store_const", const=name, help=f"--format {name}")
    passed_on = parser.add_argument_group("passed on to `throng`")
    for name in options.split():
        passed_on.add_argument(f"--{name}", metavar="VALUE")
    for name in switches.split():
        passed_on.add_argument(f"--{name}", action=argparse.BooleanOptionalAction)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m throng")
    commands = parser.add_subparsers(required=True, dest="extra", metavar="COMMAND")

    sweep = commands.add_parser("sweep", help="spread `throng eval` over Ray, into one table")
    sweep.set_defaults(run=_sweep, extra="ray")
    add = sweep.add_argument
    add("scene", help="a scene's name, or a RON file")
    add(
        "models",
        nargs="+",
        metavar="model",
        help="ONNX files, or scripted, random, default or trained",
    )
    add("--scene", dest="scenes", action="append", default=[], metavar="SCENE", help="one more")
    add("--seeds", type=_seeds, metavar="S,...", help="by default, the scene's seed")
    add(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="KEY=VALUE,...",
        help="the values to try for one of the scene's parameters; may be repeated",
    )
    _add_ray_arguments(sweep, _EVAL_OPTIONS, _EVAL_SWITCHES)

    train = commands.add_parser("train", help="spread `throng train` over Ray, and rank the models")
    train.set_defaults(run=_train, extra="ray")
    add = train.add_argument
    add("scene", help="a scene's name, or a RON file")
    add("--out", required=True, metavar="FOLDER", help="where the models and their logs go")
    add("--seeds", type=_seeds, metavar="S,...", help="to train with; 1,2,3")
    add("--eval-seeds", type=_seeds, metavar="S,...", help="to rank on; the next three")
    add("--demos", nargs="+", metavar="FILE.demo", help="clone these first")
    repeated: dict[str, Any] = {"type": _setting, "action": "append", "default": []}
    add("--setting", **repeated, metavar="KEY=VALUE,...", help="the values to try for a setting")
    add("--set", **repeated, metavar="KEY=VALUE", help="change one of the scene's parameters")
    _add_ray_arguments(train, _TRAIN_OPTIONS, _TRAIN_SWITCHES)

    export = commands.add_parser("export", help="export a saved Stable-Baselines3 model to ONNX")
    export.set_defaults(run=_export, extra="sb3")
    add = export.add_argument
    add("algorithm", choices=_ALGORITHMS + _CONTRIB_ALGORITHMS)
    add("model", type=Path, help="the file from the model's `save`")
    add("output", type=Path, help="the ONNX file to write")
    add("--vec-normalize", type=Path, metavar="FILE", help="the file from `VecNormalize.save`")
    return parser


def _sweep(arguments: argparse.Namespace) -> int:
    from throng.sweep import sweep

    options = _given(arguments, f"{_EVAL_OPTIONS} {_EVAL_SWITCHES} {_RAY_OPTIONS}")
    # Ray prints its own news on stdout, where only the rows belong.
    with contextlib.redirect_stdout(sys.stderr):
        scenes = [arguments.scene, *arguments.scenes]
        rows = sweep(scenes, arguments.models, parameters=_by_key(arguments.set), **options)
    return _report(rows, arguments.format)


def _train(arguments: argparse.Namespace) -> int:
    from throng.sweep import train

    options = _given(
        arguments, f"{_TRAIN_OPTIONS} {_TRAIN_SWITCHES} {_RAY_OPTIONS} eval-seeds demos"
    )
    parameters = _by_key(arguments.set)
    for key, values in parameters.items():
        if len(values) > 1:
            raise ValueError(f"`--set {key}` has several values, but one ranking needs one game")
    options["parameters"] = {key: values[0] for key, values in parameters.items()}
    with contextlib.redirect_stdout(sys.stderr):
        rows = train(arguments.scene, arguments.out, settings=_by_key(arguments.setting), **options)
    for warning in dict.fromkeys(line for row in rows for line in row["warnings"] or []):
        print(_table.one_line(warning), file=sys.stderr)
    return _report(rows, arguments.format)


def _given(arguments: argparse.Namespace, names: str) -> dict[str, Any]:
    values = {name: getattr(arguments, name) for name in names.replace("-", "_").split()}
    return {name: value for name, value in values.items() if value is not None}


def _by_key(settings: list[tuple[str, list[object]]]) -> dict[str, list[object]]:
    values: dict[str, list[object]] = {}
    for key, more in settings:
        values.setdefault(key, []).extend(more)
    return values


def _report(rows: _table.Rows, form: str) -> int:
    sys.stdout.write(_FORMATS[form](rows))
    failures = [_table.one_line(row["error"]) for row in rows if row["error"]]
    if failures:
        causes = "".join(f"\n  {cause}" for cause in dict.fromkeys(failures))
        print(f"error: {len(failures)} of {len(rows)} runs failed:{causes}", file=sys.stderr)
    return 1 if failures else 0


def _export(arguments: argparse.Namespace) -> int:
    from throng.sb3 import export

    library: Any = __import__(
        "sb3_contrib" if arguments.algorithm in _CONTRIB_ALGORITHMS else "stable_baselines3"
    )
    model = getattr(library, arguments.algorithm).load(arguments.model, device="cpu")
    normalizer = arguments.vec_normalize and pickle.loads(arguments.vec_normalize.read_bytes())
    export(model, arguments.output, normalizer=normalizer)
    return 0


def _main() -> int:
    arguments = _parser().parse_args()
    try:
        return int(arguments.run(arguments))
    except ModuleNotFoundError as missing:
        cause = f"{missing}: install it, or the package's extra `throng[{arguments.extra}]`"
    except (GameError, OSError, ValueError, pickle.UnpicklingError) as error:
        cause = str(error)
    except KeyboardInterrupt:
        return 130
    print(f"error: {cause}", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(_main())
