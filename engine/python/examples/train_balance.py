"""Trains `balance` with Stable-Baselines3's PPO, and exports it.

python train_balance.py ball.onnx
throng check ball.onnx --cases ball.cases.json
throng run balance --policy ball.onnx
"""

import argparse

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize
from throng.sb3 import ThrongVecEnv, export


def main() -> None:
    parser = argparse.ArgumentParser(description="Train `balance` with PPO, and export it.")
    parser.add_argument("output", nargs="?", default="ball.onnx")
    parser.add_argument("--steps", type=int, default=400_000, help="decisions to learn from")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    # So small a network is slower on several threads.
    torch.set_num_threads(1)

    # Balls are lost just after a hard start, so it learns from episodes of a tenth of the length.
    with ThrongVecEnv("balance", agents=128, parameters={"episode_ticks": 500}) as game:
        envs = VecNormalize(VecMonitor(game))
        model = PPO(
            "MlpPolicy",
            envs,
            learning_rate=lambda left: 3e-3 * left,
            n_steps=32,
            batch_size=512,
            n_epochs=4,
            policy_kwargs={"net_arch": [32, 32], "log_std_init": -1},
            seed=arguments.seed,
            device="cpu",
            verbose=1,
        )
        model.learn(arguments.steps, log_interval=20)
        print(f"wrote {export(model, arguments.output)}")

    with ThrongVecEnv("balance", agents=256, seed=arguments.seed + 1) as game:
        trial = VecNormalize(VecMonitor(game), training=False)
        trial.obs_rms = envs.obs_rms
        mean, _ = evaluate_policy(model, trial, n_eval_episodes=trial.num_envs)
        print(f"mean reward on new, whole episodes: {mean:.1f} of 100")


if __name__ == "__main__":
    main()
