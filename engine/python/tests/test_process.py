"""Games that print, crash or hang, and Pythons that die."""

import gc
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest
from support import TALLY, is_running, wait_until
from throng import Actions, Game, GameError, GameTimeoutError, _wire

WAIT = {"Counter": Actions(declined=True)}


def play(game: Game, steps: int = 20) -> None:
    game.reset()
    for _ in range(steps):
        game.step(WAIT)


def tally(timeout: float = 60, **parameters: Any) -> Game:
    return Game("tally", binary=TALLY, timeout=timeout, parameters=parameters)


def test_what_a_game_prints_goes_to_stderr(capfd: pytest.CaptureFixture[str]) -> None:
    with tally(chatter=True) as game:
        # More than a pipe holds.
        play(game, 8_000)
    printed = capfd.readouterr()
    assert printed.out == ""
    assert "Welcome to Tally\n" in printed.err and "tick 7999\ntick 8000\n" in printed.err


def test_a_crash_raises_with_the_stderr_and_reset_starts_again() -> None:
    with tally(panic_at=10) as game:
        with pytest.raises(GameError, match="(?s)exited with code 101.*abacus is on fire") as error:
            play(game)
        assert error.value.returncode == 101 and "abacus" in error.value.stderr
        assert not is_running(game.pid)
        with pytest.raises(RuntimeError, match="call `reset`"):
            game.step(WAIT)
        play(game, 1)


def test_a_killed_game_raises() -> None:
    with tally() as game:
        os.kill(game.pid, signal.SIGKILL)
        with pytest.raises(GameError, match="killed by signal 9"):
            play(game)


def test_a_hang_raises_with_the_stderr_even_behind_a_wrapper() -> None:
    wrapper = ["sh", "-c", '"$0" "$@"; exit', str(TALLY)]
    with Game("tally", binary=wrapper, timeout=2, parameters={"hang_at": 10}) as game:
        child = int(subprocess.check_output(["pgrep", "-P", str(game.pid)]))
        with pytest.raises(GameTimeoutError, match="(?s)`timeout` of 2 s.*lost in thought"):
            play(game)
    wait_until(lambda: not is_running(child))


def test_closing_and_forgetting_leave_nothing() -> None:
    open_files = len(os.listdir("/dev/fd"))
    game, forgotten = tally(), tally()
    pids = [game.pid, forgotten.pid]
    game.reset(seed=4)
    pids.append(game.pid)
    game.close()
    game.close()
    assert game._process._child.returncode == 0
    del forgotten
    gc.collect()
    assert len(set(pids)) == 3 and not any(map(is_running, pids))
    assert len(os.listdir("/dev/fd")) <= open_files
    with pytest.raises(RuntimeError, match="closed"):
        game.reset()


@pytest.mark.parametrize(
    "last_words",
    [
        "print(flush=True)",
        "print(flush=True)\nwhile True: game.step({'Counter': throng.Actions(declined=True)})",
        # The fork outlives its parent, until the test closes its stdin.
        "os.fork() or (sys.stdin.read(), os._exit(0))\nprint(flush=True)",
    ],
    ids=["waiting", "hung", "forked"],
)
def test_the_game_ends_when_python_is_killed(last_words: str) -> None:
    script = f"""
import os, sys, throng
game = throng.Game("tally", binary=sys.argv[1], parameters={{"hang_at": 9}}, timeout=None)
game.reset()
print(game.pid, end="", flush=True)
{last_words}
sys.stdin.read()
"""
    pipe = subprocess.PIPE
    command = [sys.executable, "-c", script, str(TALLY)]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as python:
        assert python.stdout and python.stderr
        pid = int(python.stdout.readline())
        while "while" in last_words and b"lost in thought" not in python.stderr.readline():
            assert python.poll() is None
        assert is_running(pid)
        python.kill()
        wait_until(lambda: not is_running(pid))


def test_ctrl_c_in_a_step_ends_the_game() -> None:
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    with tally(hang_at=10) as game:
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        with pytest.raises(KeyboardInterrupt):
            play(game)
        assert not is_running(game.pid)
    signal.signal(signal.SIGALRM, before)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_there_are_no_sockets_and_no_shared_memory() -> None:
    with tally() as game:
        play(game)
        process = Path(f"/proc/{game.pid}")
        assert {os.readlink(it).split(":")[0] for it in (process / "fd").iterdir()} == {"pipe"}
        assert " rw-s " not in (process / "maps").read_text()


def test_another_version_is_refused(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_wire, "VERSION", 2)
    with pytest.raises(GameError, match="speaks version 1 of the link, and this package version 2"):
        tally()


def test_another_program_is_refused() -> None:
    with pytest.raises(GameError, match="(?s)exited with code 0.*run --pipe"):
        Game("balance", binary="echo")
