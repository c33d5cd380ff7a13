# Sets the targets of race.yaml: the lowest training loss that 50 epochs of a tuned first-order
# optimizer reach. Only `tune_race_target` is needed; the winners' scores are the targets.
title: The race's targets

datasets: [mnist, cifar10, cifar100]
train_examples: 50000
model: {kind: mlp, hidden: [300], activation: relu}

batch_size: 500
steps: 5000
evaluate_every: 2500

tuning: {trials: 3, extra_trials: 2, whole_runs: true}

# Plain SGD trailed both on CIFAR in the paper's study, whose tuning also suggests these decay rates.
optimizers:
  momentum:
    learning_rate: {search: [0.05, 0.8]}
    momentum: 0.9
    decay_steps: 5000
  adam:
    learning_rate: {search: [7e-4, 0.011]}
    beta_1: 0.95
    decay_steps: 5000
