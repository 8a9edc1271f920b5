"""ONNX Runtime runs each kind of model that the trainer in Rust writes, with the same results."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from support import throng

TRAINED = {
    "entity list and memory": ("recall", "(hidden: [24], memory: 12)"),
    "entity list": ("recall", "(hidden: [70, 5], memory: 0, activation: relu)"),
    "memory and both kinds of action": ("forage", "(hidden: [16], memory: 5)"),
}


def assert_matches(model: Path) -> None:
    session = onnxruntime.InferenceSession(model)
    random = np.random.default_rng(1)
    inputs = {
        it.name: random.uniform(-1, 1, (9, it.shape[1])).astype(np.float32)
        for it in session.get_inputs()
    }
    # In `recall`, these are one entity of padding, and a list with nothing else.
    inputs["observations"][0, 6:12] = 0
    inputs["observations"][1, :18] = 0
    names = [it.name for it in session.get_outputs()]
    outputs = dict(zip(names, session.run(names, inputs)))
    if "greedy_actions" in outputs:
        # Throng checks with the noise off.
        assert not np.array_equal(outputs["actions"], outputs["greedy_actions"])
        outputs["actions"] = outputs["greedy_actions"]
    assert outputs["actions"].std(axis=0).max() > 1e-3
    cases = model.with_suffix(".json")
    tensors = {"inputs": inputs, "outputs": outputs}
    cases.write_text(json.dumps(tensors, default=np.ndarray.tolist))
    throng("check", model, "--cases", cases)


@pytest.mark.parametrize("kind", TRAINED)
def test_a_trained_model_matches(kind: str, tmp_path: Path) -> None:
    scene, settings = TRAINED[kind]
    config, model = tmp_path / "config.ron", tmp_path / "model.onnx"
    config.write_text(settings)
    throng("train", scene, "--agents=64", "--steps=30000", "--config", config, "--out", model)
    assert_matches(model)


def test_a_clone_and_a_student_match(tmp_path: Path) -> None:
    demo, clone, student = (tmp_path / name for name in ("a.demo", "clone.onnx", "student.onnx"))
    throng("run", "balance", "--agents=8", "--ticks=300", "--record", demo)
    throng("train", "balance", "--demos", demo, "--steps=0", "--out", clone)
    assert_matches(clone)
    short = ["--agents=32", "--steps=40000", "--margin=20"]
    throng("distill", "recall", "--teacher=scripted", *short, "--out", student)
    assert_matches(student)
