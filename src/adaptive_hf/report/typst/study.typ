// The report of any study but the paper's: the answer, and then what stands behind it.
#import "layout.typ": *
#import "results.typ" as results
#import "race.typ"
#import "ranking.typ"
#let study = facts.study
#show: article.with(study.title)

#if study.name == "demo" [
  *This is the demo.* It shows the pipeline on a small sample with untuned settings, and is no
  evidence for or against the paper.
]

= Ranking
#ranking.deciding(study)
#if study.borrowed.len() > 1 [Some settings may not have been tuned for these runs: see @settings.]
#results.held-out(study, "validation")
#if study.race != none { race.results(study) } else { results.seconds(study) }

= On the test split
#ranking.tests(study)
#results.held-out(study, "test")

= Training
The study #raw(study.name) has #count(study.runs, "run") on #count(study.seeds, "seed"), of which
#study.diverged diverged. For a given seed, all optimizers start from the same weights and see the
same batches.

#results.data(study)
#tabulate(study.setup)[What was trained.]
#if study.race == none {
  plot("loss")[Loss over the whole training set. #results.bands(study)]
  results.outcomes(study)
}
#results.traces(study)

#if study.verdicts.comparisons.values().any(rows => rows.len() > 1) [
  = The paper's comparisons
  Ratios above 1 favour the optimizer. Intervals are 95% t-intervals of the log ratio, paired by seed.
  A verdict applies the replication's decision rule to this study's own runs, and appears only on the
  paper's data sets, which are known by their fingerprints.
  #results.comparisons(study)
]

= Settings <settings>
#results.settings(study, tuning: if study.race != none { race.tuning } else { results.tuning })

= Provenance
#results.provenance(study)
