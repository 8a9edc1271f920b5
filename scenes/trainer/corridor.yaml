# mlagents-learn scenes/trainer/corridor.yaml --run-id corridor --seed 1 \
#     --env target/release/throng --env-args run corridor --agents 32
behaviors:
  Corridor:
    trainer_type: ppo
    max_steps: 30000
    time_horizon: 32
    summary_freq: 5000
    hyperparameters:
      batch_size: 128
      buffer_size: 1024
      learning_rate: 1.0e-2
      beta: 1.0e-2
      beta_schedule: linear
    network_settings:
      hidden_units: 4
      num_layers: 1
    reward_signals:
      extrinsic:
        gamma: 0.98
