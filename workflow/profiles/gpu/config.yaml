# One job per core; the jobs share the visible cards evenly.
config:
  - device=gpu
