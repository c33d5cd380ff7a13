extends: paper
title: Sensitivity to what the paper leaves open

datasets: [cifar10]
steps: 200
evaluate_every: 20
seeds: [0, 1, 2]
optimizers: [momentum, adam, hf, hf_tuned, hf_momentum, hf_adam]

# Retune the step size alone, and borrow the paper study's other winners.
tuning: {trials: 6, extra_trials: 2, dimensions: 1}

variants:
  baseline:
  sigmoid:
    model: {activation: sigmoid}
    optimizers:
      momentum: {learning_rate: {search: [0.02, 2]}}
      adam: {learning_rate: {search: [5e-4, 0.05]}}
      hf_momentum: {learning_rate: {search: [0.005, 0.5]}}
      hf_adam: {learning_rate: {search: [5e-4, 0.05]}}
  martens:
    batch_size: 5000
    steps: 50
    evaluate_every: 5
    hessian_free: {curvature_batch_size: 500, preconditioner: martens}
  large_epsilon:
    optimizers:
      hf_adam: {epsilon: 1e-3}
  no_guard:
    hessian_free: {guard: false}
