"""The batch interface: a running game, with any behaviours and any population."""

import array
import json
import operator
import os
import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np

from throng import _wire
from throng._batch import Actions, Batch, Floats, Spec
from throng._command import Binary, Option, PathLike, flags, program
from throng._errors import GameError
from throng._parameters import Parameter, describe
from throng._process import Process
from throng._wire import Answer, Command

KEPT_STATISTICS = 65_536


class Game:
    """Starts a game, and decides for the agents on each behaviour's `"default"` policy.

    Args:
        scene: A scene's name, or a RON file. A game with `TrainingPlugin` needs none.
        binary: A game with `TrainingPlugin`, a program built on `throng_scenes::cli::main`, or a
            list of the words that start one. By default it is `THRONG_BINARY`, or else `throng`
            on the `PATH`.
        seed: By default, the scene's.
        parameters: Changes to the scene's parameters, as with `--set`.
        timeout: The seconds that the game may take to start or to step, or `None` for no limit.
        options: Flags of `throng run`, such as `agents=4096` or `opponent="scripted"`.

    Raises:
        GameError: Here or in any method, if the game fails. `reset` starts it again.
    """

    def __init__(
        self,
        scene: PathLike | None = None,
        *,
        binary: Binary = None,
        seed: int | None = None,
        parameters: Mapping[str, object] | None = None,
        timeout: float | None = 60.0,
        **options: Option,
    ) -> None:
        if timeout is not None and not timeout > 0:
            raise ValueError(f"`timeout` must be above 0, or None, and is {timeout}")
        self._command = [*program(binary), "run", "--pipe", *flags(options, parameters or {})]
        self._scene = [] if scene is None else ["--", os.fspath(scene)]
        self._folder, self._timeout = os.getcwd(), timeout
        self._seed = None if seed is None else _checked_seed(seed)
        self._parameters: dict[str, Parameter] = {}
        self._unsent: dict[str, Parameter] = {}
        self._statistics: dict[str, array.array[float]] = {}
        self._specs: dict[str, Spec] = {}
        self._batches: dict[str, Batch] = {}
        self._is_closed = False
        # Just started, and its first batches have not been handed out.
        self._is_fresh = False
        self._launch()

    @property
    def specs(self) -> Mapping[str, Spec]:
        """The behaviours by name. They change if the game adds or removes one."""
        return self._specs

    @property
    def pid(self) -> int:
        """The id of the game's process, which changes when it is started again."""
        return self._process.pid

    def reset(self, *, seed: int | None = None) -> dict[str, Batch]:
        """Begins a new episode for every agent, and returns each behaviour's first batch.

        With a seed the game is started again, so that all that follows repeats exactly.
        """
        if self._is_closed:
            raise RuntimeError("the game is closed")
        seed = None if seed is None else _checked_seed(seed)
        is_fresh = self._is_fresh and not self._unsent and seed in (None, self._seed)
        if self._process.is_closed or (seed is not None and not is_fresh):
            self._seed = self._seed if seed is None else seed
            self._stop()
            self._launch()
        elif not is_fresh:
            self._exchange(Command.RESET, [])
        self._is_fresh = False
        return dict(self._batches)

    def step(self, actions: Mapping[str, Actions]) -> dict[str, Batch]:
        """Answers the last batches, and runs the game until there are new rows.

        It needs actions for each behaviour that had deciding rows. Actions that do not fit raise
        `ValueError` or `TypeError`, and the step can be tried again.
        """
        if self._is_fresh:
            raise RuntimeError("call `reset` before `step`")
        if unknown := [name for name in actions if name not in self._specs]:
            raise ValueError(f"the game's behaviours are {list(self._specs)}, and not {unknown}")
        answers = {
            name: _wire.checked(self._specs[name], len(it.decisions), actions.get(name, Actions()))
            for name, it in self._batches.items()
        }
        return self._step(answers)

    def set_parameters(self, parameters: Mapping[str, Parameter]) -> None:
        """Changes the scene's parameters as it runs, from the next step or reset on."""
        for name, parameter in parameters.items():
            describe(name, parameter, 0)
        self._unsent.update(parameters)

    def take_statistics(self) -> dict[str, Floats]:
        """What the game has reported since the last call: the latest 65,536 values of each name."""
        taken, self._statistics = self._statistics, {}
        return {name: np.array(it[-KEPT_STATISTICS:], np.float32) for name, it in taken.items()}

    def close(self) -> None:
        """Ends the game, and waits until it is gone."""
        self._is_closed = True
        self._stop()

    def __enter__(self) -> "Game":  # noqa: PYI034 (3.10 has no `Self`)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _launch(self) -> None:
        command = [*self._command, *flags({"seed": self._seed}, {}), *self._scene]
        process = self._process = Process(command, self._folder, self._timeout)
        self._stop = weakref.finalize(self, _stop, process)
        with process.exchange():
            process.skip_to(_wire.MARKER)
            (version,) = _wire.VERSION_FORMAT.unpack(process.read(_wire.VERSION_FORMAT.size))
            if version != _wire.VERSION:
                raise GameError(
                    f"the game speaks version {version} of the link, and this package version "
                    f"{_wire.VERSION}: take both from the same release of Throng"
                )
            process.write(_wire.VERSION_FORMAT.pack(_wire.VERSION))
            self._receive()
        # The first message has no rows. Its answer sets the parameters of the first episodes.
        self._unsent = {**self._parameters, **self._unsent}
        self._exchange(Command.STEP, [])
        self._is_fresh = True

    def _step(self, answers: Mapping[str, Answer]) -> dict[str, Batch]:
        """Declines the rows of the behaviours that have no answer."""
        if self._process.is_closed:
            raise RuntimeError(
                "the game is closed" if self._is_closed else "the game has ended; call `reset`"
            )
        in_order = [
            answers.get(name) or _wire.no_answer(self._specs[name], len(batch.decisions))
            for name, batch in self._batches.items()
        ]
        self._is_fresh = False
        self._exchange(Command.STEP, in_order)
        return dict(self._batches)

    def _exchange(self, command: Command, answers: list[Answer]) -> None:
        sent, self._unsent = self._unsent, {}
        parameters = [describe(name, value, self._seed or 0) for name, value in sent.items()]
        with self._process.exchange():
            self._process.write(_wire.write_reply(command, parameters, answers))
            self._receive()
        # Only now, so that a restart does not repeat one that the game has refused.
        self._parameters.update(sent)

    def _receive(self) -> None:
        process = self._process
        notes_size, size = _wire.HEADER.unpack(process.read(_wire.HEADER.size))
        notes: dict[str, Any] = json.loads(process.read(notes_size)) if notes_size else {}
        message = np.empty(size // 8, np.uint64)
        process.read_into(message.view(np.uint8).data)
        if "behaviors" in notes:
            self._specs = _wire.read_specs(notes["behaviors"])
        columns = _wire.Columns(message)
        self._batches = _wire.read_batches(columns, self._specs)
        for name, values in _wire.read_statistics(columns, notes.get("statistics", [])).items():
            kept = self._statistics.setdefault(name, array.array("f"))
            kept.frombytes(values.tobytes())
            if len(kept) > 2 * KEPT_STATISTICS:
                del kept[:-KEPT_STATISTICS]


def _stop(process: Process) -> None:
    process.close(farewell=_wire.write_reply(Command.STOP, [], []))


def _checked_seed(seed: int) -> int:
    try:
        seed = operator.index(seed)
    except TypeError:
        raise TypeError(f"one whole number seeds all of a game's agents, not {seed!r}") from None
    if not 0 <= seed < 1 << 64:
        raise ValueError(f"the seed must be from 0 to 2^64 - 1, and is {seed}")
    return seed
