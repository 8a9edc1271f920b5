"""The trainer's loader and Throng's reader agree, on each other's files."""

import io
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from mlagents.trainers.demo_loader import demo_to_buffer, load_demonstration, write_demo
from mlagents_envs.communicator_objects.brain_parameters_pb2 import BrainParametersProto
from mlagents_envs.communicator_objects.demonstration_meta_pb2 import DemonstrationMetaProto
from mlagents_envs.rpc_utils import steps_from_proto
from PIL import Image


def assert_same_columns(throng, path):
    spec, records, _ = load_demonstration(str(path))
    steps = [max(steps_from_proto([it.agent_info], spec), key=len) for it in records]
    rows = np.array([np.concatenate([field.ravel() for field in step.obs]) for step in steps])
    actions = [it.action_info.vector_actions_deprecated for it in records]
    tables = [rows.astype(float), np.array([action for action in actions if action])]
    theirs = np.hstack([[it.min(0), it.max(0), it.mean(0), it.std(0)] for it in tables]).T
    command = [throng, "inspect", path, "--all-columns"]
    text = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    ours = [line.split()[-4:] for line in text.split("deviation\n")[1].splitlines()]
    np.testing.assert_allclose(np.array(ours, dtype=float), theirs, atol=6e-5, rtol=0)
    assert f"steps      {len(records)}\n" in text


@pytest.mark.parametrize("scene", ["balance", "corridor", "forage", "recall", "skirmish"])
def test_the_trainer_reads_our_recordings(throng, report, tmp_path, scene):
    report(f"{scene} --agents 7 --ticks 120 --policy scripted --record it.demo")
    assert_same_columns(throng, tmp_path / "it.demo")
    assert demo_to_buffer(str(tmp_path / "it.demo"), 1)[1].num_experiences > 50


def test_the_trainer_reads_the_values_that_were_played(report, tmp_path):
    report("corridor --agents 3 --ticks 30 --policy scripted --record it.demo")
    _, records, _ = load_demonstration(str(tmp_path / "it.demo"))
    for cell, record in zip(range(10, 18), records):
        info, reward = record.agent_info, {10: 0.0, 17: 0.99}.get(cell, -0.01)
        assert list(info.observations[0].float_data.data) == np.eye(20)[cell].tolist()
        assert (info.reward, info.done) == (pytest.approx(reward), cell == 17)
        assert list(record.action_info.discrete_actions) == [2]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_recording_stays_readable(throng, tmp_path, stop):
    path = tmp_path / "it.demo"
    line = ["run", "corridor", "--agents", "20", "--ticks", "1e6", "--realtime", "--record"]
    with subprocess.Popen([throng, *line, path], stdout=subprocess.DEVNULL) as game:
        while game.poll() is None and not (path.exists() and path.stat().st_size > 20_000):
            time.sleep(0.05)
        game.send_signal(stop)
    assert_same_columns(throng, path)


@pytest.mark.parametrize(
    ("channels", "mapping"), [(1, []), (4, []), (2, [0, 0, 0, 1, -1, -1]), (3, [])]
)
def test_we_decode_compressed_images_as_the_trainer_does(
    throng, report, tmp_path, channels, mapping
):
    report("corridor --agents 1 --ticks 12 --policy scripted --record it.demo")
    _, records, count = load_demonstration(str(tmp_path / "it.demo"))
    random = np.random.default_rng(0)
    for record in records:
        files = io.BytesIO()
        for _ in range(1 + (channels % 2 == 0)):
            Image.fromarray(random.integers(0, 256, (4, 6, 3), dtype=np.uint8)).save(files, "PNG")
        record.agent_info.observations.add(
            shape=[channels, 4, 6],
            compression_type=1,
            compressed_data=files.getvalue(),
            compressed_channel_mapping=mapping,
        )
    brain = BrainParametersProto(brain_name="Camera?team=0", vector_action_size_deprecated=[3])
    header = DemonstrationMetaProto(api_version=1, number_steps=count)
    write_demo(str(tmp_path / "images.demo"), header, brain, records)
    assert_same_columns(throng, tmp_path / "images.demo")


@pytest.mark.parametrize("name", ["3DBall", "Basic"])
def test_we_read_unitys_recordings(throng, name):
    path = Path(os.environ.get("THRONG_SHARED", "")) / f"demos/unity_Expert{name}.demo"
    if not path.exists():
        pytest.skip("needs THRONG_SHARED")
    assert_same_columns(throng, path)
