title: "Demo: the paper's optimizers on 5,000 MNIST images"

datasets: [mnist_demo]
model: {kind: mlp, hidden: [300], activation: relu}

batch_size: 200
steps: 60
evaluate_every: 5
seeds: [0, 1]

# Round numbers, not tuned: the demo shows the pipeline and settles nothing.
optimizers:
  sgd: {learning_rate: 0.5}
  momentum: {learning_rate: 0.1}
  adam: {learning_rate: 0.005}
  hf: {min_damping: 0.05}
  hf_momentum: {learning_rate: 0.05, min_damping: 0.05}
  hf_adam: {learning_rate: 0.003, min_damping: 0.05}
