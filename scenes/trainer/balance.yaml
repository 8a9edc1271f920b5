# mlagents-learn scenes/trainer/balance.yaml --run-id balance --seed 1 \
#     --env target/release/throng --env-args run balance --agents 64 --aligned
behaviors:
  Balance:
    trainer_type: ppo
    max_steps: 200000
    time_horizon: 200
    summary_freq: 25000
    hyperparameters:
      batch_size: 256
      buffer_size: 8192
      learning_rate: 1.5e-3
      beta: 1.0e-3
      lambd: 0.95
      num_epoch: 4
    network_settings:
      normalize: true
      hidden_units: 16
      num_layers: 2
    reward_signals:
      extrinsic:
        gamma: 0.99
