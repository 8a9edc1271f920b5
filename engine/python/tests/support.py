"""What the tests share. They need the two programs that `cargo test` builds."""

import csv
import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest

TARGET = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parents[3] / "target"))
THRONG = TARGET / "debug" / "throng"
# scenes/tests/python/game.rs
TALLY = TARGET / "debug" / "examples" / "python_test_game"
ID, EPISODE, EARNED, TICKS, LUCK, BONUS, ACTION = range(7)


def throng(*words: object) -> str:
    run = subprocess.run([THRONG, *map(str, words)], capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    return run.stdout


def report(*words: object) -> Any:
    return json.loads(throng(*words, "--json"))


def assert_logged(returns: list[float], path: Path) -> None:
    """They are team 0's own and group rewards in an `--episode-log`, but for its last tick's."""
    with path.open() as log:
        rows = [row for row in csv.DictReader(log) if row["team"] == "0"]
    told, untold = rows[: len(returns)], rows[len(returns) :]
    logged = [float(row["reward"]) + float(row["group_reward"]) for row in told]
    assert len(returns) > 10 and len({row["tick"] for row in untold}) <= 1
    assert sorted(returns) == pytest.approx(sorted(logged), abs=1e-4)


def allowed(masks: Any) -> Any:
    """The last allowed choice of Tally's first branch, and 1 in its second."""
    first = 2 - np.asarray(masks)[:, 2::-1].argmax(axis=1)
    return np.stack([first, np.ones_like(first)], axis=1)


def is_running(pid: int) -> bool:
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, check=False)
    return state.stdout.strip()[:1] not in (b"", b"Z")


def wait_until(condition: Callable[[], object], seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
