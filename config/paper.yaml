title: "[Re] Adaptive second-order optimization in neural networks"

datasets: [mnist, cifar10, cifar100]
train_examples: 50000
model: {kind: mlp, hidden: [300], activation: relu}

batch_size: 500
steps: 1000
evaluate_every: 40
seeds: [0, 1, 2, 3, 4]

hessian_free:
  cg_iterations: 20
  cg_tolerance: 0.01

# A setting with a search range takes its value from tuned/paper.csv.
optimizers:
  sgd:
    learning_rate: {search: [0.02, 2]}
  momentum:
    learning_rate: {search: [0.005, 0.5]}
    momentum: {search: [0.5, 0.98]}
  adam:
    learning_rate: {search: [2e-4, 2e-2]}
    beta_1: {search: [0.5, 0.98]}
    epsilon: 1e-7
  hf:
    min_damping: {search: [1e-3, 10]}
    warm_start: {search: [0.1, 0.98]}
  hf_tuned:
    learning_rate: {search: [0.02, 1]}
    min_damping: {search: [1e-3, 3]}
  hf_momentum:
    learning_rate: {search: [0.003, 0.15]}
    min_damping: {search: [1e-3, 3]}
    momentum: 0.9
  hf_adam:
    learning_rate: {search: [2e-4, 1e-2]}
    min_damping: {search: [1e-3, 3]}
    epsilon: 1e-7
