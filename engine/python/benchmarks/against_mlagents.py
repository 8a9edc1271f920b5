"""Decisions a second through this package and through `mlagents_envs`, on the same scene.

It needs both in one Python 3.10, and an optimised `throng`. The actions are constant, and the
interfaces take turns. `mlagents_envs` listens on every network interface, so on Linux:

    unshare --map-root-user --net sh -c 'ip link set lo up && python against_mlagents.py'
"""

import argparse
import contextlib
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator

import numpy as np
import throng
from mlagents_envs.base_env import ActionTuple
from mlagents_envs.environment import UnityEnvironment
from mlagents_envs.side_channel.stats_side_channel import StatsSideChannel
from numpy.typing import NDArray
from throng._command import program
from throng.gym import ThrongVectorEnv

PORT = 5004
# Runs one step, and returns how many decisions it made.
Step = Callable[[], int]


@contextlib.contextmanager
def mlagents(actions: NDArray[np.float32]) -> Iterator[Step]:
    flags = [f"--agents={len(actions)}", "--aligned", "--mlagents-port", str(PORT)]
    command = [*program(None), "run", "balance", *flags]
    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL),
        contextlib.closing(
            UnityEnvironment(base_port=PORT, side_channels=[StatsSideChannel()])
        ) as env,
    ):
        env.reset()
        (name,) = env.behavior_specs

        def step() -> int:
            rows = len(env.get_steps(name)[0])
            env.set_actions(name, ActionTuple(continuous=actions[:rows]))
            env.step()
            return rows

        yield step


@contextlib.contextmanager
def batches(actions: NDArray[np.float32]) -> Iterator[Step]:
    with throng.Game("balance", agents=len(actions), aligned=True) as game:
        batch = game.reset()["Balance"]

        def step() -> int:
            nonlocal batch
            rows = len(batch.decisions)
            batch = game.step({"Balance": throng.Actions(continuous=actions[:rows])})["Balance"]
            return rows

        yield step


@contextlib.contextmanager
def vector(actions: NDArray[np.float32]) -> Iterator[Step]:
    with ThrongVectorEnv("balance", agents=len(actions)) as envs:
        envs.reset()

        def step() -> int:
            _, _, terminated, truncated, _ = envs.step(actions)
            # Each finished agent's next action is ignored, so it is no decision.
            return len(actions) - int(np.count_nonzero(terminated | truncated))

        yield step


def rate(step: Step, seconds: float) -> float:
    start, decisions = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        decisions += step()
    return decisions / elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare this package with mlagents_envs.")
    parser.add_argument("--agents", type=int, default=4096)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=1.0, help="of each turn")
    arguments = parser.parse_args()
    actions = np.zeros((arguments.agents, 2), np.float32)
    interfaces = {"mlagents_envs": mlagents, "throng.Game": batches, "ThrongVectorEnv": vector}
    with contextlib.ExitStack() as stack:
        steps = [stack.enter_context(start(actions)) for start in interfaces.values()]
        rounds = [
            [rate(step, arguments.seconds) for step in steps] for _ in range(arguments.rounds + 1)
        ]
    # The first round warms up.
    columns = list(zip(*rounds[1:]))
    print(f"{'':16}{'decisions/s':>12}{'slowest':>12}{'fastest':>12}{'ratio':>8}")
    for name, rates in zip(interfaces, columns):
        median = statistics.median(rates)
        ratio = median / statistics.median(columns[0])
        print(f"{name:16}{median:12,.0f}{min(rates):12,.0f}{max(rates):12,.0f}{ratio:8.1f}")


if __name__ == "__main__":
    main()
