extends: race_target
title: Second order against the clock

# The lowest scores in tuned/race_target.csv. Adam set all three, so it is the one to beat.
targets: {mnist: 1.074e-6, cifar10: 0.02433, cifar100: 0.1618}
seeds: [0, 1, 2]
evaluate_every: 100

optimizers:
  momentum: false
  adam:
    learning_rate: {search: [3.5e-3, 0.025]}
    decay_steps: {search: [3500, 7150]}
    steps: 7000
    evaluate_every: 250
  adam_whitened:
    method: adam
    learning_rate: {search: [7e-4, 0.012]}
    whiten: {search: [0.01, 1]}
  kfac:
    step_bound: {search: [12, 70]}
    damping: {search: [2e-3, 0.2]}
    steps: 2500
  kfac_default:
    method: kfac
    steps: 2500
  # HF is far from every target when these end, at similar times.
  hf_momentum: &hessian_free
    learning_rate: {search: [0.005, 0.06]}
    min_damping: {search: [3e-4, 0.1]}
    steps: 600
    evaluate_every: 75
  hf_averaged:
    <<: *hessian_free
    method: hf_momentum
    curvature_memory: 3
    steps: 150
    evaluate_every: 50
