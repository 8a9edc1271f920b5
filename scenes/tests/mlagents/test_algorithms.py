"""A short run of each of the trainer's methods updates the policy and exports one that plays."""

import subprocess

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

SHORT = {
    "trainer_type": "ppo",
    "max_steps": 3000,
    "summary_freq": 1000,
    "time_horizon": 16,
    "hyperparameters": {"batch_size": 128, "buffer_size": 512},
}


@pytest.fixture
def train(learn, report, tmp_path):
    def run(line, changes, loss="Policy Loss", **options):
        name = line.split()[0].title()
        printed = learn(line, SHORT | changes, **options)
        graphs = EventAccumulator(str(tmp_path / "results/it" / name)).Reload()
        assert f"Losses/{loss}" in graphs.Tags()["scalars"]
        played = report(f"{line} --ticks 200 --policy results/it/{name}.onnx")
        assert played["faults"] == 0 and played["decisions"] > 0
        return printed

    return run


def test_sac(learn, report, tmp_path):
    sac = {"batch_size": 64, "buffer_size": 5000, "buffer_init_steps": 500, "steps_per_update": 20}
    config = SHORT | {"trainer_type": "sac", "hyperparameters": sac}
    config["network_settings"] = {"hidden_units": 32}
    learn("balance --agents 16", {}, top={"behaviors": {"Balance": config}})
    graphs = EventAccumulator(str(tmp_path / "results/it/Balance")).Reload()
    assert "Losses/Q1 Loss" in graphs.Tags()["scalars"]
    assert report("balance --ticks 200 --policy results/it/Balance.onnx")["faults"] == 0


def test_poca_with_self_play(train):
    changes = {
        "trainer_type": "poca",
        "network_settings": {"hidden_units": 32},
        "self_play": {"save_steps": 500, "swap_steps": 500, "team_change": 1200},
    }
    # Only a bout that is won changes the rating, so one shot from anywhere is enough.
    line = "skirmish --agents 14 --aligned --opponent self"
    line += " --set health=1 --set outnumbered_health=1 --set range=13"
    assert "ELO" in train(line, changes, loss="Baseline Loss")


def test_a_curriculum(train):
    def lesson(name, value, threshold):
        criteria = {"measure": "progress", "behavior": "Corridor", "threshold": threshold}
        criteria["require_reset"] = threshold > 0.5
        return {"name": name, "value": value, "completion_criteria": criteria}

    drawn = {"sampler_type": "uniform", "sampler_parameters": {"min_value": 12, "max_value": 15}}
    lessons = [lesson("near", 16, 0.3), lesson("middle", drawn, 0.6), {"name": "far", "value": 10}]
    top = {"environment_parameters": {"start": {"curriculum": lessons}}}
    assert "in lesson 'far'" in train("corridor --agents 16", {}, top=top)


def test_a_visual_field(train):
    changes = {"network_settings": {"vis_encode_type": "simple"}, "max_steps": 2000}
    train("forage --agents 20 --set grid.cells=(20,20)", changes)


def test_behavioural_cloning_from_our_recording(train, report):
    report("corridor --agents 8 --ticks 200 --policy scripted --record expert.demo")
    changes = {
        "behavioral_cloning": {"demo_path": "expert.demo", "strength": 1.0},
        # With no reward to learn from, only the recording can teach it.
        "reward_signals": {"extrinsic": {"strength": 0.0}},
    }
    train("corridor --agents 16", changes, loss="Pretraining Loss")
    played = report("corridor --greedy --policy results/it/Corridor.onnx")
    assert round(played["mean_episode_reward"], 2) == 0.93


def test_an_app_with_two_behaviours_and_a_goal(learn, chase, tmp_path):
    learn("", SHORT | {"max_steps": 1200, "network_settings": {"hidden_units": 16}}, binary=chase)
    with subprocess.Popen([chase, tmp_path / "results/it"], stdout=subprocess.PIPE) as game:
        first_line = game.stdout.readline()
        game.kill()
    assert first_line.startswith(b"The hare earned")
