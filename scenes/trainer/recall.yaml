# mlagents-learn scenes/trainer/recall.yaml --run-id recall --seed 1 \
#     --env target/release/throng --env-args run recall --agents 64 --aligned
behaviors:
  Recall:
    trainer_type: ppo
    max_steps: 100000
    time_horizon: 64
    summary_freq: 20000
    hyperparameters:
      batch_size: 512
      buffer_size: 4096
      learning_rate: 3.0e-3
      beta: 1.0e-2
      num_epoch: 3
    network_settings:
      hidden_units: 32
      num_layers: 1
      memory:
        memory_size: 32
        sequence_length: 16
    reward_signals:
      extrinsic:
        gamma: 0.95
