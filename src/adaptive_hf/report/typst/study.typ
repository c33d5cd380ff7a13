// The report of any study but the paper's: what was run, and what came out.
#import "layout.typ": *
#import "results.typ" as results
#import "race.typ"
#let study = facts.study
#show: article.with(study.title)

The study #raw(study.name) has #count(study.runs, "run") on #count(study.seeds, "seed"), of which
#study.diverged diverged. For a given seed, all optimizers start from the same weights and see the
same batches.
#if study.name == "demo" [
  *This is the demo.* It shows the pipeline on a small sample with untuned settings, and is no
  evidence for or against the paper.
]

#if study.race != none [
  = Results
  #race.results(study)
] else [
  #tabulate(study.setup)[What was trained.]

  = Results
  #results.losses(study)
  #results.outcomes(study)
  #results.diagnostics(study)

  #if study.comparisons.values().any(rows => rows.len() > 1) [
    = Comparisons
    Ratios above 1 favour the optimizer. Intervals are 95% t-intervals of the log ratio, paired by seed.
    A verdict applies the replication's decision rule to this study's own runs, and appears only on the
    paper's data sets.
    #results.comparisons(study)
  ]

  = Settings
  #results.settings(study)
]

= Provenance
#results.provenance(study)
