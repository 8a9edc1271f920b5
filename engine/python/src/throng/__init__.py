"""Train the agents of a Throng game from Python.

`Game` is the batch interface. `throng.gym`, `throng.sb3` and `throng.sweep` hold the rest.
"""

from throng._batch import Actions, Batch, Decisions, Spec, Terminals
from throng._errors import GameError, GameTimeoutError
from throng._game import Game
from throng._parameters import Gaussian, Uniform

__all__ = [
    "Actions",
    "Batch",
    "Decisions",
    "Game",
    "GameError",
    "GameTimeoutError",
    "Gaussian",
    "Spec",
    "Terminals",
    "Uniform",
]
