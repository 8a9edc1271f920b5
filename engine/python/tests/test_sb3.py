"""The Stable-Baselines3 environment, and the export, which the real binary checks."""

import copy
import json
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.envs import FakeImageEnv
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecCheckNan, VecFrameStack, VecMonitor, VecNormalize
from support import ACTION, EARNED, EPISODE, ID, TALLY, allowed, report, throng
from throng.__main__ import _main
from throng.gym import ThrongEnv
from throng.sb3 import ThrongVecEnv, export

SMALL = {"policy_kwargs": {"net_arch": [16]}, "seed": 0}
ON_POLICY: Any = {**SMALL, "n_steps": 16}
OFF_POLICY: Any = {**SMALL, "buffer_size": 1000, "learning_starts": 16, "batch_size": 16}


def check(path: Path) -> None:
    throng("check", path, "--cases", path.with_suffix(".cases.json"))


def test_each_agent_has_one_row_a_step_and_each_reward_comes_once() -> None:
    with ThrongVecEnv("tally", binary=TALLY) as bare:
        envs, episodes = VecMonitor(VecCheckNan(bare, raise_exception=True)), 0
        observations: Any = envs.reset()
        for _ in range(200):
            before, masks = observations, np.stack(envs.env_method("action_masks"))
            scores = np.tile([0.25, -1, 0, 1, 0, 1], (11, 1))
            observations, _, dones, infos = envs.step(scores)
            assert observations[:, ID].tolist() == list(range(11))
            assert np.array_equal(observations[:, EPISODE] > before[:, EPISODE], dones)
            assert np.array_equal(observations[~dones, ACTION + 1 :], allowed(masks)[~dones])
            assert ["terminal_observation" in info for info in infos] == dones.tolist()
            for info in (info for info in infos if info):
                last, episodes = info["terminal_observation"], episodes + 1
                assert info["episode"]["r"] == last[EARNED] and last[ACTION] == 0.25
                assert info["TimeLimit.truncated"] == last[EPISODE] % 2
    assert episodes > 300


def test_a_seed_holds_for_the_next_reset() -> None:
    with ThrongVecEnv("balance", agents=4) as envs:
        envs.seed(3)
        first, second = envs.reset(), envs.reset()
        envs.seed(3)
        assert np.array_equal(first, envs.reset()) and not np.array_equal(first, second)


@pytest.mark.parametrize("scene", ["balance", "corridor", "recall"])
def test_the_librarys_checker_passes(scene: str) -> None:
    with ThrongEnv(scene) as env:
        check_env(env)


def test_an_export_plays_as_the_model_does(tmp_path: Path) -> None:
    with ThrongVecEnv("balance", agents=8, seed=0) as bare:
        envs = VecNormalize(VecMonitor(bare), clip_obs=2)
        model = PPO("MlpPolicy", envs, **ON_POLICY).learn(512)
        model.policy.state_dict()["action_net.weight"].mul_(30)
        path = export(model, tmp_path / "new folder" / "ball.v2.onnx")
        check(path)
        assert sorted(it.name for it in path.parent.iterdir()) == [
            *("ball.v2.cases.json", "ball.v2.manifest.ron", "ball.v2.onnx")
        ]
        assert b"site-packages" not in path.read_bytes()
        assert model.policy.training and model.policy.optimizer is not None
        envs.training = False
        envs.seed(7)
        mean, _ = evaluate_policy(model, envs, n_eval_episodes=8)
    played = report("eval", "balance", path, "--agents=8", "--seeds=7", "--aligned")
    assert played["faults"] == 0 and played["mean_reward"] == pytest.approx(mean, abs=0.02)
    manifest = path.with_suffix(".manifest.ron").read_text()
    assert all(it in manifest for it in ('[("state", 8)]', "period: 5", "latency: 1"))

    cases = json.loads(path.with_suffix(".cases.json").read_text())
    cases["outputs"]["actions"][3][0] += 0.01
    path.with_suffix(".cases.json").write_text(json.dumps(cases))
    with pytest.raises(AssertionError, match="row 3"):
        check(path)


@pytest.mark.parametrize(
    ("algorithm", "settings", "scene", "options"),
    [
        (MaskablePPO, ON_POLICY, "skirmish", {"opponent": "scripted"}),
        (A2C, ON_POLICY, "forage", {"agents": 4, "by_field": True}),
        (DQN, OFF_POLICY, "corridor", {"agents": 4}),
        (SAC, OFF_POLICY, "balance", {"agents": 4}),
        (TD3, OFF_POLICY, "balance", {"agents": 4}),
    ],
    ids=["masks", "fields and mixed actions", "DQN", "SAC", "TD3"],
)
def test_other_algorithms_train_export_and_run(
    algorithm: Any,
    settings: Any,
    scene: str,
    options: Any,
    tmp_path: Path,
    capfd: pytest.CaptureFixture[str],
) -> None:
    with ThrongVecEnv(scene, **options) as envs:
        policy = "MultiInputPolicy" if "by_field" in options else "MlpPolicy"
        model = algorithm(policy, VecNormalize(envs), **copy.deepcopy(settings)).learn(128)
    # A blocked choice would be a fault, and a warning.
    assert "warning:" not in capfd.readouterr().err
    path = export(model, tmp_path / "policy.onnx")
    check(path)
    played = report("run", scene, "--policy", path, "--agents=7", "--ticks=50", "--greedy")
    assert played["decisions"] > 0 and played["faults"] == 0


def test_the_command_exports_saved_files(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    with ThrongVecEnv("balance", agents=4) as bare:
        envs = VecNormalize(bare)
        squashed = {"net_arch": [16], "squash_output": True}
        model = PPO("MlpPolicy", envs, n_steps=16, use_sde=True, policy_kwargs=squashed).learn(64)
    model.save(tmp_path / "model.zip")
    envs.save(str(tmp_path / "stats.pkl"))
    command = "throng export PPO model.zip ball.onnx --vec-normalize stats.pkl"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", command.split())
    assert _main() == 0
    check(tmp_path / "ball.onnx")
    cases = json.loads((tmp_path / "ball.cases.json").read_text())
    seen = envs.normalize_obs(np.array(cases["inputs"]["obs"], np.float32))
    assert np.allclose(cases["outputs"]["actions"], model.predict(seen, deterministic=True)[0])
    assert report("run", "balance", "--policy", tmp_path / "ball.onnx", "--ticks=9")["faults"] == 0


def test_a_model_of_images_from_another_environment_exports(tmp_path: Path) -> None:
    env = FakeImageEnv(screen_height=36, screen_width=40, n_channels=3, discrete=False)
    model = PPO(
        "CnnPolicy",
        env,
        n_steps=64,
        policy_kwargs={"features_extractor_kwargs": {"features_dim": 16}},
    )
    path = export(model, tmp_path / "eyes.onnx")
    check(path)
    assert "[3, 36, 40]" in throng("inspect", path)


def test_what_the_game_could_not_run_is_refused(tmp_path: Path) -> None:
    with ThrongVecEnv("balance", agents=4) as envs:
        stacked = PPO("MlpPolicy", VecFrameStack(envs, 2), **ON_POLICY)
        with pytest.raises(ValueError, match="stack frames or change observations in the game"):
            export(stacked, tmp_path / "ball.onnx")
        model = PPO("MlpPolicy", envs, **ON_POLICY)
        with pytest.raises(ValueError, match="must end in `.onnx`"):
            export(model, tmp_path / "ball.zip")
        model.policy.state_dict()["action_net.bias"].fill_(np.nan)
        with pytest.raises(ValueError, match="diverged"):
            export(model, tmp_path / "ball.onnx")
    assert not list(tmp_path.iterdir())


def test_an_export_remembers_what_its_columns_meant(tmp_path: Path) -> None:
    with ThrongVecEnv("forage", agents=4) as envs:
        path = export(PPO("MlpPolicy", envs, **ON_POLICY), tmp_path / "forage.onnx")
    run = ("run", "forage", "--agents=4", "--ticks=6", "--policy", path)
    throng(*run)
    with pytest.raises(AssertionError, match="`tags` of the field `rays`"):
        throng(*run, '--set=rays.tags=["poison","food","obstacle"]')
