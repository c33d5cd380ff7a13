// The sections that every study's report has.
#import "layout.typ": count, plot, tabulate

#let bands(study) = [Lines are means over #count(study.seeds, "seed"), geometric on a logarithmic axis, and bands span the seeds.#if study.diverged > 0 [ A cross marks where a run diverged.]]

#let losses(study) = for (i, panel) in study.panels.enumerate() {
  plot(panel.figure, [Loss over the whole training set: #panel.title. #if i == 0 { bands(study) }])
}

#let outcomes(study) = tabulate(study.outcomes)[
  Means over seeds. Final loss covers the last tenth of a run, and spread is the standard deviation
  of the log loss about its trend in the second half. A diverged run scores its initial loss.
  Guard counts the steps shortened or undone, over all seeds.
]

#let comparisons(study) = {
  let all = study.comparisons
  tabulate(all.iterations)[
    Iterations to reach the best first-order optimizer's final loss: its count over the optimizer's.
    A miss scores the run's length. Smallest effect of interest: #study.smallest.iterations.
  ]
  tabulate(all.final_loss)[
    Final loss: the baseline's over the optimizer's. Smallest effect of interest: #study.smallest.final_loss.
  ]
  tabulate(all.stability)[
    Spread of the log loss: the baseline's over the optimizer's. Smallest effect of interest: #study.smallest.stability.
  ]
}

#let diagnostics(study) = {
  plot("seconds")[Training loss against seconds, with one CPU thread per run. Evaluation and compilation are not counted.]
  plot("accuracy")[Accuracy on the test set.]
  if study.second_order {
    plot("traces")[The damping λ, the reduction ratio ρ and CG's iterations per step, and the guard's interventions so far.]
  }
}

#let edges(study) = if study.tuning.at_edge.len() == 0 [No winner lies at the edge of what was tried.] else [
  These winners lie at the edge of what was tried: #study.tuning.at_edge.join("; ").
]

#let tuning(study) = if study.tuning != none [
  Each optimizer had #study.tuning.trials quasi-random trials on each data set, on a seed that the
  results do not use. The last ones searched around the leader without regard to the range's bounds.
  A trial's score is its training loss when it stopped, which poor trials may do early. #edges(study)
]

#let settings(study) = {
  tuning(study)
  if study.tuning != none {
    plot("tuning")[Tuning trials. Larger marks trained for longer, and winners are ringed. The worst are off the scale.]
  }
  tabulate(study.settings)[Each optimizer's settings, where they differ from the library's defaults or were stated.]
}

#let provenance(study) = {
  tabulate(study.machines)[Hardware, versions and commit.]
  let short(row) = (..row.slice(0, -1), text(size: 7.5pt, raw(row.last())))
  tabulate((study.data.first(), ..study.data.slice(1).map(short)))[
    The data. A fingerprint is the SHA-256 of the sorted SHA-256 digests of each example's label and features.
  ]
}
