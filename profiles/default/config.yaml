# Training checkpoints itself, so a job that was cut short can always run again.
rerun-incomplete: true
scheduler: greedy
show-failed-logs: true
# A rule's `run` only starts a process and waits, so it needs no Snakemake of its own.
force-use-threads: true
