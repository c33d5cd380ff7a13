title: Untuned K-FAC against tuned AdamW, on held-out data

validation: 0.1
evaluate_on: 4000
seeds: [0, 1, 2]
baseline: adamw
tuning: {trials: 8, extra_trials: 4}

optimizers:
  adamw:
    schedule: cosine
    beta_2: 0.99
    learning_rate: {search: [1e-3, 0.03]}
    weight_decay: {search: [2e-3, 1]}
  kfac_eigen:

# Each is 20 to 60 s of AdamW on one core. Only the first four may set KFAC's defaults.
variants:
  table:
    task: regression
    datasets: [diamonds_log_price]
    model: {hidden: [128, 128]}
    batch_size: 128
    steps: 40000
    evaluate_every: 1000
  wrong_labels:
    datasets: [mnist_mislabelled]
    model: {hidden: [256, 128]}
    batch_size: 128
    steps: 16000
    evaluate_every: 400
  cnn:
    datasets: [cifar10]
    model:
      kind: custom
      function: adaptive_hf.study.suite.networks:convolutional
      arguments: {filters: [16, 32, 48]}
    batch_size: 64
    steps: 5000
    evaluate_every: 125
    evaluate_on: 2000
  transformer:
    task: sequence
    datasets: [bible_asv]
    model:
      kind: custom
      function: adaptive_hf.study.suite.networks:transformer
      arguments: {width: 48, heads: 3, depth: 2}
    batch_size: 32
    steps: 4400
    evaluate_every: 110
    evaluate_on: 800
  likelihood:
    task: adaptive_hf.study.suite.likelihood:gaussian
    datasets: [friedman]
    model: {hidden: [64, 64], activation: tanh}
    batch_size: 128
    steps: 48000
    evaluate_every: 1200
  papers_network:
    datasets: [cifar10]
    model: {hidden: [300]}
    batch_size: 500
    steps: 1800
    evaluate_every: 45
    evaluate_on: 2000
  autoencoder:
    task: autoencoder
    datasets: [mnist]
    model: {hidden: [128, 64, 16, 64, 128], activation: tanh}
    batch_size: 128
    steps: 16000
    evaluate_every: 400
    evaluate_on: 2000
  lstm:
    task: sequence
    datasets: [bible_asv]
    model: {kind: rnn, units: 64}
    batch_size: 32
    steps: 8000
    evaluate_every: 200
    evaluate_on: 800
