"""A game with its own `App` and `TrainingPlugin`, started by the package."""

import numpy as np
import pytest
import throng
from support import TARGET
from throng.gym import ThrongVectorEnv

# scenes/tests/python/plugin_game.rs
GUESSER = TARGET / "debug" / "examples" / "plugin_test_game"
GOAL, SEED, BONUS, HAS_ASSETS = 1, 2, 3, 4


def test_a_staggered_game_becomes_a_vector_environment():
    with ThrongVectorEnv(binary=GUESSER, agents=20, parameters={"bonus": 2.5}) as envs:
        observations, _ = envs.reset(seed=7)
        assert observations.shape == (20, 5)
        assert (observations[:, [SEED, BONUS]] == [7, 2.5]).all()
        _, rewards, *_ = envs.step(observations[:, GOAL].astype(np.int64))
        assert (rewards == 1).all()


def test_the_game_finds_the_assets_of_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "assets").mkdir()
    monkeypatch.chdir(tmp_path)
    with ThrongVectorEnv("any name", binary=GUESSER) as envs:
        observations, _ = envs.reset()
        assert observations[:, HAS_ASSETS].all()


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [("in-the-set", "outside the `Observe` schedule"), ("unwritten", "`forgotten`: nothing wrote")],
)
def test_a_mistake_in_the_game_is_raised_with_its_cause(mistake, cause):
    with pytest.raises(throng.GameError, match=cause):
        game = throng.Game(binary=[GUESSER, mistake])
        batches = game.reset()
        # Episodes still reach their limit, so there are steps in which no agent decides.
        while not any(len(batch.decisions) for batch in batches.values()):
            batches = game.step({})


def test_the_command_asks_for_a_scene():
    with pytest.raises(throng.GameError, match="SCENE"):
        throng.Game()
