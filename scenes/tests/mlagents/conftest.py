"""Tests against the real ML-Agents packages. `.ci/mlagents` runs them in a network namespace."""

import itertools
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from mlagents_envs.environment import UnityEnvironment

CONFIGS = Path(__file__).parents[2] / "trainer"
PORTS = itertools.count(6000, 10)


def pytest_configure():
    if [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))]:
        pytest.exit("The trainer listens on every interface; run .ci/mlagents.", returncode=1)


@pytest.fixture(scope="session")
def throng():
    return os.environ["THRONG_BINARY"]


@pytest.fixture(scope="session")
def chase(throng):
    return str(Path(throng).parent / "examples/training")


@pytest.fixture
def port():
    return next(PORTS)


@pytest.fixture
def report(throng, tmp_path):
    def run(line):
        command = [throng, "run", *line.split(), "--json"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True, text=True)
        return json.loads(done.stdout)

    return run


@pytest.fixture
def launch(throng, tmp_path):
    """Starts a game as the trainer does, and closes it afterwards."""
    started = []

    def start(line, binary=throng, **options):
        options |= {"base_port": next(PORTS), "timeout_wait": 20, "log_folder": str(tmp_path)}
        env = UnityEnvironment(binary, no_graphics=True, additional_args=line.split(), **options)
        started.append(env)
        return env

    yield start
    for env in started:
        if env._loaded:
            env.close()


def merge(target, changes):
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(target.get(key), dict):
            merge(target[key], value)
        else:
            target[key] = value


@pytest.fixture
def learn(throng, tmp_path, port):
    """Runs `mlagents-learn` on a scene's own config, changed, and returns what it printed."""

    def run(line, changes, top=None, flags="", binary=throng):
        config = {"default_settings": changes}
        if line:
            config = yaml.safe_load((CONFIGS / f"{line.split()[0]}.yaml").read_text())
            merge(*config["behaviors"].values(), changes)
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(config | (top or {})))
        command = [str(Path(sys.executable).with_name("mlagents-learn")), "config.yaml"]
        command += f"--run-id it --seed 1 --base-port {port} {flags} --env".split() + [binary]
        command += ["--env-args", "run", *line.split()] if line else []
        done = subprocess.run(
            command, cwd=tmp_path, capture_output=True, check=False, text=True, timeout=600
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert not list(tmp_path.glob("results/it/run_logs/Player*")), "the game complained"
        return done.stdout + done.stderr

    return run
