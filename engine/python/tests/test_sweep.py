"""Sweeps. Ray listens on every interface, so it runs only in namespaces of its own."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import report
from throng import GameTimeoutError, _table
from throng.__main__ import _setting
from throng.sweep import _evaluate, train

BALL = Path(__file__).parents[3] / "scenes" / "src" / "balance" / "balance.onnx"
# With its own process ids too, so that all of Ray ends when the command does.
ISOLATED = [
    *("unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"),
    *("sh", "-c", 'ip link set lo up && "$@"', "sh"),
]


def isolated(folder: Path, *words: object) -> subprocess.CompletedProcess[str]:
    # Ray's sockets need a short path.
    scratch = subprocess.check_output(["mktemp", "-d", "/tmp/ray.XXXX"], text=True).strip()
    env = {**os.environ, "RAY_USAGE_STATS_ENABLED": "0", "RAY_TMPDIR": scratch, "TMPDIR": scratch}
    env.pop("RAY_ADDRESS", None)
    command = [*ISOLATED, sys.executable, *map(str, words)]
    try:
        return subprocess.run(
            command, cwd=folder, env=env, capture_output=True, text=True, timeout=240, check=False
        )
    finally:
        shutil.rmtree(scratch)


needs_namespaces = pytest.mark.skipif(sys.platform != "linux", reason="it needs namespaces")


@needs_namespaces
def test_two_nodes_match_serial_runs_though_a_worker_is_killed(tmp_path: Path) -> None:
    shutil.copy(BALL, tmp_path / "ball.onnx")
    (tmp_path / "ball.manifest.ron").write_text(
        '(version: 1, actions: [(output: "continuous_actions", kind: Values, scale: 0.5)])'
    )
    (tmp_path / "few.ron").write_text('(version: 1, scene: "balance", agents: 5)')
    run = isolated(tmp_path, Path(__file__).with_name("two_nodes.py"))
    assert run.returncode == 0, run.stderr
    outcome = json.loads((tmp_path / "outcome.json").read_text())
    assert len(outcome["rows"]) == 16 and outcome["starts"] == 18 and outcome["nodes"] == 2
    for row in outcome["rows"]:
        scene, model = (tmp_path / it if "." in it else it for it in (row["scene"], row["model"]))
        settings = [f"--set={key}={value}" for key, value in row["parameters"].items()]
        serial = report("eval", scene, model, f"--seeds={row['seed']}", *settings)
        assert row == {**row, **serial, "model": row["model"]} and row["error"] is None
    assert len({row["action_checksum"] for row in outcome["rows"]}) == 16


@needs_namespaces
def test_the_command_starts_a_local_ray_and_reports_failures(tmp_path: Path) -> None:
    (tmp_path / "=broken.onnx").write_text("not a model")
    words = "-m throng sweep corridor scripted =broken.onnx --set start=9,77 --agents 3 --csv"
    run = isolated(tmp_path, *words.split())
    assert run.returncode == 1 and "3 of 4 runs failed" in run.stderr, run.stderr
    good, broken, *refused = csv.DictReader(io.StringIO(run.stdout))
    serial = report("eval", "corridor", "scripted", "--set=start=9", "--agents=3")
    assert good["action_checksum"] == serial["action_checksum"] and good["parameters.start"] == "9"
    assert broken["model"] == "'=broken.onnx" and broken["error"].startswith("'=broken.onnx: ")
    assert all("start" in row["error"] and row["parameters.start"] == "77" for row in refused)


@needs_namespaces
def test_training_brings_the_models_back_and_ranks_them_on_fresh_seeds(tmp_path: Path) -> None:
    words = "-m throng train corridor --out models --seeds 1,2 --steps 40000 --agents 64 --json"
    settings = "--setting learning_rate=1e-9,0.003,-1 --setting hidden=[8,8] --setting batch=2048"
    run = isolated(tmp_path, *words.split(), *settings.split())
    assert run.returncode == 1 and "2 of 6 runs failed" in run.stderr, run.stderr
    rows = [json.loads(line) for line in run.stdout.splitlines()]
    assert [row["rank"] for row in rows] == [1, 2, 3, 4, None, None]
    assert [row["settings"]["learning_rate"] for row in rows[::2]] == [0.003, 1e-9, -1]
    assert "settings:1:" in rows[-1]["error"] and "`learning_rate`" in rows[-1]["error"]

    best, model = rows[0], tmp_path / rows[0]["model"]
    scoring = ["eval", "corridor", model, "--agents=64", "--episodes-per-agent=5"]
    scores = [report(*scoring, f"--seeds={seed}") for seed in (3, 4, 5)]
    assert best["score"] == pytest.approx(sum(row["mean_reward"] for row in scores) / 3)
    assert best["model_hash"] == scores[0]["model_hash"]
    assert (model.with_suffix(".training") / "curve.svg").is_file()
    assert "settings.hidden" in _table.as_csv(rows) and "std err" in _table.as_table(rows)


def test_training_replaces_no_model_and_never_ranks_on_its_own_seeds(tmp_path: Path) -> None:
    with pytest.raises(ValueError, match=r"\[2\] are for training"):
        train("corridor", tmp_path, eval_seeds=[2, 9])
    (tmp_path / "1-seed3.onnx").write_text("old")
    with pytest.raises(ValueError, match="exists already"):
        train("corridor", tmp_path)


def test_a_run_that_hangs_fails_with_its_stderr() -> None:
    stuck = ["sh", "-c", "echo stuck >&2; exec sleep 600"]
    with pytest.raises(GameTimeoutError, match="(?s)over 1 s.*stuck"):
        _evaluate(stuck, [], 1, "balance", "random", "", {}, {}, {})


def test_values_are_split_outside_brackets_and_quotes() -> None:
    found = _setting('a.b= 1,-2.5,(x: 1, y: [2, 3]),"p,\\"q",true')
    assert found == ("a.b", [1, -2.5, "(x: 1, y: [2, 3])", '"p,\\"q"', True])


def test_a_name_cannot_break_the_table() -> None:
    row = {"scene": "a", "parameters": {"g": 1}, "model": "b\n\x1b[2Jc", "error": "no"}
    heading, line = _table.as_table([row]).splitlines()
    assert line.split()[:4] == ["a", "g=1", "b", "[2Jc"] and line.endswith("failed")
    assert heading.index("model") == line.index("b ")
