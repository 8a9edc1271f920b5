"""A game with its own `App` and `TrainingPlugin`, started as the trainer starts it."""

from pathlib import Path

import pytest
from mlagents_envs.base_env import ActionTuple, ObservationType
from mlagents_envs.exception import UnityException

HAS_ASSETS = 2


@pytest.fixture(scope="session")
def guesser(throng):
    return str(Path(throng).parent / "examples/plugin_test_game")


def test_it_trains_with_its_goal_sensor_as_a_goal_and_finds_its_assets(
    launch, guesser, tmp_path, monkeypatch
):
    (tmp_path / "assets").mkdir()
    monkeypatch.chdir(tmp_path)
    env = launch("--agents=3", binary=guesser)
    env.reset()
    ((name, spec),) = env.behavior_specs.items()
    kinds = [it.observation_type for it in spec.observation_specs]
    assert kinds == [ObservationType.GOAL_SIGNAL, ObservationType.DEFAULT]
    deciding, _ = env.get_steps(name)
    assert len(deciding) == 3 and deciding.obs[1][:, HAS_ASSETS].all()
    env.set_actions(name, ActionTuple(discrete=deciding.obs[0][:, 1:]))
    env.step()
    assert env.get_steps(name)[0].reward.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ("unwritten", "`forgotten`: nothing wrote it"),
        ("in-the-set", "outside the `Observe` schedule"),
        ("--name=npc:guard", "leave `:`"),
        ("--name=Guard#1", "leave `:`"),
        ("--name=a;b", "leave `:`"),
    ],
)
def test_a_mistake_ends_the_game_with_its_cause_in_the_log(
    launch, guesser, tmp_path, mistake, cause
):
    env = launch(mistake, binary=guesser)
    with pytest.raises(UnityException):
        env.reset()
        # Episodes still reach their limit, so there are steps in which no agent decides.
        while not any(len(env.get_steps(name)[0]) for name in env.behavior_specs):
            env.step()
    assert env._process.wait() == 1
    (error,) = [it for it in (tmp_path / "Player-0.log").open() if it.startswith("error: ")]
    assert cause in error


def test_it_leaves_its_manifest_beside_the_log(launch, guesser, tmp_path):
    launch("--agents=3", binary=guesser).reset()
    (manifest,) = tmp_path.glob("*.manifest.ron")
    text = manifest.read_text()
    assert '"tasks": "2"' in text

    manifest.write_text("another game")
    launch("--agents=3", binary=guesser).reset()
    assert manifest.read_text() == text
    assert manifest.with_suffix(".ron.previous").read_text() == "another game"
    assert "the game has changed" in (tmp_path / "Player-0.log").read_text()
