title: Convolutional and recurrent networks

datasets: [mnist]
train_examples: 10000
batch_size: 100
steps: 200
evaluate_every: 20
seeds: [0, 1, 2]

variants:
  cnn:
    model: {kind: cnn, filters: [4, 8]}
  lstm:
    model: {kind: rnn, cell: lstm, units: 32}

hessian_free: {cg_iterations: 10}
tuning: {trials: 8, extra_trials: 2}

# Each optimizer tunes the one setting that governs the size of its steps.
optimizers:
  sgd:
    learning_rate: {search: [0.05, 2]}
  momentum:
    learning_rate: {search: [0.01, 0.4]}
  adam:
    learning_rate: {search: [1e-3, 0.1]}
  hf:
    min_damping: {search: [0.01, 10]}
  hf_momentum:
    learning_rate: {search: [0.005, 0.2]}
    min_damping: 0.03
  hf_adam:
    learning_rate: {search: [1e-3, 0.1]}
    min_damping: 0.03
