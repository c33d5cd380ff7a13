# The profile slurm, with one card for each training job.
executor: slurm
jobs: 50
latency-wait: 60
retries: 3
config:
  - device=gpu
default-resources:
  runtime: 10
  mem_mb: 2500
