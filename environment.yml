# conda-forge has no Snakemake and an older TensorFlow, so the packages come from pip.
name: adaptive-hf
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.14
  - pip
  - pip:
      - -r requirements.lock
      - -e .
