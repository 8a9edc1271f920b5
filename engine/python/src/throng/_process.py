"""A game's process: its pipes, what it prints, its time limit and its end."""

import codecs
import contextlib
import io
import os
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Iterator
from typing import cast

from throng._errors import GameError, GameTimeoutError, describe_exit

KEPT_CHARACTERS = 16_384
WATCH_SECONDS = 0.1
GRACE_SECONDS = 10.0
# The most that Linux gives an ordinary user. A batch that fits takes one system call.
PIPE_BYTES = 1 << 20
# A Python that was built on an old C library lacks the name.
F_SETPIPE_SZ = 1031


class Process:
    """Pipes have no time limit on Windows, so a thread ends a wait by killing the game."""

    def __init__(self, command: list[str], folder: str, timeout: float | None) -> None:
        try:
            self._child = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=folder,
                # Its own group keeps the terminal's Ctrl-C from it, and lets its children be killed.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except OSError as cause:
            raise GameError(f"cannot start `{command[0]}`: {cause}") from cause
        self._input = cast(io.FileIO, self._child.stdin)
        self._output = cast(io.FileIO, self._child.stdout)
        self._errors = cast(io.FileIO, self._child.stderr)
        _widen(self._input, self._output)
        self._timeout = timeout
        self._printed = ""
        self._wait: object | None = None
        self._has_timed_out = False
        self._closed = threading.Event()
        _running.add(self)
        self._relay = threading.Thread(target=self._relay_stderr, daemon=True)
        self._relay.start()
        if timeout is not None:
            threading.Thread(target=self._watch, args=(timeout,), daemon=True).start()

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def is_closed(self) -> bool:
        return self._closed.is_set()

    @contextlib.contextmanager
    def exchange(self) -> Iterator[None]:
        """Times what is inside. Any failure ends the game, since half a message may be left."""
        self._wait = object()
        try:
            yield
        except (EOFError, OSError):
            self.close()
            raise self._failure() from None
        except BaseException:
            self.close(grace=0)
            raise
        finally:
            self._wait = None

    def write(self, message: bytes) -> None:
        rest = memoryview(message)
        while rest:
            rest = rest[self._input.write(rest) :]

    def read_into(self, rest: memoryview) -> None:
        while rest:
            count = self._output.readinto(rest)
            if not count:
                raise EOFError
            rest = rest[count:]

    def read(self, count: int) -> bytearray:
        buffer = bytearray(count)
        self.read_into(memoryview(buffer))
        return buffer

    def skip_to(self, marker: bytes) -> None:
        """Passes on what the game printed before it took its stdout for the link."""
        skipped = bytearray()
        try:
            while not skipped.endswith(marker):
                skipped += self.read(1)
        finally:
            self._show(skipped.removesuffix(marker).decode(errors="replace"))

    def close(self, grace: float = GRACE_SECONDS, farewell: bytes = b"") -> None:
        """Gives the game some time to end by itself, and then kills it with its children."""
        if self._closed.is_set():
            return
        self._closed.set()
        try:
            with contextlib.suppress(OSError), self._input:
                self.write(farewell)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._child.wait(grace)
        finally:
            self._output.close()
            self._kill()
            self._child.wait()
        if threading.current_thread() is not self._relay:
            self._relay.join(grace or WATCH_SECONDS)

    def disown(self) -> None:
        """A forked Python must not keep the game alive, nor end it."""
        self._closed = threading.Event()
        self._closed.set()
        for pipe in (self._input, self._output, self._errors):
            pipe.close()

    def _kill(self) -> None:
        if sys.platform == "win32":
            if self._child.poll() is None:
                command = ["taskkill", "/F", "/T", "/PID", str(self.pid)]
                subprocess.run(command, capture_output=True, check=False)
        else:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)

    def _failure(self) -> GameError:
        code = self._child.returncode
        if self._has_timed_out:
            cause = f"the game did not answer within the `timeout` of {self._timeout:g} s"
            return GameTimeoutError(cause, self._printed, code)
        return GameError(f"the game {describe_exit(code)}", self._printed, code)

    def _watch(self, timeout: float) -> None:
        # It counts looks and not the clock, so that a suspended Python does not blame the game.
        watched, looks = None, 0
        while not self._closed.wait(WATCH_SECONDS):
            wait = self._wait
            looks = looks + 1 if wait is not None and wait is watched else 0
            watched = wait
            if looks * WATCH_SECONDS >= timeout:
                self._has_timed_out = True
                self._kill()
                return

    def _relay_stderr(self) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        with self._errors:
            while chunk := self._errors.read(65_536):
                self._show(decoder.decode(chunk))

    def _show(self, text: str) -> None:
        self._printed = (self._printed + text)[-KEPT_CHARACTERS:]
        # The pipe must be drained even if Python's own stderr is closed or missing.
        with contextlib.suppress(OSError, ValueError, AttributeError):
            sys.stderr.write(text)


def _widen(*pipes: io.FileIO) -> None:
    if sys.platform == "linux":
        import fcntl

        for pipe in pipes:
            with contextlib.suppress(OSError):
                fcntl.fcntl(pipe, F_SETPIPE_SZ, PIPE_BYTES)


def _disown_all() -> None:
    for process in _running:
        process.disown()


_running: weakref.WeakSet[Process] = weakref.WeakSet()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown_all)
