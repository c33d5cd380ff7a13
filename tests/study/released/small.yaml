datasets: [mnist_demo]
train_examples: 200
model: {hidden: []}
batch_size: 50
steps: 8
evaluate_every: 4
tuning: {trials: 3, extra_trials: 1}
optimizers:
  momentum:
    learning_rate: {search: [0.01, 1]}
