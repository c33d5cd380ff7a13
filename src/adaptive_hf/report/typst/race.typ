// The results of a study with targets.
#import "layout.typ": count, plot, tabulate
#import "results.typ": edges

#let results(study, folder: "") = {
  let race = study.race
  [
    Each run trains until the loss over the whole training set reaches a target, with the machine to
    itself. Its seconds include compilation, whitening and K-FAC's inversions, and leave out evaluation.
  ]
  list(..race.winners.map(it => [
    #it.data, target #it.target:
    #if it.optimizer == none [no optimizer arrived on every seed.] else [
      #it.optimizer arrived first, after #it.seconds seconds.
    ]
  ]))
  plot(folder + "seconds")[Training loss against seconds, with a line for each seed. The horizontal line is the target.]
  tabulate(race.standings)[
    Time to the target: means over #count(study.seeds, "seed"), interpolated between evaluations. A miss
    counts for as long as it ran, which can only flatter a baseline. The ratios are the seconds of the best
    first-order optimizer, without and with whitened inputs, over the row's. Loss and accuracy are those of
    the last evaluation.
  ]
  plot(folder + "loss")[The same runs against iterations.]
  if race.averaging.len() > 1 [
    Does it help HF to average its curvature over the last few batches?
    #for clock in race.averaging.slice(1).map(row => row.at(1)).dedup() {
      let rows = race.averaging.filter(row => row.at(1) == clock)
      let parts = rows.map(row => row.last()).dedup().map(effect => {
        effect + " on " + rows.filter(row => row.last() == effect).map(row => row.first()).join(", ", last: " and ")
      })
      [Counted #clock, it #parts.join("; it "). ]
    }
    #tabulate(race.averaging)[
      HF's loss without averaging over its loss with it, when the shorter of the two runs ends. Intervals are paired by seed.
    ]
  ]
  if study.tuning != none [
    Each tuned optimizer had #study.tuning.trials trials on each data set, on a seed that the results do
    not use. The trial with the fewest iterations to the target won, or else the one with the lowest loss.
    #edges(study)
  ]
  tabulate(study.settings)[The settings in the race.]
}
