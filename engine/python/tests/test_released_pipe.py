"""The package against transcripts of release 0.1.0, in which a shell script stands for the game.

`scenes/tests/cli/released_files.rs` plays the game's side of the same transcripts.
"""

from pathlib import Path

import numpy as np
import pytest
from throng import Actions, Game, Gaussian, Spec, Uniform

SAMPLES = Path(__file__).parents[3] / "scenes/tests/samples"


def replay(scene: str, replies: Path) -> Game:
    """Sends what the game sent then, and keeps what Python replies now."""
    script = 'cat "$0" & cat >"$1"'
    sent = SAMPLES / f"{scene}_from_game.pipe"
    return Game(scene, binary=["sh", "-c", script, sent, replies], seed=5)


def test_continuous_actions_parameters_and_resets(tmp_path: Path) -> None:
    replies = tmp_path / "replies"
    with replay("balance", replies) as game:
        game.reset()
        game.set_parameters({"gravity": Uniform(4, 5)})
        second = game.step({"Balance": Actions(continuous=[[0.5, -0.25], [1.0, 0.0], [0.0, -1.0]])})
        declining = Actions(continuous=[0.25, 0.75], declined=[False, True, False])
        third = game.step({"Balance": declining})
        game.set_parameters({"gravity": Gaussian(9, 0.5)})
        game.reset()
    assert replies.read_bytes() == (SAMPLES / "balance_from_python.pipe").read_bytes()

    assert game.specs["Balance"] == Spec(
        name="Balance", fields={"state": (8,)}, continuous=2, branches=(), period=5, latency=1
    )
    terminals = second["Balance"].terminals
    assert terminals.observations[:, 2] == pytest.approx([0.5758929, 1.3751073, 1.363617])
    assert terminals.rewards == pytest.approx([0.16] * 3)
    assert terminals.group_rewards.tolist() == [0] * 3
    assert terminals.interrupted.tolist() == [True] * 3
    assert terminals.seen.tolist() == [True] * 3
    decisions = third["Balance"].decisions
    assert decisions.observations[:, 2] == pytest.approx([0.2948804, -1.2123654, -0.649859])
    assert decisions.rewards == pytest.approx([0.1, 0, 0.1])
    assert decisions.first.tolist() == [False, True, False]
    assert game.take_statistics()["Environment/Win Rate"].tolist() == [1] * 3


def test_choices_masks_teams_and_groups(tmp_path: Path) -> None:
    replies = tmp_path / "replies"
    with replay("skirmish", replies) as game:
        batches = [game.reset()["Skirmish"]]
        for _ in range(2):
            choices = [np.flatnonzero(mask)[-1] for mask in batches[-1].decisions.masks]
            batches.append(game.step({"Skirmish": Actions(discrete=choices)})["Skirmish"])
    assert replies.read_bytes() == (SAMPLES / "skirmish_from_python.pipe").read_bytes()

    assert game.specs["Skirmish"].fields == {"surroundings": (743,), "fighters": (257,)}
    decisions = batches[0].decisions
    allowed = [np.flatnonzero(mask).tolist() for mask in decisions.masks]
    assert allowed == [[0, 1, 2], [0, 1, 2, 4], [0, 1, 2, 4]]
    for rows in (decisions, batches[1].terminals):
        assert rows.ids.tolist() == [0, 1, 2]
        assert rows.groups.tolist() == [1, 2, 1]
        assert rows.teams.tolist() == [0, 1, 0]
