// The results of a study with targets.
#import "layout.typ": count, plot, tabulate
#import "results.typ": edges

#let results(study) = {
  let race = study.race
  [
    Each run trains until its #study.deciding reaches a target, with the machine to itself. Its seconds
    include compilation, whitening and K-FAC's inversions, and leave out evaluation.
  ]
  plot("seconds")[The #study.deciding against seconds, with a line for each seed. The horizontal line is the target.]
  tabulate(race.standings)[
    Time to the target: means over #count(study.seeds, "seed"), interpolated between evaluations. A miss
    counts for as long as it ran, which can only flatter a baseline. The ratios are the seconds of the best
    first-order optimizer, without and with whitened inputs, over the row's. The columns after them are
    those of the last evaluation.
  ]
  plot("loss")[The training loss of the same runs, against iterations.]
  if race.averaging_answer != "" [
    Does it help HF to average its curvature over the last few batches? #race.averaging_answer
    #tabulate(race.averaging)[
      HF's loss without averaging over its loss with it, when the shorter of the two runs ends. Intervals are paired by seed.
    ]
  ]
}

#let tuning(study) = if study.tuning != none [
  Each tuned optimizer had #study.tuning.trials trials on each data set, on a seed that the results do
  not use. The trial with the fewest iterations to the target won, or else the one with the best
  #study.tuning.metric. #edges(study)
]
