# mlagents-learn scenes/trainer/forage.yaml --run-id forage --seed 1 \
#     --env target/release/throng --env-args run forage --agents 100 --aligned
# The scene ships the checkpoint at 500,000 steps.
behaviors:
  Forage:
    trainer_type: ppo
    max_steps: 800000
    time_horizon: 64
    summary_freq: 40000
    hyperparameters:
      batch_size: 512
      buffer_size: 8192
      learning_rate: 3.0e-3
      beta: 2.0e-3
      lambd: 0.9
      num_epoch: 3
    network_settings:
      hidden_units: 32
      num_layers: 1
      # The grid is too small for the trainer's convolutions.
      vis_encode_type: fully_connected
    reward_signals:
      extrinsic:
        gamma: 0.95
