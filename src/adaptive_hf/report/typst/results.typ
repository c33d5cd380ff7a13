// The sections that every study's report has.
#import "layout.typ": count, plot, tabulate

#let bands(study) = if study.race != none [There is a line for each seed.] else [Lines are means over #count(study.seeds, "seed"), geometric on a logarithmic axis, and bands span the seeds.#if study.diverged > 0 [ A cross marks where a run diverged.]]

#let seconds(study) = plot("seconds")[
  The #study.deciding against seconds, with one CPU thread per run. Evaluation and compilation are not counted.
]

#let held-out(study, split) = if split in study.figures {
  plot(split)[The #split split, against iterations. #bands(study)]
}

#let traces(study) = if "traces" in study.figures {
  plot("traces")[Inside the second-order optimizers: the damping λ and, where they apply, the reduction ratio ρ, CG's iterations per step and the guard's interventions so far.]
}

#let outcomes(study) = tabulate(study.outcomes)[
  The ends of the runs, as means over seeds. Final loss covers the last tenth of a run, its range is over the seeds, and spread is the
  standard deviation of the log loss about its trend in the second half. A diverged run scores its initial loss.
  Guard counts the steps shortened or undone, over all seeds.
]

#let comparisons(study) = {
  let (comparisons, smallest) = study.verdicts
  tabulate(comparisons.iterations)[
    Iterations to reach the best first-order optimizer's final loss: its count over the optimizer's.
    Where runs miss, only a bound is known, which counts them as the run's length. Smallest effect of interest: #smallest.iterations.
  ]
  tabulate(comparisons.final_loss)[
    Final loss: the baseline's over the optimizer's. Smallest effect of interest: #smallest.final_loss.
  ]
  tabulate(comparisons.stability)[
    Spread of the log loss: the baseline's over the optimizer's. Smallest effect of interest: #smallest.stability.
  ]
}

#let edges(study) = if study.tuning.at_edge.len() == 0 [No winner lies at the edge of what was tried.] else [
  These winners lie at the edge of what was tried: #study.tuning.at_edge.join("; ").
]

#let tuning(study) = if study.tuning != none [
  Each tuned optimizer had #study.tuning.trials quasi-random trials on each data set, on a seed that the
  results do not use. The last ones searched around the leader, and may lie outside the stated range.
  Trials are scored by their #study.tuning.metric#if study.tuning.stopped_early [, and poor ones stopped early]. #edges(study)
]

#let borrowed(study) = tabulate(study.borrowed)[
  Settings that were borrowed, or whose table does not record what they were tuned for. They may not suit these runs.
]

#let settings(study, tuning: tuning) = {
  tuning(study)
  if "tuning" in study.figures {
    plot("tuning")[Tuning trials. Larger marks trained for longer, and winners are ringed. The worst may be off the scale.]
  }
  tabulate(study.settings)[Each optimizer's settings, where they differ from the library's defaults or were stated.]
  borrowed(study)
}

#let data(study) = list(..study.data.map(it => [#strong(it.name). #it.description]))

#let provenance(study) = {
  tabulate(study.machines)[Hardware, versions and commit.]
  let row(it) = (it.name, it.split, it.examples, text(size: 7.5pt, raw(it.fingerprint)))
  tabulate((("data set", "split", "examples", "fingerprint"), ..study.fingerprints.map(row)))[
    The data. A fingerprint is the SHA-256 of the sorted SHA-256 digests of each example's target and features.
  ]
}
