# mlagents-learn scenes/trainer/skirmish.yaml --run-id skirmish --seed 1 \
#     --env target/release/throng --env-args run skirmish --agents 56 --aligned --opponent self
behaviors:
  Skirmish:
    trainer_type: poca
    max_steps: 5000000
    time_horizon: 100
    summary_freq: 50000
    hyperparameters:
      batch_size: 1024
      buffer_size: 10240
      learning_rate: 3.0e-4
      learning_rate_schedule: constant
    network_settings:
      hidden_units: 128
      num_layers: 2
    reward_signals:
      extrinsic:
        gamma: 0.99
    self_play:
      save_steps: 50000
      team_change: 200000
      swap_steps: 10000
      window: 10
