"""The stock trainer learns `corridor`, and the export plays it."""


def test_ppo_learns_corridor_in_two_games_at_once(learn, report):
    learn("corridor --agents 16", {"max_steps": 15_000}, flags="--num-envs 2")
    played = report("corridor --greedy --policy results/it/Corridor.onnx")
    assert round(played["mean_episode_reward"], 2) == 0.93
