executor: slurm
jobs: 50
latency-wait: 60
# A job that runs out of time goes on from its checkpoint.
retries: 3
default-resources:
  runtime: 10
  mem_mb: 2500
