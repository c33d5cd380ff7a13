# Training checkpoints itself, so a job that was cut short can always run again.
rerun-incomplete: true
scheduler: greedy
