"""An export, played by the real binary, takes the library's own greedy actions in every episode."""

import copy
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
from demo_file import Decision, Episode, read_episodes
from gymnasium import spaces
from sb3_contrib import QRDQN, MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.vec_env import VecNormalize
from support import THRONG, throng
from throng.__main__ import _main
from throng.sb3 import ThrongVecEnv, export

ON_POLICY: Any = {"policy_kwargs": {"net_arch": [16]}, "n_steps": 16, "n_epochs": 2}
OFF_POLICY: Any = {"policy_kwargs": {"net_arch": [16]}, "buffer_size": 200, "batch_size": 16}
RECURRENT: Any = {
    **ON_POLICY,
    "batch_size": 64,
    "policy_kwargs": {"net_arch": [16], "lstm_hidden_size": 8, "n_lstm_layers": 2},
}


def train(algorithm: Any, settings: Any, scene: str, agents: int = 4) -> Any:
    policy = "MlpLstmPolicy" if algorithm is RecurrentPPO else "MlpPolicy"
    with ThrongVecEnv(scene, agents=agents, seed=0) as envs:
        model = algorithm(policy, VecNormalize(envs), seed=0, **copy.deepcopy(settings))
        model.learn(128)
    if hasattr(model.policy, "action_net"):
        # After so little training every action is near zero, whatever the agent sees.
        with torch.no_grad():
            model.policy.action_net.weight.mul_(300)
            model.policy.action_net.bias.zero_()
    return model


def play(path: Path, scene: str, *flags: str) -> list[Episode]:
    """Checks the export's cases, and records it. It must play with no warning."""
    throng("check", path, "--cases", path.with_suffix(".cases.json"))
    demo = path.with_suffix(".demo")
    command = [THRONG, "run", scene, "--policy", path, "--record", demo, "--agents=7", *flags]
    short_episodes = ["--ticks=250", "--set=episode_ticks=100"]
    run = subprocess.run(command + short_episodes, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    assert "warning" not in run.stderr
    return read_episodes(demo)


def assert_same_action(model: Any, action: Any, decision: Decision) -> None:
    if not isinstance(model.action_space, spaces.Box):
        assert decision.discrete == [action]
        return
    continuous, scores = np.split(action, [len(decision.continuous)])
    assert decision.continuous == pytest.approx(continuous, abs=1e-4)
    assert decision.discrete == ([scores.argmax()] if len(scores) else [])


def assert_library_agrees(model: Any, episodes: list[Episode]) -> None:
    normalizer = model.get_vec_normalize_env()
    actions = set()
    for episode in episodes:
        state = None
        for decision in episode:
            seen = normalizer.normalize_obs(decision.observation)
            masks = {"action_masks": decision.allowed} if isinstance(model, MaskablePPO) else {}
            action, state = model.predict(seen, state, deterministic=True, **masks)
            assert_same_action(model, action, decision)
            actions.add(action.tobytes())
    # Agents began second episodes, and the policy did not always do the same.
    assert len(episodes) > 7
    assert len(actions) > 1


def manifest(path: Path) -> str:
    return path.with_suffix(".manifest.ron").read_text()


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [(PPO, ON_POLICY), (SAC, OFF_POLICY), (RecurrentPPO, RECURRENT)],
    ids=["PPO", "SAC", "RecurrentPPO"],
)
def test_continuous_actions_are_the_librarys(algorithm: Any, settings: Any, tmp_path: Path) -> None:
    model = train(algorithm, settings, "balance")
    path = export(model, tmp_path / "policy.onnx")
    assert "version: 1," in manifest(path)
    assert_library_agrees(model, play(path, "balance"))


def test_a_dqn_takes_its_largest_value_with_no_flag_and_no_warning(tmp_path: Path) -> None:
    model = train(DQN, OFF_POLICY, "corridor")
    path = export(model, tmp_path / "policy.onnx")
    assert "period" not in manifest(path)
    assert_library_agrees(model, play(path, "corridor"))


def test_maskable_ppo_takes_its_best_allowed_choice(tmp_path: Path) -> None:
    model = train(MaskablePPO, ON_POLICY, "skirmish", agents=7)
    path = export(model, tmp_path / "policy.onnx")
    episodes = play(path, "skirmish", "--greedy")
    assert not all(it.allowed.all() for episode in episodes for it in episode)
    assert_library_agrees(model, episodes)


def test_the_best_score_of_mixed_actions_wins_with_no_flag(tmp_path: Path) -> None:
    model = train(PPO, ON_POLICY, "forage")
    path = export(model, tmp_path / "policy.onnx")
    episodes = play(path, "forage")
    assert {it.discrete[0] for episode in episodes for it in episode} == {0, 1}
    assert_library_agrees(model, episodes)


@pytest.mark.parametrize(
    ("scene", "flags"), [("forage", []), ("recall", ["--greedy"])], ids=["mixed", "choices"]
)
def test_the_command_exports_a_saved_recurrent_model(
    scene: str, flags: list[str], tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    model = train(RecurrentPPO, RECURRENT, scene)
    model.save(tmp_path / "model.zip")
    model.get_vec_normalize_env().save(tmp_path / "stats.pkl")
    command = "throng export RecurrentPPO model.zip policy.onnx --vec-normalize stats.pkl"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", command.split())
    assert _main() == 0
    assert_library_agrees(model, play(tmp_path / "policy.onnx", scene, *flags))


@pytest.mark.parametrize(("options", "is_written"), [({}, False), ({"period": 1}, True)])
def test_only_a_period_that_the_game_or_the_caller_chose_is_written(
    options: Any, is_written: bool, tmp_path: Path
) -> None:
    with ThrongVecEnv("corridor", agents=4, **options) as envs:
        PPO("MlpPolicy", envs, **ON_POLICY).save(tmp_path / "model.zip")
    assert envs.behavior.period == 1
    path = export(PPO.load(tmp_path / "model.zip"), tmp_path / "walk.onnx", behavior=envs.behavior)
    assert ("period: 1," in manifest(path)) == is_written
    assert "latency: 0," in manifest(path)


def test_a_policy_that_gives_only_its_choice_is_refused(tmp_path: Path) -> None:
    with ThrongVecEnv("corridor", agents=4) as envs:
        model = QRDQN("MlpPolicy", envs, **copy.deepcopy(OFF_POLICY))
        with pytest.raises(ValueError, match="QRDQNPolicy gives no score for each choice"):
            export(model, tmp_path / "walk.onnx")
    assert not list(tmp_path.iterdir())
