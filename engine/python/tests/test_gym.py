"""The Gymnasium environments, alone and under Gymnasium's wrappers and checks."""

from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers
from support import ACTION, BONUS, EARNED, EPISODE, ID, TALLY, allowed, assert_logged
from throng import GameError
from throng.gym import ThrongEnv, ThrongVectorEnv

MODES = [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP]


def tally(mode: AutoresetMode = AutoresetMode.NEXT_STEP, **options: Any) -> ThrongVectorEnv:
    return ThrongVectorEnv("tally", binary=TALLY, autoreset_mode=mode, **options)


def answer(info: dict[str, Any]) -> dict[str, Any]:
    return {"continuous": info["agent_id"] / 16, "discrete": allowed(info["action_mask"])}


@pytest.mark.parametrize("latency", [0, 2])
@pytest.mark.parametrize("mode", MODES)
def test_each_agent_has_one_row_a_step_and_each_reward_comes_once(
    mode: AutoresetMode, latency: int
) -> None:
    is_same_step, episodes = mode is AutoresetMode.SAME_STEP, 0
    with tally(mode, latency=latency) as envs:
        observations, info = envs.reset()
        totals = np.zeros(11)
        were_done: Any = np.zeros(11, bool)
        for _ in range(200):
            before = observations
            observations, rewards, terminated, truncated, info = envs.step(answer(info))
            assert observations in envs.observation_space and not info["idle"].any()
            assert observations[:, ID].tolist() == info["agent_id"].tolist() == list(range(11))
            done, last = terminated | truncated, observations.copy()
            if is_same_step and done.any():
                assert np.array_equal(info["_final_obs"], done)
                last[done] = np.stack(info["final_obs"][done])
            are_new = done if is_same_step else were_done
            assert np.array_equal(observations[:, EPISODE] > before[:, EPISODE], are_new)
            # No action has reached a new episode, not even the one that next-step ignores.
            assert not observations[are_new, ACTION:].any()
            if not is_same_step:
                assert not rewards[were_done].any() and not done[were_done].any()
            totals += rewards
            under_way = np.ones(11, bool) if is_same_step else ~were_done
            assert np.array_equal(totals[under_way], last[under_way, EARNED])
            assert np.array_equal(truncated, done & (last[:, EPISODE] % 2 == 1))
            assert not (terminated & truncated).any()
            totals[done], were_done, episodes = 0, done, episodes + done.sum()
    assert episodes > 300


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("scene", "options"),
    [
        ("balance", {"agents": 20}),
        ("corridor", {"agents": 5}),
        ("forage", {"agents": 30, "parameters": {"episode_ticks": 93}}),
        ("recall", {"agents": 9}),
    ],
)
def test_recorded_episodes_are_the_games_own(
    scene: str, options: dict[str, Any], mode: AutoresetMode, tmp_path: Path
) -> None:
    log, returns = tmp_path / "log.csv", list[float]()
    with ThrongVectorEnv(scene, autoreset_mode=mode, episode_log=log, seed=0, **options) as bare:
        envs = wrappers.RecordEpisodeStatistics(bare)
        envs.reset()
        envs.action_space.seed(0)
        for _ in range(400):
            observations, *_, info = envs.step(envs.action_space.sample())
            assert observations in envs.observation_space
            returns += list(info["episode"]["r"][info["_episode"]]) if "episode" in info else []
    assert_logged(returns, log)


def test_fallen_fighters_are_idle_and_still_get_their_groups_reward(tmp_path: Path) -> None:
    log, random, idle, returns = tmp_path / "log.csv", np.random.default_rng(0), 0, list[float]()
    with ThrongVectorEnv("skirmish", opponent="scripted", episode_log=log, seed=0) as bare:
        envs = wrappers.RecordEpisodeStatistics(bare)
        _, info = envs.reset()
        while len(returns) < 12:
            choices = (random.random((4, 10)) * info["action_mask"]).argmax(axis=1)
            was_idle = info["idle"]
            _, rewards, terminated, truncated, info = envs.step(choices)
            assert not rewards[was_idle & info["idle"] & ~terminated & ~truncated].any()
            idle += info["idle"].sum()
            returns += list(info["episode"]["r"][info["_episode"]]) if "episode" in info else []
    assert idle > 0
    assert_logged(returns, log)


def test_a_faulty_row_is_idle_and_its_reward_comes_later() -> None:
    with tally(agents=2, parameters={"blind_at": 6}) as envs:
        first, info = envs.reset()
        observations, rewards, *_, info = envs.step(answer(info))
        assert info["idle"].tolist() == [True, False]
        assert rewards[0] == 0 and np.array_equal(observations[0], first[0])
        observations, rewards, *_ = envs.step(answer(info))
        assert rewards[0] == observations[0, EARNED] > 0


def test_a_growing_population_is_refused() -> None:
    with tally(parameters={"birth_at": 10}) as envs:
        _, info = envs.reset()
        with pytest.raises(GameError, match="began with 11 agents, and now has more"):
            for _ in range(10):
                *_, info = envs.step(answer(info))


def test_other_behaviours_do_not_add_steps() -> None:
    with pytest.raises(ValueError, match=r"\['Counter', 'Owl'\]"):
        tally(parameters={"owls_at": 1})
    with tally(parameters={"owls_at": 1}, behavior="Counter") as envs, tally() as alone:
        (_, info), _ = envs.reset(seed=1), alone.reset(seed=1)
        for _ in range(20):
            steps = envs.step(answer(info)), alone.step(answer(info))
            assert data_equivalence(*steps, exact=True)
            info = steps[0][-1]


def test_seeds_repeat_and_options_set_parameters() -> None:
    with tally() as envs:
        first, _ = envs.reset(seed=3)
        assert not np.array_equal(first, envs.reset()[0])
        assert not np.array_equal(first, envs.reset(seed=4)[0])
        assert np.array_equal(first, envs.reset(seed=3)[0]) and envs.np_random_seed == 3
        assert (envs.reset(options={"parameters": {"bonus": 7}})[0][:, BONUS] == 7).all()
        with pytest.raises(TypeError, match="one whole number"):
            envs.reset(seed=list(range(11)))  # type: ignore[arg-type]
        with pytest.raises(ValueError, match="reset_mask"):
            envs.reset(options={"reset_mask": np.ones(11, bool)})


def test_spaces_follow_the_spec() -> None:
    with tally(by_field=True) as envs:
        shapes = {name: box.shape for name, box in envs.single_observation_space.items()}  # type: ignore[attr-defined]
        assert list(shapes.items()) == [("who", (2,)), ("ledger", (2, 2)), ("action", (3,))]
        assert envs.reset()[0] in envs.observation_space
        assert envs.single_action_space == spaces.Dict(
            continuous=spaces.Box(-1, 1, (1,)), discrete=spaces.MultiDiscrete([3, 2])
        )
    with ThrongVectorEnv("skirmish", opponent="scripted", seed=0) as envs:
        assert envs.single_action_space == spaces.Discrete(10)
        masks = envs.reset()[1]["action_mask"]
        assert not masks.all() and masks[0, envs.single_action_space.sample(masks[0])]


def test_gymnasiums_wrappers_stack() -> None:
    bare = gymnasium.make_vec("throng.gym:Throng-v0", 16, scene="balance", by_field=True)
    assert isinstance(bare, ThrongVectorEnv) and bare.num_envs == 16
    envs: Any = wrappers.FlattenObservation(wrappers.RecordEpisodeStatistics(bare))
    envs = wrappers.NormalizeReward(wrappers.NormalizeObservation(envs))
    envs = wrappers.DictInfoToList(wrappers.ClipAction(wrappers.ClipReward(envs, -5, 5)))
    envs.reset(seed=0)
    lengths = []
    for _ in range(100):
        observations, *_, infos = envs.step(np.full((16, 2), 9, np.float32))
        lengths += [info["episode"]["l"] for info in infos if "episode" in info]
    envs.close()
    assert observations.shape == (16, 8) and len(lengths) > 16 and bare.closed


# It advises against unbounded observations.
@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize("scene", ["balance", "corridor", "forage", "recall"])
def test_gymnasiums_checker_passes(scene: str) -> None:
    with gymnasium.make("throng.gym:Throng-v0", scene=scene, by_field=scene == "forage") as env:
        check_env(env.unwrapped)


def test_a_single_agent_skips_no_episode() -> None:
    with ThrongEnv("tally", binary=TALLY, period=1) as env:
        for episode in range(6):
            observation, info = env.reset()
            assert observation[EPISODE] == episode
            total, is_done = 0.0, False
            while not is_done:
                action = {"continuous": [0], "discrete": allowed([info["action_mask"]])[0]}
                observation, reward, terminated, truncated, info = env.step(action)
                total, is_done = total + reward, terminated or truncated
            assert total == observation[EARNED] and truncated == episode % 2


def test_what_cannot_be_a_vector_is_refused() -> None:
    for options in ({"aligned": False}, {"max_decisions": 3}):
        with pytest.raises(ValueError, match="decide together"):
            tally(**options)
    with pytest.raises(ValueError, match="autoreset cannot be off"):
        tally(AutoresetMode.DISABLED)
    with pytest.raises(ValueError, match="3 agents to train"):
        ThrongEnv("balance", agents=3)
    with tally() as envs, pytest.raises(RuntimeError, match="call `reset`"):
        envs.step(envs.action_space.sample())
