"""Times PPO on Pendulum in Throng, RLtools and Stable-Baselines3, which take turns.

All have two hidden layers of 64 with ReLU, batches of 4,096, minibatches of 256 and 2 epochs.
It needs g++, OpenBLAS's headers, and `pip install rltools stable-baselines3`:

    python against_trainers.py target/release/throng

An old OpenBLAS may not know a new CPU. Name its best kernels, as in OPENBLAS_CORETYPE=SkylakeX.
"""

import argparse
import functools
import importlib.util
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

BATCH, UPDATES = 4096, 75
STEPS = BATCH * UPDATES
# The agents that `throng train pendulum` uses. RLtools is also timed with its usual 4.
AGENTS = 128


def build_rltools(folder: Path, environments: int) -> Path:
    package = importlib.util.find_spec("rltools")
    if package is None or package.origin is None:
        raise SystemExit("error: install the `rltools` package, which has the headers")
    headers = Path(package.origin).parent / "external/rl_tools/include"
    source = Path(__file__).with_name("rltools_pendulum.cpp")
    program = folder / f"rltools_{environments}"
    flags = ["-std=c++17", "-O3", "-ffast-math", "-march=native", f"-I{headers}"]
    flags += [f"-DENVIRONMENTS={environments}", f"-DUPDATES={UPDATES}"]
    flags += ["-DRL_TOOLS_BACKEND_ENABLE_OPENBLAS"]
    flags += ["-DRL_TOOLS_DISABLE_UNALIGNED_MEMORY_ALLOCATIONS"]
    subprocess.run(["g++", *flags, source, "-o", program, "-lopenblas"], check=True)
    return program


def time_rltools(program: Path) -> float:
    return float(subprocess.check_output(program, env={**os.environ, "OPENBLAS_NUM_THREADS": "1"}))


def time_throng(binary: str, folder: Path, workers: int) -> float:
    command = [binary, "train", "pendulum", "--out", str(folder / "pendulum.onnx"), "--json"]
    command += [f"--steps={STEPS}", f"--threads={workers}"]
    return float(json.loads(subprocess.check_output(command))["seconds"])


def time_stable_baselines() -> float:
    torch.set_num_threads(1)
    model = PPO(
        "MlpPolicy",
        make_vec_env("Pendulum-v1", AGENTS),
        n_steps=BATCH // AGENTS,
        batch_size=256,
        n_epochs=2,
        gamma=0.9,
        policy_kwargs={"net_arch": [64, 64], "activation_fn": torch.nn.ReLU},
    )
    start = time.perf_counter()
    model.learn(STEPS)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="a release build of `throng`")
    parser.add_argument("--rounds", type=int, default=21)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        throng = functools.partial(time_throng, arguments.binary, folder)
        contenders: dict[str, Callable[[], float]] = {
            "Throng, one thread": functools.partial(throng, 0),
            "Throng, two threads": functools.partial(throng, 1),
        }
        for environments in (4, AGENTS):
            run = functools.partial(time_rltools, build_rltools(folder, environments))
            contenders[f"RLtools, {environments} environments"] = run
        rounds, slow_rounds = [], []
        for index in range(arguments.rounds):
            rounds.append([run() for run in contenders.values()])
            # It takes far longer, so it joins only some of the rounds.
            if index % 7 == 3:
                slow_rounds.append((rounds[-1], time_stable_baselines()))

    print(f"{'':28}seconds  times Throng's on one thread, and on two")
    for column, label in enumerate(contenders):
        print_row(label, [(times, times[column]) for times in rounds])
    if slow_rounds:
        print_row("Stable-Baselines3", slow_rounds)


def print_row(label: str, rounds: list[tuple[list[float], float]]) -> None:
    """Each round has every contender's seconds, of which Throng's come first, and this row's."""
    seconds = statistics.median(own for _, own in rounds)
    one, two = (statistics.median(own / times[at] for times, own in rounds) for at in (0, 1))
    print(f"{label:28}{seconds:7.3f}  {one:6.2f} {two:6.2f}")


if __name__ == "__main__":
    main()
