"""What `mlagents_envs` sees of a game, and what becomes of the game when it misbehaves."""

import re
import subprocess
import sys

import numpy as np
import pytest
from mlagents_envs.base_env import ActionTuple, DimensionProperty, ObservationType
from mlagents_envs.exception import UnityException
from mlagents_envs.side_channel.engine_configuration_channel import EngineConfigurationChannel
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel
from mlagents_envs.side_channel.stats_side_channel import StatsAggregationMethod, StatsSideChannel

CORRIDOR = "Corridor?team=0"


def walk(env, choose):
    deciding, _ = env.get_steps(CORRIDOR)
    choices = np.array([[choose(agent)] for agent in deciding.agent_id], dtype=np.int32)
    env.set_actions(CORRIDOR, ActionTuple(discrete=choices.reshape(-1, 1)))
    env.step()
    return env.get_steps(CORRIDOR)


def cells(steps):
    return steps.obs[0].argmax(axis=1).tolist()


@pytest.mark.parametrize("latency", [0, 2])
def test_each_action_reaches_its_agent_and_each_reward_is_told_once(launch, latency):
    stats = StatsSideChannel()
    env = launch(f"run corridor --agents 6 --latency {latency}", side_channels=[stats])
    env.reset()
    earned, finished = dict.fromkeys(range(6), 0.0), set()
    for _ in range(100):
        deciding, terminal = walk(env, lambda agent: 1 + agent % 2)
        for step, cell in zip(terminal.values(), cells(terminal)):
            total = round(earned[step.agent_id] + step.reward, 4)
            finished.add((step.agent_id % 2, cell, total, bool(step.interrupted)))
            earned[step.agent_id] = 0.0
        for step in deciding.values():
            earned[step.agent_id] += step.reward
    assert finished == {(0, 7, 0.07, False), (1, 17, 0.93, False)}
    wins = set(stats.get_and_reset_stats()["Environment/Win Rate"])
    assert wins == {(0.0, StatsAggregationMethod.AVERAGE), (1.0, StatsAggregationMethod.AVERAGE)}


def test_a_reset_starts_every_agent_again(launch):
    env = launch("run corridor --agents 3 --set start_delay=0")
    env.reset()
    for _ in range(3):
        deciding, _ = walk(env, lambda _: 2)
    assert cells(deciding) == [13] * 3
    env.reset()
    deciding, terminal = env.get_steps(CORRIDOR)
    assert (cells(deciding), len(terminal), deciding.reward.tolist()) == ([10] * 3, 0, [0.0] * 3)


@pytest.mark.parametrize(
    ("setter", "arguments", "expected"),
    [
        ("set_float_parameter", [12.0], {12}),
        ("set_uniform_sampler_parameters", [11.0, 13.0, 5], {11, 12, 13}),
        ("set_gaussian_sampler_parameters", [14.0, 0.01, 5], {14}),
        ("set_multirangeuniform_sampler_parameters", [[(9, 9.4), (15, 15.4)], 5], {9, 15}),
    ],
)
def test_parameters_and_their_samplers(launch, setter, arguments, expected):
    channel = EnvironmentParametersChannel()
    getattr(channel, setter)("start", *arguments)
    channel.set_float_parameter("episode_ticks", 3.0)
    env = launch("run corridor --agents 1 --set start_delay=0", side_channels=[channel])
    env.reset()
    starts, interruptions = set(), 0
    for _ in range(150):
        deciding, terminal = walk(env, lambda _: 0)
        starts |= set(cells(deciding))
        interruptions += terminal.interrupted.sum()
    assert (starts, interruptions) == (expected, 50)


def test_the_seed_and_the_areas_come_from_the_trainer(launch):
    def first_rows(**options):
        env = launch("run balance --agents 2 --aligned", **options)
        env.reset()
        return env.get_steps("Balance?team=0")[0].obs[0].tolist()

    assert first_rows(seed=1) == first_rows(seed=1) != first_rows(seed=2)
    assert len(first_rows(num_areas=3)) == 6


def test_images_mixed_actions_and_agents_that_despawn(launch):
    env = launch("run forage --agents 10 --aligned --set episode_ticks=20")
    env.reset()
    name = "Forage?team=0"
    spec = env.behavior_specs[name]
    assert (spec.action_spec.continuous_size, spec.action_spec.discrete_branches) == (2, (2,))
    assert [(it.name, it.shape) for it in spec.observation_specs] == [
        ("rays", (45,)),
        ("grid", (3, 5, 5)),
        ("self", (2,)),
    ]
    alive, dead = set(env.get_steps(name)[0]), set()
    for _ in range(30):
        env.step()
        deciding, terminal = env.get_steps(name)
        assert set(terminal) <= alive and terminal.interrupted.all()
        dead |= set(terminal)
        alive = (alive | set(deciding)) - set(terminal)
        assert len(alive) <= 10 and not alive & dead
    assert len(dead) >= 50


def test_entity_lists(launch):
    env = launch("run recall --agents 2")
    env.reset()
    things = env.behavior_specs["Recall?team=0"].observation_specs[0]
    assert things.dimension_property == (DimensionProperty.VARIABLE_SIZE, DimensionProperty.NONE)


def test_teams_groups_and_masks(launch):
    env = launch("run skirmish --agents 7 --opponent self --set episode_ticks=5000")
    env.reset()
    names = ["Skirmish?team=0", "Skirmish?team=1"]
    assert [set(env.get_steps(name)[0].group_id) for name in names] == [{1}, {2}]
    random, blocked_any = np.random.default_rng(0), False
    while not len(env.get_steps(names[0])[1]):
        for name in names:
            deciding, _ = env.get_steps(name)
            if len(deciding):
                blocked = deciding.action_mask[0]
                blocked_any |= blocked.any()
                choices = (random.random(blocked.shape) - blocked).argmax(axis=1)
                env.set_actions(name, ActionTuple(discrete=choices[:, None].astype(np.int32)))
        env.step()
    first, second = (env.get_steps(name)[1] for name in names)
    assert (len(first), len(second), blocked_any) == (4, 3, True)
    assert sorted([*set(first.group_reward), *set(second.group_reward)]) == [-1.0, 1.0]


def test_an_app_with_two_behaviours_and_a_goal(launch, chase):
    clock, parameters, stats = (
        EngineConfigurationChannel(),
        EnvironmentParametersChannel(),
        StatsSideChannel(),
    )
    clock.set_configuration_parameters(width=84, height=84, time_scale=20, capture_frame_rate=60)
    parameters.set_float_parameter("speed", 0.1)
    env = launch("", binary=chase, side_channels=[clock, parameters, stats])
    env.reset()
    assert set(env.behavior_specs) == {"Hare?team=0", "Hound?team=0"}
    kinds = [it.observation_type for it in env.behavior_specs["Hare?team=0"].observation_specs]
    assert kinds == [ObservationType.DEFAULT, ObservationType.GOAL_SIGNAL]
    for expected in [-0.4, 0.0]:
        env.set_actions("Hare?team=0", ActionTuple(continuous=np.array([[0.0, -1.0]])))
        env.step()
        assert env.get_steps("Hare?team=0")[0].obs[0][0, 1] == pytest.approx(expected)
    assert env.get_steps("Hare?team=0")[1].reward.tolist() == [1.0]
    assert env.get_steps("Hound?team=0")[1].group_reward.tolist() == [-1.0, -1.0]
    assert stats.get_and_reset_stats()["Caught"][0][0] == 0.0
    game = env._process
    env.close()
    assert game.returncode == 0


def test_a_step_that_is_too_large_says_how_many_rows_fit(launch, tmp_path):
    env = launch("run skirmish --agents 1400 --aligned --opponent self")
    with pytest.raises(UnityException):
        env.reset()
    assert env._process.wait() == 1
    fit = int(re.search(r"4 MiB. That is (\d+) rows", (tmp_path / "Player-0.log").read_text())[1])
    assert 980 < fit < 1040
    env = launch(f"run skirmish --agents {fit} --aligned --opponent self")
    env.reset()
    env.step()
    assert sum(len(env.get_steps(name)[0]) for name in env.behavior_specs) == fit


def attach(throng, port, script):
    """Attaches a game to a trainer that is waiting, and which then does as the script says."""
    start = "from mlagents_envs.environment import UnityEnvironment as Env; import os\n"
    command = [sys.executable, "-c", start + script.format(wait=f"env = Env(base_port={port})")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as trainer:
        line = [throng, "run", "corridor", f"--mlagents={port}"]
        game = subprocess.run(line, capture_output=True, check=False, text=True, timeout=60)
        trainer.kill()
    return game


def test_a_waiting_trainer_that_finishes_gets_a_clean_exit(throng, port):
    game = attach(throng, port, "{wait}; env.reset(); env.step(); env.close()")
    assert (game.returncode, game.stderr) == (0, "")
    assert "decisions" in game.stdout


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("pass", "no trainer is listening at 127.0.0.1:"),
        ("{wait}; env.reset(); env.step(); os.kill(os.getpid(), 9)", "lost the trainer at"),
        ("Env.API_VERSION = '2.0.0'; {wait}", "speaks version 2.0.0 of the protocol"),
    ],
)
def test_a_trainer_that_is_absent_dies_or_is_of_another_version(throng, port, script, cause):
    game = attach(throng, port, script)
    assert game.returncode == 1
    assert game.stderr.startswith("error: ") and cause in game.stderr, game.stderr
